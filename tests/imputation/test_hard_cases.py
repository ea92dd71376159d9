"""Inputs on which imputation programs are known to fail."""

import numpy as np
import pandas as pd
import pytest

import qvalidate as qv

IMPUTERS = ["native", pytest.param("r", marks=pytest.mark.r)]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def with_gaps(values, share, random):
    return pd.Series(values).mask(random.random(len(values)) < share)


def imputed(completed, table, name):
    return np.array([frame[name][table[name].isna()] for frame in completed])


@pytest.mark.parametrize("imputer", IMPUTERS)
def test_collinear_and_constant_columns_are_set_aside_and_every_gap_is_filled(random, imputer):
    x = random.normal(size=300)
    table = pd.DataFrame({"x": x, "double": 2 * x + 1, "one": 1.0})
    table["y"] = with_gaps(x + random.normal(size=300), 0.2, random)
    table["copy"] = table.y
    table["flag"] = with_gaps(1.0 * (x + random.normal(size=300) > 0), 0.2, random)
    table["gappy constant"] = with_gaps(np.full(300, 7.0), 0.2, random)
    completed = qv.impute(table, imputations=2, imputer=imputer)
    assert not completed[0].isna().any(axis=None)
    assert (completed[1]["gappy constant"] == 7).all()
    aside = completed.set_aside
    assert set(aside.predictor[aside.variable == "all"]) == {"one", "gappy constant"}
    assert set(aside.predictor[aside.variable == "y"]) & {"x", "double"}


def test_duplicates_missing_together_keep_their_relation_to_the_rest(random):
    x = random.normal(size=1000)
    y = with_gaps(x + random.normal(size=1000) / 2, 0.4, random)
    table = pd.DataFrame({"x": x, "y": y, "copy": y})
    filled = qv.impute(table)[0][y.isna()]
    assert filled.x.corr(filled.y) == pytest.approx(table.x.corr(y), abs=0.04)
    assert filled.y.corr(filled["copy"]) > 0.99


@pytest.mark.parametrize("imputer", IMPUTERS)
def test_units_change_nothing(random, imputer):
    table = pd.DataFrame(
        random.normal(size=(300, 3)) + random.normal(size=(300, 1)), columns=[*"abc"]
    )
    table["flag"] = 1.0 * (table.a + random.normal(size=300) > 0)
    table = table.mask(random.random(table.shape) < 0.15)
    scale = np.array([1e10, 1e-6, 1, 1])
    plain, scaled = (
        qv.impute(t, imputations=1, imputer=imputer)[0] for t in (table, table * scale)
    )
    np.testing.assert_allclose(scaled / scale, plain)


def test_a_small_spread_around_a_large_value_still_predicts(random):
    x = random.normal(size=500)
    table = pd.DataFrame({"x": 1e10 + x, "y": with_gaps(1e-6 * x, 0.3, random)})
    assert np.corrcoef(qv.impute(table)[0].y, x)[0, 1] > 0.99


@pytest.mark.parametrize("groups", [1, 2], ids=["no predictor", "one flag"])
def test_recipients_with_one_predicted_mean_do_not_share_five_donors(random, groups):
    group = random.integers(groups, size=2003)
    table = pd.DataFrame(
        {"group": group, "y": with_gaps(9 * group + random.normal(size=2003), 0.5, random)}
    )
    filled = qv.impute(table)[0][table.y.isna()]
    assert filled.y.nunique() > 400  # 47% of about 1,000, when drawn from a bootstrap sample
    assert (filled.y - 9 * filled.group).std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("levels", [2, 4])
def test_a_category_that_predicts_perfectly(random, levels):
    truth = random.choice(list("abcd")[:levels], 400)
    table = pd.DataFrame({"clue": truth, "answer": with_gaps(truth, 0.3, random)})
    draws = imputed(qv.impute(table, imputations=10), table, "answer")
    assert (draws == truth[table.answer.isna()]).mean() > 0.9


def test_a_rare_flag_is_not_inflated_by_many_uncertain_coefficients(random):
    table = pd.DataFrame({f"g{i}": random.choice(list("abcde"), 3000) for i in range(6)})
    by = list(table)
    table["flag"] = with_gaps(1.0 * (random.random(3000) < 0.015), 0.4, random)
    table["time"], table["event"] = random.random(3000), random.random(3000) < 0.1
    completed = qv.impute(table, time="time", event="event", by=by, imputations=20, iterations=1)
    assert imputed(completed, table, "flag").mean() == pytest.approx(table.flag.mean(), rel=0.3)


def test_no_variance_between_imputations_and_one_imputation_give_finite_intervals(random):
    table = pd.DataFrame({"x": random.normal(size=50), "y": with_gaps(np.ones(50), 0.3, random)})
    for count in (1, 5):
        means = [frame.y.mean() for frame in qv.impute(table, imputations=count)]
        pooled = qv.pool(means, [0.01] * count)
        assert (pooled.lower, pooled.upper) == pytest.approx((0.804, 1.196), abs=1e-3)


@pytest.mark.parametrize("imputer", IMPUTERS)
def test_bands_of_the_imputed_variable_do_not_decide_its_values(random, imputer):
    x = random.normal(size=1500)
    table = pd.DataFrame({"x": x, "y": with_gaps(x + random.normal(size=1500), 0.3, random)})
    table["band"] = pd.cut(table.y, [-9, -1, 0, 9])
    completed = qv.impute(table, by="band", imputations=1, imputer=imputer)
    filled = completed[0][table.y.isna()]
    assert filled.y.std() == pytest.approx(table.y.std(), rel=0.12)
    assert filled.y.corr(filled.x) == pytest.approx(0.707, abs=0.08)
    assert completed.set_aside.predictor.tolist() == ["band"]


def test_a_centre_that_measured_no_one_is_treated_as_average(random):
    centre = random.choice(["big", "small", "none"], 3000, p=[0.45, 0.35, 0.2])
    y = with_gaps(2.0 * (centre == "small") + random.normal(size=3000), 0.1, random)
    x = random.normal(size=3000)
    table = pd.DataFrame({"centre": centre, "x": x, "y": (y + 2 * x).mask(centre == "none")})
    completed = qv.impute(table, by="centre")
    assert (completed[0].y - 2 * x)[centre == "none"].mean() == pytest.approx(
        y.mean() * 1.25, abs=0.25
    )
    assert completed.set_aside.predictor.tolist() == ["centre = none"]


def test_an_outcome_that_no_donor_has_is_set_aside():
    table = pd.DataFrame({"x": [1, 2, 3, 4, None], "time": range(5), "event": [0, 0, 0, 0, 1]})
    completed = qv.impute(table, time="time", event="event")
    assert completed[0].x.notna().all()
    assert "outcome event" in set(completed.set_aside.predictor)


@pytest.mark.parametrize("seed", range(12))
def test_tiny_and_wide_tables_are_completed_from_observed_values(seed):
    random = np.random.default_rng(seed)
    size = random.choice([2, 3, 6, 15, 40])
    columns = {f"n{i}": random.normal(size=size).round(i) for i in range(random.integers(0, 12))}
    columns |= {f"c{i}": pd.Categorical(random.integers(2 + i, size=size)) for i in range(3)}
    table = pd.DataFrame(columns)
    gaps = random.random(table.shape) < random.choice([0.1, 0.6])
    gaps[0] = False
    table = table.mask(gaps).assign(
        t=random.integers(3, size=size),
        e=random.integers(3, size=size),
        g=random.integers(3, size=size),
    )
    filled = qv.impute(table, time="t", event="e", by="g", imputations=1, iterations=2)[0]
    for name in table:
        assert set(filled[name]) == set(table[name].dropna())
