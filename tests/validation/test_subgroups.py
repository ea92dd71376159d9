import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import qvalidate as qv
from qvalidate.estimators.censoring import MarginalCensoring
from tests.known_risks import HORIZON, draw, metric, rows, validate


def with_group(time, event, risk):
    extra = pd.DataFrame({"t": time, "e": event, "p": risk, "g": "odd"})
    return validate(pd.concat([draw(600, 1), extra]), by="g", threshold=0.2)


def contrast(result, name, group):
    [row] = rows(result.parity, metric=name, group=group).itertuples()
    return row


def test_a_group_is_validated_as_if_alone():
    frame = draw(3000, 2)
    result = validate(frame, by="g", threshold=0.2)
    alone = validate(frame[frame.g == "b"], threshold=0.2)
    for name in ("metrics", "calibration", "calibration_curves", "decision_curves"):
        found, expected = rows(result.tables[name], group="b"), alone.tables[name]
        np.testing.assert_allclose(found.select_dtypes("number"), expected.select_dtypes("number"))


def test_missing_labels_are_a_group_and_counts_add_up():
    frame = draw(500, 3)
    frame.loc[:349, "g"] = None
    groups = validate(frame, by="g").groups.set_index("group")
    assert groups.n["missing"] == 350
    assert groups.n.drop("overall").sum() == 500
    assert groups.events.drop("overall").sum() == groups.events["overall"]
    assert groups.reference["missing"] == "a"


def test_a_group_without_cases():
    result = with_group([6] * 30, [0] * 30, np.linspace(0.1, 0.3, 30))
    risk, ratio = (metric(result, name, group="odd") for name in ("observed_risk", "oe_ratio"))
    assert (risk.estimate, risk.upper) == approx((0, 1 - 0.025 ** (1 / 30)))
    assert (ratio.estimate, ratio.upper) == approx((0, stats.chi2.ppf(0.975, 2) / 2 / 6))
    assert risk.few_events
    for name in ("tpr", "auc", "c_index", "scaled_brier", "calibration_intercept"):
        own, gap = metric(result, name, group="odd"), contrast(result, name, "odd")
        assert np.isnan([own.estimate, own.lower, gap.ratio, gap.difference]).all()
        assert "no events" in own.note
        assert "no events" in gap.note
        assert pd.isna(gap.verdict)
        assert pd.isna(gap.within_band)


def test_a_group_in_which_everyone_is_flagged():
    result = with_group([1] * 10 + [6] * 20, [1] * 10 + [0] * 20, 0.5)
    sensitivity, gap = metric(result, "tpr", group="odd"), contrast(result, "tpr", "odd")
    reference = metric(result, "tpr", group="a")
    assert (sensitivity.estimate, sensitivity.upper) == (1, 1)
    assert sensitivity.lower == approx(stats.binomtest(10, 10).proportion_ci(method="wilson").low)
    assert gap.ratio == approx(1 / reference.estimate)
    assert gap.lower < gap.ratio < gap.upper == approx(1 / reference.lower)
    missed = contrast(result, "fnr", "odd")
    assert missed.ratio == missed.lower == 0 < missed.upper < np.inf
    assert "unflagged" in metric(result, "npv", group="odd").note


def test_a_group_whose_follow_up_ends_early_is_empty_and_spares_the_rest():
    result = with_group([1, 2, 3, 4], [1, 0, 1, 0], 0.2)
    for name, column in [
        ("metrics", "estimate"),
        ("parity", "ratio"),
        ("calibration", "observed"),
        ("decision_curves", "net_benefit"),
    ]:
        odd = rows(result.tables[name], group="odd")
        assert len(odd)
        assert odd[column].isna().all()
        assert odd.note.str.contains("before the horizon").all()
    assert metric(result, "observed_risk", group="odd")[-5:-3] == (4, 2)
    others = validate(draw(600, 1), by="g", threshold=0.2)
    assert metric(result, "auc", group="a").estimate == metric(others, "auc", group="a").estimate


def test_every_empty_estimate_has_a_reason_and_every_interval_holds_its_estimate():
    frame = draw(400, 4, ties=True).assign(g=lambda f: (f.index**0.55).astype(int))
    metrics = validate(frame, by="g", threshold=[0.01, 0.3, 0.9], extra_metric="royston_d").metrics
    metrics = metrics[~metrics.metric.str.endswith("_expected")]
    assert (metrics.lower.isna() == (metrics.note != "")).all()
    assert not (metrics.lower > metrics.estimate + 1e-12).any()
    assert not (metrics.upper < metrics.estimate - 1e-12).any()
    assert not np.isinf(metrics[["estimate", "se", "lower", "upper"]]).any(axis=None)


@pytest.mark.parametrize(
    ("risks", "bins"),
    [([0.2], 1), ([0.1, 0.3], 2), ([0.1] + [0.3] * 19, 2), ([0, 0.5, 1], 3)],
    ids=["constant", "two", "two, one rare", "exactly 0 and 1"],
)
def test_few_distinct_risks_make_fewer_bins_and_lose_nobody(risks, bins):
    result = validate(draw(1200, 5).assign(p=np.resize(risks, 1200)), threshold=0.2)
    assert result.calibration.bin.tolist() == [*range(1, bins + 1)]
    assert result.calibration.n.sum() == metric(result, "brier").n == 1200
    assert result.calibration.expected.tolist() == approx(sorted(set(risks)))


def test_parity_by_hand():
    # Sensitivity is 60/100 in the reference and 30/100 in the other group.
    risk = [0.9] * 60 + [0.1] * 140 + [0.9] * 30 + [0.1] * 170
    frame = pd.DataFrame(
        {"p": risk, "y": ([1] * 100 + [0] * 100) * 2, "g": [*"a" * 200, *"b" * 200]}
    )
    options = {"risk": "p", "event": "y", "by": "g", "threshold": 0.5, "reference": {"g": "A"}}
    result = qv.validate(frame, **options)
    gap = contrast(result, "tpr", "b")
    # Each rate's logit interval, and then its distances from the rate, squared and added.
    margin = stats.norm.ppf(0.975) * np.array([-1, 1])
    own = special.expit(special.logit(0.3) + margin / 21**0.5)
    reference = special.expit(special.logit(0.6) - margin / 24**0.5)
    limits = 0.5 * np.exp([-1, 1] * np.hypot(np.log(own / 0.3), np.log(reference / 0.6)))
    assert (gap.ratio, gap.lower, gap.upper) == approx((0.5, *limits))
    assert (gap.reference, gap.difference) == ("a", approx(-0.3))
    limits = -0.3 + [-1, 1] * np.hypot(own - 0.3, reference - 0.6)
    assert (gap.difference_lower, gap.difference_upper) == approx(tuple(limits))
    g_test = stats.chi2_contingency([[60, 40], [30, 70]], False, "log-likelihood")
    assert gap.p_value == approx(g_test.pvalue)
    # Newcombe's interval for 100/100 against 100/100.
    both_one, limit = contrast(result, "tnr", "b"), 1 - 100 / (100 + stats.norm.ppf(0.975) ** 2)
    assert (both_one.difference_lower, both_one.difference_upper) == approx((-limit, limit))
    [test] = result.heterogeneity.query("metric == 'tpr'").itertuples()
    assert (test.q, test.p_value) == approx((g_test.statistic, g_test.pvalue))
    assert (gap.within_band, gap.verdict) == (False, "not_met")
    assert contrast(result, "tnr", "b").verdict == "met"
    assert contrast(result, "npv", "b").verdict == "inconclusive"
    assert "reference group's value is 0" in contrast(result, "fpr", "b").note
    auc = contrast(result, "auc", "b")
    assert np.isnan(auc.ratio)
    assert auc.difference_lower < auc.difference == approx(-0.15)
    assert contrast(qv.validate(frame, **options, parity_band=0.3), "tpr", "b").verdict == "met"


def test_heterogeneity_finds_a_planted_gap_and_no_other():
    frame = draw(12_000, 6).assign(h=lambda f: f.index % 4)
    frame.loc[frame.g == "c", "p"] *= 0.6
    tests = validate(frame, by=["g", "h"]).heterogeneity.set_index(["attribute", "metric"])
    assert tests.p_adjusted["g", "oe_ratio"] < 1e-6
    assert tests.p_adjusted.drop(("g", "oe_ratio")).min() > 0.05
    assert tests.groups["h", "auc"] == 4


def test_bands_and_intersections():
    frame = draw(900, 7)
    result = validate(frame, by=["x", "g:x"], band={"x": [0, 1]}, reference=["x=1 and over", "g=b"])
    groups = result.groups.set_index("group")
    assert groups.n["0 to under 1"] == frame.x.between(0, 1).sum()
    assert groups.n["c:under 0"] == ((frame.g == "c") & (frame.x < 0)).sum()
    assert groups.reference["c:under 0"] == "b:1 and over"


def test_the_weighted_kaplan_meier_check_passes_in_every_group():
    agreement = validate(draw(800, 8, ties=True), by="g").agreement
    assert agreement.agrees.tolist() == [True] * 4


def test_the_weighted_kaplan_meier_check_fails_when_the_weights_are_wrong(monkeypatch):
    right = MarginalCensoring.inverse_terms

    def one_step_late(self):
        for by_person, by_step in right(self):
            yield by_person, np.append(by_step[1:], by_step[-1])

    monkeypatch.setattr(MarginalCensoring, "inverse_terms", one_step_late)
    agreement = validate(draw(800, 8, ties=True), by="g").agreement
    assert agreement.agrees.tolist() == [False] * 4


def test_incidence_through_time():
    frame = draw(700, 9)
    for row in validate(frame).incidence.iloc[[3, 17, -1]].itertuples():
        expected = qv.aalen_johansen(frame.t, frame.e, row.time).estimate
        assert (row.aalen_johansen, row.weighted_km) == approx((expected, expected))
        assert row.at_risk == (frame.t > row.time).sum()
    assert row.time == HORIZON


def test_bins_and_curves_have_the_intervals_of_the_array_estimators():
    frame = draw(1500, 10).sort_values("p")
    result = validate(frame, weights="w")
    top = result.calibration.iloc[-1]
    part = frame.tail(int(top.n))
    risk = qv.aalen_johansen(part.t, part.e, HORIZON, weights=part.w)
    assert (top.observed, top.lower, top.upper) == approx((risk.estimate, risk.lower, risk.upper))
    [point] = rows(result.decision_curves, threshold=0.2).itertuples()
    benefit = qv.net_benefit(frame.t, frame.e, frame.p, HORIZON, 0.2, weights=frame.w)
    assert (point.lower, point.upper) == approx((benefit.lower, benefit.upper))


def test_a_rate_of_zero_counts_towards_heterogeneity():
    frame = pd.DataFrame({"p": [0.9, 0.1] * 200 + [0.1] * 200, "y": [1, 1, 0, 0] * 150})
    result = qv.validate(
        frame.assign(g=frame.index // 200), risk="p", event="y", by="g", threshold=0.5
    )
    [test] = result.heterogeneity.query("metric == 'tpr'").itertuples()
    assert (test.groups, test.p_value < 0.01) == (3, True)


@pytest.mark.parametrize("people", [1, 2])
def test_a_group_in_which_everyone_has_the_outcome_claims_no_certainty(people):
    result = with_group([1] * people, [1] * people, np.linspace(0.4, 0.42, people))
    gap = contrast(result, "oe_ratio", "odd")
    assert gap.ratio > 2
    assert pd.isna([gap.lower, gap.verdict, gap.p_value]).all()
    assert "no interval" in gap.note
    assert np.isnan(metric(result, "brier", group="odd").lower)
    assert rows(result.decision_curves, group="odd").lower.isna().all()


def test_a_handful_of_cases_cannot_prove_one_model_better():
    rest = [0.1, 0.2, 0.3, 0.4, 0.5]
    frame = pd.DataFrame({"y": [1] + [0] * 5, "a": [0.45, *rest], "b": [0.15, *rest]})
    gaps = qv.validate(frame, risk=["a", "b"], event="y", threshold=0.25).comparison
    gaps = gaps.set_index("metric")
    assert gaps.p_value["auc"] > 0.1
    assert gaps.difference["tpr"] == 1
    assert np.isnan(gaps.p_value["tpr"])


def test_an_intersections_reference_follows_its_named_part_and_is_not_missing():
    frame = draw(900, 11).assign(h=[None] * 700 + ["u"] * 50 + ["v"] * 150)
    assert validate(frame, by="g:h", reference="g=c").groups.reference.iloc[-1] == "c:v"


@pytest.mark.parametrize("risks", [[0.1, 1 - 0.9, 0.3, 0.1 + 0.2], [0.1, 0.3, 0.1 + 0.2]])
def test_risks_that_differ_only_by_rounding(risks):
    frame = pd.DataFrame({"p": np.resize(risks, 600), "y": np.resize([1, 0, 0, 0, 0], 600)})
    assert metric(qv.validate(frame, risk="p", event="y"), "ici").estimate == approx(0.1, abs=1e-5)
