"""Observed against expected risk in bins of risk, and the expected calibration error (ECE)."""

from dataclasses import dataclass

import numpy as np

from qvalidate.estimators import incidence
from qvalidate.estimators.estimate import Array, Estimate, divide
from qvalidate.estimators.predictions import Predictions
from qvalidate.estimators.timeline import NOBODY_FOLLOWED, ends_in_censoring, tabulate

MAX_BINS = 10
EVENTS_PER_BIN = 10
# The mean absolute value of a standard normal variable.
MEAN_ABSOLUTE_NORMAL = (2 / np.pi) ** 0.5


def bin_edges(predictions: Predictions, bins: int) -> Array:
    """Positions that cut people into bins of equal weight. Ties stay whole, emptying some."""
    risk, fractions = predictions.risk, np.arange(1, bins) / bins
    if predictions.case_weights is None:
        targets = fractions * predictions.n
        inside = targets.astype(np.intp)
    else:
        running = np.append(0.0, np.cumsum(predictions.case_weights))
        targets = fractions * running[-1]
        inside = np.searchsorted(running, targets, "right") - 1
    ends = np.array([np.searchsorted(risk, risk[inside], side) for side in ("left", "right")])
    below, above = ends if predictions.case_weights is None else running[ends]
    nearer = np.where(targets - below <= above - targets, ends[0], ends[1])
    return np.concatenate([[0], nearer, [predictions.n]])


def bin_sums(values: Array, edges: Array) -> Array:
    sums = np.zeros(len(edges) - 1)
    filled = edges[:-1] < edges[1:]
    sums[filled] = np.add.reduceat(values, edges[:-1][filled])
    return sums


@dataclass(frozen=True)
class Bins:
    """One value a bin. `observed` is NaN where a bin's follow-up ends before the horizon."""

    n: Array
    events: Array
    share: Array
    expected: Array
    observed: Array
    variance: Array
    size: Array

    def calibration_error(self) -> tuple[Estimate, Estimate]:
        """The ECE, and the ECE that chance alone would give a perfectly calibrated model."""
        filled = self.n > 0
        share, expected, observed, variance, size = (
            values[filled]
            for values in (self.share, self.expected, self.observed, self.variance, self.size)
        )
        if np.isnan(observed).any():
            return (Estimate.absent(f"{NOBODY_FOLLOWED} in a bin"),) * 2
        spread = observed * (1 - observed)
        size = np.where((spread > 1e-12) & (variance > 0), divide(spread, variance), size)
        null_variance = divide(expected * (1 - expected), size)
        # A bin without events has no variance of its own, but is not known exactly.
        variance = np.where(spread > 1e-12, variance, null_variance)
        error = Estimate.with_variance(share @ np.abs(observed - expected), share**2 @ variance)
        by_chance = MEAN_ABSOLUTE_NORMAL * share @ np.sqrt(null_variance)
        return error.among(size.sum()), Estimate.with_variance(by_chance, np.nan)


def calibration_bins(predictions: Predictions) -> Bins:
    """Deciles of risk, or fewer bins where there are under ten events for each."""
    outcome = predictions.outcome
    bins = int(np.clip(outcome.timeline.events // EVENTS_PER_BIN, 1, MAX_BINS))
    edges = bin_edges(predictions, bins)
    n = np.diff(edges)
    observed, variance = (_aalen_johansen if outcome.marginal else _weighted)(predictions, n)
    share, weight = bin_sums(predictions.share, edges), predictions.weight
    return Bins(
        n=n,
        events=np.diff(np.searchsorted(predictions.cases, edges)),
        share=share,
        expected=divide(bin_sums(predictions.share * predictions.risk, edges), share),
        observed=observed,
        variance=variance,
        size=divide(bin_sums(weight, edges) ** 2, bin_sums(weight * weight, edges)),
    )


def _aalen_johansen(predictions: Predictions, n: Array) -> tuple[Array, Array]:
    slots, weights = predictions.outcome.censoring.slots, predictions.case_weights
    shape = (len(n), 3, slots)
    cell = np.repeat(np.arange(len(n)) * 3 * slots, n)
    cell += predictions.cell
    counts = tabulate(cell, weights, shape)
    squares = counts if weights is None else tabulate(cell, weights**2, shape)
    curve, derivative = incidence.aalen_johansen(counts)
    variance = np.einsum("bsk,bsk,bsk->b", squares, derivative, derivative)
    return np.where(ends_in_censoring(counts), np.nan, curve[:, -1]), variance


def _weighted(predictions: Predictions, n: Array) -> tuple[Array, Array]:
    timeline, censoring = predictions.outcome.timeline, predictions.outcome.censoring
    bins = np.empty(predictions.n, dtype=np.intp)
    bins[predictions.order] = np.repeat(np.arange(len(n)), n)
    fit = incidence.WeightedKaplanMeier(timeline, censoring.inverse_terms, bins)
    observed = np.zeros(len(n))
    observed[: len(fit.curve)] = fit.curve[:, -1]
    counts = tabulate(
        bins * 3 * timeline.steps + timeline.cell(), None, (len(n), 3, timeline.steps)
    )
    variance = np.bincount(bins, fit.influence() ** 2, len(n))
    return np.where(ends_in_censoring(counts), np.nan, observed), variance
