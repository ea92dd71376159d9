"""The eight attributes by which fairness is judged. Each one's first level is its reference."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qvalidate.cohort import dictionary

_REFUSALS = ("Do not know", "Prefer not to answer")
LEVELS = {
    "sex": ("male", "female"),
    "age_group": ("35 to 45", "46 to 55", "56 to 65", "66 to 75"),
    "ethnic_group": (
        "White",
        "Mixed",
        "Asian or Asian British",
        "Black or Black British",
        "Chinese",
        "Other ethnic group",
        *_REFUSALS,
    ),
    "immigrant": ("Born in the UK", "Born outside the UK", *_REFUSALS),
    "townsend_group": (
        "Least deprived (up to -4)",
        "Less deprived (-4 to -2)",
        "More deprived (-2 to 1)",
        "Most deprived (over 1)",
    ),
    "imd_group": ("0 to 20", "Over 20 to 40", "Over 40 to 60", "Over 60 to 80", "Over 80 to 100"),
    "income": (
        "Less than 18,000",
        "18,000 to 30,999",
        "31,000 to 51,999",
        "52,000 to 100,000",
        "Greater than 100,000",
        *_REFUSALS,
    ),
    "education": (
        "Degree",
        "NVQ, HND or HNC",
        "Other professional",
        "A level",
        "O level or GCSE",
        "CSE",
        "None of these",
        "Prefer not to answer",
    ),
}
ATTRIBUTES = tuple(LEVELS)

# Each band includes its upper edge, and the first its lower edge too.
_EDGES = {
    "age_group": (35, 45, 55, 65, 75),
    "townsend_group": (-np.inf, -4, -2, 1, np.inf),
    "imd_group": (0, 20, 40, 60, 80, 100),
}


def levels(name: str) -> tuple[str, ...]:
    """The levels of a cohort column, in order."""
    if name == "country":
        return ("England", "Scotland", "Wales")
    return LEVELS.get(name) or dictionary()[name].levels


def categorical(name: str, labels: ArrayLike) -> pd.Categorical:
    """A cohort column of labels."""
    return pd.Categorical(labels, categories=levels(name), ordered=name in ATTRIBUTES)


def band(name: str, values: ArrayLike) -> pd.Categorical:
    """The attribute that groups these numbers."""
    return pd.cut(np.asarray(values), _EDGES[name], labels=levels(name), include_lowest=True)


def in_cohort_order(table: pd.DataFrame) -> pd.DataFrame:
    """Put the columns in the data dictionary's order, with any others last."""
    return table[list(dict.fromkeys([*(name for name in dictionary() if name in table), *table]))]
