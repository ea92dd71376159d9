"""How the files in this folder were made, from synthetic data, by commit cc69ff7.

They stand for what users have kept, so never make them again with a later commit.
equation.json and study.toml are inputs. From this folder:

    git worktree add /tmp/cc69ff7 cc69ff7
    PYTHONPATH=/tmp/cc69ff7 python make.py
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import qvalidate as qv


def keep(result, name, **options):
    """Save a result, and keep only what `qv.load` reads."""
    result.save(name, **options)
    shutil.rmtree(f"{name}/figures")
    for file in ("report.html", "tables.xlsx"):
        Path(name, file).unlink()


cohort = qv.simulate.cohort(2500)
cohort["site"] = np.where(cohort.index < 4, "tiny", np.where(cohort.index % 3, "Zürich", "Leeds"))
cohort["shift_work"] = np.resize(["no", "no", "yes", "no", None], len(cohort))
result = qv.validate(
    cohort,
    ["qrisk3", "equation.json"],
    by="site",
    threshold=0.1,
    imputations=2,
    iterations=2,
    recalibrate="intercept",
    censoring_covariate="age",
)
keep(result, "protected")
shutil.make_archive("protected", "zip", "protected")
shutil.rmtree("protected")

rng = np.random.default_rng(1)
binary = pd.DataFrame({"p": rng.uniform(0.05, 0.3, 200), "g": ["=1+1"] * 197 + ["007"] * 3})
binary["y"] = (rng.random(200) < binary["p"]).astype(int)
keep(qv.validate(binary, risk="p", event="y", by="g", threshold=0.2), "exact", min_count=0)

inputs = ["age", "sex", "townsend", "sbp", "smoking", "shift_work"]
inputs += ["type1_diabetes", "type2_diabetes", "erectile_dysfunction"]
people = cohort.loc[:39, inputs].round(2)
people.loc[:5, "type1_diabetes"] = people.loc[3:8, "type2_diabetes"] = 1
people.loc[6:12, "erectile_dysfunction"] = 1
people.loc[10:11, "age"] = [40.9, 62.7]
people.loc[12, "smoking"] = people.loc[13, "sbp"] = np.nan
risks = {f"risk_{years}": qv.score(people, "equation.json", horizon=years) for years in (5, 10)}
people.assign(**risks).to_csv("equation_risks.csv", index=False)

people = cohort.loc[:599, [*inputs, "cardiovascular_disease", "statins", "cvd_time", "cvd_event"]]
people = people.drop(columns="townsend").rename(columns={"sbp": "systolic"})
people["sex"] = people["sex"].map({"male": 1, "female": 2})
people["cvd_time"] = np.ceil(people["cvd_time"] * 365.25)
people["weight"] = 1 + people.index % 2
people.to_csv("cohort.csv", index=False, float_format="%g")

with tempfile.TemporaryDirectory() as scratch:
    for file in ("study.toml", "equation.json", "cohort.csv"):
        shutil.copy(file, scratch)
    study = qv.run_study(Path(scratch, "study.toml"), jobs=1)
    assert not study.failed, study.failed
    headline = study.summary.query("metric in ['observed_risk', 'expected_risk', 'auc']")
    headline.to_csv("study_summary.csv", index=False)
