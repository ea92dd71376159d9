"""What the commands have in common."""

import numpy as np
import pandas as pd
import pytest

import qvalidate as qv


@pytest.mark.parametrize("group", [[], ["ukb"], ["ckd"]])
def test_help_gives_whole_summaries(command, group):
    listing = command(*group, "--help").out.partition("Commands:")[2]
    assert listing
    assert "..." not in listing


def test_recalibrate_keeps_cells_and_keeps_rows_out_of_the_report(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("qvalidate.report.page.write_report", lambda *_, **__: None)
    rng = np.random.default_rng(1)
    risk = rng.uniform(0.1, 0.6, 400)
    cohort = pd.DataFrame({"p": risk, "y": rng.random(400) < risk})
    qv.validate(cohort, risk="p", event="y", recalibrate="intercept").save("report")
    rows = ["id,p,visits,answer", "1,0.10,3,NA", "2,2e-1,,n/a", "3,,1.50, x"]
    (tmp_path / "new.csv").write_text("\n".join(rows))

    def recalibrate(source, out):
        return command("recalibrate", source, "--result", "report", "--risk", "p", "--out", out)

    assert recalibrate("new.csv", "out.csv").status == 0
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert [line.rpartition(",")[0] for line in lines] == rows
    assert "already has 'p_recalibrated'" in recalibrate("out.csv", "again.csv").err
    assert "report's folder" in recalibrate("new.csv", "report/metrics.csv").err
