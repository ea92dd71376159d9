"""One correction for every test on which a result's findings about gaps can rest."""

import numpy as np
import pandas as pd

from qvalidate.estimators.estimate import Array

GAP_METRICS = ("oe_ratio", "tpr", "fpr")
FALSE_GAP_RATE = 0.05


def holm(p_values: Array) -> Array:
    """Holm's adjusted p-values. Tests that could not be made stay NaN and do not count."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def _p_values(table: pd.DataFrame) -> Array:
    return table["p_value"].to_numpy(float, na_value=np.nan)


def _with_adjusted(table: pd.DataFrame, adjusted: Array) -> pd.DataFrame:
    table = table.drop(columns="p_adjusted", errors="ignore")
    table.insert(list(table).index("p_value") + 1, "p_adjusted", adjusted)
    return table


def adjust(parity: pd.DataFrame, heterogeneity: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Both tables by name, with `p_adjusted` worked out afresh from `p_value`.

    The family is every contrast in GAP_METRICS and every test of heterogeneity, over all models,
    horizons, thresholds and attributes. Other contrasts get no adjusted value.
    """
    contrasts = np.where(parity["metric"].isin(GAP_METRICS), _p_values(parity), np.nan)
    adjusted = holm(np.r_[contrasts, _p_values(heterogeneity)])
    return {
        "parity": _with_adjusted(parity, adjusted[: len(parity)]),
        "heterogeneity": _with_adjusted(heterogeneity, adjusted[len(parity) :]),
    }
