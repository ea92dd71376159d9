"""The array functions take their arguments at their word, and refuse only what is invalid."""

import pandas as pd
import pytest
from pytest import approx

import qvalidate as qv
from tests.known_risks import HORIZON, draw, metric, validate

FRAME = draw(200, 1)
KNOWN = pd.DataFrame({"t": [1, 3, 4, 2], "e": [1, 2, 2, 1], "p": [0.8, 0.5, 0.2, 0.4]})


@pytest.mark.parametrize(
    "call",
    [
        lambda other: qv.auc(FRAME.t, FRAME.e, other.p, HORIZON),
        lambda other: qv.c_index(other.t, FRAME.e, FRAME.p, HORIZON),
        lambda other: qv.brier_score(None, other.e, FRAME.p, None),
        lambda other: qv.net_benefit(FRAME.t, FRAME.e, other.p, HORIZON, 0.1),
        lambda other: qv.decision_curve(FRAME.t, FRAME.e, other.p, HORIZON, [0.1]),
        lambda other: qv.aalen_johansen(FRAME.t, FRAME.e, HORIZON, weights=other.w),
        lambda other: qv.weighted_kaplan_meier(FRAME.t, other.e, HORIZON),
        lambda other: qv.pool(FRAME.x, other.p),
        lambda other: qv.impute({"x": FRAME.x, "p": other.p}),
        lambda other: validate({"t": FRAME.t, "e": FRAME.e, "p": other.p}),
    ],
)
def test_series_whose_indexes_differ_are_refused(call):
    shuffled = FRAME.sample(frac=1, random_state=1)
    with pytest.raises(qv.InputError, match="indexes differ"):
        call(shuffled)
    call(shuffled.reindex(FRAME.index))


def test_a_series_cannot_stand_for_a_name_or_an_outcome_array():
    for keyword in ("time", "event", "by"):
        with pytest.raises(qv.InputError, match="names of columns"):
            qv.impute(FRAME, **{keyword: FRAME.e})
    for outcome in (FRAME.e, FRAME[["e", "t"]]):
        with pytest.raises(qv.InputError, match="structured array"):
            qv.validate(FRAME, risk="p", outcome=outcome)


@pytest.mark.parametrize("horizon", [5, 500])
def test_a_horizon_may_lie_past_the_last_time_if_every_outcome_is_known(horizon):
    arrays = (KNOWN.t, KNOWN.e, KNOWN.p, horizon)
    assert qv.aalen_johansen(KNOWN.t, KNOWN.e, horizon).estimate == approx(0.5)
    assert qv.weighted_kaplan_meier(KNOWN.t, KNOWN.e, horizon).estimate == approx(0.5)
    assert qv.auc(*arrays).estimate == approx(3 / 4)
    assert qv.c_index(*arrays).estimate == approx(4 / 5)
    assert qv.brier_score(*arrays).estimate == approx((0.04 + 0.25 + 0.04 + 0.36) / 4)
    assert qv.net_benefit(*arrays, 0.3).estimate == approx(2 / 4 - 1 / 4 * 3 / 7)


@pytest.mark.parametrize("r_check", [False, pytest.param(True, marks=pytest.mark.r)])
def test_so_may_a_validations(r_check):
    result = validate(KNOWN, r_check=r_check)
    assert metric(result, "observed_risk").estimate == approx(0.5)
    assert result.run["r_check"]["status"] == ("agrees" if r_check else "not_checked")


def test_a_validations_horizon_far_past_the_last_time_must_be_confirmed():
    with pytest.raises(qv.InputError, match="--unit t=years"):
        validate(KNOWN, horizon=60)
    assert metric(validate(KNOWN, horizon=60, unit="t=years"), "observed_risk").estimate == 0.5
    with pytest.raises(qv.InputError, match="latest horizon"):
        validate(KNOWN.assign(e=[0, 2, 2, 1]))


def test_a_short_horizon_in_days_is_taken_at_its_word():
    assert qv.aalen_johansen([2, 700, 800, 900], [1, 0, 1, 0], 7).estimate == approx(0.25)
