"""Files as R saves them. saved/from_r.R wrote the stored ones."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from qvalidate import InputError, read_table
from qvalidate.cohort import Column, dictionary, select_columns
from qvalidate.cohort.extend import ExtendedTable

SAVED = Path(__file__).parent / "saved"
UNUSUAL = SAVED / "unusual.rds"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("school", ["None", "Lycée", None]),
        ("id", [9434765919, None, 9007199254740993]),
        ("p", [0.1, 0.2, None]),
        ("s.time", [1.5, 2, 3]),
        ("s.status", [1, 0, 1]),
        ("grid.2", [4, 5, 6]),
        ("seen", [pd.Timestamp("2020-02-01"), None, pd.Timestamp("9999-12-31")]),
        ("never", [None, pd.Timestamp("1970-01-01"), None]),
        ("stamp", [pd.Timestamp("2020-02-01 12:30"), None, None]),
        ("wait", [pd.Timedelta(days=14), None, pd.Timedelta(days=3.5)]),
        ("sex", ["Male", "Female", "Male"]),
        ("bmi", [25, None, None]),
        ("stage", ["low", None, "high"]),
        ("flag", [True, None, False]),
        ("named", [1, None, 3]),
        ("digits", ["1", None, "100000"]),
        ("latin", ["é", "a", "b"]),
        ("visits", [[1, 2], [], ["x"]]),
        ("inner.b", ["x", "y", "z"]),
    ],
)
def test_each_kind_of_column_keeps_its_values(name, values):
    column = read_table(UNUSUAL)[name]
    assert [None if pd.isna(cell) is True else cell for cell in column.tolist()] == values


def test_a_column_of_lists_matters_only_if_it_is_used():
    typed = select_columns(UNUSUAL, [dictionary()["sex"], Column("p", "risk")])
    assert typed["sex"].tolist() == ["male", "female", "male"]
    with pytest.raises(InputError, match="'fits' holds lists"):
        select_columns(UNUSUAL, [Column("fits", "number")])


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_every_column_can_be_written_again(tmp_path, name):
    table = ExtendedTable(UNUSUAL, tmp_path / name)
    table.write(pd.DataFrame({"risk": [0.1, 0.2, 0.3]}))
    written = read_table(tmp_path / name)
    assert list(written) == [*table.frame, "risk"]
    assert written["id"][2] == 9007199254740993


def test_a_workspace_gives_its_one_table_or_the_one_named():
    assert read_table(SAVED / "one_table.RData").to_dict("list") == {
        "age": [50, 60, 70],
        "dead": [1, 0, 1],
    }
    with pytest.raises(InputError, match=r"cohort, visits.*--sheet"):
        read_table(SAVED / "two_tables.rda")
    assert read_table(SAVED / "two_tables.rda", sheet="visits")["day"].tolist() == [1, 2]


def plain(table):
    def column(values):
        if pd.api.types.is_numeric_dtype(values):
            return values.to_numpy(float, na_value=np.nan)
        return values.astype(object).where(values.notna(), None).to_numpy()

    return pd.DataFrame({name: column(values) for name, values in table.items()})


@pytest.mark.r
def test_the_data_sets_of_r_read_alike_however_they_are_saved(tmp_path):
    names = ["lung", "pbc", "mgus2", "colon", "flchain", "nafld1", "rotterdam", "transplant"]
    names += ["veteran", "Melanoma"]
    script = """library(survival); library(MASS)
    for (name in commandArgs(TRUE)) {
        saveRDS(get(name), paste0(name, ".rds")); save(list = name, file = paste0(name, ".RData"))
        write.csv(get(name), paste0(name, ".csv"))
    }"""
    subprocess.run(["Rscript", "-e", script, *names], cwd=tmp_path, check=True)
    for name in names:
        expected = plain(pd.read_csv(tmp_path / f"{name}.csv", index_col=0))
        for suffix in ("rds", "RData", "csv"):
            table = read_table(tmp_path / f"{name}.{suffix}")
            table = table.drop(columns="column_1", errors="ignore")
            assert_frame_equal(plain(table), expected, rtol=1e-13, obj=f"{name}.{suffix}")
