"""Exports as people really save them, and faulty ones."""

import gzip
import re
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

from qvalidate import InputError, ukb
from qvalidate.ukb import completeness, follow_up, values
from tests.ukb.invented import save

YEAR_ON = "2009-06-15"


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def refused(files, message, **options):
    with pytest.raises(InputError, match=message) as error:
        ukb.derive(files, **options)
    assert not re.search(r"900\d{4}", str(error.value))


def test_every_absent_field_is_in_one_error(export):
    refused(export(without=[20003, 41280, 191]), r"lacks 3 .*191 \(Date lost.*20003.*41280")


def test_an_option_requires_its_fields(export):
    refused(export(without=[130708]), "130708", first_occurrences=True)


def test_older_fields_stand_in(export):
    files = export({189: 1.5, 21022: 60, 50: 200, 21002: 100}, without=[22189, 21003, 21001])
    assert list(ukb.derive(files).loc[0, ["townsend", "age", "bmi"]]) == [1.5, 60, 25]


def test_later_visits_and_unknown_columns_are_ignored(export):
    (file,) = export({})
    header, row = file.read_text().splitlines()
    file.write_text(f"{header},p20002_i1_a0,p53_i2,p99999,mine\n{row},1075,not a date,x,y\n")
    assert ukb.derive(file)["cardiovascular_disease"][0] == 0


def test_a_folder_of_compressed_files_with_decimal_commas(export, tmp_path):
    (file,) = export({30690: 5.712, 30760: 1.428})
    (folder := tmp_path / "folder").mkdir()
    text = file.read_text().replace(",", ";").replace(".", ",")
    (folder / "export.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert ukb.derive(folder)["chol_hdl_ratio"][0] == pytest.approx(4)


@pytest.mark.parametrize(
    ("person", "message"),
    [
        ({20116: "Sometimes"}, r"row 2: field 20116 \(Smoking status\) is 'Sometimes'"),
        ({31: 2}, "coding lacks"),
        ({21001: "heavy"}, "not a number"),
        ({21001: "20|30"}, "several values"),
        ({20002: ["angina|asthma", 1111]}, "lists inside the array columns"),
        ({20003: ["1.14E+09"]}, "may have rounded"),
        ({20002: ["1074,1075"]}, "neither one code nor a label"),
        ({"icd10": [("E119,I209", YEAR_ON)]}, "not icd10 codes"),
        ({"icd9": [("41.0", YEAR_ON)]}, "leading zero"),
        ({53: "39614"}, "four-digit year"),
        ({53: "2008-02-30"}, "no real date"),
        ({53: "1968-06-15"}, "far from recruitment"),
        ({53: "01/02/2008"}, "--date-order"),
        ({53: "13/02/2008", 191: "02/13/2012"}, "some with the month first"),
    ],
)
def test_an_unreadable_value_is_refused(export, person, message):
    refused(export({}, person), message)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        *((text, None) for text in ["2008-06-05 00:00:00", "2008/6/5", "20080605", "05jun2008"]),
        *((text, None) for text in ["5 June 2008", "Jun 5, 2008", "17688"]),
        ("05.06.2008", "dmy"),
        ("6/5/2008 0:00", "mdy"),
    ],
)
def test_date_spellings(text, order):
    day = values.dates(pa.array([text]), {}, order, stata=True)
    assert day[0] == (date(2008, 6, 5) - date(1970, 1, 1)).days


@pytest.mark.parametrize(("other", "options"), [("06/15/2008", {}), (None, {"date_order": "mdy"})])
def test_the_order_of_day_and_month_comes_from_the_file_or_the_option(derive, other, options):
    cohort = derive({53: "01/02/2008", 191: "01/03/2008"}, {53: other}, **options)
    assert cohort["cvd_time"][0] == 1 / 365.25


@pytest.mark.parametrize(
    ("layout", "at", "old", "new", "message"),
    [
        ("names", 0, "9000002", "9000001", "duplicated eids"),
        ("names", 0, "9000002", "", "row 2 has data but no eid"),
        ("names", 0, "9000002", "9000002x", "not a whole number"),
        ("names", 0, "9000002,", "9000002,,", "columns in its header but .* on line 3"),
        ("names", 0, "eid", "person", "no eid"),
        ("titles", 0, "Standing height", "Body mass index (BMI)", "share a title"),
        ("by-columns", 1, "9000002", "9000003", "different people"),
        ("by-columns", 1, "9000002,1", "9000002,0", r"31 \(Sex\) is in several files"),
        ("records", 1, "9000001\t1", "9000001\t0", "hesin repeats"),
        ("records", 2, "diag_icd9", "other", "lacks diag_icd9"),
    ],
)
def test_a_faulty_file_is_refused(export, layout, at, old, new, message):
    files = export({"icd10": [("Z000", YEAR_ON), ("Z001", YEAR_ON)]}, {}, layout=layout)
    edit(files[at], old, new)
    refused(files, message)


def test_files_may_differ_by_people_who_withdrew(export, tmp_path):
    files = export({}, {}, layout="by-columns")
    edit(files[1], "9000002", "9000003")
    withdrawn = save(tmp_path / "w.csv", [[9000002], [9000003]])
    assert list(ukb.derive(files, withdrawn=withdrawn)["id"]) == [9000001]


def test_record_tables_need_their_episodes(export):
    main, _, *others = export(layout="records")
    refused([main, *others], "take their dates from hesin")


def test_record_tables_of_another_application_are_refused(export):
    files = export(*[{"icd10": [("Z000", YEAR_ON)]}] * 600, layout="records")
    for file in files[1:3]:
        edit(file, "9000", "8000")
    refused(files, "same application")


def test_a_procedure_takes_its_own_date_and_a_repeated_code_its_first(export):
    repeated = {"icd10": [("I209", YEAR_ON), ("I209", "2001-02-23")]}
    files = export({"opcs4": [("K401", YEAR_ON)]}, repeated, layout="records")
    edit(files[3], "\tK401", "2009-06-17\tK401")
    cohort = ukb.derive(files)
    assert cohort["cvd_time"][0] == 367 / 365.25
    assert list(cohort.loc[1, ["cardiovascular_disease", "cvd_event"]]) == [1, 0]


@pytest.mark.parametrize(
    ("person", "message"),
    [
        ({20003: [99999]}, "lacks array column 1 of field 20003"),
        ({"icd10": [("Z000", None)]}, "150 of the 150 codes .* have no date"),
        ({"icd10": [(None, YEAR_ON)]}, "pair by position"),
    ],
)
def test_columns_or_codes_left_out_of_an_array_are_noticed(export, person, message):
    (file,) = export(*[person] * 150)
    header, *rows = file.read_text().splitlines()
    file.write_text("\n".join([f"{header},p41280_a1", *(f"{row}," for row in rows)]))
    refused(file, message)


def test_a_field_that_is_empty_in_a_large_export_is_refused(export, monkeypatch):
    monkeypatch.setattr(completeness, "_MANY", 2)
    refused(export({}, {}), r"20002 .* is empty for all 2")


def test_another_encoding_can_be_named(export):
    (file,) = export({20002: [1471]})
    file.write_text(file.read_text(), encoding="utf-16")
    refused(file, "--encoding")
    assert ukb.derive(file, encoding="utf-16")["atrial_fibrillation"][0] == 1


def test_deprivation_ranks_are_not_banded_as_scores(derive):
    cohort = derive({26410: None, 26427: 15}, {26410: None, 26427: 6505}, {})
    assert list(cohort["imd_group"].isna()) == [True, True, False]
    assert "ranks" in cohort.attrs["notes"][-1]


def welsh(count, last):
    """People with one record each, spread over the ten years to `last`."""
    days = (last - timedelta(days=3650 * k // count) for k in range(count))
    return [{54: 11003, "icd10": [("Z000", str(day))]} for day in days]


def test_records_that_end_before_the_censoring_date_are_an_error(export):
    # A few people moved, and have later English records.
    files = export(*welsh(1000, date(2018, 2, 28)), *welsh(10, date(2022, 10, 1)), layout="lists")
    refused(files, "in Wales end around 2018-0[123].*--censor-wales")
    assert len(ukb.derive(files, censor_wales="2018-02-28")) == 1010


@pytest.mark.parametrize("count", [1001, 5000, 200_000])
def test_records_that_reach_the_date_never_seem_to_end_early(count):
    rng = np.random.default_rng(count)
    for _ in range(10):
        assert follow_up._early_end(rng.uniform(10_000, 19_000, count), 19_000) is None
    assert follow_up._early_end(rng.uniform(10_000, 18_600, count), 19_000) is not None
