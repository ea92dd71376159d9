import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from qvalidate import InputError, limits
from qvalidate.cohort import Column, check_array, dictionary, select_columns, write_table

KNOWN = dictionary()
COLUMNS = [KNOWN["bmi"], KNOWN["sex"], KNOWN["statins"], Column("site", "attribute")]
TABLE = pd.DataFrame(
    {
        "bmi": [25.5, None, 31],
        "sex": ["male", "female", None],
        "statins": [1, None, 0],
        "site": [10, 2, None],
    }
)


def one(column, values, **settings):
    column = KNOWN[column] if isinstance(column, str) else column
    return select_columns(pd.DataFrame({column.name: values}), [column], **settings)[column.name]


def groups(values, name="x"):
    return one(Column(name, "attribute"), values)


def test_types():
    expected = pd.DataFrame(
        {
            "bmi": [25.5, np.nan, 31],
            "sex": pd.Categorical(["male", "female", None], ["male", "female"]),
            "statins": [1, np.nan, 0],
            "site": pd.Categorical(["10", "2", None], ["2", "10"]),
        }
    )
    assert_frame_equal(select_columns(TABLE, COLUMNS), expected)


FORMS = {
    "repeated index": lambda t: t.set_axis(["a", "a", "b"]),
    "multi-index": lambda t: t.set_axis(pd.MultiIndex.from_arrays([[1, 1, 2], [3, 2, 1]])),
    "nullable": lambda t: t.convert_dtypes(),
    "arrow": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "arrow table": pa.table,
    "arrow dictionary": lambda t: pa.table(t.astype({"sex": "category"})).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "objects": lambda t: t.astype(object),
    "categories": lambda t: t.astype("category"),
    "text": lambda t: t.astype("string").fillna("NA"),
    "booleans": lambda t: t.astype({"statins": "boolean"}),
    "headers": lambda t: t.rename(columns=lambda name: f" {name.upper()} "),
    "spellings": lambda t: t.assign(
        bmi=[" 25,5", ".", "31"], sex=[" M", "Woman", ""], statins=["Yes", "Do not know", "FALSE"]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same(form):
    assert_frame_equal(select_columns(FORMS[form](TABLE), COLUMNS), select_columns(TABLE, COLUMNS))


@pytest.mark.needs("polars")
def test_polars():
    import polars as pl

    table = pl.from_pandas(TABLE).cast({"sex": pl.Enum(["female", "male"]), "statins": pl.Boolean})
    assert_frame_equal(select_columns(table, COLUMNS), select_columns(TABLE, COLUMNS))
    for kind, order in (pl.Categorical, ["a", "b"]), (pl.Enum(["b", "a"]), ["b", "a"]):
        sites = select_columns(pl.DataFrame({"site": ["b", "a"]}).cast(kind), COLUMNS[-1:])
        assert sites["site"].cat.categories.tolist() == order


def test_the_result_shares_nothing_with_the_argument():
    table = TABLE.copy()
    typed = select_columns(table, COLUMNS)
    typed.loc[0, "bmi"] = 0
    assert_frame_equal(table, TABLE)


@pytest.mark.parametrize(
    ("name", "spelt", "level"),
    [
        ("smoking", "Non-smoker", "never"),
        ("smoking", "None", "never"),
        ("smoking", "EX SMOKER", "former"),
        ("smoking", "Light smoker (less than 10)", "light"),
        ("smoking", "heavy smoker (20 or over)", "heavy"),
        ("ethnicity", "White - British", "white"),
        ("ethnicity", "Black Caribbean", "black_caribbean"),
        ("ethnicity", "Other Asian", "other_asian"),
        ("ethnicity", "Black or Black British: African", "black_african"),
        ("ethnicity", "White and Asian", "other"),
    ],
)
def test_usual_spellings(name, spelt, level):
    assert one(name, [spelt])[0] == level


@pytest.mark.parametrize(
    ("column", "values", "message", "settings", "expected"),
    [
        ("sex", [1, 2], "--recode sex:1=", {"recode": "sex:2=male,1=F"}, ["female", "male"]),
        (
            "smoking",
            [0.0, 1.0],
            "codes",
            {"recode": {"smoking": {0: "never", 1: "ex"}}},
            ["never", "former"],
        ),
        ("smoking", ["Current"], "'Current'", {"recode": "smoking:current=light"}, ["light"]),
        (
            "ethnicity",
            ["Asian, other UK"],
            "--recode",
            {"recode": ["ethnicity:Asian, other UK=other"]},
            ["other"],
        ),
        ("statins", [1, 2], "'1' .1 row., '2'", {"recode": "statins:2=0"}, [1, 0]),
        ("cvd_event", [1, 3], "2 .a competing", {"recode": "cvd_event:1=0,3=1"}, [0, 1]),
        ("bmi", [25, -9], "possible.*row 2", {"recode": "bmi:-9="}, [25, np.nan]),
        ("bmi", ["25", ">=60"], "text in row 2", {"recode": "bmi:>=60=60"}, [25, 60]),
        ("hba1c", [5.5, 6.5], "(?s)mmol/mol.*hba1c=percent", {"unit": "hba1c=%"}, [36.6, 47.5]),
        ("hba1c", [5.5], "hba1c=mmol/mol", {"unit": "hba1c=mmol/mol"}, [5.5]),
        ("fasting_glucose", [90, 180], "mg/dL", {"unit": "fasting_glucose=mg/dl"}, [5, 10]),
        ("cvd_time", [730.5, 0], "not in years", {"unit": {"cvd_time": "days"}}, [2, 0]),
        (Column("p", "risk"), [12, 0.5], "percent", {"unit": "p=percent"}, [0.12, 0.005]),
        (
            "townsend",
            [1, 2, 3, 4, 5] * 10,
            "quintiles",
            {"unit": "townsend=score"},
            [1, 2, 3, 4, 5] * 10,
        ),
    ],
)
def test_what_is_ambiguous_is_refused_until_settled(column, values, message, settings, expected):
    with pytest.raises(InputError, match=message):
        one(column, values)
    settled = one(column, values, **settings)
    if settled.dtype == float:
        assert_allclose(settled, expected, rtol=2e-3)
    else:
        assert settled.tolist() == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2020", "03/04/2020"], "day or the month"),
        (pd.to_datetime(["2020-01-02"]), "dates"),
        ([[1], [2]], "lists"),
        (["1,234", "12"], "decimals or thousands"),
    ],
)
def test_times_that_are_not_plain_numbers(values, message):
    with pytest.raises(InputError, match=message):
        one("cvd_time", values)


def test_risks_with_a_percent_sign():
    assert_allclose(one(Column("p", "risk"), ["12.5%", None, "0.5 %"]), [0.125, np.nan, 0.005])


def test_all_problems_come_at_once():
    table = pd.DataFrame(
        {"id": [7001, 7001], "sex": [1, 2], "bmi": ["x", "1"], "Site": 1, "site": 2}
    )
    with pytest.raises(InputError) as refused:
        select_columns(table, [*COLUMNS, KNOWN["age"]], assume={"bmii": 1})
    message = str(refused.value)
    assert message.startswith("6 problems")
    for part in ("'statins', 'age'", "--map", "--assume", "Did you mean 'bmi'", "duplicated id"):
        assert part in message
    assert "7001" not in message


def test_map_and_assume():
    table = pd.DataFrame({"id": 1, "BMI": [20, 21], "bmi": [30, 31], "gender": "F"})
    settings = {"map": ["bmi=BMI", "sex=Gender", "id="], "assume": {"statins": "no", "site": 3}}
    assert select_columns(table, COLUMNS, **settings).loc[1].tolist() == [21, "female", 0, "3"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"assume": "bmi=25"}, "already has that column"),
        ({"assume": "age=old"}, "--assume age must hold numbers"),
        ({"assume": "age="}, "needs a value"),
        ({"assume": ["age=1", "age=2"]}, "two values"),
        ({"map": "age=years"}, "no column 'years'"),
        ({"map": "agee=bmi"}, "Did you mean 'age'"),
        ({"recode": "sex=1"}, "takes NAME:OLD=NEW"),
        ({"recode": "sex:1=male,2"}, "takes NAME:OLD=NEW"),
        ({"unit": "bmi=stone"}, "takes kg/m2"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(InputError, match=message):
        select_columns(TABLE, [*COLUMNS, KNOWN["age"]], **settings)


@pytest.mark.parametrize(
    ("values", "name", "order"),
    [
        (["site 10", "site 2", "Annex"], "x", ["Annex", "site 2", "site 10"]),
        ([10.0, -1.0, 2.5, None], "x", ["-1", "2.5", "10"]),
        (["north ", "North", " North", "None"], "x", ["None", "North"]),
        (np.float32([0.1, 2]), "x", ["0.1", "2"]),
        (["A+", "A-", "A"], "x", ["A", "A+", "A-"]),
        (pd.Categorical(["a", "z"], ["z", "unused", "a"]), "x", ["z", "a"]),
        (["F", "m", "Female"], "sex", ["male", "female"]),
        (["F", "female", "non-binary"], "sex", ["female", "non-binary"]),
        ([2, 1], "sex", ["1", "2"]),
        (["Yes", "no"], "statins", ["0", "1"]),
        (["Chinese", "white"], "ethnic_group", ["White", "Chinese"]),
        (["White", "Hispanic"], "ethnic_group", ["Hispanic", "White"]),
        (["Irish", "British"], "ethnicity", ["British", "Irish"]),
    ],
)
def test_order_and_labels_of_groups(values, name, order):
    found = groups(values, name)
    assert found.cat.categories.tolist() == order
    assert found.isna().tolist() == pd.isna(pd.Series(values)).tolist()


def test_the_dictionarys_order_survives_a_csv(tmp_path):
    attributes = [column for column in KNOWN.values() if column.kind == "attribute"]
    table = pd.DataFrame({a.name: np.resize(a.levels[::-1], 10) for a in attributes})
    write_table(table, tmp_path / "c.csv")
    typed = select_columns(tmp_path / "c.csv", attributes)
    assert [tuple(typed[a.name].cat.categories) for a in attributes] == [
        a.levels for a in attributes
    ]
    assert_array_equal(typed.astype(str), table)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", [70001, 70002]),
        ("nhs_number", 70000 + np.arange(100)),
        ("postcode", 70000 + np.arange(limits.MAX_GROUPS + 1).repeat(2)),
    ],
)
def test_identifiers_are_not_groups(name, values):
    with pytest.raises(InputError, match="too many") as refused:
        groups(values, name)
    assert "7000" not in str(refused.value)


def test_a_wrongly_mapped_column_is_not_quoted():
    with pytest.raises(InputError) as refused:
        one("smoking", [f"patient-{letter}{digit}" for letter in "abcd" for digit in range(10)])
    assert "patient" not in str(refused.value)


def test_covariates_are_numbers_or_labels():
    covariate = Column("x", "covariate")
    assert one(covariate, ["1.5", "2"]).tolist() == [1.5, 2]
    assert one(covariate, ["b", "a"]).cat.categories.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="text in row 21"):
        one(covariate, [*map(str, range(20)), "2O"])


@pytest.mark.parametrize(
    ("values", "kind", "message"),
    [
        ([1, -1], "time", "negative in row 2"),
        ([1, np.inf], "time", "infinite"),
        ([126, 3650], "time", "not in years"),
        ([0.5, 12], "risk", "percent"),
        ([0, 3], "event", "'3' .1 row"),
        ([0, 0.5], "event", "'0.5' .1 row"),
        ([1, -0.1], "weight", "negative"),
        ([1, None], "weight", "missing in row 2"),
        (np.ma.array([1, 2], mask=[0, 1]), "time", "missing"),
        ([[1, 2], [3, 4]], "time", "one value a person"),
        (3, "time", "one value a person"),
    ],
)
def test_bad_arrays(values, kind, message):
    with pytest.raises(InputError, match=f"'x'.*{message}"):
        check_array(values, kind, "x")


@pytest.mark.parametrize(
    "values",
    [[0, 1], (False, True), np.array(["no", "Yes"]), pd.Series([0, 1], dtype="Int8"), range(2)],
)
def test_good_arrays(values):
    assert_array_equal(check_array(values, "event", "x"), np.array([0.0, 1.0]), strict=True)


def test_a_named_index_serves_as_a_column_unless_there_is_one():
    expected = select_columns(TABLE, COLUMNS)
    for table in (TABLE.set_index(["sex", "site"]), TABLE.rename_axis("Site")):
        assert_frame_equal(select_columns(table, COLUMNS), expected)
    with pytest.raises(InputError, match="duplicated identifiers"):
        select_columns(TABLE.set_axis(pd.Index([7, 7, 8], name="id")), COLUMNS)


@pytest.mark.parametrize("values", [range(9_000_001, 9_000_041), [*range(300), 1]])
def test_values_that_single_people_out_are_not_groups(values):
    with pytest.raises(InputError, match="different value for each person"):
        groups(list(values))


def test_names_in_the_wrong_column_are_not_quoted():
    with pytest.raises(InputError, match="20 other values"):
        one("statins", [f"Person {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"])


def test_bytes_are_text():
    assert list(groups(["Côte".encode(), b"North"])) == ["Côte", "North"]
    assert list(one("sex", [b"M", b"F"])) == ["male", "female"]


def test_a_few_people_may_each_have_their_own_level():
    assert groups([f"clinic {k}" for k in range(20)]).nunique() == 20
