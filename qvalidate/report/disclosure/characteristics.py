"""The baseline table, the adjustments and the imputation diagnostics of one model."""

from collections.abc import Hashable
from itertools import combinations

import numpy as np
import pandas as pd

from qvalidate.cohort.columns import header_key
from qvalidate.estimators.estimate import Array
from qvalidate.report.disclosure.cells import is_small
from qvalidate.report.disclosure.census import DETAIL, Census, People, size_of
from qvalidate.report.disclosure.groups import EVERYONE
from qvalidate.report.disclosure.ledger import safe_parts
from qvalidate.report.disclosure.verdicts import Verdicts

# A group may pool a few levels of a predictor, as "South Asian" does. Searching for such sums
# stays cheap up to these sizes.
_MOST_LEVELS, _MOST_POOLED = 12, 4
# The exact mean of whole numbers would give away how many there were.
_DECIMALS = 2
_FLAG_LEVELS = {"1": "yes", "0": "no"}


def _ones(n: float, mean: float, sd: float) -> float | None:
    """How many have a 1, if the mean and SD show that a number is only ever 0 or 1."""
    is_binary = n > 1 and 0 < mean < 1 and abs(sd**2 - mean * (1 - mean) * n / (n - 1)) < 1e-9
    return round(mean * n) if is_binary else None


class Characteristics:
    """Enters the counts in the census; once that is settled, says what each table may show."""

    def __init__(self, census: Census, people: People, tables: dict[str, pd.DataFrame]) -> None:
        self._census, self._people, self._tables = census, people, tables
        self._limit = census.ledger.limit
        self._everyone = size_of(EVERYONE)
        people.count(self._everyone, people.n)
        # Each group's column and size. They are entered before this, and only they have such names.
        self._groups = {
            name: (header_key(next(iter(name[1]))[0]), people.value(name))
            for name in people.cells
            if isinstance(name, tuple) and name[0] == "n" and len(name[1]) == 1
        }
        self._known: dict[str, int] = {}
        self._missing: dict[str, int] = {}
        self._levels: dict[str, dict[str, int]] = {}
        rows: dict[str, list] = {}
        for row in tables["baseline"].itertuples():
            rows.setdefault(row.variable, []).append(row)
        for variable, own in rows.items():
            self._add_variable(variable, own)
        self._add_unlisted(tables["imputation_summary"])
        self._adjustments = [
            self._add_adjustment(row) for row in tables["adjustments"].itertuples()
        ]

    def _add_variable(self, variable: str, rows: list) -> None:
        first, known = rows[0], self._people.n - rows[0].missing
        levels = {row.level: row.n for row in rows if row.kind in ("flag", "category")}
        if first.kind == "number" and (ones := _ones(known, first.before, first.before_sd)):
            levels = {"yes": ones}
        if levels and first.kind != "category":
            levels["no"] = known - levels["yes"]
        self._add_counts(variable, known, levels)

    def _add_unlisted(self, summary: pd.DataFrame) -> None:
        """Variables that were imputed only because another model on these people needs them."""
        if not len(summary):
            return
        observed = summary[(summary["source"] == "observed")]
        for variable, rows in observed[~observed["variable"].isin(self._known)].groupby("variable"):
            counted = rows.dropna(subset="count")
            names = counted["level"].replace(_FLAG_LEVELS)
            if ("known", variable) in self._people.cells:
                known = self._people.value(("known", variable))
            else:
                known = self._people.n - summary["n"][summary["variable"] == variable].iloc[-1]
            self._add_counts(str(variable), known, dict(zip(names, counted["count"], strict=True)))

    def _add_counts(self, variable: str, known: float, levels: dict[str, float]) -> None:
        people = self._people
        names: dict[str, Hashable] = {level: ("level", variable, level) for level in levels}
        self._known[variable] = people.count(("known", variable), known)
        self._missing[variable] = people.count(("missing", variable), people.n - known)
        self._levels[variable] = {k: people.count(names[k], n) for k, n in levels.items()}
        people.add_sum(self._everyone, [("known", variable), ("missing", variable)])
        people.add_sum(("known", variable), names.values())
        self._match_groups(variable, [*names.values(), ("missing", variable)])
        by_size = sorted(levels, key=lambda level: -levels[level])
        cells = [self._levels[variable][level] for level in by_size]
        self._census.want(DETAIL, [self._missing[variable], *cells])

    def _match_groups(self, variable: str, names: list[Hashable]) -> None:
        """Tie levels to groups of the same size, which a reader may know to be the same people."""
        people = self._people
        sizes = {name: people.value(name) for name in names if people.value(name)}
        unmatched = dict(sizes)
        others: dict[float, list[Hashable]] = {}
        for group, (column, size) in self._groups.items():
            if column != header_key(variable):
                others.setdefault(size, []).append(group)
            elif same := [name for name, value in unmatched.items() if value == size]:
                own = ("level", variable, next(iter(group[1]))[1])
                people.add_sum(group, [match := own if own in same else same[0]])
                del unmatched[match]
        if len(sizes) > _MOST_LEVELS or len(unmatched) < len(sizes):
            return
        has_small = any(is_small(size, self._limit) for size in sizes.values())
        for count in range(1, (_MOST_POOLED if has_small else 1) + 1):
            for pooled in combinations(sizes, count):
                total = sum(sizes[name] for name in pooled)
                for group in others.get(total, []) if self._limit <= total < people.n else []:
                    people.add_sum(group, pooled)

    def _add_adjustment(self, row: tuple) -> int:
        name = ("adjustment", row.adjustment)  # type: ignore[attr-defined]
        cell = self._people.count(name, size := row.n)  # type: ignore[attr-defined]
        self._people.add_sum(self._everyone, [name])
        for group, (_, group_size) in self._groups.items():
            if group_size == size and size >= self._limit:
                self._people.add_sum(group, [name])
        self._census.want(DETAIL, [cell])
        return cell

    def _shown(self, cell: int) -> bool:
        return bool(self._census.shown[cell])

    def _level_shown(self, variable: str, level: str) -> bool:
        cells = self._levels.get(variable, {})
        cell = cells.get(level, cells.get(_FLAG_LEVELS.get(level, "")))
        return all(map(self._shown, cells.values())) if cell is None else self._shown(cell)

    def _imputed_shown(self) -> tuple[dict[str, bool], dict[tuple[str, str], bool]]:
        """Whether each variable's totals can be shown, and each level's imputed count."""
        summary, traces = self._tables["imputation_summary"], self._tables["imputation_traces"]
        least: dict[tuple[str, str], float] = {}
        if len(traces):
            shares = traces[traces["level"] != ""]
            drawn = shares["mean"] * shares["n"]
            for counts in (drawn, shares["n"] - drawn):
                few = is_small(counts, self._limit)
                keys = zip(shares["variable"][few], shares["level"][few], strict=True)
                least.update(zip(keys, counts[few], strict=True))
        rows: dict[str, list] = {}
        for row in summary.itertuples(index=False):
            rows.setdefault(row.variable, []).append(row._asdict())
        totals, levels = {}, {}
        for variable, own in rows.items():
            # A flag for one sex is observed and imputed in that sex alone.
            sizes = {row["source"]: row["n"] for row in own}
            cells = {"observed": self._known[variable], "imputed": self._missing[variable]}
            gaps = [self._census.ledger.values[cells[k]] - n for k, n in sizes.items()]
            totals[variable] = self._shown(cells["observed"]) and self._shown(cells["imputed"])
            totals[variable] &= not is_small(np.array([*sizes.values(), *gaps]), self._limit).any()
            if sum(sizes.values()) != self._people.n:
                totals[variable] &= all(map(self._shown, self._levels.get("sex", {}).values()))
            imputed = [row for row in own if row["source"] == "imputed" and row["level"]]
            counts = [least.get((variable, row["level"]), row["count"]) for row in imputed]
            for row, safe in zip(imputed, safe_parts(counts, self._limit), strict=True):
                level = _FLAG_LEVELS.get(row["level"], row["level"])
                levels[variable, level] = levels[variable, row["level"]] = safe and totals[variable]
        return totals, levels

    def judge(self, verdicts: Verdicts, rows: dict[str, Array]) -> None:
        """`rows` are this model's positions in each table."""
        totals, imputed = self._imputed_shown()
        shown, limit = self._shown, self._limit
        baseline = []
        for row in self._tables["baseline"].itertuples():
            known = shown(self._known[row.variable])
            few = is_small(self._census.ledger.values[self._known[row.variable]], limit)
            is_level = row.kind in ("flag", "category")
            level = self._level_shown(row.variable, row.level if is_level else "yes")
            is_share = bool(self._levels[row.variable])
            before = level and known if is_share else not few
            after = before and (not is_share or shown(self._people.cells[self._everyone]))
            if is_share and row.missing:
                after &= imputed.get((row.variable, row.level or "yes"), known)
            count = level if is_level else known
            baseline.append((count, shown(self._missing[row.variable]), before, after, known))

        summary = []
        for row in self._tables["imputation_summary"].to_dict("records"):
            variable, level = row["variable"], row["level"]
            if not level:
                values = not is_small(row["n"], limit)
            elif row["source"] == "imputed":
                values = imputed[variable, level]
            else:
                values = totals[variable] and self._level_shown(variable, level)
                values &= not is_small(np.array([0, row["n"]]) - row["count"], limit).any()
            summary.append((totals[variable], values))

        traces = self._tables["imputation_traces"]
        keys = zip(traces["variable"], traces["level"], strict=True) if len(traces) else []
        traced = [imputed.get(key, False) if key[1] else totals[key[0]] for key in keys]

        n, missing, before, after, exact = np.array(baseline, bool).reshape(-1, 5).T
        verdicts.show(
            "baseline", rows["baseline"], n=n, missing=missing, before=before, after=after
        )
        verdicts.decimals["baseline"][rows["baseline"][~exact]] = _DECIMALS
        n, values = np.array(summary, bool).reshape(-1, 2).T
        verdicts.show("imputation_summary", rows["imputation_summary"], n=n, values=values)
        verdicts.decimals["imputation_summary"][rows["imputation_summary"][~n]] = _DECIMALS
        verdicts.show("imputation_traces", rows["imputation_traces"], values=np.array(traced, bool))
        verdicts.show("adjustments", rows["adjustments"], n=self._census.shown[self._adjustments])
