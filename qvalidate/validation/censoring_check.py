"""Does censoring depend on a model's risk, and what are its main figures if that is allowed for?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from qvalidate.estimators import discrimination
from qvalidate.estimators.censoring_trend import censoring_trend
from qvalidate.estimators.covariate_censoring import CensoringCovariates
from qvalidate.estimators.estimate import Array, Estimate
from qvalidate.estimators.outcome import FollowUp, Outcome
from qvalidate.estimators.pooling import pool_on_scale
from qvalidate.estimators.predictions import Predictions
from qvalidate.validation.catalogue import METRICS

SIGNIFICANT = 0.01
_FOLLOWED_IN_A_STRATUM = 10
_COLUMNS = ["metric", "estimate", "se", "lower", "upper", "p_value", "note"]


def _main_figures(outcome: Outcome, risk: Array) -> dict[str, Estimate]:
    predictions = Predictions(outcome, risk)
    observed = predictions.observed
    return {
        "observed_risk": observed,
        "oe_ratio": observed.over(predictions.mean(predictions.risk), "every predicted risk is 0"),
        "auc": discrimination.auc(predictions),
    }


def _twentieths(risk: Array) -> Array:
    return np.searchsorted(np.quantile(risk, np.arange(1, 20) / 20), risk)


def _differ(plain: dict[str, Estimate], weighted: dict[str, Estimate]) -> bool:
    """By over half a standard error, and by enough to show in a paper."""
    least = {"oe_ratio": 0.02 * plain["oe_ratio"].value, "auc": 0.005}
    return any(
        abs(weighted[name].value - plain[name].value) > max(size, plain[name].variance ** 0.5 / 2)
        for name, size in least.items()
    )


class CensoringCheck:
    """The first data set decides. Where it matters, each is weighted within strata of its risk."""

    def __init__(self, follow_up: FollowUp, plain: Outcome) -> None:
        self._follow_up, self._plain = follow_up, plain
        self._matters = plain.marginal and not plain.binary
        self._p_value = np.nan
        self._found: list[dict[str, Estimate]] = []

    def _weighted(self, risk: Array) -> dict[str, Estimate]:
        """With up to twenty strata, joined from the top down until enough of each are followed."""
        band, timeline = _twentieths(risk), self._plain.timeline
        stratum_of, stratum, followed = np.zeros(20, dtype=int), 0, 0
        for at, count in reversed([*enumerate(np.bincount(band[timeline.followed], minlength=20))]):
            stratum_of[at], followed = stratum, followed + count
            if followed >= _FOLLOWED_IN_A_STRATUM:
                stratum, followed = stratum + 1, 0
        if stratum < 2:
            absent = Estimate.absent("too few people are followed to allow for it")
            return dict.fromkeys(("observed_risk", "oe_ratio", "auc"), absent)
        strata = CensoringCovariates(np.minimum(stratum_of, stratum - 1)[band], "strata")
        found = _main_figures(Outcome(replace(self._follow_up, covariates=strata)), risk)
        return {name: Estimate.with_variance(e.value, e.variance) for name, e in found.items()}

    def add(self, risk: Array) -> None:
        if self._matters and not self._found:
            self._p_value = censoring_trend(self._plain.timeline, _twentieths(risk).astype(float))
            self._matters = self._p_value < SIGNIFICANT
        if self._matters:
            weighted = self._weighted(risk)
            if not self._found and not weighted["auc"].note:
                self._matters = _differ(_main_figures(self._plain, risk), weighted)
            self._found.append(weighted)

    def table(self) -> pd.DataFrame:
        """The pooled figures, or no rows if censoring makes no difference."""
        rows = []
        for name in self._found[0] if self._matters else ():
            each = [one[name] for one in self._found]
            values, variances = np.array([(one.value, one.variance) for one in each]).T
            pooled = pool_on_scale(values, variances, METRICS[name].scale)
            numbers = map(float, (pooled.estimate, pooled.se, pooled.lower, pooled.upper))
            rows.append((name, *numbers, self._p_value, max(one.note for one in each)))
        return pd.DataFrame(rows, columns=_COLUMNS)
