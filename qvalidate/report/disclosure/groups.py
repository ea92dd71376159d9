"""How one model's groups fit together: each attribute splits everyone, or a coarser attribute."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from qvalidate.report.disclosure.running import Split
from qvalidate.validation.groups import OVERALL

# A group as its (column, label) pairs. Everyone is the empty set.
Address = frozenset[tuple[str, str]]
EVERYONE: Address = frozenset()


def _readings(label: str, pieces: int) -> Iterator[list[str]]:
    """Each way to cut an intersection's label, whose own labels may contain colons."""
    colons = [at for at, character in enumerate(label) if character == ":"]
    for cuts in combinations(colons, pieces - 1):
        yield [label[start + 1 : end] for start, end in pairwise([-1, *cuts, len(label)])]


def addresses(table: pd.DataFrame) -> list[Address]:
    named = list(zip(table["attribute"], table["group"], strict=True))
    plain = set(named)

    def address(attribute: str, label: str) -> Address:
        if attribute == OVERALL:
            return EVERYONE
        columns = attribute.split(":")
        readings = (frozenset(zip(columns, r, strict=True)) for r in _readings(label, len(columns)))
        return max(
            readings, key=lambda pairs: len(pairs & plain), default=frozenset({(attribute, label)})
        )

    return [address(*names) for names in named]


def partitions(table: pd.DataFrame, places: list[Address]) -> list[tuple[Address, list[int]]]:
    """Each set of rows that makes up a larger group, whether or not that group has a row."""
    members: dict[tuple[str, Address], list[int]] = defaultdict(list)
    columns_of = [frozenset(column for column, _ in place) for place in places]
    margins = {frozenset[str](), *columns_of}
    margins |= {frozenset({column}) for columns in margins for column in columns}
    margins |= {first & second for first, second in combinations(margins, 2)}
    ordered = sorted(margins, key=sorted)
    for row, attribute in enumerate(table["attribute"]):
        for margin in ordered:
            if margin < columns_of[row]:
                whole = frozenset(pair for pair in places[row] if pair[0] in margin)
                members[attribute, whole].append(row)
    return [(whole, rows) for (_, whole), rows in members.items()]


class Groups:
    """The rows of `groups` for one model and horizon."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.places = addresses(table)
        self.partitions = partitions(table, self.places)
        row_of = {place: row for row, place in enumerate(self.places)}
        self.splits = [
            Split(row_of[whole], rows) for whole, rows in self.partitions if whole in row_of
        ]
        self.depth = np.array([len(place) for place in self.places])
        # The last to be offered is the complement. Never the reference, which all parity needs.
        is_other = (table["group"] != table.get("reference", "")).to_numpy()
        self.order = np.lexsort((-table["n"].to_numpy(), is_other, self.depth))
        self._index = pd.MultiIndex.from_frame(table[["attribute", "group"]])

    def rows_of(self, table: pd.DataFrame, column: str = "group") -> np.ndarray:
        """Each row's group, or -1."""
        return self._index.get_indexer(pd.MultiIndex.from_frame(table[["attribute", column]]))
