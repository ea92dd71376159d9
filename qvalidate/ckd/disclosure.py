"""Round the counts in the studies' own tables. The core protects its tables itself."""

from collections.abc import Mapping

import pandas as pd

from qvalidate.results import Rounding


def protect(tables: Mapping[str, pd.DataFrame], limit: int) -> dict[str, pd.DataFrame]:
    """The tables with rounded counts."""
    return {
        name: table.assign(
            note=table.get("note", ""),
            **{
                c: Rounding(limit).printed(table[c])
                for c in ("n", "events", "right")
                if limit and c in table
            },
        )
        for name, table in tables.items()
    }
