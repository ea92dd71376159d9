"""What must hold on any data, checked against plain definitions and numerical derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import qvalidate as qv
from qvalidate.estimators import decisions, discrimination, separation
from qvalidate.estimators.calibration_bins import calibration_bins
from qvalidate.estimators.calibration_curve import CURVE_RISKS, calibration_curve
from qvalidate.estimators.calibration_line import CalibrationLine
from qvalidate.estimators.covariate_censoring import CensoringCovariates
from qvalidate.estimators.outcome import FollowUp, Outcome
from qvalidate.estimators.predictions import Predictions
from qvalidate.metrics.measure import at_threshold
from tests.known_risks import HORIZON, draw

both_kinds_of_time = pytest.mark.parametrize("ties", [False, True], ids=["continuous", "tied"])


def predictions_of(frame, weights=None, covariates=None, risk="p"):
    weights = None if weights is None else np.asarray(weights, float)
    follow_up = FollowUp(frame.t.to_numpy(), frame.e.to_numpy(), HORIZON, weights, covariates)
    return Predictions(Outcome(follow_up), frame[risk].to_numpy())


def statistics(predictions):
    outcome = predictions.outcome
    return at_threshold(predictions, 0.2) | {
        "observed": outcome.observed_risk(),
        "weighted_km": outcome.weighted_km_risk(),
        "naive_km": outcome.naive_km_risk(),
        "oe": predictions.observed / predictions.mean(predictions.risk),
        "brier": predictions.brier(),
        "auc": discrimination.auc(predictions),
        "c_index": discrimination.c_index(predictions),
        "harrell_c": discrimination.harrell_c(predictions),
    }


def influence_of(estimate):
    return sum(weight * one.in_group_order() for one, weight in estimate.terms.items())


def chance_of_follow_up(frame, times):
    """G just before each time, one factor at a time."""
    t, e = frame.t.to_numpy(), frame.e.to_numpy()
    factors = {
        s: 1 - np.sum((t == s) & (e == 0)) / np.sum((t > s) | ((t == s) & (e == 0)))
        for s in np.unique(t[e == 0])
    }
    return np.array([np.prod([f for s, f in factors.items() if s < time]) for time in times])


@both_kinds_of_time
@pytest.mark.parametrize("seed", range(4))
def test_pairs_are_those_of_a_double_loop(seed, ties):
    frame = draw(150, seed, ties=ties)
    t, e, p = (frame[name].to_numpy() for name in "tep")
    w = ((t >= HORIZON) | (e > 0)) / chance_of_follow_up(frame, np.minimum(t, HORIZON))
    case = (e == 1) & (t <= HORIZON)
    score = (p[:, None] > p) + (p[:, None] == p) / 2
    later = case[:, None] & ((t[:, None] < t) | ((t[:, None] == t) & (e != 1)))
    earlier = case[:, None] & (t[:, None] > t) & (e == 2)
    expected = {
        "auc": np.outer(w * case, w * ~case),
        "c_index": later * w[:, None] ** 2 + earlier * np.outer(w, w),
        "harrell_c": later,
    }
    found = statistics(predictions_of(frame))
    assert w.sum() == approx(150)
    for name, weights in expected.items():
        assert found[name].value == approx(np.average(score, weights=weights), abs=1e-12), name


@both_kinds_of_time
def test_influence_values_are_derivatives_by_each_persons_weight(ties, monkeypatch):
    monkeypatch.setattr(discrimination, "_bessel", lambda count: 1.0)
    frame = draw(60, 5, ties=ties)
    weights = frame.w.to_numpy(float)
    found = statistics(predictions_of(frame, weights))
    for person in range(60):
        nudged = weights.copy()
        nudged[person] *= 1 + 1e-6
        for name, moved in statistics(predictions_of(frame, nudged)).items():
            slope = (moved.value - found[name].value) / 1e-6
            assert influence_of(found[name])[person] == approx(slope, abs=1e-6), name


@both_kinds_of_time
def test_integer_weights_give_the_estimates_of_repeated_rows(ties):
    frame = draw(1500, 6, ties=ties)

    def values(predictions):
        line, bins = CalibrationLine(predictions), calibration_bins(predictions)
        more = [line.intercept(), *line.intercept_and_slope(), *bins.calibration_error()[:1]]
        return [e.value for e in (*statistics(predictions).values(), *more)] + list(bins.observed)

    repeated = predictions_of(frame.loc[frame.index.repeat(frame.w)])
    assert values(predictions_of(frame, frame.w)) == approx(values(repeated), abs=1e-7)


def test_the_scale_of_the_weights_changes_nothing():
    frame = draw(400, 7)
    small, large = (statistics(predictions_of(frame, frame.w * k)) for k in (1e-4, 1e5))
    for name, one in small.items():
        assert (one.value, one.variance) == approx((large[name].value, large[name].variance)), name


def covariates_of(frame, kind):
    if kind == "strata":
        return CensoringCovariates((frame.x > 0).to_numpy(int), "strata")
    return CensoringCovariates(np.exp(frame.x.to_numpy() / 2), "cox") if kind else None


@both_kinds_of_time
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", [None, "strata", "cox"])
def test_the_decision_curve_is_each_threshold_in_turn(ties, weighted, kind):
    frame = draw(300, 8, ties=ties)
    predictions = predictions_of(frame, frame.w if weighted else None, covariates_of(frame, kind))
    thresholds = np.array([0.001, 0.05, 0.2, 0.21, 0.5, 0.999])
    curve = decisions.decision_curve(predictions, thresholds)
    names = ["net_benefit", "net_benefit_treat_all", "interventions_avoided"]
    for at, threshold in enumerate(thresholds):
        single = at_threshold(predictions, threshold)
        for name in names:
            field = name.replace("net_benefit_treat", "treat")
            assert getattr(curve, field)[at] == approx(single[name].value, abs=1e-12)
            assert getattr(curve, f"{field}_variance")[at] == approx(
                single[name].variance, abs=1e-11
            )
        assert curve.flagged_n[at] == (frame.p >= threshold).sum()
    assert (curve.flagged_n[0], curve.interventions_avoided[0]) == (300, 0)
    assert curve.net_benefit[0] == approx(curve.treat_all[0], abs=1e-12)


@both_kinds_of_time
def test_a_bin_has_its_own_aalen_johansen_estimate(ties):
    frame = draw(2000, 9, ties=ties).sort_values("p")
    bins = calibration_bins(predictions_of(frame))
    edges = np.append(0, np.cumsum(bins.n))
    assert len(bins.n) == 10
    for at in range(10):
        part = frame.iloc[edges[at] : edges[at + 1]]
        alone = qv.aalen_johansen(part.t, part.e, HORIZON)
        assert (bins.observed[at], bins.variance[at]) == approx((alone.estimate, alone.se**2))
        assert bins.expected[at] == approx(part.p.mean())
        assert not frame.p.iloc[edges[at + 1] :].eq(part.p.max()).any()


def test_without_censoring_everything_is_the_binary_case():
    frame = draw(500, 10, censoring=0)
    y = ((frame.e == 1) & (frame.t <= HORIZON)).to_numpy(int)
    binary = statistics(Predictions(Outcome(FollowUp(None, y, np.nan)), frame.p.to_numpy()))
    timed = statistics(predictions_of(frame))
    for name in set(timed) - {"naive_km", "c_index", "harrell_c"}:
        expected = binary[name].value, binary[name].variance
        assert (timed[name].value, timed[name].variance) == approx(expected), name
    assert timed["brier"].value == approx(np.mean((y - frame.p) ** 2))
    assert timed["observed"].variance == approx(y.var() / 500)


def test_stratified_weights_standardise_the_strata():
    frame = draw(800, 11, ties=True)
    outcome = predictions_of(frame, covariates=covariates_of(frame, "strata")).outcome
    parts = [part for _, part in frame.groupby(frame.x > 0)]
    risks = [qv.aalen_johansen(part.t, part.e, HORIZON).estimate for part in parts]
    assert outcome.observed_risk().value == approx(np.average(risks, weights=[*map(len, parts)]))


@both_kinds_of_time
def test_a_cox_model_without_effects_gives_the_marginal_weights(ties):
    frame = draw(400, 12, ties=ties)
    flat = predictions_of(frame, covariates=CensoringCovariates(np.full(400, 3.0), "cox"))
    marginal = predictions_of(frame)
    assert flat.outcome.censoring.weight == approx(marginal.outcome.censoring.weight)
    assert flat.observed.value == approx(marginal.observed.value)
    assert flat.observed.variance == approx(marginal.observed.variance, rel=0.1)


def test_the_covariate_weighted_risk_is_the_product_over_a_full_table_of_weights():
    frame = draw(120, 13)
    t, e, relative = frame.t.to_numpy(), frame.e.to_numpy(), np.exp(frame.x.to_numpy() / 2)

    def hazard_before(time):
        at_risk = [t >= s for s in t[(e == 0) & (t < time)]]
        return sum(-np.log1p(-1 / one.sum()) / relative[one].mean() for one in at_risk)

    own = np.exp(np.array([hazard_before(time) for time in np.minimum(t, HORIZON)]) * relative)
    survival = 1.0
    for case in np.flatnonzero((e == 1) & (t <= HORIZON)):
        followed = np.exp(hazard_before(t[case]) * relative)[t >= t[case]]
        survival *= 1 - own[case] / (followed.sum() + own[(e == 2) & (t < t[case])].sum())
    outcome = predictions_of(frame, covariates=covariates_of(frame, "cox")).outcome
    assert outcome.observed_risk().value == approx(1 - survival, abs=1e-12)


def test_the_true_model_is_calibrated_and_scores_best():
    frame = draw(40_000, 14)
    hazard = -np.log1p(-frame.p)
    frame["extreme"] = -np.expm1(-1.5 * hazard**2)
    true, extreme = predictions_of(frame), predictions_of(frame, risk="extreme")
    assert CalibrationLine(true).intercept().value == approx(0, abs=0.04)
    assert CalibrationLine(true).intercept_and_slope()[1].value == approx(1, abs=0.05)
    intercept, slope = CalibrationLine(extreme).intercept_and_slope()
    assert (intercept.value, slope.value) == approx((-np.log(1.5) / 2, 0.5), abs=0.05)
    assert true.brier().value < extreme.brier().value
    curve = calibration_curve(extreme)
    truth = -np.expm1(-np.sqrt(-np.log1p(-CURVE_RISKS) / 1.5))
    assert np.nanmax(np.abs(curve.observed - truth)) < 0.04
    assert curve.ici.value == approx((frame.p - frame.extreme).abs().mean(), abs=0.006)


def test_the_errors_expected_by_chance_are_those_of_a_perfect_model():
    found = []
    for seed in range(120):
        predictions = predictions_of(draw(1200, seed))
        curve, bins = calibration_curve(predictions), calibration_bins(predictions)
        found.append([e.value for e in (curve.ici, curve.ici_by_chance, *bins.calibration_error())])
    ici, ici_by_chance, ece, ece_by_chance = np.mean(found, axis=0)
    assert ici == approx(ici_by_chance, rel=0.15)
    assert ece == approx(ece_by_chance, rel=0.08)


def test_royston_d_depends_on_the_ranks_alone():
    frame = draw(500, 15).assign(root=lambda f: f.p**0.5)
    d = separation.royston_d(predictions_of(frame))
    assert d.value == approx(separation.royston_d(predictions_of(frame, risk="root")).value)
    worked = replace(d, value=1.21)
    assert separation.royston_r2(worked).value == approx(0.259, abs=5e-4)


def test_arguments_are_not_changed():
    arrays = [draw(200, 16)[name].to_numpy(float).copy() for name in "tepw"]
    before = [values.copy() for values in arrays]
    for estimator in (qv.brier_score, qv.auc, qv.c_index):
        estimator(*arrays[:3], HORIZON, weights=arrays[3])
        estimator(*arrays[:3], HORIZON)
    np.testing.assert_array_equal(arrays, before)


def test_risks_that_differ_in_their_last_bits_are_sorted():
    rng = np.random.default_rng(17)
    risk = rng.choice([-0.0, 0.0, 0.3, 1.0], 500) * (1 - rng.integers(0, 50, 500) * 2.0**-52)
    predictions = predictions_of(draw(500, 17).assign(p=risk))
    np.testing.assert_array_equal(predictions.risk, np.sort(risk))
    np.testing.assert_array_equal(risk[predictions.order], predictions.risk)


@pytest.mark.parametrize("kind", [None, "strata"])
def test_the_spread_of_bins_and_curves_between_cohorts_is_their_standard_error(kind):
    values, variances = [], []
    for seed in range(100):
        frame = draw(1500, seed).assign(p=lambda f: f.p * 0.6)
        predictions = predictions_of(frame, covariates=covariates_of(frame, kind))
        bins, curve = calibration_bins(predictions), calibration_curve(predictions)
        ece, at = bins.calibration_error()[0], np.searchsorted(CURVE_RISKS, 0.1)
        values.append([bins.observed[6], curve.observed[at], curve.ici.value, ece.value])
        variances.append([bins.variance[6], curve.variance[at], curve.ici.variance, ece.variance])
    *ratios, of_ece = np.sqrt(np.mean(variances, axis=0)) / np.std(values, axis=0)
    assert ratios == approx([1, 1, 1], abs=0.2)
    # Taking absolute values folds some bins' errors, so the ECE varies less than they do.
    assert 1 <= of_ece < 1.4
