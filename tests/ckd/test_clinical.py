"""The parts that need no extra: formulas, units, the endpoint and the synthetic examples."""

import numpy as np
import pandas as pd
import pytest

from qvalidate import InputError, ckd, errors


def test_egfr_by_hand():
    # At creatinine = kappa only age and sex are left; the others lie on each side of the knot.
    expected = [
        142 * 0.9938**50,
        142 * 0.9938**50 * 1.012,
        142 * 2**-1.2 * 0.9938**60,
        142 * 0.5**-0.241 * 0.9938**30 * 1.012,
    ]
    found = ckd.egfr_2021([0.9, 0.7, 1.8, 0.35], [50, 50, 60, 30], ["male", "F", "m", "female"])
    np.testing.assert_allclose(found, expected)
    assert np.isnan(ckd.egfr_2021([1.0, np.nan], [50, 50], [None, "male"])).all()


def test_egfr_matches_nhanes(shared):
    people = pd.read_csv(shared / "data/nhanes/nhanes_2001_2010_mortality.csv.gz")
    found = ckd.egfr_2021(people["creatinine_mg_dl"], people["age"], people["sex"])
    assert np.isfinite(found).sum() > 24_000
    np.testing.assert_allclose(found.round(1), people["egfr_2021"])


@pytest.mark.parametrize(
    ("creatinine", "sex", "cause"), [(88, "male", "umol"), (0, "male", "above 0"), (1, 2, "codes")]
)
def test_egfr_refuses_what_it_cannot_read(creatinine, sex, cause):
    with pytest.raises(InputError, match=cause):
        ckd.egfr_2021([creatinine], [50], [sex])


def test_kdigo_tiers_at_their_boundaries():
    cases = {
        (60, 29.9): "low",
        (60, 30): "moderate",
        (95, 300): "moderate",
        (95, 301): "high",
        (59.9, 10): "moderate",
        (45, 100): "high",
        (45, 400): "very high",
        (44.9, 10): "high",
        (30, 30): "very high",
        (29.9, 1): "very high",
    }
    assert list(ckd.kdigo_tier(*zip(*cases, strict=True))) == list(cases.values())
    assert ckd.kdigo_tier([np.nan, 50], [10, np.nan]).isna().all()


def test_sources_in_different_units_are_merged():
    table = pd.DataFrame(
        {
            "uacr_mg_g": [88.4, np.nan],
            "UACR_mg_mmol": [np.nan, 10],
            "hba1c_mmol_mol": [48, 53],
            "creatinine_umol_l": [79.56, 61.88],
            "age": [50, 50],
            "sex": ["male", "female"],
        }
    )
    before = table.copy()
    result, moved = ckd.harmonise(table)
    np.testing.assert_allclose(result["uacr"], 88.4)
    np.testing.assert_allclose(result["hba1c"], [48, 53])
    np.testing.assert_allclose(result["egfr"], 142 * 0.9938**50 * np.array([1, 1.012]))
    assert not moved.any(axis=None)
    pd.testing.assert_frame_equal(table, before)


def test_a_stray_value_is_moved_but_a_wrong_unit_is_refused():
    result, moved = ckd.harmonise(pd.DataFrame({"sbp": [1200] + [120] * 9}))
    assert (result["sbp"][0], moved["sbp"].sum()) == (270, 1)
    with pytest.raises(InputError, match="glucose_mmol_l"):
        ckd.harmonise(pd.DataFrame({"glucose": [5.1, 6.2, 7.9]}))


COURSES = {
    "stable": ([0, 2, 5], [50, 49, 47], 0, "none"),
    "exactly 40% for 90 days": ([0, 4.5, 4.75], [30, 18, 18], 1, "sustained fall of 40%"),
    "one low value": ([0, 1, 1.5, 5], [50, 25, 48, 47], 0, "none"),
    "low for only a month": ([0, 1, 1.08, 2, 5], [50, 25, 25, 48, 47], 0, "none"),
    "confirmed after year five": ([0, 4.9, 5.3], [30, 17, 17], 1, "sustained fall of 40%"),
    "falls after year five": ([0, 4.8, 5.5, 6], [50, 48, 20, 20], 0, "none"),
    "exactly 5 a year": ([0, 1, 2], [80, 75, 70], 1, "fall of 5 a year"),
    "steep but unconfirmed": ([0, 2, 4.6], [90, 89, 58], 0, "none"),
    "under 15": ([0, 3, 3.5], [19, 14, 13], 1, "kidney failure"),
    "lost early": ([0, 1, 2], [50, 50, 50], np.nan, "follow-up too short"),
    "failed already": ([0, 5], [12, 9], np.nan, "kidney failure at baseline"),
}


def test_endpoint_by_hand_in_any_row_order():
    visits = pd.concat(
        pd.DataFrame({"id": name, "years": years, "egfr": egfr})
        for name, (years, egfr, _, _) in COURSES.items()
    ).sample(frac=1, random_state=1)
    found = ckd.progression_endpoint(visits).set_index("id").loc[list(COURSES)]
    assert list(found["reason"]) == [course[3] for course in COURSES.values()]
    np.testing.assert_array_equal(found["progression"], [c[2] for c in COURSES.values()])
    assert list(found["baseline_egfr"]) == [course[1][0] for course in COURSES.values()]


def test_endpoint_from_dates_and_dialysis():
    visits = pd.DataFrame(
        {
            "id": [1, 1, 2, 2, 2],
            "date": ["2010-01-01", "2012-06-01", "2014-01-01", "2019-01-01", "2019-06-01"],
            "egfr": [30, None, 30, 29, None],
            "kidney_failure": [0, 1, 0, 0, 1],
        }
    )
    assert list(ckd.progression_endpoint(visits)["progression"]) == [1, 0]
    with pytest.raises(InputError, match="2020-12-31"):
        ckd.progression_endpoint(visits.assign(date="01/02/2020"))


def test_synthetic_cohort_has_the_studys_margins():
    cohort = ckd.synthetic.progression()
    groups = cohort.groupby("race")
    assert groups.size().to_dict() == {"Black": 3000, "White": 4500}
    np.testing.assert_allclose(groups["progression"].mean(), [0.28, 0.20], atol=0.001)
    np.testing.assert_allclose(groups["diabetes"].mean(), [0.45, 0.40], atol=0.001)
    np.testing.assert_allclose(groups["egfr"].mean(), [45, 48], atol=0.6)
    np.testing.assert_allclose(groups["uacr"].median(), [120, 60], rtol=0.07)
    assert cohort["kim1"].count() == 1200
    pd.testing.assert_frame_equal(cohort, ckd.synthetic.progression())


@pytest.mark.parametrize("name", ["detect", "stratify", "progression"])
def test_a_command_names_the_missing_extra(name, command, monkeypatch, tmp_path):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    monkeypatch.delitem(vars(ckd), name, raising=False)  # an earlier test may have loaded it
    run = command("ckd", name, "--out", tmp_path / "out")
    assert (run.status, "'ckd' extra" in run.err) == (2, True)
    assert not (tmp_path / "out").exists()
