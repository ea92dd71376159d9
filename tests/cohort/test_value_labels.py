"""Labelled codes are numbers where a number is wanted, and labels where a group is."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from qvalidate import InputError, read_table
from qvalidate.cohort import Column, select_columns, write_table

ALIVE_DEAD = {0: "Alive", 1: "Dead"}
CAUSES = {1: "Alive", 2: "Stroke", 3: "Other death"}
TOP_CODE = {90: "90 or older"}


@pytest.fixture(params=["dta", "sav", "parquet"])
def select(request, tmp_path):
    """Parquet stands for a batch, which reads a file once and keeps it in that format."""

    def write_and_select(codes, labels, kind, recode=None):
        path = tmp_path / ("c.sav" if request.param == "sav" else "c.dta")
        write = pyreadstat.write_sav if request.param == "sav" else pyreadstat.write_dta
        table = pd.DataFrame({"x": np.array(codes, float)})
        write(table, str(path), variable_value_labels={"x": labels})
        if request.param == "parquet":
            write_table(read_table(path), path := tmp_path / "c.parquet")
        values = select_columns(path, [Column("x", kind)], recode=recode)["x"]
        return [None if pd.isna(value) else value for value in values]

    return write_and_select


@pytest.mark.parametrize(
    ("codes", "labels", "kind", "expected"),
    [
        ([0, 1, np.nan], ALIVE_DEAD, "event", [0, 1, None]),
        ([0, 1], ALIVE_DEAD, "flag", [0, 1]),
        ([0, 1], ALIVE_DEAD, "attribute", ["Alive", "Dead"]),
        ([0, 1], ALIVE_DEAD, "covariate", ["Alive", "Dead"]),
        ([0, 1, 2], {0: "Censored", 1: "Stroke", 2: "Died"}, "event", [0, 1, 2]),
        ([1, 2], {1: "Yes", 2: "No"}, "event", [1, 0]),
        ([0, 1], {0: "Yes", 1: "No"}, "flag", [1, 0]),
        ([1, 2], {1: "0", 2: "1"}, "event", [0, 1]),
        ([1, 2], {1: "45", 2: "61.5"}, "number", [45, 61.5]),
        ([0, 1, 9], ALIVE_DEAD | {9: "Unknown"}, "event", [0, 1, None]),
        ([45.25, 90], TOP_CODE, "number", [45.25, 90]),
        ([45, 90], TOP_CODE, "covariate", [45, 90]),
        ([45, 90], TOP_CODE, "attribute", ["45", "90 or older"]),
        ([45, 99], {99: "99+"}, "number", [45, 99]),
        ([1 / 3, 99], {99: "Refused"}, "number", [1 / 3, None]),
        ([1 / 3, 99], {99: "Refused"}, "covariate", [1 / 3, None]),
        ([1, 99], {1: "Own", 99: "Refused"}, "attribute", ["Own", "Refused"]),
    ],
)
def test_codes_or_labels_as_the_job_needs(select, codes, labels, kind, expected):
    assert select(codes, labels, kind) == expected


@pytest.mark.parametrize(
    "recode", ["x:1=0,2=1,3=2", "x:Alive=0,Stroke=1,other death=2", "x:1=0,Stroke=1,3=2"]
)
def test_an_event_is_recoded_by_code_or_by_label(select, recode):
    assert select([1, 2, 3], CAUSES, "event", recode) == [0, 1, 2]


@pytest.mark.parametrize("recode", ["x:3=Stroke", "x:Other death=Stroke"])
def test_a_group_is_recoded_by_code_or_by_label(select, recode):
    assert select([1, 2, 3], CAUSES, "attribute", recode) == ["Alive", "Stroke", "Stroke"]


@pytest.mark.parametrize("labels", [CAUSES, {0: "Dead", 1: "Alive"}, {0: "Died", 1: "Censored"}])
def test_an_event_whose_labels_contradict_its_codes_is_refused(select, labels):
    with pytest.raises(InputError, match=r"(?s)holds '(Alive|Censored)'.*--recode"):
        select(list(labels), labels, "event")


def test_a_code_that_may_stand_for_missing_must_be_explained(select):
    column = [45, 99], {99: "Not measured"}, "number"
    with pytest.raises(InputError, match=r"(?s)--recode x:99=\s.*--recode x:99=99"):
        select(*column)
    assert select(*column, "x:99=") == [45, None]
    assert select(*column, "x:99=99") == [45, 99]


def test_codes_that_share_a_label_can_be_told_apart(select):
    labels = {0: "Alive", 1: "Dead", 2: "Dead"}
    assert select([0, 1, 2], labels, "event") == [0, 1, 2]
    assert select([0, 1, 2], labels, "attribute") == ["Alive", "Dead", "Dead"]
    assert select([0, 1, 2], labels, "event", "x:Dead=1") == [0, 1, 1]
