"""The baseline table, the adjustments and the imputation diagnostics of one model."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from qvalidate.estimators.estimate import Array
from qvalidate.report.disclosure.cells import is_small
from qvalidate.report.disclosure.census import DETAIL, Census, People, size_of
from qvalidate.report.disclosure.groups import EVERYONE
from qvalidate.report.disclosure.ledger import safe_parts
from qvalidate.report.disclosure.verdicts import Verdicts

# Names that share this many letters at the start of a word may describe the same thing.
_STEM = 4
_MOST_POOLED = 8
# The exact mean of whole numbers would give away how many there were.
_DECIMALS = 2
_FLAG_LEVELS = {"1": "yes", "0": "no"}


def _are_akin(first: str, second: str) -> bool:
    stems = [{word[:_STEM] for word in re.findall(r"[^\W_]+", n.lower())} for n in (first, second)]
    return bool(stems[0] & stems[1])


def _group(column: str, label: str) -> Hashable:
    return size_of(frozenset({(column, label)}))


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
        self._groups: dict[str, dict[str, float]] = {}
        for place in people.places:
            if len(place) == 1:
                ((column, label),) = place
                self._groups.setdefault(column, {})[label] = people.value(size_of(place))
        self._known: dict[str, int] = {}
        self._missing: dict[str, int] = {}
        self._levels: dict[str, dict[str, int]] = {}
        rows: dict[str, list] = {}
        for row in tables["baseline"].itertuples():
            rows.setdefault(row.variable, []).append(row)
        for variable, own in rows.items():
            self._add_variable(variable, own)
        self._add_unlisted(tables["imputation_summary"])
        adjustments = tables["adjustments"].to_dict("records")
        self._adjustments = [self._add_adjustment(r["adjustment"], r["n"]) for r in adjustments]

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
        # A flag's table shows its "yes", so its "no" must not use up the room.
        by_size = sorted(levels, key=lambda level: (level != "yes", -levels[level]))
        cells = [self._levels[variable][level] for level in by_size]
        self._census.want(DETAIL, [self._missing[variable], *cells])

    def _match_groups(self, variable: str, names: list[Hashable]) -> None:
        """Tie levels to groups that a reader may know to be the same people."""
        people = self._people
        names = [name for name in names if people.value(name)]
        sizes = sorted(people.value(name) for name in names)
        for column, groups in self._groups.items():
            is_copy = len(sizes) > 1 and sizes == sorted(groups.values())
            if not (is_copy or _are_akin(column, variable)):
                continue
            # A group may pool neighbouring levels, as "Asian" does; single levels are tried first.
            lengths = range(1, _MOST_POOLED + 1)
            runs = [names[at : at + k] for k in lengths for at in range(len(names) - k + 1)]
            by_size: dict[float, list[list[Hashable]]] = {}
            for run in runs:
                by_size.setdefault(sum(map(people.value, run)), []).append(run)
            unused = set(names)
            for label in sorted(groups, key=lambda label: -groups[label]):
                fitting = [run for run in by_size.get(groups[label], []) if unused >= set(run)]
                if fitting:
                    own: list[Hashable] = [("level", variable, label)]
                    people.add_sum(
                        _group(column, label), run := own if own in fitting else fitting[0]
                    )
                    unused -= set(run)

    def _add_adjustment(self, text: str, size: float) -> int:
        name = ("adjustment", text)
        cell = self._people.count(name, size)
        self._people.add_sum(self._everyone, [name])
        for column, groups in self._groups.items():
            for label in groups if _are_akin(column, text) else ():
                if groups[label] == size:
                    self._people.add_sum(_group(column, label), [name])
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
