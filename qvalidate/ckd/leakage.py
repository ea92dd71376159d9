"""Find columns that must not be predictors, and those that nearly give the outcome away."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.model_selection import KFold

from qvalidate.ckd.follow_up import is_follow_up
from qvalidate.cohort.columns import header_key
from qvalidate.cohort.screening.people import identifier_of
from qvalidate.errors import hint

# Beyond the identifiers of people, those of sites, records and rows are no predictors either.
_OTHER_IDENTIFIER = re.compile(
    r"(.*_)?(id|eid|mrn|seqn)|(study|patient|subject|person|record|case)_?(id|no|number)"
    r"|hos_name|index|unnamed:_\d+|column_1"
)
FOLLOW_UP = "date, follow-up time or outcome"

COLUMN_AUC = 0.9
# Lower, since which tests were ordered says how the sample was gathered and will not carry over.
MISSINGNESS_AUC = 0.75
MISSINGNESS = "(pattern of missing values)"


def is_identifier(column: pd.Series) -> bool:
    """Is it named like an identifier, or does it number the rows?"""
    if _OTHER_IDENTIFIER.fullmatch(header_key(column.name)):
        return True
    if not pd.api.types.is_numeric_dtype(column) or column.isna().any():
        return False
    steps = np.diff(np.unique(column.to_numpy(float)))
    return len(steps) >= max(80, 0.9 * len(column)) and bool(np.mean(steps == 1) >= 0.9)


def leaks(frame: pd.DataFrame, at_baseline: Collection[str] = ()) -> dict[str, str]:
    """The columns that must not be predictors, with the reason, less those that are confirmed."""
    reasons, people = {}, identifier_of(frame, {})
    for name in frame.columns.difference(list(at_baseline), sort=False):
        if name in people or is_identifier(frame[name]):
            reasons[name] = "identifier"
        elif is_follow_up(frame[name]):
            reasons[name] = FOLLOW_UP
    return reasons


def rank_auc(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The AUC of each row of `scores`, for choosing and screening; it has no interval."""
    cases = y.sum()
    return (rankdata(scores, axis=-1) @ y - cases * (cases + 1) / 2) / (cases * (len(y) - cases))


def _held_out_means(codes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How far the outcome in each row's category lies from the mean, in the other folds."""
    means = np.empty(len(y))
    for train, test in KFold(5, shuffle=True, random_state=0).split(y):
        totals = np.bincount(codes[train], y[train] - y[train].mean(), codes.max() + 1)
        means[test] = (totals / (np.bincount(codes[train], minlength=len(totals)) + 1))[codes[test]]
    return means


def _strength(column: pd.Series, y: np.ndarray) -> float:
    """The column's AUC among those who have it, averaged over each way to cut the ordered `y`."""
    known = column.notna().to_numpy()
    column, y = column[known], y[known]
    if len(y) < 20 or y.min() == y.max():
        return np.nan
    is_number = pd.api.types.is_numeric_dtype(column)
    scores = column.to_numpy(float) if is_number else _held_out_means(pd.factorize(column)[0], y)
    auc = np.mean([rank_auc((y > cut).astype(int), scores) for cut in np.unique(y)[:-1]])
    return float(max(auc, 1 - auc) if is_number else auc)


def screen(predictors: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
    """How well each column alone, and the pattern of missing values, separates the outcome."""
    rows = [(name, _strength(column, y), COLUMN_AUC) for name, column in predictors.items()]
    gaps = predictors.isna()
    if gaps.any(axis=None):
        patterns = gaps.groupby(list(gaps)).ngroup().astype("category")
        strength = np.fmax(_strength(patterns, y), _strength(gaps.sum(axis=1), y))
        rows.append((MISSINGNESS, strength, MISSINGNESS_AUC))
    table = pd.DataFrame(rows, columns=["column", "auc", "limit"])
    table["flagged"] = table["auc"] >= table["limit"]
    return table.sort_values(["flagged", "auc"], ascending=False, ignore_index=True)


def notes(left_out: pd.DataFrame, screening: pd.DataFrame) -> list[str]:
    """A sentence on the columns taken for follow-up, and one for each finding of `screen`."""
    later = ", ".join(left_out.loc[left_out["reason"] == FOLLOW_UP, "column"])
    return [
        f"Left out as dates, follow-up times or outcomes: {later}. To use one that is known at "
        "baseline, give --at-baseline COL"
    ] * bool(later) + [
        "Which values are missing nearly gives the outcome away. It may tell how people were "
        "sampled, so expect worse results elsewhere."
        if name == MISSINGNESS
        else f"Column '{name}' alone nearly gives the outcome away. If it defines or follows the "
        f"outcome, leave it out with {hint('drop', name)}"
        for name in screening.loc[screening["flagged"], "column"]
    ]
