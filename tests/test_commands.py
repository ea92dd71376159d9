"""What the commands have in common."""

import os
import subprocess
import sys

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


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot catch a termination")
def test_a_terminated_command_leaves_no_partial_output(tmp_path):
    code = """
import signal, qvalidate.cli, qvalidate.cohort.write as write
write._lines = lambda *_: signal.raise_signal(signal.SIGTERM)
qvalidate.cli.main()
"""
    arguments = ["simulate", "--n", "10", "--out", tmp_path / "cohort.csv"]
    assert subprocess.run([sys.executable, "-c", code, *arguments], check=False).returncode == 143
    assert not list(tmp_path.iterdir())


def test_gzip_in_capitals_is_read_and_a_cut_one_is_named(command, tmp_path):
    export, cohort = tmp_path / "EXPORT.CSV.GZ", tmp_path / "COHORT.CSV.GZ"
    qv.simulate.write(export, 50, "exporter")
    assert command("ukb", "derive", export, "--out", cohort).status == 0
    assert len(qv.read_table(cohort)) == 50
    export.write_bytes(export.read_bytes()[:-100])
    with pytest.raises(qv.InputError, match=r"EXPORT\.CSV\.GZ is damaged or cut short"):
        qv.ukb.derive(export)
