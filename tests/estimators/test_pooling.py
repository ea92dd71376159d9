import numpy as np
import pytest
from pytest import approx
from scipy import stats

import qvalidate as qv
from qvalidate.estimators.pooling import pool_on_scale
from qvalidate.estimators.scales import RATE, RATIO, wilson


def test_rubins_rules_by_hand():
    # Between-variance 1, so the total is 0.5 + (1 + 1/3) and its missing share is 8/11.
    pooled = qv.pool([1, 2, 3], [0.4, 0.5, 0.6])
    df = 2 / (8 / 11) ** 2
    assert (pooled.estimate, pooled.se**2, pooled.df) == approx((2, 11 / 6, df))
    assert pooled.upper == approx(2 + stats.t.ppf(0.975, df) * pooled.se)
    assert pooled.fmi == approx((8 / 3 + 2 / (df + 3)) / (8 / 3 + 1))


@pytest.mark.parametrize("imputations", [1, 5])
def test_no_variance_between_imputations(imputations):
    pooled = qv.pool([0.1] * imputations, [0.04] * imputations)
    assert (pooled.lower, pooled.upper, pooled.fmi) == approx((-0.291993, 0.491993, 0), abs=1e-6)


def test_no_variance_within_imputations():
    pooled = qv.pool([1, 2, 3], [0, 0, 0], complete_df=100)
    assert np.isfinite([pooled.lower, pooled.upper]).all()
    assert pooled.fmi == 1


def test_ratios_are_pooled_on_the_log_scale():
    pooled = pool_on_scale(np.array([0.5, 2.0]), np.array([0.01, 0.16]), RATIO)
    assert pooled.estimate == approx(1)
    assert pooled.lower * pooled.upper == approx(1)


def test_a_rate_of_one_in_some_imputations_is_pooled_as_it_is():
    rates = np.array([1, 1, 0.95, 1, 0.9])
    pooled = pool_on_scale(rates, rates * (1 - rates) / 20, RATE, np.full(5, 20.0))
    assert pooled.estimate == approx(0.97)
    assert 0.5 < pooled.lower < wilson(0.97, 20)[0]
    assert 0.97 < pooled.upper < 1


@pytest.mark.parametrize("successes", [0, 3, 20])
def test_wilson_limits(successes):
    expected = stats.binomtest(successes, 20).proportion_ci(method="wilson")
    assert wilson(np.float64(successes / 20), 20) == approx(tuple(expected))


@pytest.mark.parametrize("arguments", [([1, 2], [1]), ([], []), ([1], [-1]), ([np.nan], [1])])
def test_bad_input(arguments):
    with pytest.raises(ValueError, match="variances"):
        qv.pool(*arguments)
