"""Which counts each metric would give away, and so when it can be shown.

A precision is a number of decimals: EXACT for a value left as it is, HIDDEN for one withheld.
"""

import numpy as np
import pandas as pd

from qvalidate.estimators.estimate import Array
from qvalidate.report.disclosure.cells import is_small
from qvalidate.validation.tables import MIN_EVENTS_TO_TEST

EXACT, HIDDEN = np.inf, -np.inf
_DECIMALS = 3

# "enough" means that the group itself has no small count, though one may be hidden as a complement.
# "cases" and "controls" are the split of events and of non-events at the metric's threshold.
_RANKING = "auc c_index harrell_c royston_d royston_r2 calibration_slope"
_OF_EVERYONE = (
    "observed_risk aalen_johansen_risk weighted_km_risk predicted_minus_observed ici ici_expected "
    "ece ece_expected brier scaled_brier net_benefit_treat_all"
)
_NEEDS = {
    _RANKING: {"enough"},
    "expected_risk": {"n"},
    "oe_ratio calibration_intercept": {"enough", "events"},
    _OF_EVERYONE: {"enough", "n", "events"},
    "naive_km_risk": {"enough", "n", "events", "competing"},
    "tpr fnr": {"cases"},
    "fpr tnr": {"controls"},
    "tp fn": {"n", "cases"},
    "fp tn": {"n", "controls"},
    "ppv npv flagged accuracy f1 net_benefit interventions_avoided": {"n", "cases", "controls"},
}
NEEDS = {metric: needs for metrics, needs in _NEEDS.items() for metric in metrics.split()}


def precision(metrics: pd.Series, facts: dict[str, Array]) -> Array:
    """For each row, given what is shown of its group. A metric with no rule is withheld."""
    codes, names = pd.factorize(metrics)
    shown = np.array([name in NEEDS for name in names], bool)[codes]
    for fact, holds in facts.items():
        shown &= holds | ~np.array([fact in NEEDS.get(name, ()) for name in names], bool)[codes]
    exact = (facts["n"] & facts["events"]) | (metrics == "expected_risk").to_numpy()
    return np.where(shown, np.where(exact, EXACT, _DECIMALS), HIDDEN)


def ece_precision(n: Array, limit: int) -> Array:
    """The ECE sums over the bins before merging, so it must be too coarse to show a few events."""
    decimals = np.floor(np.log10(n / (2 * limit)))
    return np.where(decimals >= 2, decimals, HIDDEN)


def few_reclassified(comparison: pd.DataFrame, controls: Array, limit: int) -> Array:
    """Rows at a threshold where only a few people are flagged by one model and not the other.

    A paired difference and its standard error give both of those counts.
    """
    metric = comparison["metric"].to_numpy()
    people = np.select([metric == "tpr", metric == "fpr"], [comparison["events"], controls], np.nan)
    difference, se = comparison[["difference", "se"]].to_numpy(float).T
    net, either = difference * people, (se * people) ** 2 + difference**2 * people
    few = is_small(np.round([(either + net) / 2, (either - net) / 2]), limit).any(axis=0)
    keys = comparison.groupby(["attribute", "group", "threshold"], dropna=False).ngroup().to_numpy()
    return np.isin(keys, keys[few])


def heterogeneity_precision(tests: pd.DataFrame, metrics: pd.DataFrame, decimals: Array) -> Array:
    """A test is no more precise than the least precise estimate that went into it."""
    keys = ["attribute", "metric", "threshold"]
    tested = ((metrics["events"] >= MIN_EVENTS_TO_TEST) & metrics["estimate"].notna()).to_numpy()
    limited = metrics.loc[tested & (decimals < EXACT), keys]
    limited = limited.assign(decimals=decimals[tested & (decimals < EXACT)])
    least = limited.groupby(keys, dropna=False, as_index=False).min()
    return tests[keys].merge(least, "left", keys)["decimals"].fillna(EXACT).to_numpy(float)
