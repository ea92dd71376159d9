"""Choose a study's rows and predictors, and account for all the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from qvalidate.checks import as_list
from qvalidate.ckd import leakage
from qvalidate.ckd.clinical import RED_CELL_UNIT
from qvalidate.ckd.columns import Names, require_columns, typed_predictors
from qvalidate.cohort.finder import with_named_index
from qvalidate.cohort.screening.people import check_copies, check_people, identifier_of
from qvalidate.errors import InputError, Refusal, hint


@dataclass(frozen=True)
class Sample:
    """The people analysed: all their columns, their typed predictors and their outcome's code."""

    frame: pd.DataFrame
    predictors: pd.DataFrame
    target: str
    y: np.ndarray
    classes: list[str]
    excluded: dict[str, int]
    left_out: pd.DataFrame

    def notes(self) -> list[str]:
        """A sentence on the columns that were taken for follow-up, if any."""
        names = self.left_out.loc[self.left_out["reason"] == leakage.FOLLOW_UP, "column"]
        if names.empty:
            return []
        return [
            f"Left out as dates, follow-up times or outcomes: {', '.join(names)}. To use one that "
            "is known at baseline, give --at-baseline COL"
        ]


def require_each_class(y: np.ndarray, classes: int, needed: int, reason: str) -> None:
    if (fewest := np.bincount(y, minlength=classes).min()) < needed:
        raise InputError(
            f"The rarest value of the target has {fewest} people, but {reason} needs {needed}. "
            "Use more data or fewer folds."
        )


def _duplicates(frame: pd.DataFrame) -> np.ndarray:
    """Rows that repeat an earlier one in every column, unless two people could well be alike."""
    repeats = frame.duplicated().to_numpy()
    if (
        not repeats.any()
        or identifier_of(frame, {})
        or any(leakage.is_identifier(frame[name]) for name in frame)
    ):
        return repeats
    shares = (column.value_counts(normalize=True, dropna=False) for _, column in frame.items())
    alike_by_chance = len(frame) ** 2 / 2 * np.prod([(share**2).sum() for share in shares])
    return repeats & (alike_by_chance < 1)


def draw_sample(
    frame: pd.DataFrame,
    target: str,
    outcome: pd.Categorical,
    predictor: Names = None,
    drop: Names = None,
    roles: Sequence[str] = (),
    at_baseline: Names = None,
    excluded: Mapping[str, int] | None = None,
    mapped: Mapping[str, Any] | None = None,
) -> Sample:
    """`predictor` limits the predictors, `drop` removes some, and `roles` have another use.

    `at_baseline` confirms columns that look like follow-up or identifiers. `excluded` counts the
    rows already left out, and `mapped` holds what the user said with `--map id=`.
    """
    chosen, dropped = as_list(predictor), as_list(drop)
    require_columns(frame, [*chosen, *dropped, *roles, *as_list(at_baseline)])
    if target in chosen:
        raise InputError(f"Column '{target}' is the target, so it cannot be a predictor.")
    mapped = mapped or {}
    repeats = _duplicates(frame) if mapped.get("id", True) else np.zeros(len(frame), bool)
    unknown = (outcome.codes < 0) & ~repeats
    keep = ~(repeats | unknown)
    frame = frame[keep]
    check_people(with_named_index(frame), mapped)

    reasons, leaks = {}, leakage.leaks(frame, as_list(at_baseline))
    for name in frame.columns.drop([target, *roles]):
        if name in dropped or (chosen and name not in chosen):
            reasons[name] = "not chosen"
        elif reason := leaks.get(name):
            if name in chosen:
                raise Refusal(
                    f"Column '{name}' may leak the outcome ({reason}).",
                    {"If it is a baseline measurement": hint("at-baseline", name)},
                )
            reasons[name] = reason
        elif frame[name].nunique() < 2 and name != RED_CELL_UNIT:
            reasons[name] = "does not vary"
    predictors = typed_predictors(frame.drop(columns=[target, *roles, *reasons]))
    if "id" not in mapped:
        check_copies(frame[[target]], predictors)
    counts = {"Duplicate row": int(repeats.sum()), "Outcome missing": int(unknown.sum())}
    return Sample(
        frame=frame,
        predictors=predictors,
        target=target,
        y=outcome.codes[keep].astype(int),
        classes=list(outcome.categories),
        excluded={**(excluded or {}), **counts},
        left_out=pd.DataFrame(reasons.items(), columns=["column", "reason"]),
    )
