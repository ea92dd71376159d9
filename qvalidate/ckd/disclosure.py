"""Withhold small counts from the studies' own tables. The core protects its tables itself."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

WITHHELD = "withheld: small count"


def _small(counts: np.ndarray | pd.Series, limit: int) -> np.ndarray:
    counts = np.round(np.asarray(counts, float))
    return (counts > 0) & (counts < limit)


def _with_companions(hidden: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Hide more cells of a matrix, until no row's or column's total gives a hidden one away."""
    hidden, before = hidden.copy(), -1
    while hidden.sum() > before:
        before = hidden.sum()
        for line, values in (
            *zip(hidden, counts, strict=True),
            *zip(hidden.T, counts.T, strict=True),
        ):
            if line.sum() == 1:
                line[np.where(line | (values == 0), np.inf, values).argmin()] = True
    return hidden


def _blanked(table: pd.DataFrame, hidden: np.ndarray, columns: list[str]) -> pd.DataFrame:
    blank = {name: table[name].mask(hidden) for name in columns}
    return table.assign(**blank, note=np.where(hidden, WITHHELD, table.get("note", "")))


def _counts(table: pd.DataFrame, limit: int, rows: int = 1) -> pd.DataFrame:
    counts = table["n"].to_numpy().reshape(rows, -1)
    hidden = _with_companions(_small(counts, limit), counts) if len(table) else counts > 0
    return _blanked(table.astype({"n": "Int64"}), hidden.ravel(), ["n"])


def _confidence(table: pd.DataFrame, limit: int) -> pd.DataFrame:
    small = _small(table["right"], limit) | _small(table["n"] - table["right"], limit)
    hidden = _with_companions(small[None], table["n"].to_numpy()[None])[0]
    return _blanked(table.astype({"n": "Int64", "right": "Int64"}), hidden, list(table)[1:])


def _tier_metrics(table: pd.DataFrame, limit: int) -> pd.DataFrame:
    def anywhere(flags: np.ndarray, *keys: str) -> np.ndarray:
        return table.assign(flag=flags).groupby(list(keys))["flag"].transform("any").to_numpy()

    people = table["estimate"] * table["n"]
    is_accuracy = (table["metric"] == "accuracy").to_numpy()
    is_error = table["metric"].isin(["underestimated", "overestimated"]).to_numpy()
    # Groups add up to everyone, so what is withheld for one is withheld for its whole attribute.
    thin = anywhere(_small(table["n"], limit) | _small(table["events"], limit), "attribute")
    extreme = is_accuracy & (_small(people, limit) | _small(table["n"] - people, limit))
    hidden = thin | anywhere(extreme, "model", "attribute")
    hidden |= is_error & anywhere(is_error & _small(people, limit), "model", "attribute")
    table = table.assign(
        **{name: table[name].astype("Int64").mask(thin) for name in ("n", "events")}
    )
    return _blanked(table, hidden, ["estimate", "se", "lower", "upper"])


def protect(tables: Mapping[str, pd.DataFrame], limit: int) -> dict[str, pd.DataFrame]:
    """The tables without counts above 0 and below `limit`. Those not named here hold none."""
    rules = {
        "confusion": lambda table: _counts(table, limit, table["observed"].nunique()),
        "endpoint": lambda table: _counts(table, limit),
        "implausible": lambda t: _blanked(t.astype({"n": "Int64"}), _small(t["n"], limit), ["n"]),
        "confidence": lambda table: _confidence(table, limit),
        "tier_metrics": lambda table: _tier_metrics(table, limit),
    }
    return {name: rules[name](table) if name in rules else table for name, table in tables.items()}
