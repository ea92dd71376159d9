"""Which outcome a model is held against, and which models are compared."""

import re

import numpy as np
import pytest
from pytest import approx

import qvalidate as qv
from tests.known_risks import draw, metric, rows, validate
from tests.validation.test_cohorts import ABSENT_FROM_NHANES

QUICK = {"complete_cases": True, "r_check": False}


@pytest.fixture(scope="module")
def cohort():
    return qv.simulate.cohort(1500, seed=3)


def test_an_event_alone_takes_the_models_own_time(cohort):
    usual = qv.validate(cohort.assign(p=0.1), "qrisk3", risk="p", **QUICK)
    found = qv.validate(cohort.assign(p=0.1), "qrisk3", risk="p", event="cvd_event", **QUICK)
    assert found.metrics.equals(usual.metrics)


def test_nhanes_counts_only_events_within_the_horizon(shared):
    result = qv.validate(
        shared / "data/nhanes/qrisk3_cohort.csv.gz",
        "qrisk3",
        event="cvd_event",
        assume=dict.fromkeys(ABSENT_FROM_NHANES, 0),
        imputations=2,
        iterations=2,
        r_check=False,
    )
    benefit = metric(result, "net_benefit")
    assert (benefit.events, benefit.estimate) == (446, approx(-0.0051, abs=3e-4))


def test_a_models_time_is_not_lent_to_another_event(cohort):
    with pytest.raises(qv.InputError, match="'stroke_event' needs its follow-up time"):
        qv.validate(cohort, "qrisk3", event="stroke_event", **QUICK)


def test_a_binary_outcome_must_be_confirmed_and_claims_no_horizon(cohort, command, tmp_path):
    binary = cohort.drop(columns="cvd_time").assign(cvd_event=1 * (cohort.cvd_event == 1))
    binary.to_parquet(tmp_path / "cohort.parquet")
    arguments = ["validate", tmp_path / "cohort.parquet", "--model", "qrisk3", "--complete-cases"]
    arguments += ["--event", "cvd_event", "--out", tmp_path / "report"]
    refused = command(*arguments)
    assert refused.status == 2
    assert "no further: --time ''" in refused.err
    done = command(*arguments, "--time", "")
    assert done.status == 0
    page = (tmp_path / "report/report.html").read_text(encoding="utf-8")
    assert re.findall(r".{30}\b10[ -]year.{10}", done.out + page) == []


@pytest.mark.parametrize("gaps", [False, True], ids=["same people", "different people"])
@pytest.mark.slow
def test_many_models_are_each_compared_with_the_first(gaps):
    frame = draw(300, 1)
    risks = {
        f"p{i}": (frame.p ** (1 + i / 20)).mask(gaps & (frame.index == i % 4)) for i in range(11)
    }
    frame, names = frame.assign(**risks), list(risks)
    many, few = validate(frame, risk=names), validate(frame, risk=names[:10])
    pairs = rows(many.comparison, metric="brier")
    assert sorted(zip(pairs.model, pairs.versus, strict=True)) == sorted(
        ("p0", x) for x in names[1:]
    )
    assert "compared with the first only" in many.run["notes"][0]
    assert (len(rows(few.comparison, metric="brier")), few.run["notes"]) == (45, [])
    gap, expected = (
        rows(r.comparison, metric="brier", model="p0", versus="p5") for r in (many, few)
    )
    assert gap.difference.item() == expected.difference.item()


def test_each_of_many_models_is_still_compared_with_its_recalibrated_form():
    frame = draw(300, 1)
    risks = {f"p{i}": frame.p ** (1 + i / 20) for i in range(11)}
    result = validate(frame.assign(**risks), risk=list(risks), recalibrate="intercept")
    assert rows(result.comparison, metric="brier", model="p7").versus.item() == "p7_recalibrated"


def test_the_number_of_models_has_a_limit():
    with pytest.raises(qv.InputError, match=r"models must be .* to 100; got 101"):
        validate(draw(50, 1), risk=[f"p{i}" for i in np.arange(101)])
