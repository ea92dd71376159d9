import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qvalidate as qv
from qvalidate.report import page
from qvalidate.results import protect, store

FORMAT_1 = Path(__file__).parents[1] / "stored/cc69ff7/exact"
LABELS = ["NA", "None", "007", "=1+1", "'x", "-4 to -2", "@a", "+b", 'é, "q"\nz', "nan", "true"]


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(1)
    cohort = pd.DataFrame({"=risk": rng.uniform(0.05, 0.6, 1500), "g": rng.choice(LABELS, 1500)})
    cohort["y"] = (rng.random(1500) < cohort["=risk"] / 2).astype(int)
    # Readers tidy some of these, so they go in after validation.
    cohort["g"] = cohort["g"].map({label: f"k{at}" for at, label in enumerate(LABELS)})
    found = qv.validate(cohort, risk="=risk", event="y", by="g", threshold=0.3)
    names = {f"k{at}": label for at, label in enumerate(LABELS)} | {"k10": "  =x "}
    return qv.Result(**{k: t.replace(names) for k, t in found.tables.items()}, run=found.run)


@pytest.fixture
def tables_only(monkeypatch):
    """The page and its figures have their own tests, and take most of the time."""
    monkeypatch.setattr(page, "write_report", lambda *_, **__: None)


def assert_same(loaded, expected):
    assert loaded.run == expected.run
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table, check_exact=True, obj=name)


def test_load_gives_back_the_protected_tables(result, tmp_path, tables_only):
    result.save(tmp_path / "out")
    loaded = qv.load(tmp_path / "out")
    assert_same(loaded, protect(result))
    assert {*LABELS[:-1], "  =x "} < set(loaded.metrics["group"])
    assert loaded.metrics["note"].eq("").any()
    assert loaded.decision_curves["note"].str.contains("withheld").any()
    loaded.save(tmp_path / "again")
    for path in (tmp_path / "out").iterdir():
        assert path.read_bytes() == (tmp_path / "again" / path.name).read_bytes()


def test_with_no_limit_the_saved_numbers_are_those_in_memory(result, tmp_path, tables_only):
    result.save(tmp_path / "out", min_count=0)
    loaded = qv.load(tmp_path / "out")
    assert loaded.run["settings"]["min_count"] == 0
    for name, table in result.tables.items():
        numbers = table.select_dtypes("number")
        pd.testing.assert_frame_equal(loaded.tables[name][list(numbers)], numbers, check_exact=True)
    plain = pd.read_csv(tmp_path / "out/metrics.csv")
    np.testing.assert_allclose(plain["estimate"], result.metrics["estimate"], rtol=1e-12)


def test_text_cannot_run_in_a_spreadsheet_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "+1", "-4 to -2", "@x", "\t=1", " =1", "'x", "a=b", "", None, "é"]
    table = pd.DataFrame({"=name": texts, "value": [-1.5, np.inf, np.nan, *range(8)]})
    store.write_csv(table, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        names, values = zip(*csv.reader(file), strict=True)
    assert names[:8] == tuple(f"'{text}" for text in ["=name", *texts[:7]])
    assert names[8:] == ("a=b", "", "", "é")
    assert values[1:5] == ("-1.5", "inf", "", "0")


def test_a_failed_save_leaves_the_earlier_one_and_other_files_are_spared(
    result, tmp_path, monkeypatch
):
    def fail(*_, **__):
        raise OSError("disk full")

    shutil.copytree(FORMAT_1, tmp_path / "out")
    monkeypatch.setattr(page, "write_report", fail)
    with pytest.raises(OSError, match="disk full"):
        result.save(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert_same(qv.load(tmp_path / "out"), qv.load(FORMAT_1))
    (tmp_path / "out/thesis.txt").write_text("mine")
    with pytest.raises(qv.InputError, match=r"thesis\.txt"):
        result.save(tmp_path / "out")


def _later(folder):
    run = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(run | {"format_version": 3}))


def _cut_short(folder):
    lines = (folder / "metrics.csv").read_text().splitlines(keepends=True)
    (folder / "metrics.csv").write_text("".join(lines[:5]))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (_later, "format_version 3.*Upgrade"),
        (_cut_short, r"metrics\.csv: it has 4 rows"),
        (lambda folder: (folder / "run.json").unlink(), r"has no run\.json"),
        (lambda folder: (folder / "run.json").write_text("[1"), "damaged"),
        (lambda folder: (folder / "flow.csv").unlink(), r"flow\.csv: it is not there"),
        (lambda folder: (folder / "flow.csv").write_text("a;b\n1;2\n"), "its columns"),
    ],
)
def test_a_later_or_damaged_folder_is_refused(damage, message, tmp_path):
    damage(shutil.copytree(FORMAT_1, tmp_path / "out"))
    with pytest.raises(qv.InputError, match=message):
        qv.load(tmp_path / "out")


def test_every_group_below_the_limit_still_gives_a_report_that_says_why(tmp_path):
    cohort = pd.DataFrame({"p": [0.1, 0.6, 0.3, 0.2], "t": [1, 2, 6, 7], "e": [0, 1, 0, 0]})
    options = {"risk": "p", "time": "t", "event": "e", "horizon": 5, "threshold": 0.25}
    found = qv.validate(cohort.assign(g=list("aabb")), **options, by="g", r_check=False)
    found.save(tmp_path / "out")
    loaded = qv.load(tmp_path / "out")
    assert set(loaded.metrics["group"]) == {"overall"}
    assert loaded.metrics["note"].str.contains("withheld").all()
    labels = ["horizon", "threshold", "bin", "step", "time", "groups"]
    for name, table in loaded.tables.items():
        numbers = table.select_dtypes("number").drop(columns=labels, errors="ignore")
        assert not numbers.fillna(0).any(axis=None), name
    assert "withheld" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
