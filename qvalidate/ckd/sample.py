"""Choose a study's rows and predictors, and account for all the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from qvalidate.ckd import hints, leakage
from qvalidate.ckd.clinical import RED_CELL_UNIT
from qvalidate.ckd.columns import Names, as_list, require_columns, typed_predictors
from qvalidate.errors import InputError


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
            "is known at baseline, give --at-baseline COL."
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
    if not repeats.any() or any(leakage.is_identifier(frame[name]) for name in frame):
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
) -> Sample:
    """`predictor` limits the predictors, `drop` removes some, and `roles` have another use.

    `at_baseline` confirms columns that look like follow-up or identifiers.
    """
    chosen, dropped = as_list(predictor), as_list(drop)
    require_columns(frame, [*chosen, *dropped, *roles, *as_list(at_baseline)])
    if target in chosen:
        raise InputError(f"Column '{target}' is the target, so it cannot be a predictor.")
    repeats = _duplicates(frame)
    unknown = (outcome.codes < 0) & ~repeats
    keep = ~(repeats | unknown)
    frame = frame[keep]
    if any(frame[name].dropna().duplicated().any() for name in frame if _names_people(name)):
        raise InputError(
            "The identifier column is duplicated in rows that differ. Keep one row for each "
            "person, or the same person would be both trained and tested on."
        )

    reasons, leaks = {}, leakage.leaks(frame, as_list(at_baseline))
    for name in frame.columns.drop([target, *roles]):
        if name in dropped or (chosen and name not in chosen):
            reasons[name] = "not chosen"
        elif reason := leaks.get(name):
            if name in chosen:
                raise InputError(
                    f"Column '{name}' may leak the outcome ({reason}). If it is "
                    f"known at baseline and is no identifier, confirm it with "
                    f"{hints.option('at-baseline', name)}."
                )
            reasons[name] = reason
        elif frame[name].nunique() < 2 and name != RED_CELL_UNIT:
            reasons[name] = "does not vary"
    return Sample(
        frame=frame,
        predictors=typed_predictors(frame.drop(columns=[target, *roles, *reasons])),
        target=target,
        y=outcome.codes[keep].astype(int),
        classes=list(outcome.categories),
        excluded={"Duplicate row": int(repeats.sum()), "Outcome missing": int(unknown.sum())},
        left_out=pd.DataFrame(reasons.items(), columns=["column", "reason"]),
    )


def _names_people(name: str) -> bool:
    return name.casefold() in ("id", "eid", "seqn", "studyid", "patient_id")
