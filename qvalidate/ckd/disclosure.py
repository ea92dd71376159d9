"""Withhold small counts from the studies' own tables. The core protects its tables itself."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from qvalidate.report.disclosure import WITHHELD, Ledger, is_small, safe_parts


def _blanked(table: pd.DataFrame, hidden: np.ndarray, columns: list[str]) -> pd.DataFrame:
    blank = {name: table[name].mask(hidden) for name in columns}
    return table.assign(**blank, note=np.where(hidden, WITHHELD, table.get("note", "")))


def _confusion(table: pd.DataFrame, limit: int) -> pd.DataFrame:
    """The metrics give away the margins, the diagonal, and the totals above and below it."""
    tiers, counts = table["observed"].nunique(), table["n"].to_numpy()
    ledger = Ledger(limit)
    cells = np.array([ledger.cell(count) for count in counts]).reshape(tiers, tiers)
    wholes = [cells.ravel(), *cells, *cells.T, cells.diagonal()]
    wholes += [cells[np.triu_indices(tiers, 1)], cells[np.tril_indices(tiers, -1)]]
    totals = [ledger.cell(counts[parts].sum()) for parts in wholes]
    for total, parts in zip(totals, wholes, strict=True):
        ledger.add_sum(total, parts.tolist())
    order = [*totals, *cells.diagonal().tolist(), *np.argsort(-counts, kind="stable").tolist()]
    return _blanked(table, ~ledger.publish(order)[: len(counts)], ["n"])


def _confidence(table: pd.DataFrame, limit: int) -> pd.DataFrame:
    counts = (table["n"], table["right"], table["n"] - table["right"])
    people, right, wrong = (safe_parts(one.to_numpy(), limit) for one in counts)
    table = _blanked(table, ~people, ["n", "mean_confidence"])
    return _blanked(table, ~(people & right & wrong), ["right", "accuracy", "lower", "upper"])


def _tier_metrics(table: pd.DataFrame, limit: int) -> pd.DataFrame:
    def anywhere(flags: np.ndarray, *keys: str) -> np.ndarray:
        return table.assign(flag=flags).groupby(list(keys))["flag"].transform("any").to_numpy()

    people = (table["estimate"] * table["n"]).round()
    is_accuracy = (table["metric"] == "accuracy").to_numpy()
    is_error = table["metric"].isin(["underestimated", "overestimated"]).to_numpy()
    # Groups add up to everyone, so what is withheld for one is withheld for its whole attribute.
    thin = anywhere(is_small(table["n"], limit) | is_small(table["events"], limit), "attribute")
    extreme = is_accuracy & (is_small(people, limit) | is_small(table["n"] - people, limit))
    hidden = thin | ((is_accuracy | is_error) & anywhere(extreme, "model", "attribute"))
    hidden |= is_error & anywhere(is_error & is_small(people, limit), "model", "attribute")
    table = table.assign(**{name: table[name].mask(thin) for name in ("n", "events")})
    return _blanked(table, hidden, ["estimate", "se", "lower", "upper"])


def protect(tables: Mapping[str, pd.DataFrame], limit: int) -> dict[str, pd.DataFrame]:
    """The tables without counts above 0 and below `limit`. Those not named here hold none."""
    rules = {
        "confusion": lambda table: _confusion(table, limit),
        "endpoint": lambda table: _blanked(table, ~safe_parts(table["n"].to_numpy(), limit), ["n"]),
        "implausible": lambda t: _blanked(t, is_small(t["n"], limit), ["n"]),
        "confidence": lambda table: _confidence(table, limit),
        "tier_metrics": lambda table: _tier_metrics(table, limit),
    }
    return {name: rules[name](table) if name in rules else table for name, table in tables.items()}
