"""Protect every table of a result."""

import copy
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from qvalidate.errors import InputError
from qvalidate.estimators.estimate import Array
from qvalidate.report.disclosure.bins import merge_bins
from qvalidate.report.disclosure.census import (
    Census,
    Outcomes,
    People,
    add_flow,
    criteria_so_far,
)
from qvalidate.report.disclosure.characteristics import Characteristics
from qvalidate.report.disclosure.groups import Groups
from qvalidate.report.disclosure.incidence import Course, protect_incidence
from qvalidate.report.disclosure.performance import Performance
from qvalidate.report.disclosure.risk_scale import Edges
from qvalidate.report.disclosure.verdicts import Verdicts
from qvalidate.validation.result import Result

_CHARACTERISTICS = ("baseline", "adjustments", "imputation_summary", "imputation_traces")
_NO_ROWS = np.zeros(0, int)
# A model and a horizon, which is 0 for a binary outcome.
Run = tuple[str, float]


def _rows_by(table: pd.DataFrame, *columns: str) -> dict[Any, Array]:
    if not len(table):
        return {}
    keys = [table[name].fillna(0) if name == "horizon" else table[name] for name in columns]
    rows = table.groupby(keys if len(keys) > 1 else keys[0], sort=False).indices
    return dict(sorted(rows.items(), key=lambda item: item[1][0]))


class _Protection:
    """First every plain count is entered and settled together; the estimates follow from them."""

    def __init__(self, tables: dict[str, pd.DataFrame], models: list[dict], limit: int) -> None:
        self.tables, self.census, self.verdicts = tables, Census(limit), Verdicts(tables)
        self._outcome = {m["name"]: (m.get("time"), m.get("event")) for m in models}
        self._based_on = {m["name"]: m.get("based_on", m["name"]) for m in models}
        self._of_model = {
            name: _rows_by(tables[name], "model") for name in ("flow", *_CHARACTERISTICS)
        }
        self._of_run = {
            name: _rows_by(table, "model", "horizon")
            for name, table in tables.items()
            if "horizon" in table and name != "comparison"
        }
        self._people: dict[str, People] = {}
        self._outcomes = {run: self._add_run(run, at) for run, at in self._of_run["groups"].items()}
        self._comparisons = [
            (key, self._add_comparison(key, rows), rows)
            for key, rows in _rows_by(tables["comparison"], "model", "versus", "horizon").items()
        ]

    def _part(self, table: str, model: str) -> pd.DataFrame:
        return self.tables[table].iloc[self._of_model[table].get(model, _NO_ROWS)]

    def _add_run(self, run: Run, rows: Array) -> Outcomes:
        (model, horizon), table = run, self.tables["groups"].iloc[rows]
        flow = self._part("flow", self._based_on[model])
        criteria = list(criteria_so_far(flow))[-1] if len(flow) else frozenset({(model, 0.0)})
        people = self.census.people(criteria, table["n"].iloc[0], tuple(table["n"]))
        self._people[model] = people
        return self.census.add_outcomes(people, self._outcome[model], horizon, Groups(table))

    def _add_comparison(self, key: tuple[str, str, float], rows: Array) -> Outcomes:
        """Two models are compared on the people whom both cover."""
        model, versus, horizon = key
        table = self.tables["comparison"].iloc[rows].drop_duplicates(["attribute", "group"])
        pair, n = [self._people[model], self._people[versus]], table["n"].iloc[0]
        if whole := [name for name in (model, versus) if self._people[name].n == n]:
            people, outcomes = self._people[whole[0]], self._outcomes[whole[0], horizon]
        else:
            people = self.census.people(pair[0].criteria | pair[1].criteria, n, tuple(table["n"]))
            outcomes = self.census.add_outcomes(
                people, self._outcome[model], horizon, Groups(table)
            )
        for outer in pair:
            self.census.nest(outer, people)
        return outcomes

    def _settle_counts(self) -> None:
        census, verdicts = self.census, self.verdicts
        flows = [
            (rows, add_flow(census, self._part("flow", model), self._people[model]))
            for model, rows in self._of_model["flow"].items()
        ]
        described = {
            model: Characteristics(
                census, self._people[model], {t: self._part(t, model) for t in _CHARACTERISTICS}
            )
            for model in self._of_model["baseline"]
        }
        census.settle()
        for rows, cells in flows:
            matching, excluded, remaining = census.shown[cells].T
            verdicts.show("flow", rows, matching=matching, excluded=excluded, remaining=remaining)
        for model, characteristics in described.items():
            rows_of = {t: self._of_model[t].get(model, _NO_ROWS) for t in _CHARACTERISTICS}
            characteristics.judge(verdicts, rows_of)

    def _rows(self, run: Run) -> dict[str, Array]:
        return {name: rows.get(run, _NO_ROWS) for name, rows in self._of_run.items()}

    def run(self) -> None:
        self._settle_counts()
        census, tables = self.census, self.tables
        starts = np.ones(len(tables["calibration"]), bool)
        edges: dict[Hashable, list[Edges]] = defaultdict(list)
        judged, courses = {}, []
        for run, outcomes in self._outcomes.items():
            model, rows = run[0], self._rows(run)
            judged[run] = performance = Performance(census, outcomes, self.verdicts, rows)
            starts[rows["calibration"]] = performance.cut(edges[model])
            performance.judge()
            if len(at := rows.get("incidence", _NO_ROWS)):
                courses.append(Course(self._people[model], self._outcome[model], outcomes, at))
        for (model, versus, horizon), shared, at in self._comparisons:
            judged[model, horizon].judge_comparison(judged[versus, horizon], census, shared, at)
        protect_incidence(census, tables["incidence"], courses)
        tables["calibration"] = merge_bins(tables["calibration"], starts)
        self.verdicts.keep_rows("calibration", starts)
        self.verdicts.apply()


def _with_plain_text(table: pd.DataFrame) -> pd.DataFrame:
    """Give text the type, and the mark for a gap, that it has once saved and loaded."""
    for name, column in table.items():
        if column.dtype == object and pd.api.types.infer_dtype(column) in ("string", "empty"):
            table[name] = pa.array(column, pa.string(), from_pandas=True).to_pandas()
    return table


def protect(result: Result, min_count: int | None = None) -> Result:
    """A copy of `result` from which no count above 0 and below `min_count` can be worked out.

    `min_count` defaults to the one given to `validate`, and 0 withholds nothing. Withheld cells are
    empty, with the reason in `note`. docs/small-counts.md gives the rules and their limits.
    """
    run = copy.deepcopy(result.run)
    limit = run["settings"]["min_count"] if min_count is None else min_count
    if isinstance(limit, bool) or not isinstance(limit, int | np.integer) or limit < 0:
        raise InputError(f"min_count must be a whole number, 0 or more; got {limit!r}.")
    tables = {name: table.reset_index(drop=True) for name, table in result.tables.items()}
    for table in tables.values():
        table["note"] = table.get("note", "")
    if applied := run.get("withheld_below"):
        if limit > applied:
            raise InputError(
                f"This result was saved with counts under {applied} withheld, and a higher limit "
                f"needs the whole one. Validate again with min_count={limit}."
            )
        return Result(**tables, run=run)
    run["settings"]["min_count"] = run["withheld_below"] = int(limit)
    if limit:
        _Protection(tables, run["models"], int(limit)).run()
    return Result(**{name: _with_plain_text(table) for name, table in tables.items()}, run=run)
