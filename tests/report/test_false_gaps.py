"""A gap is named only if it survives correction for every comparison made."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import qvalidate as qv
from qvalidate.metrics.multiplicity import adjust
from qvalidate.report import gaps, tables
from qvalidate.report.text import Value
from qvalidate.report.view import Contrast, choose

NAMED = re.compile("clear|uncertain size|differed by|“")


def validated(seed, true_ratio=1.0):
    """Forty-five groups. In one, the true risk is `true_ratio` times the predicted."""
    rng, n = np.random.default_rng(seed), 2000
    by = {f"a{at}": rng.choice([*"abcde"], n, p=[0.6, 0.25, 0.1, 0.035, 0.015]) for at in range(9)}
    risk = rng.uniform(0.02, 0.4, n)
    event = rng.random(n) < risk * np.where(by["a0"] == "b", true_ratio, 1)
    frame = pd.DataFrame({"p": risk, "e": event.astype(int), **by})
    return qv.validate(frame, risk="p", event="e", by=list(by), threshold=0.25)


def said(result):
    return " ".join(point.text for point in gaps.points(choose(result)))


@pytest.fixture(scope="module")
def unfair():
    return validated(0, true_ratio=0.3)


@pytest.mark.slow
def test_a_fair_model_is_seldom_accused():
    results = [validated(seed) for seed in range(20)]
    assert sum(bool(NAMED.search(said(result))) for result in results) <= 2
    uncorrected = [one.parity.query("metric == 'oe_ratio'").p_value.min() for one in results]
    assert np.median(uncorrected) < 0.05


def test_one_family_holds_both_tables_and_every_model():
    parity = pd.DataFrame(
        {"model": [*"mnnn"], "metric": ["oe_ratio", "tpr", "npv", "fpr"]}
        | {"p_value": [0.01, 0.04, 0.001, np.nan]}
    )
    adjusted = adjust(parity, pd.DataFrame({"p_value": [0.012], "p_adjusted": 1.0}))
    expected = [0.03, 0.04, np.nan, np.nan]
    assert adjusted["parity"].p_adjusted.tolist() == approx(expected, nan_ok=True)
    assert adjusted["heterogeneity"].p_adjusted.item() == approx(0.03)


def test_the_table_calls_clear_only_what_the_findings_do(unfair):
    def cells(result):
        [table] = tables.parity(choose(result), None)
        return " ".join(map(str, table.frame["O/E ratio"]))

    assert "clear for a0 “b”" in said(unfair)
    assert cells(unfair).count("clear gap") == 1
    by_chance = replace(unfair, parity=unfair.parity.assign(p_adjusted=0.3))
    assert "“" not in said(by_chance)
    assert "clear gap" not in cells(by_chance)
    assert "could be chance" in cells(by_chance)


def test_a_study_corrects_for_its_reports_too():
    gap = Contrast(Value(0.5, 0.4, 0.7), verdict="not_met", p_adjusted=0.02)
    assert [gap.finding(reports) for reports in (2, 3)] == ["clear", "inconclusive"]
