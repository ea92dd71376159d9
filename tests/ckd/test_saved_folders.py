"""A saved folder opens whole, and a reader of it recovers no small count."""

import json
import logging
import re
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qvalidate as qv
from qvalidate import ckd
from qvalidate.ckd.tiers import scores
from qvalidate.results import protect
from qvalidate.results.tables import TABLES
from qvalidate.validation.groups import GroupMembers

needs_extra = pytest.mark.needs("sklearn", "xgboost", "lightgbm", "catboost", "shap", "skops")
NAMES = ["detect", "stratify", "progression"]


@pytest.fixture(scope="module")
def studies():
    people = ckd.synthetic.detection(303)[["sex", "age", "egfr", "ckd"]]
    quick = {"smote": False, "outer_folds": 2, "inner_folds": 2, "calibration": "none"}
    detect = ckd.detect(people, "ckd", model="naive_bayes", jobs=1, **quick)

    people = ckd.synthetic.tiers(600)[["eGFR", "ACR", "gender", "rate"]]
    quick = {"trials": 1, "repeats": 2, "folds": 2, "search": "tpe", "baseline": "knn"}
    stratify = ckd.stratify(people, "rate", by="gender", jobs=1, **quick)

    people = ckd.synthetic.progression(403)[["id", "egfr", "uacr", "sbp", "race", "progression"]]
    people.loc[:1, "sbp"] = 900
    ends = np.where(people.pop("progression") == 1, 0.5, 1) * people["egfr"]
    courses = ((0, people["egfr"]), (4, ends), (5, ends))
    visits = pd.concat(people[["id"]].assign(years=years, egfr=egfr) for years, egfr in courses)
    quick = {"folds": 2, "epochs": 1, "threshold": 0.3, "visits": visits[visits["id"] != 9]}
    progression = ckd.progression(people, group="race", jobs=1, **quick)
    return dict(zip(NAMES, (detect, stratify, progression), strict=True))


@pytest.fixture(scope="module")
def folders(studies, tmp_path_factory):
    root = tmp_path_factory.mktemp("saved")
    for (name, study), limit in product(studies.items(), (0, None)):
        study.save(root / f"{name}-{limit}", min_count=limit)
    return root


def small(values):
    """Those of the values that are whole numbers from 1 to 4."""
    values = np.ravel(np.asarray(values, float))
    return [round(x) for x in values if 0.5 < x < 4.5 and abs(x - round(x)) < 1e-6]


def errors_behind(recall, sizes):
    """The small counts of errors on which every way of getting this macro recall agrees."""
    misses = np.array(list(product(range(12), repeat=len(sizes))))
    fitting = misses[abs(1 - (misses / sizes).mean(axis=1) - recall) < 1e-9]
    return small([tier[0] for tier in fitting.T if len(set(tier)) == 1])


def recovered(folder, truth):
    """What a reader finds by table. They are even told each exact total, from `truth`."""
    tables = {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}
    totals = truth.groups.query("attribute == 'overall'").set_index("model")
    found = {"roc": []}
    for model, curve in tables["roc"].groupby("model"):
        n, cases = totals.loc[totals.index.str.endswith(model), ["n", "events"]].iloc[0]
        found["roc"] += small([curve["tpr"].diff() * cases, curve["fpr"].diff() * (n - cases)])
    for name in {"confusion", "implausible", "endpoint", "shap_summary"} & set(tables):
        found[name] = small(tables[name]["n"])
    if "confidence" in tables:
        bands, whole = tables["confidence"], tables["metrics"].query("attribute == 'overall'")
        found["confidence"] = small([bands["n"] - bands["right"], bands["n"] * bands["accuracy"]])
        shares = whole[whole["metric"].isin(["underestimated", "overestimated"])]
        found["errors"] = small(shares["estimate"] * totals["n"].iloc[0])
        recalls = whole.query("metric == 'macro_recall'")["estimate"]
        found["recall"] = [
            n for x in recalls for n in errors_behind(x, totals["events"].to_numpy())
        ]
    return {name for name, counts in found.items() if counts}


@needs_extra
@pytest.mark.parametrize(
    ("name", "leaks"),
    [
        ("detect", {"roc"}),
        ("stratify", {"roc", "confusion", "confidence", "errors", "recall"}),
        ("progression", {"roc", "implausible", "endpoint"}),
    ],
)
def test_a_reader_recovers_small_counts_only_without_protection(name, leaks, studies, folders):
    assert recovered(folders / f"{name}-0", studies[name]) == leaks
    assert recovered(folders / f"{name}-None", studies[name]) == set()


@needs_extra
def test_one_error_and_two_are_saved_alike(studies):
    study = studies["stratify"]

    def saved(errors):
        y = np.repeat(range(4), 30)
        certain = np.eye(4)[np.where(np.arange(120) < errors, 1, y)]
        everyone = GroupMembers("overall", "overall", np.arange(120), 120)
        cells = scores.confusion(y, certain.argmax(axis=1), 4).ravel()
        own = {
            "tier_metrics": scores.metrics_table(y, {"rule": certain}, [everyone]),
            "confusion": study.confusion.assign(n=cells),
            "confidence": scores.by_confidence(y, certain),
            "repeats": study.repeats[:1].assign(**scores.counts_behind(y, certain)),
        }
        safe = protect(ckd.Study(study.run, study.tables | own))
        return own["tier_metrics"], {name: safe.tables[name].to_csv() for name in own}, safe

    (exact, one, safe), (_, two, _), (_, many, _) = saved(1), saved(2), saved(9)
    assert exact["estimate"][2] == pytest.approx(0.991667, abs=1e-6)
    assert one == two and all(one[name] != many[name] for name in one)
    assert exact["estimate"].between(safe.tier_metrics["lower"], safe.tier_metrics["upper"]).all()


@needs_extra
def test_scattered_errors_are_not_rounded_away(studies):
    study = studies["stratify"]
    y = np.repeat(range(4), 30)
    called = np.concatenate([np.r_[range(4), [tier] * 26] for tier in range(4)])
    everyone = GroupMembers("overall", "overall", np.arange(120), 120)
    table = scores.metrics_table(y, {"rule": np.eye(4)[called]}, [everyone])
    safe = protect(ckd.Study(study.run, study.tables | {"tier_metrics": table}))
    # Twelve cells hold one error each, and twelve rounds to ten.
    assert safe.tier_metrics["estimate"][0] == pytest.approx(110 / 120)


@needs_extra
def test_notes_and_progress_count_nobody(studies, caplog):
    study = studies["detect"]
    with caplog.at_level(logging.INFO, "qvalidate"):
        ckd.predict(study.model, study.people[:3])
    notes = [note for one in studies.values() for note in one.run["notes"]]
    assert caplog.messages and any("gives the outcome away" in note for note in notes)
    assert not re.search(r"\b\d", " ".join([*caplog.messages, *notes]))


@needs_extra
@pytest.mark.parametrize("name", NAMES)
def test_a_saved_study_loads_as_it_was_saved(name, studies, folders):
    study, exact = studies[name], qv.load(folders / f"{name}-0")
    assert isinstance(study, qv.Result) and exact.model is None
    for table in study.tables:
        assert set(study.tables[table]) <= set(TABLES[table].columns), table
        assert len(exact.tables[table]) == len(study.tables[table]), table
    assert qv.load(folders / f"{name}-None").summary() == study.summary()
    assert protect(exact, 5).metrics.equals(protect(study).metrics)
    with pytest.raises(qv.InputError, match="nothing about individuals"):
        exact.save_individuals(folders / "own")


@pytest.mark.parametrize("name", NAMES)
def test_a_folder_that_cc69ff7_saved_opens_whole(name, tmp_path):
    with zipfile.ZipFile(Path(__file__).parent / "format-1/reports.zip") as archive:
        archive.extractall(tmp_path)
    study = qv.load(tmp_path / name)
    for table, layout in json.loads((tmp_path / name / "run.json").read_bytes())["tables"].items():
        assert len(getattr(study, table)) == layout["rows"]
        assert set(getattr(study, table)) >= set(layout["columns"])
    study.save(tmp_path / "again")
    assert "AUC" in study.summary() == qv.load(tmp_path / "again").summary()
