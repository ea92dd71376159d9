"""Thin the counts of people through time, and the curves that encode them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from qvalidate.estimators.estimate import Array
from qvalidate.report.disclosure.cells import is_small, withhold
from qvalidate.report.disclosure.census import Census, Outcomes, People
from qvalidate.report.disclosure.running import safe_points

_ENCODED_IN = {
    "events": ["aalen_johansen", "weighted_km", "naive_km", "at_risk"],
    "competing": ["naive_km", "at_risk"],
    "censored": ["at_risk"],
}


@dataclass(frozen=True)
class Course:
    """One model's rows of the incidence table at one horizon."""

    people: People
    outcome: Hashable
    outcomes: Outcomes
    rows: Array


def _safe_times(
    census: Census, table: pd.DataFrame, courses: list[Course], kind: str, others: list[pd.Series]
) -> pd.Series:
    """The counts that can be shown, by time. Every horizon lies on the one time axis."""
    limit = census.ledger.limit
    totals = np.array([course.outcomes.values[kind][0] for course in courses])
    is_shown = census.is_shown([course.outcomes.cells[kind][0] for course in courses])
    # The horizons come first, so that each curve reaches its end.
    rows = np.concatenate([[c.rows[-1] for c in courses], *(c.rows for c in courses)])
    points = table.iloc[rows].drop_duplicates("time").set_index("time")
    free = ~points[kind].isin(totals[~is_shown])
    free &= ~is_small(courses[0].people.n - points[kind], limit)
    if kind == "censored":
        free &= ~is_small(points["at_risk"], limit)
    counts = points[kind][free]
    columns = np.column_stack([counts, *(counts - other.reindex(counts.index) for other in others)])
    known = [[0.0] * columns.shape[1], *([t] + [np.nan] * len(others) for t in totals[is_shown])]
    return counts[safe_points(columns, limit, known)]


def protect_incidence(census: Census, table: pd.DataFrame, courses: list[Course]) -> None:
    """In place. Each kind of count is thinned alone, so sparse censoring spares the curve."""
    together: dict[tuple[People, Hashable], list[Course]] = {}
    for course in courses:
        together.setdefault((course.people, course.outcome), []).append(course)
    if not together:
        return
    whole = table.copy()
    for kind, encoded in _ENCODED_IN.items():
        hidden = np.ones(len(table), bool)
        shown: dict[tuple[People, Hashable], pd.Series] = {}
        for (people, outcome), own in together.items():
            others = [
                counts
                for (other, its_outcome), counts in shown.items()
                if its_outcome == outcome and census.are_nested(people, other)
            ]
            counts = shown[people, outcome] = _safe_times(census, whole, own, kind, others)
            for course in own:
                hidden[course.rows] = ~whole["time"].iloc[course.rows].isin(counts.index)
        withhold(table, hidden, [kind, *encoded])
    no_size = np.zeros(len(table), bool)
    for course in courses:
        no_size[course.rows] = not census.is_shown(course.outcomes.cells["n"][0])
    withhold(table, no_size, _ENCODED_IN["events"])
