"""`qv.impute` on tables as people have them."""

import numpy as np
import pandas as pd
import pytest

import qvalidate as qv
from qvalidate.imputation import impute_in_turn


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    size = 200
    gappy = pd.DataFrame(
        {
            "single": random.normal(size=size).astype("float32"),
            "count": pd.array(random.integers(9, size=size), "Int64"),
            "yes": pd.array(random.random(size) < 0.4, "boolean"),
            "text": pd.array(random.choice(["a", "b", "c"], size), "string"),
            "objects": pd.Series(random.choice(["u", "v"], size), dtype=object),
            "arrow": pd.array(random.normal(size=size), "float64[pyarrow]"),
            7: pd.Categorical(random.choice([3, 1, 2], size), [3, 9, 2, 1], ordered=True),
        }
    )
    gappy = gappy.mask(random.random(gappy.shape) < 0.15)
    complete = gappy.assign(whole=random.integers(90, size=size), flag=random.random(size) < 0.5)
    return complete.set_axis(pd.Index(random.choice(list("xyz"), size), name="repeated"))


def test_types_index_and_observed_values_are_kept(table):
    before = table.copy()
    completed = qv.impute(table, imputations=2)
    pd.testing.assert_frame_equal(table, before)
    assert len(completed) == len(list(completed)) == len(completed[:]) == 2
    for frame in completed:
        assert not frame.isna().any(axis=None)
        pd.testing.assert_series_equal(frame.dtypes, table.dtypes)
        for name, column in table.items():
            pd.testing.assert_series_equal(frame[name][column.notna()], column.dropna())
    np.testing.assert_array_equal(completed.incomplete, table.isna().any(axis=1))
    assert completed.methods == {
        **dict.fromkeys(["single", "count", "arrow"], "pmm"),
        **dict.fromkeys(["yes", "objects"], "logistic"),
        **dict.fromkeys(["text", 7], "multinomial"),
    }


def test_later_changes_to_either_table_do_not_reach_the_result(table):
    completed = qv.impute(table, imputations=1)
    first = completed[0]
    kept = first.copy()
    first.iloc[:, 0] = table.iloc[:, 0] = np.float32(0)
    pd.testing.assert_frame_equal(completed[0], kept)


def test_the_seed_alone_decides_the_numbers(table):
    one, many = qv.impute(table, imputations=2, jobs=1), qv.impute(table, imputations=3, jobs=3)
    pd.testing.assert_frame_equal(one[1], many[1])
    assert not one[0].equals(one[1])
    assert not one[0].equals(qv.impute(table, imputations=1, seed=2)[0])


@pytest.mark.needs("polars")
def test_polars():
    import polars

    table = polars.DataFrame({"x": [1.5, None, 3, 4, 2], "c": ["a", "b", None, "a", "b"]})
    assert not qv.impute(table)[0].isna().any(axis=None)


def test_identifiers_dates_and_free_text_are_carried_through_unused(table):
    extra = table.assign(
        id=np.arange(200),
        note=[None, *(f"note {i}" for i in range(199))],
        seen=pd.date_range("2020", periods=200).insert(0, pd.NaT)[:200],
    )
    completed = qv.impute(extra, imputations=1)
    pd.testing.assert_frame_equal(completed[0][table.columns], qv.impute(table, imputations=1)[0])
    pd.testing.assert_frame_equal(completed[0].iloc[:, -3:], extra.iloc[:, -3:])
    assert completed.set_aside.predictor.tolist() == ["id", "note", "seen"]


def test_numbers_held_as_text_are_numbers():
    table = pd.DataFrame({"x": range(40), "y": ["", None, *(f"{i}.5" for i in range(38))]})
    completed = qv.impute(table)
    assert completed.methods == {"y": "pmm"}
    assert completed[0].y[:2].astype(float).max() < 6


def test_a_complete_table_comes_back_as_it_is(table):
    completed = qv.impute(table.dropna())
    pd.testing.assert_frame_equal(completed[4], table.dropna())
    assert completed.traces.empty and completed.summary.empty and not completed.incomplete.any()


@pytest.mark.parametrize("imputer", ["native", pytest.param("r", marks=pytest.mark.r)])
def test_a_flag_is_neither_imputed_for_the_other_sex_nor_learnt_from_it(imputer):
    random = np.random.default_rng(0)
    male, gaps = random.random(1000) < 0.5, random.random((2, 1000)) < 0.4
    flag = pd.Series(1.0 * (male & (random.random(1000) < 0.6))).mask(gaps[0])
    table = pd.DataFrame({"sex": np.where(male, "M", "F"), "erectile_dysfunction": flag})
    table["x"] = pd.Series(random.normal(size=1000)).mask(gaps[1])
    completed = qv.impute(table, imputations=1, imputer=imputer)
    filled = completed[0].erectile_dysfunction
    pd.testing.assert_series_equal(filled[~male], flag[~male], check_names=False)
    assert filled[male & gaps[0]].mean(skipna=False) == pytest.approx(0.6, abs=0.13)
    assert completed[0].x.notna().all()
    assert completed.summary.query("variable != 'x'").n.sum() == 2 * male.sum()


def test_outcomes_and_attributes_keep_their_gaps_but_a_known_predictor_does_not():
    cohort = qv.simulate.cohort(400)[["age", "bmi", "smoking", "income", "cvd_time", "cvd_event"]]
    cohort.loc[:20, ["smoking", "income", "cvd_time", "cvd_event"]] = np.nan
    completed = qv.impute(cohort, by=["smoking", "income"], imputations=1)
    assert set(completed.methods) == {"bmi", "smoking"}
    assert completed[0].smoking[:21].nunique() > 1


def test_an_attribute_that_is_also_a_predictor_enters_once():
    random = np.random.default_rng(0)
    groups = pd.DataFrame({"sex": pd.Categorical(random.choice(["male", "female"], 100))})
    x = pd.DataFrame({"x": pd.Series(random.normal(size=100)).mask(random.random(100) < 0.3)})
    twice, once = (next(impute_in_turn(p, attributes=groups)) for p in (x.join(groups), x))
    pd.testing.assert_series_equal(twice[0].x, once[0].x)
    assert twice.set_aside.empty


@pytest.mark.parametrize("imputer", ["native", pytest.param("r", marks=pytest.mark.r)])
def test_diagnostics_describe_the_completed_tables(table, imputer):
    completed = qv.impute(table, imputations=2, iterations=3, imputer=imputer)
    numbers = [frame["count"][table["count"].isna()].astype(float) for frame in completed]
    labels = [frame["text"][table["text"].isna()] for frame in completed]

    traces = completed.traces.set_index(["variable", "level", "imputation", "iteration"])
    traces = traces.to_dict("index")
    assert traces["count", "", 2, 3] == pytest.approx(
        {"n": len(numbers[1]), "mean": numbers[1].mean(), "sd": numbers[1].std()}
    )
    assert traces["count", "", 2, 1] != traces["count", "", 2, 3]
    assert traces["text", "b", 1, 3]["mean"] == pytest.approx((labels[0] == "b").mean())

    summary = completed.summary.set_index(["variable", "level", "source"]).to_dict("index")
    for source, values in (("observed", table["count"].dropna()), ("imputed", pd.concat(numbers))):
        row = summary["count", "", source]
        assert [row[k] for k in ("mean", "sd", "q1", "median", "q3")] == pytest.approx(
            values.describe()[["mean", "std", "25%", "50%", "75%"]].tolist()
        )
    row, is_b = summary["text", "b", "imputed"], pd.concat(labels) == "b"
    assert (row["n"], row["count"], row["share"]) == (len(is_b) / 2, is_b.sum() / 2, is_b.mean())


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"z": np.nan}, {}, "'z' has no observed value"),
        ({"z": [np.inf] + [1.0] * 199}, {}, "'z' is infinite"),
        ({"z": ["<5", *map(str, range(199))]}, {}, "'z' must hold numbers"),
        ({"z": [None, *(f"c{i % 60}" for i in range(199))]}, {}, "'z' has 60 categories"),
        ({"e": [None] + [1] * 199}, {"event": "e"}, "'e' is missing"),
        ({"e": 3}, {"event": "e"}, "'e' must hold 0"),
        ({"e": 1, "t": -1}, {"event": "e", "time": "t"}, "negative times"),
        ({"sex": 1, "gestational_diabetes": [None] + [0] * 199}, {}, "must hold male, female"),
        ({}, {"time": "whole"}, "needs `event`"),
        ({}, {"by": "txt"}, "Did you mean 'text'"),
        ({}, {"imputations": 0}, "imputations must be"),
        ({}, {"iterations": 1.5}, "iterations must be"),
        ({}, {"seed": -1}, "seed must be"),
        ({}, {"imputer": "mice"}, "imputer must be"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, columns, settings, message):
    with pytest.raises(qv.InputError, match=message):
        qv.impute(table.assign(**columns), **settings)
