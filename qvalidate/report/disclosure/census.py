"""Every plain count of a result in one ledger: flow, groups, outcomes and baseline.

Models on the same people share their cells. Where one model's people lie within another's, the
people in between are counted too.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any

import numpy as np
import pandas as pd

from qvalidate.estimators.estimate import Array
from qvalidate.report.disclosure.cells import TOLERANCE
from qvalidate.report.disclosure.groups import EVERYONE, Address, Groups
from qvalidate.report.disclosure.ledger import Ledger

Criteria = frozenset[tuple[str, float]]
# Lower is offered to the ledger first.
HEADLINE, GROUPS, FLOW, DETAIL = range(4)


def size_of(place: Address) -> Hashable:
    return "n", place


class People:
    """One set of people, and its counts by name."""

    def __init__(self, ledger: Ledger, criteria: Criteria, n: float) -> None:
        self.ledger, self.criteria, self.n = ledger, criteria, n
        self.cells: dict[Hashable, int] = {}
        self.places: dict[Address, None] = {}
        self.sums: dict[tuple[Hashable, tuple[Hashable, ...]], None] = {}

    def count(self, name: Hashable, value: float) -> int:
        if name not in self.cells or abs(self.value(name) - value) > TOLERANCE:
            self.cells[name] = self.ledger.cell(value)
        return self.cells[name]

    def value(self, name: Hashable) -> float:
        return self.ledger.values[self.cells[name]]

    def add_sum(self, total: Hashable, parts: Iterable[Hashable]) -> None:
        """Parts that were never counted are left to the sum's rest.

        Parts that exceed the total are not its parts: labels with colons can only look that way.
        """
        parts = tuple(part for part in parts if part in self.cells)
        if total in self.cells and 0 < sum(map(self.value, parts)) <= self.value(total):
            self.sums[total, parts] = None
            self.ledger.add_sum(self.cells[total], [self.cells[part] for part in parts])


@dataclass(frozen=True)
class Outcomes:
    """The ledger's cell for each group's count of each kind; -1 where there is no such count."""

    groups: Groups
    cells: dict[str, Array]
    values: dict[str, Array]


def _kinds(table: pd.DataFrame) -> dict[str, Array]:
    known = table.reindex(columns=["n", "events", "competing", "censored"])
    n, events, competing, censored = known.to_numpy(float).T
    others = n - events
    return {
        "n": n,
        "events": events,
        "non_events": others,
        "censored": censored,
        "controls": others - censored,
        "competing": competing,
        "event_free": others - censored - competing,
    }


_KIND_SUMS = {
    "n": ("events", "non_events"),
    "non_events": ("censored", "controls"),
    "controls": ("competing", "event_free"),
}
_THROUGH_TIME = ("events", "competing", "censored")


class Census:
    def __init__(self, limit: int) -> None:
        self.ledger = Ledger(limit)
        self.shown = np.zeros(0, bool)
        self._people: dict[Hashable, People] = {}
        self._nested: dict[tuple[People, People], None] = {}
        self._wanted: list[tuple[int, int]] = []
        self._horizons: dict[tuple[People, Hashable], dict[float, Outcomes]] = {}

    def people(self, criteria: Criteria, n: float, fingerprint: Hashable = None) -> People:
        key = criteria, n, fingerprint
        if key not in self._people:
            self._people[key] = People(self.ledger, criteria, n)
        return self._people[key]

    def nest(self, outer: People, inner: People) -> None:
        if outer is not inner and inner.n < outer.n:
            self._nested[outer, inner] = None

    def are_nested(self, first: People, second: People) -> bool:
        return (first, second) in self._nested or (second, first) in self._nested

    def want(self, rank: int, cells: Iterable[int]) -> None:
        self._wanted += [(rank, int(cell)) for cell in cells if cell >= 0]

    def is_shown(self, cells: Any) -> Array:
        """After `settle`. A count that does not exist (-1) hides nothing."""
        return np.append(self.shown, True)[cells]

    def add_outcomes(
        self, people: People, outcome: Hashable, horizon: float, groups: Groups
    ) -> Outcomes:
        """Count each group's people by how their follow-up ended."""

        def name(kind: str, place: Address) -> Hashable:
            return size_of(place) if kind == "n" else (kind, place, outcome, str(horizon))

        people.places |= dict.fromkeys([*groups.places, *(whole for whole, _ in groups.partitions)])
        values, cells = _kinds(groups.table), {}
        for kind, counts in values.items():
            cells[kind] = np.array(
                [
                    -1 if np.isnan(count) else people.count(name(kind, place), count)
                    for place, count in zip(groups.places, counts, strict=True)
                ]
            )
            for whole, rows in groups.partitions:
                if name(kind, whole) not in people.cells and not np.isnan(counts[rows]).any():
                    people.count(name(kind, whole), counts[rows].sum())
                people.add_sum(name(kind, whole), [name(kind, groups.places[r]) for r in rows])
        for place in groups.places:
            for total, parts in _KIND_SUMS.items():
                people.add_sum(name(total, place), [name(part, place) for part in parts])

        headline = np.column_stack([cells["n"], cells["events"]])[groups.order]
        self.want(HEADLINE, headline[0])
        self.want(GROUPS, headline[1:].ravel())
        for kind in ("competing", "censored"):
            self.want(DETAIL, cells[kind][groups.order])
        found = Outcomes(groups, cells, values)
        self._horizons.setdefault((people, outcome), {})[horizon] = found
        return found

    def _between_horizons(self) -> None:
        for by_horizon in self._horizons.values():
            for early, late in combinations(sorted(by_horizon), 2):
                first, second = by_horizon[early], by_horizon[late]
                for kind in _THROUGH_TIME:
                    self._differences(second.cells[kind], first.cells[kind], first.groups)

    def _differences(self, larger: Array, smaller: Array, groups: Groups) -> None:
        gaps = {
            row: self._difference(a, b)
            for row, (a, b) in enumerate(zip(larger, smaller, strict=True))
            if min(a, b) >= 0 and self.ledger.values[a] >= self.ledger.values[b]
        }
        for split in groups.splits:
            if gaps.keys() >= {split.whole, *split.parts}:
                self.ledger.add_sum(gaps[split.whole], [gaps[part] for part in split.parts])

    def _difference(self, larger: int, smaller: int) -> int:
        gap = self.ledger.cell(self.ledger.values[larger] - self.ledger.values[smaller])
        self.ledger.add_sum(larger, [smaller, gap])
        return gap

    def _between(self, outer: People, inner: People) -> None:
        gaps = {
            name: self._difference(cell, inner.cells[name])
            for name, cell in outer.cells.items()
            if name in inner.cells and outer.value(name) >= inner.value(name)
        }
        for total, parts in inner.sums:
            if gaps.keys() >= {total, *parts}:
                cells = [gaps[part] for part in parts]
                if sum(self.ledger.values[c] for c in cells) <= self.ledger.values[gaps[total]]:
                    self.ledger.add_sum(gaps[total], cells)

    def settle(self) -> None:
        """Decide which counts are shown."""
        for outer, inner in permutations(self._people.values(), 2):
            if outer.criteria < inner.criteria:
                self.nest(outer, inner)
        self._between_horizons()
        for outer, inner in self._nested:
            self._between(outer, inner)
        self._wanted.sort(key=lambda wanted: wanted[0])
        self.shown = self.ledger.publish(cell for _, cell in self._wanted)


def criteria_so_far(flow: pd.DataFrame) -> Iterator[Criteria]:
    """At each step of a flow, the criteria that have fitted anyone."""
    met: Criteria = frozenset()
    for reason, matching in zip(flow["reason"], flow["matching"], strict=True):
        met |= {(reason, matching)} if matching else set()
        yield met


def add_flow(census: Census, flow: pd.DataFrame, eligible: People) -> Array:
    """The cells for each step's matching, excluded and remaining."""
    ledger, counts = census.ledger, flow[["matching", "excluded", "remaining"]].to_numpy(float)
    cohort = census.people(frozenset(), counts[0, 2], "flow")
    cells, steps = [], list(criteria_so_far(flow))
    for at, (reason, (matching, excluded, remaining)) in enumerate(
        zip(flow["reason"], counts, strict=True)
    ):
        people = census.people(steps[at], remaining, "flow")
        cells.append(
            [
                cohort.count(("matching", reason, matching), matching),
                cohort.count(("excluded", reason, steps[at]), excluded),
                people.count(size_of(EVERYONE), remaining),
            ]
        )
        ledger.add_sum(cells[at][0], [cells[at][1]])
        ledger.add_sum(cells[0][2], [cells[at][0]])
    table = np.array(cells)
    for first, last in combinations(range(len(table)), 2):
        ledger.add_sum(table[first, 2], [*table[first + 1 : last + 1, 1], table[last, 2]])
    if eligible.n == counts[-1, 2]:
        ledger.add_sum(table[-1, 2], [eligible.count(size_of(EVERYONE), eligible.n)])
    largest_first = np.argsort(-counts[:, 1], kind="stable")
    census.want(FLOW, [table[0, 2], *table[largest_first, 1], *table[:, 2], *table[:, 0]])
    return table
