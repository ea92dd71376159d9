"""Cumulative incidence of the outcome: Aalen-Johansen and weighted Kaplan-Meier."""

from collections.abc import Callable, Iterator

import numpy as np

from qvalidate.estimators.censoring import own_weights
from qvalidate.estimators.estimate import Array, divide
from qvalidate.estimators.timeline import (
    CASE,
    CENSORED,
    COMPETING,
    Timeline,
    products_before,
    sums_before,
    tabulate,
    tail_sums,
)

InverseTerms = Callable[[], Iterator[tuple[Array, Array]]]


def aalen_johansen(counts: Array) -> tuple[Array, Array]:
    """The Aalen-Johansen curve from counts by (..., status, step).

    Also returns, in the shape of `counts`, the derivative of the curve's last value by each count.
    """
    at_risk = tail_sums(counts.sum(axis=-2))
    event_free = counts[..., CENSORED, :].copy()
    event_free[..., :-1] += at_risk[..., 1:]
    per_person = divide(1.0, at_risk)
    per_case = products_before(event_free * per_person) * per_person
    jumps = counts[..., CASE, :] * per_case
    curve = np.cumsum(jumps, axis=-1)

    to_come = curve[..., -1:] - curve
    if_event_free = divide(to_come, event_free)
    derivative = np.empty_like(counts)
    derivative[..., CENSORED, :] = np.cumsum(if_event_free - (to_come + jumps) * per_person, -1)
    derivative[..., COMPETING, :] = derivative[..., CENSORED, :] - if_event_free
    derivative[..., CASE, :] = derivative[..., COMPETING, :] + per_case
    return curve, derivative


def naive_kaplan_meier(counts: Array) -> tuple[Array, Array]:
    """As `aalen_johansen`, with competing events treated as censoring, which overstates risk."""
    merged = counts.copy()
    merged[CENSORED] += merged[COMPETING]
    merged[COMPETING] = 0.0
    curve, derivative = aalen_johansen(merged)
    derivative[COMPETING] = derivative[CENSORED]
    return curve, derivative


class WeightedKaplanMeier:
    """One minus the weighted product-limit estimate (Geskus 2011), whole or within bins.

    A person still followed at t has weight 1/G(t-), and one with a competing event at T < t stays
    at risk with weight 1/G(T-). It shares no arithmetic with Aalen-Johansen, so their agreement
    checks the weights. `curve` is by (bin, step).
    """

    def __init__(self, timeline: Timeline, terms: InverseTerms, bins: Array | None = None) -> None:
        self._timeline, self._terms = timeline, terms
        self._bin = np.zeros(timeline.n, dtype=np.intp) if bins is None else bins
        self._cell = self._bin * timeline.steps + timeline.step
        shape = (int(self._bin.max()) + 1, timeline.steps)

        self._weight = timeline.weighted(own_weights(timeline, terms()))
        cases, competing = (
            tabulate(self._cell, self._weight * (timeline.status == status), shape)
            for status in (CASE, COMPETING)
        )
        at_risk = sums_before(competing)
        for by_person, by_step in terms():
            at_risk += by_step * tail_sums(
                tabulate(self._cell, timeline.weighted(by_person), shape)
            )
        self._hazard = np.minimum(divide(cases, at_risk), 1.0)
        self._survivors = at_risk - cases
        self.curve = 1 - np.cumprod(1 - self._hazard, axis=1)

    def influence(self) -> Array:
        """Each person's influence on their bin's last value, with the weights taken as known."""
        timeline, cell = self._timeline, self._cell
        if_case = divide(1 - self.curve[:, -1:], self._survivors)
        if_at_risk = if_case * self._hazard
        after = tail_sums(if_at_risk) - if_at_risk
        influence = self._weight * (
            (timeline.status == CASE) * if_case.take(cell)
            - (timeline.status == COMPETING) * after.take(cell)
        )
        for by_person, by_step in self._terms():
            exposure = np.cumsum(if_at_risk * by_step, axis=1)
            influence -= timeline.weighted(by_person) * exposure.take(cell)
        return influence
