"""The examples of van Geloven et al. (BMJ 2022) and McLernon et al. (Ann Intern Med 2023)."""

import json

import pandas as pd
import pytest
from pytest import approx

import qvalidate as qv
from tests.known_risks import metric, validate


def example(folder, data):
    recomputed = json.loads((folder / "recomputed.json").read_text())
    return pd.read_csv(folder / data), recomputed


@pytest.fixture(scope="module")
def geloven(shared):
    frame, expected = example(shared / "data/geloven", "vdata_predictions.csv")
    return validate(frame, risk="risk_5y", time="time", event="status_num", threshold=0.2), expected


@pytest.mark.parametrize(
    ("name", "key", "tolerance"),
    [
        ("observed_risk", "observed_aj", 1e-10),
        ("oe_ratio", "oe", 1e-10),
        ("auc", "auc", 1e-10),
        ("brier", "brier", 1e-10),
        ("scaled_brier", "scaled_brier", 1e-10),
        ("calibration_intercept", "calibration_intercept", 1e-4),
        ("calibration_slope", "calibration_slope", 1e-4),
        ("c_index", "c_index", 1e-4),
        ("net_benefit", "net_benefit_0.20", 1e-4),
    ],
)
def test_van_geloven(geloven, name, key, tolerance):
    result, expected = geloven
    assert metric(result, name).estimate == approx(expected[key], abs=tolerance)


def test_van_geloven_intervals(geloven):
    result, expected = geloven
    for name, key in (("observed_risk", "observed"), ("auc", "auc"), ("brier", "brier")):
        assert metric(result, name).se == approx(expected[f"{key}_se"], rel=0.01)
    intercept, slope = (metric(result, f"calibration_{name}") for name in ("intercept", "slope"))
    assert (intercept.lower, intercept.upper) == approx((-0.36, 0.05), abs=0.02)
    assert (slope.lower, slope.upper) == approx((0.84, 1.60), abs=0.04)
    # No curve lies closer on average than the overall gap, and theirs are more flexible.
    gap = expected["mean_predicted"] - expected["observed_aj"]
    assert gap - 1e-9 < metric(result, "ici").estimate < expected["subdistribution"]["ICI"]


def test_mclernon(shared):
    frame, expected = example(shared / "data/mclernon", "gbsg5_predictions.csv")
    options = {"threshold": 0.23, "extra_metric": "harrell_c"}
    result = validate(frame, risk="risk_5y", time="ryear", event="rfs", **options)
    for name, key in (("oe_ratio", "oe"), ("net_benefit", "net_benefit_0.23"), ("harrell_c",) * 2):
        assert metric(result, name).estimate == approx(expected[key], abs=1e-9)
    arguments = frame.ryear, frame.rfs, frame.risk_5y, 4.99
    assert qv.auc(*arguments).estimate == approx(expected["auc_4.99"], abs=2e-5)
    assert qv.brier_score(*arguments).estimate == approx(expected["brier_4.99"], abs=1e-9)
    assert metric(result, "c_index").estimate == approx(expected["uno_c"], abs=1e-4)
