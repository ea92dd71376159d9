import pandas as pd
import pytest

from qvalidate import simulate, ukb

MODELS = ["qrisk3", "qdiabetes", "qstroke"]


@pytest.mark.slow
def test_the_demo_report_recovers_the_truth(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("demo", "--n", 10_000).status == 0
    folder = tmp_path / "qvalidate-demo"
    assert list(tmp_path.iterdir()) == [folder]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "These data are synthetic" in page
    assert "reconstruction from public sources" in page
    assert not any("9000001," in file.read_text(encoding="utf-8") for file in folder.glob("*.csv"))

    metrics = pd.read_csv(folder / "metrics.csv")
    assert set(metrics["attribute"]) == {"overall", *ukb.ATTRIBUTES}
    planted = simulate.Truth().subgroup
    ratios = metrics.query("metric == 'oe_ratio' and attribute == 'townsend_group'")
    true = ratios["group"].eq(planted).map({True: 1 / 2.5, False: 1 / 1.25})
    assert ((ratios["estimate"] - true).abs() < 3 * ratios["se"]).sum() == 4 * len(MODELS)

    parity = pd.read_csv(folder / "parity.csv")
    gaps = parity[(parity["metric"] == "oe_ratio") & (parity["group"] == planted)]
    assert list(gaps["model"]) == MODELS
    assert (gaps["upper"] < 1).all()

    risks = metrics.query("attribute == 'overall'").pivot_table("estimate", "model", "metric")
    assert ((risks["weighted_km_risk"] - risks["aalen_johansen_risk"]).abs() < 1e-10).sum() == 3


def test_the_demo_refuses_a_folder_of_other_files_before_any_work(command, tmp_path):
    (tmp_path / "thesis.txt").touch()
    done = command("demo", "--out", tmp_path)
    assert done.status == 2
    assert "synthetic export" not in done.err
