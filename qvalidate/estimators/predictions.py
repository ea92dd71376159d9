"""A group's risks in ascending order, with its outcomes lined up beside them."""

from functools import cached_property

import numpy as np

from qvalidate.estimators.estimate import Array, Estimate
from qvalidate.estimators.outcome import Outcome
from qvalidate.estimators.timeline import CASE


class Predictions:
    """Per-person arrays in order of risk, so that bins and thresholds are slices.

    `sort=False` keeps the given order, for the few statistics that do not need ranks.
    """

    def __init__(self, outcome: Outcome, risk: Array, sort: bool = True) -> None:
        self.outcome = outcome
        self.n = len(risk)
        self.order = np.argsort(risk) if sort else None
        self.risk = self.arrange(risk)
        timeline, censoring = outcome.timeline, outcome.censoring
        self.status = self.arrange(timeline.status)
        self.is_case = self.status == CASE
        self.weight = self.arrange(censoring.weight)
        self.slot = self.arrange(censoring.slot).astype(np.intp)
        self.cell = self.status * np.intp(censoring.slots) + self.slot
        self.mass = None if censoring.mass is None else self.arrange(censoring.mass)
        weights = timeline.case_weights
        self.case_weights = None if weights is None else self.arrange(weights)

    def arrange(self, values: Array) -> Array:
        return values if self.order is None else values.take(self.order)

    @cached_property
    def share(self) -> Array:
        """Each person's share of the total case weight."""
        if self.case_weights is None:
            return np.full(self.n, 1 / self.n)
        return self.case_weights / self.outcome.timeline.total

    @cached_property
    def cases(self) -> Array:
        return np.flatnonzero(self.is_case)

    @cached_property
    def control_weight(self) -> Array:
        """The weights of everyone without the outcome, competing events included; else 0."""
        weight = self.weight.copy()
        weight[self.cases] = 0.0
        return weight

    @cached_property
    def observed_influence(self) -> Array:
        return self.arrange(self.outcome.observed[1])

    @cached_property
    def observed(self) -> Estimate:
        return self.estimate(self.outcome.observed[0], self.observed_influence)

    @cached_property
    def pseudo_values(self) -> Array:
        """Infinitesimal-jackknife pseudo-values of F. Without censoring they are y itself."""
        if self.outcome.binary:
            return self.is_case.astype(float)
        return self.observed.value + self.observed_influence / self.share

    def estimate(self, value: float, influence: Array) -> Estimate:
        return Estimate.of(value, influence, self.order)

    def correction(self, sensitivity: Array) -> Array:
        """What estimating the weights adds to the influence values of a statistic.

        `sensitivity` is the statistic's derivative by the log of each person's censoring weight.
        """
        censoring = self.outcome.censoring
        censored, event = censoring.correction(np.bincount(self.slot, sensitivity, censoring.slots))
        correction = np.concatenate([censored, event, event]).take(self.cell)
        if self.mass is not None:
            correction *= self.mass
        return correction

    def total(self, contributions: Array) -> Estimate:
        """The censoring-weighted mean of f, given each person's `weight * f`."""
        influence = self.correction(contributions)
        influence += contributions
        return self.estimate(contributions.sum(), influence)

    def mean(self, values: Array) -> Estimate:
        """The mean of something known for everyone, which needs no censoring weights."""
        value = self.share @ values
        influence = values - value
        influence *= self.share
        return self.estimate(value, influence)

    def brier(self) -> Estimate:
        """The mean of w (y - p)^2."""
        loss = self.risk - self.is_case
        loss *= loss
        loss *= self.weight
        return self.total(loss).among(self.outcome.size)
