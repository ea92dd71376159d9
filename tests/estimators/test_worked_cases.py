"""Cases small enough to work by hand, among them the inputs on which other tools fail."""

import numpy as np
import pytest
from pytest import approx

import qvalidate as qv
from qvalidate.estimators.outcome import FollowUp, Outcome
from qvalidate.estimators.predictions import Predictions
from qvalidate.metrics.measure import at_threshold

TIME = np.array([1, 2, 2, 2, 3, 4, 4, 6, 7, 8.0])
EVENT = np.array([0, 1, 2, 0, 1, 0, 2, 1, 0, 0])
RISK = np.array([0.1, 0.6, 0.3, 0.2, 0.3, 0.4, 0.1, 0.5, 0.2, 0.1])


def test_weights():
    weights = 10 * Outcome(FollowUp(TIME, EVENT, 5)).censoring.weight
    assert weights == approx([0, 10 / 9, 10 / 9, 0, 35 / 27, 0, 35 / 27, *[140 / 81] * 3])


@pytest.mark.parametrize("seed", range(3))
def test_estimates_in_any_order(seed):
    order = np.random.default_rng(seed).permutation(10)
    time, event, risk = TIME[order], EVENT[order], RISK[order]
    outcome = Outcome(FollowUp(time, event, 5))
    assert qv.aalen_johansen(time, event, 5).estimate == approx(13 / 54)
    assert qv.weighted_kaplan_meier(time, event, 5).estimate == approx(13 / 54)
    assert outcome.naive_km_risk().value == approx(7 / 27)
    assert qv.brier_score(time, event, risk, 5).estimate == approx(13 / 90)
    assert qv.auc(time, event, risk, 5).estimate == approx(0.838023764853, abs=1e-12)
    assert qv.net_benefit(time, event, risk, 5, 0.25).estimate == approx(0.146090534979, abs=1e-12)
    found = at_threshold(Predictions(outcome, risk), 0.25)
    assert found["net_benefit_treat_all"].value == approx(-1 / 81)
    assert found["interventions_avoided"].value == approx(0.475308641975, abs=1e-12)
    assert found["tp"].value == approx(13 / 54)
    assert found["fp"].value == approx((10 / 9 + 140 / 81) / 10)
    assert (found["tpr"].value, found["fn"].value, found["flagged"].value) == approx((1, 0, 0.5))


def test_c_index():
    # The case at 2 beats all 8 others still there. The case at 3 beats 3 of the 5 who outlive it,
    # and ties with the competing event at 2.
    first, second = 10 / 9, 35 / 27
    agreeing = 8 * first**2 + 3 * second**2 + first * second / 2
    comparable = 8 * first**2 + 5 * second**2 + first * second
    assert qv.c_index(TIME, EVENT, RISK, 5).estimate == approx(agreeing / comparable)


@pytest.mark.parametrize("estimator", [qv.aalen_johansen, qv.weighted_kaplan_meier])
@pytest.mark.parametrize(
    ("time", "event", "horizon", "risk"),
    [
        pytest.param([1, 2, 2, 2, 3, 4], [0, 1, 2, 0, 1, 0], 2, 0.2, id="ties at the horizon"),
        pytest.param([1, 2, 2, 2, 3, 4], [0, 1, 2, 0, 1, 0], 3.5, 0.5, id="ties before it"),
        pytest.param([2, 4, 6, 10, 10, 10], [1, 0, 1, 0, 0, 0], 10, 0.375, id="cut at the horizon"),
        pytest.param([1, 2, 3, 4, 6, 6], [2, 1, 2, 0, 0, 0], 5, 1 / 6, id="code 2 competes"),
        pytest.param([0, 0, 1, 2], [1, 0, 1, 0], 2, 0.625, id="time zero"),
        pytest.param([0.1 + 0.2, 0.3, 1, 1], [1, 0, 0, 0], 1, 0.25, id="tied but for rounding"),
        pytest.param([1, 2, 3], [1, 1, 1], 3, 1, id="everyone"),
        pytest.param([24, 48, 200, 200], [1, 0, 0, 0], 120, 0.25, id="months throughout"),
    ],
)
def test_risk(estimator, time, event, horizon, risk):
    found = estimator(time, event, horizon)
    assert found.estimate == approx(risk)
    assert 0 < found.lower < found.estimate <= found.upper <= 1


def test_censoring_tied_with_an_event_comes_second():
    assert qv.brier_score([1, 1, 3, 3], [1, 0, 0, 0], [0.5] * 4, 2).estimate == approx(0.25)


def test_no_events_gives_zero_with_an_exact_limit_and_no_auc():
    time, event = [6] * 20, [0] * 19 + [1]
    risk = qv.aalen_johansen(time, event, 5)
    assert (risk.estimate, risk.lower, risk.upper) == approx((0, 0, 1 - 0.025 ** (1 / 20)))
    for estimator in (qv.auc, qv.c_index):
        found = estimator(time, event, np.linspace(0, 1, 20), 5)
        assert np.isnan([found.estimate, found.lower]).all()
        assert "no events" in found.note


def test_a_constant_risk_does_not_discriminate():
    assert qv.auc(TIME, EVENT, [0.3] * 10, 5).estimate == approx(0.5)
    assert qv.c_index(TIME, EVENT, [0.3] * 10, 5).estimate == approx(0.5)


def test_a_perfect_auc_still_has_an_interval():
    found = qv.auc(None, [0, 0, 0, 1, 1], [0, 0.1, 0.2, 0.9, 1], None)
    assert found.estimate == found.upper == 1
    assert 0 < found.lower < 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"horizon": 11}, r"11, is past the last follow-up time, 8"),
        ({"horizon": 0}, "above 0"),
        ({"risk": RISK * 100}, "percent"),
        ({"risk": RISK[:5]}, "one value a person"),
        ({"risk": np.where(RISK > 0.5, np.nan, RISK)}, "missing"),
        ({"time": TIME - 2}, "negative"),
        ({"event": EVENT + 1}, "competing"),
        ({"threshold": 10}, "between 0 and 1"),
        ({"weights": -np.ones(10)}, "negative"),
        ({"weights": np.zeros(10)}, "Every weight is 0"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    given = {"time": TIME, "event": EVENT, "risk": RISK, "horizon": 5, "threshold": 0.2}
    with pytest.raises(ValueError, match=message):
        qv.net_benefit(**given | change)
