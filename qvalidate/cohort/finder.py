"""Find a table's columns by name, whatever their letter case and spacing."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pandas as pd

from qvalidate.cohort.columns import header_key
from qvalidate.errors import InputError, suggestion


class Finder:
    """`mapped` gives the table's header for a name, where they differ."""

    def __init__(self, frame: pd.DataFrame, mapped: Mapping[str, Any]) -> None:
        self.headers = list(frame.columns)
        self.mapped = mapped
        self.by_key: dict[str, list[int]] = defaultdict(list)
        for position, header in enumerate(self.headers):
            self.by_key[header_key(header)].append(position)

    def find(self, name: str) -> int | None:
        source = self.mapped.get(name, name)
        found = self.by_key.get(header_key(source), [])
        if name in self.mapped:
            found = [at for at in found if self.headers[at] == source] or found
            if not found:
                raise InputError(
                    f"--map {name}={source}: the table has no column '{source}'."
                    + suggestion(str(source), map(str, self.headers))
                )
        if len(found) > 1:
            headers = [str(self.headers[at]) for at in found]
            fix = f"Choose one with --map {name}=COLUMN."
            raise InputError(
                f"Column '{source}' is duplicated, as {' and '.join(map(repr, headers))}. "
                + (fix if len(set(headers)) == len(headers) else "Remove or rename one.")
            )
        return found[0] if found else None


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Give the index's named levels as columns too, unless a column has the name."""
    taken = set(map(header_key, frame.columns))
    levels = {
        name: frame.index.get_level_values(at).array
        for at, name in enumerate(frame.index.names)
        if isinstance(name, str) and header_key(name) not in taken
    }
    if not levels:
        return frame
    return pd.concat([frame.reset_index(drop=True), pd.DataFrame(levels)], axis=1)
