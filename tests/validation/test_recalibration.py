"""Fitting a recalibration, and what may be claimed for it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import qvalidate as qv
from qvalidate.estimators.regression import CLOGLOG
from qvalidate.validation.refit import NO_TEST
from tests.known_risks import draw, metric, rows, validate
from tests.validation.test_cohorts import ABSENT_FROM_NHANES, QUICK


def too_extreme(n, seed):
    """The true calibration slope is 0.7."""
    frame = draw(n, seed)
    return frame.assign(p=CLOGLOG.inverse((CLOGLOG(frame.p.to_numpy()) + 0.6) / 0.7))


@pytest.mark.parametrize("method", ["intercept", "slope"])
def test_a_model_with_the_wrong_slope_ends_with_the_right_mean(method):
    result = validate(too_extreme(30_000, 1), recalibrate=method)
    assert metric(result, "oe_ratio", model="p").upper < 0.9
    assert metric(result, "oe_ratio", model="p_recalibrated").estimate == approx(1, abs=0.005)
    assert result.recalibration.slope.item() == approx(0.7 if method == "slope" else 1, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": "w"}, {"censoring_covariate": "g"}, {"time": None, "event": "y"}],
    ids=["plain", "case weights", "censoring strata", "binary"],
)
def test_the_intercept_makes_the_mean_risk_the_observed_risk(options):
    frame = too_extreme(2000, 2).assign(y=lambda f: f.e % 2)
    result = validate(frame, recalibrate="intercept", **options)
    weights = frame.w if "weights" in options else None
    mean = np.average(qv.recalibrate(frame, "p", result), weights=weights)
    assert mean == approx(metric(result, "observed_risk", model="p").estimate, rel=1e-6)


# The equations for a slope do not force the mean, so they leave O/E at 1.01.
@pytest.mark.parametrize(("method", "within"), [("intercept", 0.005), ("slope", 0.02)])
def test_nhanes_ends_with_the_right_mean(shared, method, within):
    result = qv.validate(
        shared / "data/nhanes/qrisk3_cohort.csv.gz",
        "qrisk3",
        assume=dict.fromkeys(ABSENT_FROM_NHANES, 0),
        recalibrate=method,
        **QUICK,
    )
    assert metric(result, "oe_ratio", model="qrisk3").estimate < 0.4
    assert metric(result, "oe_ratio", model="qrisk3_recalibrated").estimate == approx(1, abs=within)


def test_a_group_without_follow_up_takes_the_overall_line():
    frame = too_extreme(3000, 3)
    short = (frame.g == "c") & (frame.t > 4)
    frame = frame.assign(t=frame.t.mask(short, 4), e=frame.e.mask(short, 0))
    lines = validate(frame, recalibrate="intercept", recalibrate_by="g").recalibration
    intercept = lines.set_index("group").intercept
    assert intercept["c"] == intercept["overall"] != intercept["b"]


@pytest.mark.slow
def test_a_perfect_model_rarely_differs_from_its_own_recalibration():
    options = {"recalibrate": "slope", "recalibrate_by": "g", "threshold": 0.2}
    table = pd.concat(validate(draw(2000, seed), **options).comparison for seed in range(20))
    tested = table.dropna(subset="p_value")
    assert {"brier", "auc", "net_benefit"} <= set(tested.metric)
    assert (tested.p_value < 0.05).groupby(tested.metric).sum().max() <= 2
    untested = table[table.p_value.isna()]
    assert {"oe_ratio", "calibration_slope", "tpr", "flagged"} <= set(untested.metric)
    assert untested[["lower", "upper"]].isna().all(axis=None)
    assert untested.difference.notna().all() and (untested.note == NO_TEST).all()


def test_only_comparisons_with_a_recalibrated_model_lose_their_test():
    frame = draw(2000, 4).assign(q=lambda f: f.p**1.2)
    table = rows(
        validate(frame, risk=["p", "q"], recalibrate="slope").comparison, metric="oe_ratio"
    )
    assert len(table) == 6
    assert table.dropna(subset="p_value")[["model", "versus"]].to_numpy().tolist() == [["p", "q"]]


def test_a_recalibration_saved_by_the_first_release_gives_the_risks_that_it_gave():
    # Saved by cc69ff7, from the synthetic draw(1500, 1) with p**1.3 and a slope for each g.
    folder = Path(__file__).parent / "saved_recalibration"
    new = pd.read_csv(folder / "new_people.csv")
    risks = qv.recalibrate(new, "p", qv.load(folder))
    assert risks.tolist() == approx(new.released.tolist(), rel=1e-12)
