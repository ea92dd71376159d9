"""Discrimination: AUC, the C-index with competing risks, and Harrell's C. Higher risk is worse."""

import numpy as np

from qvalidate.estimators.estimate import Array, Estimate
from qvalidate.estimators.pairs import Pairs
from qvalidate.estimators.predictions import Predictions
from qvalidate.estimators.timeline import CASE, COMPETING, sums_before, tail_sums

NO_CASES = "no events by the horizon"
NO_CONTROLS = "everyone has the outcome"


def auc(predictions: Predictions) -> Estimate:
    """The weighted chance that a case has a higher risk than anyone else; ties count half.

    Competing events are controls. For a binary outcome the variance is DeLong's.
    """
    cases, control_weight = predictions.cases, predictions.control_weight
    n_cases, n_controls = len(cases), np.count_nonzero(control_weight)
    if not n_cases or not n_controls:
        return Estimate.absent(NO_CONTROLS if n_cases else NO_CASES)
    case_weight = predictions.weight[cases]
    case_weight /= case_weight.sum()
    control_total = control_weight.sum()
    per_case, influence = Pairs(predictions.risk, cases).all(case_weight, control_weight)
    per_case /= control_total
    value = case_weight @ per_case

    influence -= value
    influence *= control_weight
    influence *= _bessel(n_controls) / control_total
    influence[cases] = case_weight * (per_case - value) * _bessel(n_cases)
    if not predictions.outcome.binary:
        influence += predictions.correction(influence)
    return _unless_alone(predictions.estimate(value, influence), min(n_cases, n_controls))


def _bessel(count: int) -> float:
    return (count / max(count - 1, 1)) ** 0.5


def _unless_alone(estimate: Estimate, count: int) -> Estimate:
    # A lone case has no spread, so the influence values would claim a precision that is not there.
    if count == 1:
        estimate = Estimate.with_variance(estimate.value, estimate.value * (1 - estimate.value))
    return estimate.among(count)


class _Survivors:
    """Sums over pairs of a case and someone who was still followed when the case occurred.

    Someone censored, or with a competing event, at the case's own time counts as still followed.
    """

    def __init__(self, predictions: Predictions) -> None:
        timeline = predictions.outcome.timeline
        self.cases = predictions.cases
        self.pairs = Pairs(predictions.risk, self.cases)
        step = predictions.arrange(timeline.step)
        self.followed = step == timeline.steps - 1
        self.early = np.flatnonzero(~self.followed)
        # A person's key is the number of case times that they outlived.
        case_times = np.cumsum(timeline.counts[CASE] > 0)
        self.keys = int(case_times[-1]) + 1
        self.case_key = case_times[step[self.cases]] - 1
        self.early_key = case_times[step[self.early]] - predictions.is_case[self.early]

    def scores(
        self, case_weight: Array, people: Array, weight: Array, key: Array
    ) -> tuple[Array, Array, Array, Array]:
        """Scores per case and per person, then the weights of their comparable partners."""
        per_case, per_person = self.pairs.outlived(case_weight, self.case_key, people, weight, key)
        later = np.append(tail_sums(np.bincount(key, weight, self.keys)), 0.0)[self.case_key + 1]
        earlier = sums_before(np.bincount(self.case_key, case_weight, self.keys))[key]
        return per_case, per_person, later, earlier

    def everyone(self, case_weight: Array, weight: Array) -> tuple[Array, Array, Array, Array]:
        followed_weight = weight * self.followed
        case_score, person_score = self.pairs.all(case_weight, followed_weight)
        person_pairs = np.full(len(weight), case_weight.sum())
        more, person_score[self.early], case_pairs, person_pairs[self.early] = self.scores(
            case_weight, self.early, weight[self.early], self.early_key
        )
        return case_score + more, person_score, case_pairs + followed_weight.sum(), person_pairs


def c_index(predictions: Predictions) -> Estimate:
    """Concordance truncated at the horizon, with competing risks (Wolbers et al. 2014).

    A case at T is compared with everyone still followed at T, with weight 1/G(T-)^2, and with
    everyone who had a competing event at an earlier S, with weight 1/(G(T-) G(S-)). With censoring
    covariates, each pair has the product of the two people's own weights.
    """
    cases, weight, share = predictions.cases, predictions.weight, predictions.share
    if not len(cases):
        return Estimate.absent(NO_CASES)
    marginal = predictions.outcome.marginal
    survivors = _Survivors(predictions)

    own = weight[cases]
    squared = own**2 / share[cases] if marginal else own
    partner = share if marginal else weight
    case_score, person_score, case_pairs, person_pairs = survivors.everyone(squared, partner)

    # Those with an earlier competing event: all who have one, less those who outlived the case.
    chosen = np.flatnonzero(predictions.status[survivors.early] == COMPETING)
    competing = survivors.early[chosen]
    rival = weight[competing]
    all_case, all_rival = survivors.pairs.all(own, weight * (predictions.status == COMPETING))
    late_case, late_rival, late_case_pairs, late_rival_pairs = survivors.scores(
        own, competing, rival, survivors.early_key[chosen]
    )
    rival_case_score, rival_case_pairs = all_case - late_case, rival.sum() - late_case_pairs

    total = squared @ case_pairs + own @ rival_case_pairs
    if total <= 1e-12 * own.sum():
        return Estimate.absent("no comparable pairs")
    value = (squared @ case_score + own @ rival_case_score) / total

    as_case = squared * (case_score - value * case_pairs) / total
    sensitivity = np.zeros(predictions.n)
    sensitivity[cases] = own * (rival_case_score - value * rival_case_pairs) / total
    rival_score = all_rival[competing] - late_rival
    sensitivity[competing] = rival * (rival_score - value * (own.sum() - late_rival_pairs)) / total
    influence = partner * (person_score - value * person_pairs) / total + sensitivity
    influence[cases] += as_case
    if marginal:
        sensitivity[cases] += 2 * as_case
        influence += predictions.correction(sensitivity)
    return _unless_alone(predictions.estimate(value, influence), len(cases))


def harrell_c(predictions: Predictions) -> Estimate:
    """Harrell's C up to the horizon: no censoring weights, and competing events are censored."""
    cases, share = predictions.cases, predictions.share
    if not len(cases):
        return Estimate.absent(NO_CASES)
    own = share[cases]
    case_score, person_score, case_pairs, person_pairs = _Survivors(predictions).everyone(
        own, share
    )
    total = own @ case_pairs
    if total <= 0:
        return Estimate.absent("no comparable pairs")
    value = own @ case_score / total
    influence = share * (person_score - value * person_pairs)
    influence[cases] += own * (case_score - value * case_pairs)
    return _unless_alone(predictions.estimate(value, influence / total), len(cases))
