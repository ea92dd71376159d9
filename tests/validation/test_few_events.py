"""Intervals and tests keep their promise in groups with about ten events."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import qvalidate as qv
from qvalidate.estimators.homogeneity import deviance
from tests.known_risks import draw, rows, validate

Z = stats.norm.ppf(0.975)
KEY = ["metric", "threshold"]


def two_models(n, seed, groups, **options):
    frame = draw(n, seed, **options)
    frame["q"] = frame.p ** np.random.default_rng(seed).uniform(0.8, 1.3, n)
    return validate(frame.assign(g=groups), risk=["p", "q"], by="g", threshold=[0.05, 0.4])


@pytest.mark.slow
def test_intervals_cover_with_about_eleven_events():
    truth = two_models(300_000, 1, "one", censoring=0)
    small = two_models(25_000, 2, np.maximum(np.arange(25_000) // 65, 80).astype(str))
    assert 10 < small.groups.events.median() < 13
    same = truth.metrics.assign(gap=0.0)
    cases = {
        "metrics": (same, "estimate", "lower", "upper"),
        "comparison": (truth.comparison, "difference", "lower", "upper"),
        "parity": (same, "gap", "difference_lower", "difference_upper"),
    }
    for name, (known, value, lower, upper) in cases.items():
        key = ["model", *KEY]
        known = rows(known)[key].assign(truth=rows(known)[value])
        table = small.tables[name].dropna(subset=lower).merge(known, on=key)
        table = table[~table.metric.isin(["ici", "ece", "calibration_slope"])]
        covers = table.truth.between(table[lower], table[upper])
        by_metric = covers.groupby([table[column] for column in KEY], dropna=False).mean()
        # With 300 groups, a true 95% is seen to within about three points.
        assert by_metric.min() > 0.915, by_metric.idxmin()
        assert by_metric.mean() > 0.945


def test_net_benefit_allows_for_people_who_happen_to_be_absent():
    # Nobody is flagged. The threshold's odds are 1/4.
    found = qv.net_benefit(None, [1] * 10 + [0] * 90, [0.1] * 100, None, 0.2)
    assert (found.lower, found.estimate, found.upper) == approx((-(Z**2) / 400, 0, Z**2 / 100))


def test_models_that_agree_on_ten_cases_are_not_known_to_be_equally_sensitive():
    frame = pd.DataFrame({"y": [1] * 10 + [0] * 90, "a": 0.3, "b": 0.4})
    result = qv.validate(frame, risk=["a", "b"], event="y", threshold=0.2)
    [gap] = rows(result.comparison, metric="tpr").itertuples()
    assert (gap.difference, gap.upper, gap.p_value) == approx((0, Z**2 / 10 / 2**0.5, 1))


@pytest.mark.parametrize("events", [[0], [1], [0, 1], [1, 0, 0, 1]])
def test_a_group_of_a_few_has_no_interval_and_no_p_value(events):
    frame = pd.DataFrame({"y": [0, 0, 1] * 50 + events, "g": ["a"] * 150 + ["few"] * len(events)})
    frame["p"], frame["q"] = np.random.default_rng(0).uniform(0.1, 0.5, (2, len(frame)))
    result = qv.validate(frame, risk=["p", "q"], event="y", by="g", threshold=0.3)
    for name in ("metrics", "parity", "comparison", "calibration", "decision_curves"):
        spread = rows(result.tables[name], group="few").filter(regex="lower$|upper$|^p_|^se$")
        assert spread.size
        assert spread.isna().all(axis=None), name
    assert rows(result.metrics, group="few").note.ne("").all()


def test_one_persons_brier_score_has_no_interval():
    assert np.isnan(qv.brier_score(None, [1], [0.3], None).lower)


def test_the_deviance_keeps_its_far_tail_with_ten_events_and_uneven_weights():
    people, risk, repeats = np.array([80, 20]), 0.1, 200_000
    weight = np.array([1, 6]) / 200
    cases = np.random.default_rng(0).binomial(people, risk, (repeats, 2))
    rate = (cases @ weight)[:, None]
    variance = (cases * (1 - rate) ** 2 + (people - cases) * rate**2) @ weight**2
    small = np.broadcast_arrays(rate[:, 0], variance**0.5, 1 / (people @ weight**2), np.inf, 1)
    huge = np.broadcast_to(np.array([[risk, 3e-4, 1e6, np.inf, 1]]).T, (5, repeats))
    p_values = stats.chi2.sf(deviance(*np.stack([small, huge], axis=1)), 1)
    assert 1e-5 < np.mean(p_values < 1e-3) < 1e-3
