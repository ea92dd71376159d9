"""Cautions: what limits a conclusion, though the input is sound. Their text holds no count."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from qvalidate.validation.groups import OVERALL

# Each kind's heading, the most serious first.
KINDS = {
    "failed_check": "Failed check",
    "informative_censoring": "Censoring depends on risk",
    "competing_ignored": "Deaths taken as censoring",
    "few_events": "Few events",
    "left_out": "Many left out",
    "assumed": "Assumed values",
    "unobserved_predictor": "Predictor not observed",
    "monte_carlo_error": "Too few imputations",
    "thin_follow_up": "Thin follow-up",
    "weighted": "Weighted",
    "r_failed": "No check by R",
}


class Caution(NamedTuple):
    kind: str
    text: str
    attribute: str = OVERALL
    group: str = OVERALL


def caution_table(cautions: Iterable[Caution]) -> pd.DataFrame:
    return pd.DataFrame(cautions, columns=Caution._fields)[["attribute", "group", "kind", "text"]]


def most_serious_first(table: pd.DataFrame) -> pd.DataFrame:
    rank = {kind: at for at, kind in enumerate(KINDS)}
    table = table.drop_duplicates().sort_values("kind", key=lambda k: k.map(rank), kind="stable")
    return table.reset_index(drop=True)
