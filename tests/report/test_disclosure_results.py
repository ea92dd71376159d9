import dataclasses

import numpy as np
import pandas as pd
import pytest

import qvalidate as qv
from qvalidate.report.disclosure import WITHHELD, protect, rules
from qvalidate.report.disclosure.estimates import NEEDS
from qvalidate.validation.catalogue import METRICS


def by_hand(**groups):
    """Each group as (tp, fp, fn, tn) at a threshold of 0.5."""
    rows = [
        (name, risk + step * 1e-5 + at * 1e-7, event)
        for at, (name, counts) in enumerate(groups.items())
        for count, (risk, event) in zip(
            counts, [(0.7, 1), (0.7, 0), (0.2, 1), (0.2, 0)], strict=True
        )
        for step in range(count)
    ]
    cohort = pd.DataFrame(rows, columns=["g", "p", "y"])
    return qv.validate(cohort, risk="p", event="y", by="g", threshold=0.5)


def withheld(result, group):
    rows = result.metrics[result.metrics["group"] == group]
    return set(rows["metric"][rows["estimate"].isna() & rows["note"].str.contains(WITHHELD)])


def test_few_missed_cases_hide_sensitivity_here_and_in_one_other_group():
    whole = by_hand(a=(60, 90, 30, 400), b=(40, 50, 20, 200), c=(20, 30, 2, 100))
    safe = protect(whole)
    of_cases = {"tp", "fn", "tpr", "fnr", "ppv", "npv", "flagged", "accuracy", "f1"}
    of_cases |= {"net_benefit", "interventions_avoided"}
    assert withheld(safe, "b") - {"ece"} == withheld(safe, "c") - {"ece"} == of_cases
    assert withheld(safe, "a") - {"ece"} == withheld(safe, "overall") - {"ece"} == set()
    parity = safe.parity.set_index("metric")
    assert parity.loc["tpr", ["ratio", "lower", "verdict", "within_band"]].isna().all(axis=None)
    assert parity.loc["fpr", ["ratio", "lower", "verdict", "within_band"]].notna().all(axis=None)
    assert safe.heterogeneity.set_index("metric")["q"].isna()[["tpr", "fpr"]].tolist() == [1, 0]
    for name in ("metrics", "parity"):
        keys = ["attribute", "group", "metric", "threshold"]
        pd.testing.assert_frame_equal(safe.tables[name][keys], whole.tables[name][keys])


def test_the_complement_of_a_tiny_group_keeps_what_does_not_give_its_size():
    whole = by_hand(a=(60, 90, 30, 400), b=(40, 50, 20, 200), c=(0, 0, 0, 3))
    safe = protect(whole)
    assert safe.groups["n"].isna().tolist() == [False, False, True, True]
    shown = safe.metrics.query("group == 'b'").dropna(subset="estimate").set_index("metric")
    assert set(shown.index) >= {"oe_ratio", "auc", "tpr", "fnr"}
    assert not set(shown.index) & {"observed_risk", "expected_risk", "fpr", "tp", "brier"}
    assert shown.loc["tpr", "estimate"] == 0.667
    assert shown["note"].str.contains("rounded").all()
    assert safe.metrics.query("group == 'c'")[["estimate", "n", "events"]].isna().all(axis=None)


def test_nothing_is_withheld_where_nothing_is_small():
    whole = by_hand(a=(5, 9, 5, 40), b=(0, 0, 7, 20))
    safe = protect(whole)
    for name in ("groups", "parity", "decision_curves"):
        table, original = safe.tables[name], whole.tables[name]
        pd.testing.assert_frame_equal(table, original)


def test_the_argument_is_unchanged_and_the_limit_is_recorded():
    whole = by_hand(a=(60, 90, 30, 400), c=(20, 30, 8, 100))
    before = {name: table.copy() for name, table in whole.tables.items()}
    strict = protect(whole, 10)
    assert "tpr" in withheld(strict, "c") - withheld(protect(whole), "c")
    assert (strict.run["settings"]["min_count"], whole.run["settings"]["min_count"]) == (10, 5)
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(table, before[name])
    assert protect(strict, 0).run["settings"]["min_count"] == 10
    with pytest.raises(qv.InputError, match="min_count=20"):
        protect(strict, 20)


@pytest.mark.parametrize("limit", [-1, 2.5, "5", True])
def test_a_limit_must_be_a_whole_number(limit):
    with pytest.raises(qv.InputError, match="min_count must be a whole number"):
        protect(by_hand(a=(5, 9, 5, 40)), limit)


def test_merged_bins_equal_one_bin_of_the_same_people():
    events = [0, 1, 2, 4, 9, 12, 20, 25, 30, 40]
    cohort = pd.DataFrame({"p": np.linspace(0.6, 0.9, 2000)})
    cohort["y"] = np.concatenate([np.arange(200) < count for count in events]).astype(int)
    whole = qv.validate(cohort, risk="p", event="y")
    bins = protect(whole).calibration
    assert bins["events"].tolist() == [0, 7, 9, 12, 20, 25, 30, 40]
    assert bins["bin"].tolist() == list(range(1, 9))
    alone = qv.validate(cohort[200:800], risk="p", event="y", unit="p=risk").calibration
    columns = ["n", "expected", "observed", "se", "lower", "upper"]
    np.testing.assert_allclose(
        bins.loc[1, columns].astype(float), alone.loc[0, columns].astype(float)
    )
    assert bins["note"].str.contains("merged").tolist() == [False, True] + [False] * 6
    # The ECE and its standard error sum over the ten bins, and would give the 1, 2 and 4 back.
    ece = protect(whole).metrics.set_index("metric").loc["ece"]
    assert ece["estimate"] == round(whole.metrics.set_index("metric").loc["ece", "estimate"], 2)


def test_a_paired_difference_does_not_reveal_a_few_reclassified_people():
    rng = np.random.default_rng(1)
    cohort = pd.DataFrame({"p": rng.uniform(0.05, 0.6, 1500)})
    cohort["y"] = (rng.random(1500) < cohort["p"]).astype(int)
    cohort["q"] = cohort["p"].copy()
    cohort.loc[cohort.query("y == 1 and p > 0.3").index[:2], "q"] = 0.1
    whole = qv.validate(cohort, risk=["p", "q"], event="y", threshold=0.3)
    row = whole.comparison.set_index("metric").loc["tpr"]
    assert abs(row["difference"] * row["events"]) == pytest.approx(2)
    safe = protect(whole).comparison
    assert safe["difference"].isna().tolist() == safe["threshold"].notna().tolist()


def test_a_column_or_metric_without_a_rule_is_withheld(caplog):
    whole = by_hand(a=(60, 90, 30, 400))
    metrics = whole.metrics.replace({"metric": {"auc": "new"}})
    safe = protect(
        dataclasses.replace(whole, groups=whole.groups.assign(deaths=3), metrics=metrics)
    )
    assert safe.groups["deaths"].isna().all()
    assert "deaths in groups" in caplog.text
    assert "new" in withheld(safe, "a")


@pytest.mark.needs("lifelines")
def test_every_table_column_and_metric_has_a_rule():
    whole = qv.validate(
        qv.simulate.cohort(1500),
        ["qdiabetes_a", "qdiabetes_c"],
        by="sex",
        recalibrate="intercept",
        recalibrate_by="ethnic_group",
        censoring_covariate="age",
        imputations=2,
        iterations=1,
        r_check=False,
    )
    safe = protect(whole)
    assert set(NEEDS) == set(METRICS)
    for name, table in safe.tables.items():
        assert len(table) or name in ("censoring_check", "cautions"), name
        assert set(table) <= rules.known_columns(name)
        assert list(table.columns.drop("note")) == list(
            whole.tables[name].columns.difference(["note"], sort=False)
        )
        counts = table.filter(regex="^(n|events|competing|censored|count|missing|flagged_.*)$")
        assert not ((counts > 0) & (counts < 5 - 1e-6)).any(axis=None), name


def test_a_real_cohort_keeps_its_plots(shared):
    absent = "townsend atrial_fibrillation erectile_dysfunction migraine severe_mental_illness "
    absent += "systemic_lupus type1_diabetes"
    whole = qv.validate(
        shared / "data/nhanes/qrisk3_cohort.csv.gz",
        "qrisk3",
        by="sex",
        assume=dict.fromkeys(absent.split(), 0),
        imputations=2,
        iterations=1,
        r_check=False,
    )
    safe, overall = protect(whole), "group == 'overall'"
    assert whole.calibration.query(overall)["events"].min() < 5
    bins = safe.calibration.query(overall)
    assert bins["observed"].count() >= 7
    assert bins[["n", "events"]].sum().tolist() == pytest.approx([18149, 446])
    assert safe.decision_curves.query(overall)["flagged_n"].count() >= 33
    assert safe.decision_curves.query("threshold <= 0.3")["net_benefit"].notna().all()
    assert safe.incidence["aalen_johansen"].count() >= 35
    assert safe.metrics["estimate"].notna().all()
