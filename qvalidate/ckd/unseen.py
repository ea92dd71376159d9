"""Find the labels and codes that a model never saw."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from qvalidate.ckd import hints
from qvalidate.ckd.columns import labels
from qvalidate.errors import Refusal


def plain_labels(column: pd.Series) -> np.ndarray:
    """Each label without case or outer spaces, and "" where it is missing."""
    codes, distinct = pd.factorize(column)
    return np.array([*(str(label).strip().casefold() for label in distinct), ""])[codes]


def is_unseen(column: pd.Series, known: Sequence[str]) -> np.ndarray:
    """For each row, whether it has a label that is not among the plain labels in `known`."""
    return ~np.isin(plain_labels(column), ["", *known])


def spelt_as_known(raw: pd.Series, tidied: pd.Series, known: Sequence[str]) -> pd.Series:
    """The tidied labels, each in the spelling that the model knows if it has one.

    The core turns yes and no into 1 and 0 only in a column that holds nothing else, so a label's
    tidied spelling depends on the other rows, both in training and now.
    """
    unseen = is_unseen(tidied, known)
    if not unseen.any():
        return tidied
    result = tidied.astype(object)
    for value in raw[unseen].unique():
        as_written, alone = (
            labels(pd.DataFrame({name: [value]}), name) for name in ("label", str(raw.name))
        )
        spelling = as_written if is_unseen(alone, known)[0] else alone
        result[raw.isin([value]).to_numpy()] = spelling.iloc[0]
    return result.astype("category")


def unseen_problem(
    values: pd.Series,
    known: Sequence[object],
    *,
    if_empty: str = "imputed",
    recoded: pd.Series | None = None,
) -> str:
    """Say that a model never saw these values, and how to recode them, or all of `recoded`."""
    evidence = (
        f"Column '{values.name}' has labels that the model never saw: {hints.counted(values)}. "
        f"It knows {', '.join(map(str, known)) or 'none'}."
    )
    if recoded is not None:
        evidence += f" The column holds {hints.counted(recoded)}."
    case = f"Put one that it knows for each LABEL, or nothing to have it {if_empty}"
    option = hints.recode(values if recoded is None else recoded, "LABEL")
    return str(Refusal(evidence, {case: option}))
