import numpy as np
import pandas as pd
import pytest

from qvalidate import InputError, ckd
from qvalidate.ckd.options import StudyOptions

pytestmark = pytest.mark.needs("sklearn", "xgboost", "shap", "skops")


def z(values):
    return (np.array(values) - np.mean(values)) / np.std(values)


def test_urinalysis_by_hand():
    table = pd.DataFrame(
        {
            "URC_num": [0, 10, 100, 100],
            "URC_unit": ["HP", "µL", "uL", "HP"],
            "ACR": [">300", "<30", "30-300", "<30"],
            "UP_index": ["-", "±", "++", "3+"],
            "smoking": ["b", "A", "c", None],
            "HBP": ["yes", "yes", "no", None],
        }
    )
    found = ckd.Preparation("neighbours", log=["URC_num"]).fit_transform(table)
    np.testing.assert_allclose(found[:, 0], z(np.log([0.01, 1, 10, 100])))
    np.testing.assert_allclose(found[:, 1], [2, 0, 1, 0])
    np.testing.assert_allclose(found[:, 2], [0, 1, 3, 4])
    np.testing.assert_array_equal(found[:3, 3:6], np.eye(3)[[1, 0, 2]])
    np.testing.assert_array_equal(found[:, 6], [1, 1, 0, 1])


def test_a_number_is_the_mean_of_its_five_nearest_neighbours():
    x = np.array([0, 1, 2, 3, 4, 50, 60.0])
    preparation = ckd.Preparation("neighbours").fit(pd.DataFrame({"x": x, "y": x**2}))
    found = preparation.transform(pd.DataFrame({"x": [2.0], "y": [np.nan]}))
    assert found[0, 1] == pytest.approx(z(x**2)[:5].mean())


def test_chained_equations_use_the_other_columns():
    x = np.random.default_rng(1).normal(size=200)
    table = pd.DataFrame({"x": x, "y": 3 * x, "side": np.where(x > 0, "up", "down")})
    table.loc[:19, ["y", "side"]] = None
    found = ckd.Preparation().fit_transform(table)[:20]
    assert np.corrcoef(found[:, 1], x[:20])[0, 1] > 0.99
    assert np.mean(found[:, 2] == (x[:20] > 0)) >= 0.9


def test_bins_are_cut_midway_between_centres():
    values = (np.array([0, 10, 20, 32, 40])[:, None] + [-1, 0, 1]).ravel()
    preparation = ckd.Preparation(bins=["x"]).fit(pd.DataFrame({"x": values}))
    found = preparation.transform(pd.DataFrame({"x": [4.9, 5.1, 25.9, 26.1, 99]}))
    assert list(found[:, 1]) == [0, 1, 2, 3, 4]


def test_scaling_within_source_removes_an_assay_shift():
    values = np.arange(40.0)
    table = pd.DataFrame({"x": [*values, *(2 * values + 9)], "lab": np.repeat(["a", "b"], 40)})
    found = ckd.Preparation(source="lab").fit_transform(table)
    np.testing.assert_allclose(found[:, 0], np.tile(z(values), 2))


@pytest.mark.parametrize("imputer", ["chained", "neighbours"])
def test_a_new_row_is_prepared_alike_in_any_company(imputer, detection):
    table = detection.assign(empty=np.nan, constant=0.1)
    preparation = ckd.Preparation(imputer).fit(table[:150])
    new = table[150:][table[150:]["hba1c"].isna()]
    together = preparation.transform(pd.concat([new, table[200:].assign(egfr=1e6)]))
    assert len(new) and np.isfinite(together).all()
    np.testing.assert_allclose(preparation.transform(new), together[: len(new)])


def sample_of(table, **options):
    from qvalidate.ckd.columns import binary_target
    from qvalidate.ckd.sample import draw_sample

    return draw_sample(table, "ckd", binary_target(table, "ckd"), StudyOptions(**options), {})


def test_every_row_and_column_is_accounted_for(detection):
    table = detection.assign(StudyID=detection["id"] * 7, TimeToEventMonths=detection["ckd"])
    table = table.assign(TIME_YEAR=table["ckd"], serial=np.arange(240), ward=1)
    table = pd.concat([table, table[:3]], ignore_index=True)
    table.loc[10:11, "ckd"] = np.nan
    sample = sample_of(table, drop="bmi")
    assert sample.excluded == {"Duplicate row": 3, "Outcome missing": 2}
    assert len(sample.y) == 238
    left_out = {"id", "StudyID", "TimeToEventMonths", "TIME_YEAR", "serial", "ward", "bmi"}
    assert set(sample.left_out["column"]) == left_out
    assert set(sample.predictors) == set(table) - left_out - {"ckd"}
    with pytest.raises(InputError, match="leak"):
        sample_of(table, predictor="TIME_YEAR")


def test_people_who_are_alike_by_chance_are_not_duplicates(detection):
    assert len(sample_of(detection[["sex", "diabetes", "ckd"]]).y) == len(detection)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.assign(egfr=t["egfr"].astype(str).mask(t["egfr"] > 120, ">120")), "'egfr'"),
        (lambda t: t.assign(egfr=t["egfr"].mask(t["id"] == 1, np.inf)), "infinite"),
        (lambda t: t.assign(remark=t["id"].map("seen {}".format)), "--drop remark"),
        (lambda t: t.assign(id=t["id"] // 2), "duplicated"),
        (lambda t: t.assign(ckd=t["ckd"] + 1), "--positive"),
        (lambda t: t.assign(ckd=0), "two different values"),
    ],
)
def test_bad_tables_are_refused(change, cause, detection):
    with pytest.raises(InputError, match=cause):
        sample_of(change(detection))


def test_leaks_are_flagged_and_honest_columns_are_not(detection):
    from qvalidate.ckd import leakage

    sample = sample_of(detection)
    assert not leakage.screen(sample.predictors, sample.y)["flagged"].any()
    leaky = sample.predictors.assign(
        dose=-sample.y + detection["bmi"] / 100,
        clinic=pd.Categorical(np.where(sample.y, "renal", "general")),
        bmi=detection["bmi"].mask(sample.y == 1),
    )
    found = leakage.screen(leaky, sample.y).query("flagged")["column"]
    assert set(found) == {"dose", "clinic", leakage.MISSINGNESS}


@pytest.mark.parametrize(
    ("file", "target", "people", "cases", "predictors"),
    [
        ("uci/chronic_kidney_disease_full.arff", "class", 400, 250, 24),
        ("uci/kidney_disease.csv", "classification", 400, 250, 24),
        ("tawam/journal.pone.0199920.s002.xlsx", "EventCKD35", 491, 56, 22),
        ("tawam/ChronicKidneyDisease_EHRs_from_AbuDhabi.csv", "EventCKD35", 491, 56, 19),
    ],
)
def test_published_files(file, target, people, cases, predictors, shared):
    from qvalidate.ckd.columns import as_stated, load

    sample = sample_of(
        as_stated(load(shared / "data" / file), StudyOptions(map={"ckd": target}))[0]
    )
    assert (sample.predictors.shape, sample.y.sum()) == ((people, predictors), cases)
