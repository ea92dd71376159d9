"""Merge neighbouring calibration bins."""

import numpy as np
import pandas as pd

from qvalidate.estimators.estimate import Array, divide
from qvalidate.estimators.pooling import pool_on_scale
from qvalidate.estimators.scales import RISK, TAIL
from qvalidate.report.disclosure.cells import MERGED, add_note


def merge_bins(table: pd.DataFrame, starts: Array) -> pd.DataFrame:
    """Join each row that is not marked in `starts` to the one before it.

    The interval is that of one sample with the bins' joint size, widened as much as
    censoring and imputation widened theirs. Summing their variances would reveal their events.
    """
    if starts.all():
        return table
    first = np.flatnonzero(starts)
    joined = np.diff(first, append=len(table)) > 1

    def total(values: Array | pd.Series) -> Array:
        return np.add.reduceat(np.asarray(values, float), first)[joined]

    share, observed = table["share"].to_numpy(), table["observed"].to_numpy()
    weight = total(share)
    with np.errstate(all="ignore"):
        # A bin with no events has no variance; its exact upper limit gives its effective size.
        size = np.where(observed == 0, np.log(TAIL) / np.log1p(-table["upper"]), table["n"])
        risk = total(share * observed) / weight
        joint_size = weight**2 / total(share**2 / size)
        binomial = total(share**2 * observed * (1 - observed) / size)
        widening = divide(total((share * table["se"]) ** 2), binomial)
        variance = widening * risk * (1 - risk) / joint_size
        expected = total(share * table["expected"]) / weight
    pooled = pool_on_scale(risk[None], variance[None], RISK, joint_size[None])

    merged = table.iloc[first].reset_index(drop=True)
    values = {name: total(table[name]) for name in ("n", "events", "share")}
    values |= {"expected": expected, "observed": pooled.estimate}
    values |= {name: getattr(pooled, name) for name in ("se", "lower", "upper")}
    for name, column in values.items():
        merged.loc[joined, name] = column
    # A bin with no estimate leaves the merged one without, for the same reason.
    merged["note"] = table["note"].groupby(np.cumsum(starts)).max().to_numpy()
    add_note(merged, joined, MERGED)
    keys = ["model", "horizon", "attribute", "group"]
    merged["bin"] = merged.groupby(keys, dropna=False, sort=False).cumcount() + 1
    return merged
