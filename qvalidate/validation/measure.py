"""Every statistic of one group in one completed data set, reduced to plain numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qvalidate.estimators import decisions, discrimination, separation
from qvalidate.estimators.calibration_bins import MAX_BINS, Bins, calibration_bins
from qvalidate.estimators.calibration_curve import Curve, calibration_curve
from qvalidate.estimators.calibration_line import CalibrationLine
from qvalidate.estimators.discrimination import NO_CASES, NO_CONTROLS
from qvalidate.estimators.estimate import Array, Estimate
from qvalidate.estimators.outcome import Outcome
from qvalidate.estimators.predictions import Predictions
from qvalidate.validation.catalogue import METRICS

# A metric's name and its threshold, if it has one.
Key = tuple[str, float | None]
Block = dict[str, Array]
_CLASSIFIER_METRICS = ("accuracy", "f1")
_RANK_METRICS = ("auc", "c_index", "harrell_c", "royston_d", "royston_r2")
_NEED_BOTH_OUTCOMES = {"predicted_minus_observed", "oe_ratio", "calibration_intercept", "brier"}
_NEED_BOTH_OUTCOMES |= {"net_benefit", "net_benefit_treat_all", "interventions_avoided"}
NO_INTERVAL = "no interval: everyone has the same outcome"


@dataclass(frozen=True)
class Plan:
    thresholds: tuple[float, ...]
    curve_thresholds: Array
    extra_metrics: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...]


class Recorder:
    """Keeps estimates' numbers, so that their influence values can be freed at once."""

    def __init__(self) -> None:
        self.keys: list[Key] = []
        self._numbers: list[tuple[float, float, float]] = []
        self._notes: list[str] = []

    def add(self, key: Key, estimate: Estimate) -> None:
        self.keys.append(key)
        self._numbers.append((estimate.value, estimate.variance, estimate.size))
        self._notes.append(estimate.note)

    def block(self) -> Block:
        value, variance, size = np.array(self._numbers).T
        notes = np.array(self._notes, dtype=object)
        return {"value": value, "variance": variance, "size": size, "note": notes}


@dataclass(frozen=True)
class Measures:
    """Blocks of numbers by (table, model or pair of models), and the metrics that they hold."""

    blocks: dict[tuple[str, Any], Block]
    keys: dict[str, list[Key]]


def outcome_metrics(outcome: Outcome) -> dict[str, Estimate]:
    """The metrics that no model or imputation changes, without their per-person values."""
    metrics = {"observed_risk": outcome.observed_risk}
    if not outcome.binary:
        metrics["aalen_johansen_risk"] = outcome.aalen_johansen_risk
        metrics["weighted_km_risk"] = outcome.weighted_km_risk
        metrics["naive_km_risk"] = outcome.naive_km_risk
    estimates = ((name, compute()) for name, compute in metrics.items())
    return {k: Estimate.with_variance(e.value, e.variance).among(e.size) for k, e in estimates}


def _without_threshold(
    predictions: Predictions, bins: Bins, curve: Curve, extra: tuple[str, ...]
) -> Iterator[tuple[str, Estimate]]:
    outcome, observed = predictions.outcome, predictions.observed
    expected = predictions.mean(predictions.risk)
    yield "expected_risk", expected.among(predictions.n)
    yield "predicted_minus_observed", (expected - observed).among(outcome.size)
    ratio = observed.over(expected, "every predicted risk is 0")
    yield "oe_ratio", ratio.among(outcome.size * expected.value)

    line = CalibrationLine(predictions)
    yield "calibration_intercept", line.intercept()
    yield "calibration_slope", line.intercept_and_slope()[1]
    del line
    yield from zip(("ici", "ici_expected"), (curve.ici, curve.ici_by_chance), strict=True)
    yield from zip(("ece", "ece_expected"), bins.calibration_error(), strict=True)

    brier = predictions.brier()
    yield "brier", brier
    if outcome.varies:
        yield "scaled_brier", 1 - brier / (observed * (1 - observed))
    else:
        yield "scaled_brier", Estimate.absent(NO_CONTROLS if outcome.timeline.events else NO_CASES)
    del brier
    yield "auc", discrimination.auc(predictions)
    if outcome.binary:
        return
    yield "c_index", discrimination.c_index(predictions)
    if "harrell_c" in extra:
        yield "harrell_c", discrimination.harrell_c(predictions)
    if "royston_d" in extra:
        d = separation.royston_d(predictions)
        yield "royston_d", d
        yield "royston_r2", separation.royston_r2(d)


def _estimates(
    predictions: Predictions, bins: Bins, curve: Curve, plan: Plan, events: float
) -> Iterator[tuple[Key, Estimate]]:
    for name, estimate in _without_threshold(predictions, bins, curve, plan.extra_metrics):
        if METRICS[name].scale.few_events and np.isnan(estimate.size):
            estimate = estimate.among(events)
        yield (name, None), _honest(name, estimate, predictions)
    for threshold in plan.thresholds:
        for name, estimate in decisions.at_threshold(predictions, threshold).items():
            if predictions.outcome.binary or name not in _CLASSIFIER_METRICS:
                yield (name, threshold), _honest(name, estimate, predictions)


def _honest(name: str, estimate: Estimate, predictions: Predictions) -> Estimate:
    """Where everyone has the same outcome, the influence values show none of its uncertainty.

    Rates, and an O/E of 0, then get an interval from their sizes. Other metrics get none.
    """
    if predictions.outcome.varies or name not in _NEED_BOTH_OUTCOMES:
        return estimate
    exact = name == "oe_ratio" and estimate.value == 0
    return estimate if exact else estimate.without_interval(NO_INTERVAL)


def _difference(key: Key, one: Estimate, other: Estimate, events: float) -> Estimate:
    """With the size that its scale needs: the people counted, or else the effective `events`."""
    name, threshold = key
    by_people = threshold is not None or name == "expected_risk"
    return (one - other).among(min(one.size, other.size) if by_people else events)


def measure(
    outcome: Outcome,
    fixed: Mapping[str, Estimate],
    risks: Mapping[str, Array],
    plan: Plan,
    ranked_as: Mapping[str, str],
) -> Measures:
    """Measure each model's `risks`, and the difference within each of the plan's pairs.

    A model in `ranked_as` takes its discrimination from the model named there.
    """
    blocks: dict[tuple[str, Any], Block] = {}
    streams = []
    for model, risk in risks.items():
        predictions = Predictions(outcome, risk)
        bins, curve = calibration_bins(predictions), calibration_curve(predictions)
        blocks["bins", model] = {
            name: np.append(values, np.zeros(MAX_BINS - len(values)))
            for name, values in vars(bins).items()
        }
        blocks["curve", model] = {"observed": curve.observed, "variance": curve.variance}
        blocks["decisions", model] = {
            name: values * np.nan if name.endswith("variance") and not outcome.varies else values
            for name, values in vars(
                decisions.decision_curve(predictions, plan.curve_thresholds)
            ).items()
        }
        events = discrimination.rarer_outcome_size(predictions)
        streams.append(_estimates(predictions, bins, curve, plan, events))

    metrics = {model: Recorder() for model in risks}
    comparisons = {pair: Recorder() for pair in plan.pairs}
    for recorder in metrics.values():
        for name, estimate in fixed.items():
            recorder.add((name, None), estimate)
    for step in zip(*streams, strict=True):
        key = step[0][0]
        estimates = {model: estimate for model, (_, estimate) in zip(risks, step, strict=True)}
        if key[0] in _RANK_METRICS:
            estimates |= {model: estimates[original] for model, original in ranked_as.items()}
        for model, recorder in metrics.items():
            recorder.add(key, estimates[model])
        if METRICS[key[0]].paired:
            for (model, versus), recorder in comparisons.items():
                recorder.add(key, _difference(key, estimates[model], estimates[versus], events))

    keys = {}
    recorders: dict[str, Mapping[Any, Recorder]] = {"metrics": metrics, "comparison": comparisons}
    for table, by_name in recorders.items():
        for name, recorder in by_name.items():
            blocks[table, name], keys[table] = recorder.block(), recorder.keys
    return Measures(blocks, keys)


def stack(measures: list[Measures | str]) -> Measures:
    """Join along a new first axis. A text is the reason why that group has no numbers."""
    template = next(one for one in measures if isinstance(one, Measures))

    def field(one: Measures | str, block: tuple[str, Any], name: str) -> Array:
        if isinstance(one, Measures):
            return one.blocks[block][name]
        shape = template.blocks[block][name].shape
        return np.full(shape, one, dtype=object) if name == "note" else np.full(shape, np.nan)

    blocks = {
        block: {name: np.stack([field(one, block, name) for one in measures]) for name in fields}
        for block, fields in template.blocks.items()
    }
    return Measures(blocks, template.keys)
