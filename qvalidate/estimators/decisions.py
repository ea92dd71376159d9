"""What acting on a threshold would do: the confusion matrix, its rates, and net benefit.

A person is flagged if their risk is at least the threshold t, whose odds are o = t / (1 - t).
Net benefit is TP - o FP, with TP and FP as censoring-weighted shares of everyone (Vickers 2006).
"""

from dataclasses import dataclass, replace

import numpy as np

from qvalidate.estimators.discrimination import NO_CASES, NO_CONTROLS
from qvalidate.estimators.estimate import Array, Estimate
from qvalidate.estimators.outcome import effective_size
from qvalidate.estimators.predictions import Predictions
from qvalidate.estimators.timeline import CENSORED, tabulate, tail_sums


def at_threshold(predictions: Predictions, threshold: float) -> dict[str, Estimate]:
    """Every statistic of one threshold, by its name in the metrics table."""
    outcome, weight, controls = predictions.outcome, predictions.weight, predictions.control_weight
    cut = int(np.searchsorted(predictions.risk, threshold))
    flagged = np.zeros(predictions.n)
    flagged[cut:] = 1.0
    cases = weight - controls
    positive = predictions.observed if outcome.marginal else predictions.total(cases)
    tp, fp = predictions.total(cases * flagged), predictions.total(controls * flagged)
    # Summed, not subtracted, so that an empty cell is exactly 0.
    fn = replace(positive - tp, value=float(cases[:cut].sum()))
    tn = replace(1 - positive - fp, value=float(controls[:cut].sum()))

    case_size, control_size = effective_size(weight[predictions.cases]), effective_size(controls)
    odds = threshold / (1 - threshold)
    benefit = tp - fp * odds
    treat_all = predictions.observed - (1 - predictions.observed) * odds
    none_known = "nobody with a known outcome is "
    return {
        "tp": tp.among(outcome.size),
        "fp": fp.among(outcome.size),
        "fn": fn.among(outcome.size),
        "tn": tn.among(outcome.size),
        "tpr": tp.over(tp + fn, NO_CASES).among(case_size),
        "fnr": fn.over(tp + fn, NO_CASES).among(case_size),
        "fpr": fp.over(fp + tn, NO_CONTROLS).among(control_size),
        "tnr": tn.over(fp + tn, NO_CONTROLS).among(control_size),
        "ppv": tp.over(tp + fp, none_known + "flagged").among(effective_size(weight[cut:])),
        "npv": tn.over(tn + fn, none_known + "unflagged").among(effective_size(weight[:cut])),
        "flagged": predictions.mean(flagged).among(effective_size(predictions.share)),
        "accuracy": (tp + tn).among(outcome.size),
        "f1": (tp * 2).over(tp * 2 + fp + fn, NO_CASES).among(case_size),
        "net_benefit": benefit,
        "net_benefit_treat_all": treat_all,
        "interventions_avoided": (benefit - treat_all) / odds,
    }


@dataclass(frozen=True)
class DecisionCurve:
    """One value a threshold. The two counts are of people, without weights."""

    net_benefit: Array
    net_benefit_variance: Array
    treat_all: Array
    treat_all_variance: Array
    interventions_avoided: Array
    interventions_avoided_variance: Array
    flagged_n: Array
    flagged_events: Array


def decision_curve(predictions: Predictions, thresholds: Array) -> DecisionCurve:
    """Net benefit at ascending thresholds, with the variances that `at_threshold` would give.

    A person's influence is their own contribution plus a correction shared by their slot, so its
    sum of squares comes from tables by (threshold, slot), with no pass over people per threshold.
    """
    censoring, weight, mass = predictions.outcome.censoring, predictions.weight, predictions.mass
    cuts = np.searchsorted(predictions.risk, thresholds)
    odds = thresholds / (1 - thresholds)
    slots, cases = censoring.slots, predictions.cases
    # The number of thresholds at which each person is flagged.
    band = np.repeat(np.arange(len(cuts) + 1), np.diff(cuts, prepend=0, append=predictions.n))
    band_slot = band * slots + predictions.slot

    def flagged_sums(cell: Array, values: Array, width: int, control_factor: Array) -> Array:
        """Sums over the flagged by (threshold, cell), counting controls by `control_factor`."""
        shape = (len(cuts) + 1, width)
        table = tail_sums(tabulate(cell, values, shape)[1:], axis=0)
        of_cases = tail_sums(tabulate(cell[cases], values[cases], shape)[1:], axis=0)
        table -= of_cases
        table *= control_factor[:, None]
        table += of_cases
        return table

    by_slot = flagged_sums(band_slot, weight, slots, -odds)
    benefit = by_slot.sum(axis=1)
    censored, event = censoring.correction(by_slot)

    def corrections(sums: Array, censored: Array, event: Array) -> Array:
        """The corrections of everyone, each times a value summed by (status, slot)."""
        return censored @ sums[CENSORED] + event @ sums[1:].sum(axis=0)

    def by_cell(values: Array | None) -> Array:
        return tabulate(predictions.cell, values, (3, slots))

    # Anyone with a contribution had an event or is in the last slot, where both corrections agree.
    cross = by_slot if mass is None else flagged_sums(band_slot, weight * mass, slots, -odds)
    variance = (
        flagged_sums(band, weight * weight, 1, odds**2)[:, 0]
        + 2 * np.einsum("ts,ts->t", cross, event)
        + corrections(by_cell(None if mass is None else mass * mass), censored**2, event**2)
    )
    observed, influence = predictions.observed, predictions.observed_influence
    covariance = flagged_sums(band, weight * influence, 1, -odds)[:, 0] + corrections(
        by_cell(influence if mass is None else influence * mass), censored, event
    )

    treat_all = observed.value - odds * (1 - observed.value)
    treat_all_variance = (1 + odds) ** 2 * observed.variance
    gain_variance = variance - 2 * (1 + odds) * covariance + treat_all_variance
    return DecisionCurve(
        net_benefit=benefit,
        net_benefit_variance=np.maximum(variance, 0),
        treat_all=treat_all,
        treat_all_variance=treat_all_variance,
        interventions_avoided=(benefit - treat_all) / odds,
        interventions_avoided_variance=np.maximum(gain_variance, 0) / odds**2,
        flagged_n=predictions.n - cuts,
        flagged_events=len(cases) - np.searchsorted(cases, cuts),
    )
