import pytest

from qvalidate import read_table, ukb
from tests.ukb.invented import save


def test_the_field_list_is_enough_for_every_option(command, tmp_path):
    assert command("ukb", "fields", "--out", tmp_path / "fields.txt").status == 0
    names = (tmp_path / "fields.txt").read_text().split()
    assert {"eid", "p31", "p53_i0", "p41270", "p41280_a258", "p40001_i1"} <= set(names)
    row = [{"eid": 9000001, "p53_i0": "2008-06-15"}.get(name) for name in names]
    file = save(tmp_path / "export.csv", [names, row])
    assert len(ukb.derive(file, diagnosis_position="primary", first_occurrences=True)) == 1


def test_the_field_list_can_follow_a_release(command, tmp_path):
    names = ["eid", "p31", "p53_i0", "p53_i1", "p20003_i0", "p41280_a300", "p12345"]
    rows = [["entity", "name"], ["hesin", "p54_i0"], *(["participant", name] for name in names)]
    listed = command("ukb", "fields", "--dx", "--dictionary", save(tmp_path / "d.csv", rows))
    expected = ["eid", "p31", "p53_i0", "p20003_i0", "p41280_a300"]
    assert listed.out.split() == [f"participant.{name}" for name in expected]


@pytest.mark.parametrize("name", ["cohort.parquet", "cohort.csv"])
def test_derive_writes_the_cohort_with_the_options_given(command, export, tmp_path, name):
    files, withdrawn = export({6177: [1]}, {}, {}), save(tmp_path / "w.csv", [[9000003]])
    options = ["--statins", "any", "--withdrawn", withdrawn, "--censor-england", "2009-06-15"]
    done = command("ukb", "derive", *files, "--out", tmp_path / name, *options)
    assert done.status == 0
    assert "900000" not in done.out + done.err
    cohort = read_table(tmp_path / name)
    assert list(cohort["statins"]) == [1, 0]
    assert cohort["cvd_time"][0] == 365 / 365.25
    if name.endswith("parquet"):
        assert any("any cholesterol drug" in note for note in cohort.attrs["notes"])


def test_derive_never_overwrites_an_input(command, export):
    (file,) = export()
    before = file.read_bytes()
    assert command("ukb", "derive", file.parent, "--out", file).status == 2
    assert file.read_bytes() == before


def test_the_summary_counts_exactly_but_prints_no_small_count(export):
    people = [{20002: [1471]}] * 11 + [{"icd10": [("I48", "2001-02-23")]}] * 2
    people += [{"icd10": [("G439", None)]}, {"deaths": [("2009-06-15", "I219")]}] + [{}] * 5
    summary = ukb.derive_with_summary(export(*people)).summary
    counts = summary.conditions.loc["atrial_fibrillation"]
    assert list(counts[["people", "self_report", "hospital"]]) == [13, 11, 2]
    assert summary.records.loc["icd10", "undated_and_listed"] == 1
    assert list(summary.events.loc["cvd", ["eligible", "events", "certificate_only"]]) == [20, 1, 1]
    assert summary.missing.loc["migraine", "people"] == 1
    lines = [line.split() for line in str(summary).splitlines()]
    assert ["atrial_fibrillation", "15", "75.0", "0.9", "10", "<8", "<8", "<8"] in lines
    assert ["migraine", "<8"] in lines
    assert ["Participants:", "20"] in lines
    assert not {"0", "1", "2", "3", "4"} & {word for line in lines for word in line}


@pytest.mark.parametrize(("cases", "shown"), [(7, ["<8", "0.9"]), (8, ["10", "50.0", "0.9"])])
def test_the_summary_rounds_as_a_report_does(export, cases, shown):
    people = [{20002: [1471]}] * cases + [{}] * (21 - cases)
    lines = str(ukb.derive_with_summary(export(*people)).summary).splitlines()
    assert ["atrial_fibrillation", *shown] in [line.split()[: len(shown) + 1] for line in lines]
