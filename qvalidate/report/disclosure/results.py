"""Protect every table of a result."""

import copy

from qvalidate.validation.result import Result


def protect(result: Result, min_count: int | None = None) -> Result:
    """A copy of `result` that reveals no count above 0 and below `min_count`."""
    run = copy.deepcopy(result.run)
    limit = run["settings"]["min_count"] if min_count is None else min_count
    run["settings"]["min_count"] = limit
    tables = {}
    for name, whole in result.tables.items():
        table = whole.copy() if "note" in whole else whole.assign(note="")
        counts = table[[c for c in ("n", "events", "excluded", "matching") if c in table]]
        small = ((counts > 0) & (counts < limit)).any(axis=1)
        if small.any():
            keys = ["horizon", "threshold", "bin", "step", "time", "imputation", "iteration"]
            for column in table.select_dtypes("number").columns.difference(keys):
                table[column] = table[column].mask(small)
            table.loc[small, "note"] = "withheld: small count"
        tables[name] = table
    return Result(**tables, run=run)
