import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
from numpy.testing import assert_allclose

import qvalidate as qv


@pytest.fixture
def people(vectors):
    return vectors("qrisk3").head(4)


@pytest.fixture
def score(command, tmp_path):
    def run(people, *options, out="out.csv"):
        people.to_csv(tmp_path / "in.csv", index=False)
        arguments = ["--model", "qrisk3", "--out", tmp_path / out, *options]
        return command("score", tmp_path / "in.csv", *arguments)

    return run


def test_keeps_each_line_and_adds_the_score_and_notice(score, people, tmp_path):
    people = people.assign(
        id=["007", "010", "9007199254740993", "8"], lab=["1.50", "NA", "", "1e3, or so"]
    )
    done = score(people)
    before, after = ((tmp_path / name).read_text().splitlines() for name in ("in.csv", "out.csv"))
    assert [line.rsplit(",", 2)[0] for line in after] == before
    assert after[0].endswith(",qrisk3,qrisk3_note")
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["qrisk3"], people["risk"], atol=1e-12)
    for text in (done.out, (tmp_path / "out.csv.notice.txt").read_text()):
        assert "ClinRisk" in text
        assert "not a medical device" in text


def test_notes_give_every_reason(score, people, tmp_path):
    people = people.assign(
        age=[50, 90, 50, 50], bmi=[25, None, 60, 25], type1_diabetes=[0, 0, 0, 1]
    )
    done = score(people.assign(type2_diabetes=1), out="out.parquet")
    scored = qv.read_table(tmp_path / "out.parquet")
    assert scored["qrisk3"].isna().tolist() == [False, True, False, False]
    assert scored["qrisk3_note"].isna()[0]
    assert scored["qrisk3_note"][1:].tolist() == [
        "no score: age outside 25 to 84; missing bmi",
        "bmi clamped to 18 to 47",
        "both type1_diabetes and type2_diabetes taken as type2_diabetes",
    ]
    assert "ClinRisk" in scored.attrs["notice"]
    assert "for 3 of 4 people" in done.out


def test_parquet_keeps_its_types(command, people, tmp_path):
    table = pa.table(people).append_column("id", pa.array([2**62 + 1, None, 3, 4]))
    table = table.append_column("visits", pa.array([1, None, 3, 4], pa.int8()))
    parquet.write_table(table, tmp_path / "in.parquet")
    command("score", tmp_path / "in.parquet", "--model", "qrisk3", "--out", tmp_path / "o.parquet")
    assert parquet.read_table(tmp_path / "o.parquet").select(table.column_names).equals(table)


def test_options_settle_a_foreign_table(score, people, tmp_path):
    foreign = people.rename(columns={"sbp": "Systolic"}).drop(columns="migraine")
    foreign = foreign.assign(
        sex=people["sex"].map({"male": 1, "female": 2}), age=people["age"] * 12
    )
    refused = score(foreign)
    assert refused.status == 2
    assert "3 problems" in refused.err
    assert not (tmp_path / "out.csv").exists()
    options = (
        "--map sbp=Systolic --assume migraine=0 --recode sex:1=male,2=female --unit age=months"
    )
    assert score(foreign, *options.split()).status == 0
    expected = qv.score(people.assign(migraine=0), "qrisk3")
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["qrisk3"], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("more", "options", "out", "message"),
    [
        ({}, [], "in.csv", "is also an input"),
        ({}, [], "out.xlsx", "must end in .csv"),
        ({"QRISK3": 0.1}, [], "out.csv", "already has 'QRISK3'"),
        ({}, ["--model", "qrisk3"], "out.csv", "Give each model once"),
        ({}, ["--assume", "townsend"], "out.csv", "takes NAME=VALUE"),
    ],
)
def test_refusals_write_nothing(score, people, tmp_path, more, options, out, message):
    done = score(people.assign(**more), *options, out=out)
    assert done.status == 2
    assert message in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    assert "qrisk3_note" not in (tmp_path / "in.csv").read_text()
