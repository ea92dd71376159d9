"""What commit cc69ff7 stored opens whole. cc69ff7/make.py says how each file was made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import qvalidate as qv

STORED = Path(__file__).parent / "cc69ff7"


@pytest.fixture(params=["protected", "exact"])
def folder(request, tmp_path):
    if request.param == "exact":
        return STORED / "exact"
    shutil.unpack_archive(STORED / "protected.zip", tmp_path / "protected")
    return tmp_path / "protected"


def assert_holds_every_cell(result, folder):
    layout = json.loads((folder / "run.json").read_bytes())["tables"]
    assert len(layout) == 18
    for name, table in layout.items():
        saved = pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False)
        loaded = result.tables[name]
        assert len(loaded) == len(saved) == table["rows"], name
        for column, kind in table["columns"].items():
            cells, found = saved[column], loaded[column]
            if kind == "text":
                expected = [cell.removeprefix("'") for cell in cells]
                assert found.fillna("").tolist() == expected, (name, column)
            else:
                cells = cells.replace({"": "nan", "true": "1", "false": "0"})
                np.testing.assert_array_equal(
                    found.astype(float), list(map(float, cells)), f"{name}.{column}"
                )


def test_a_result_has_every_saved_cell(folder):
    assert_holds_every_cell(qv.load(folder), folder)


def test_a_result_gives_its_summary_and_a_figure(folder):
    result = qv.load(folder)
    auc = result.metrics.query("metric == 'auc' and group == 'overall'")["estimate"].iloc[0]
    assert f"{auc:.3f}" in result.summary() or f"{auc:.2f}" in result.summary()
    axes = qv.report.figures.calibration(result, Figure().subplots(), model=result.groups.model[0])
    assert "Risk groups" in [line.get_label() for line in axes.lines]


def test_a_result_is_saved_again_without_loss(folder, tmp_path):
    qv.load(folder).save(tmp_path / "again")
    assert_holds_every_cell(qv.load(tmp_path / "again"), folder)
    assert "Calibration" in (tmp_path / "again/report.html").read_text("utf-8")


@pytest.mark.parametrize("years", [5, 10])
def test_an_equation_gives_the_same_risks(years):
    people = pd.read_csv(STORED / "equation_risks.csv")
    risks = qv.score(people, STORED / "equation.json", horizon=years)
    np.testing.assert_allclose(risks, people[f"risk_{years}"], rtol=1e-12)


def test_a_study_runs_and_agrees_with_its_first_run(tmp_path):
    for file in ("study.toml", "equation.json", "cohort.csv"):
        shutil.copy(STORED / file, tmp_path)
    study = qv.run_study(tmp_path / "study.toml", jobs=1)
    assert not study.failed
    assert study.index == tmp_path / "reports/index.html"
    keys = ["cohort", "analysis", "model", "metric"]
    then = pd.read_csv(STORED / "study_summary.csv", index_col=keys)
    now = study.summary.set_index(keys).loc[then.index]
    # Imputation and protection may move an estimate a little. Recalibration is now another fit.
    close = (now["estimate"] - then["estimate"]).abs() < then["se"]
    assert close.xs("heart", level="model").all()
