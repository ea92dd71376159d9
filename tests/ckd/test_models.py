"""The estimators: scikit-learn's conventions, explanations, strategies and saved files."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from qvalidate import InputError, ckd

pytestmark = pytest.mark.needs("sklearn", "xgboost", "lightgbm", "shap", "lime", "skops")

DETECTORS = ["logistic", "random_forest", "decision_tree", "naive_bayes", "xgboost", "lightgbm"]
STRATEGIES = ["pooled", "per_group", "shared_layers", "group_predictor", "recalibrated", "logistic"]


def check_explained_and_saved(model, table, path):
    explanation, probabilities = model.explain(table), model.predict_proba(table)
    total = explanation.base + explanation.values.sum(axis=1)
    risk = expit(total) if explanation.scale == "log-odds" else total
    np.testing.assert_allclose(risk, probabilities[:, 1], atol=1e-5)
    ckd.save_model(model, path)
    np.testing.assert_array_equal(ckd.load_model(path).predict_proba(table), probabilities)


@pytest.mark.parametrize("name", DETECTORS)
def test_a_detectors_shap_adds_up_to_its_risk_and_it_survives_saving(name, detection, tmp_path):
    calibration = "none" if name in ("decision_tree", "lightgbm") else "platt"
    model = ckd.Detector(name, smote=True, calibration=calibration, candidates=1, folds=2)
    model.fit(detection.drop(columns="ckd"), detection["ckd"])
    assert "id" not in model.explain(detection[:1]).values
    check_explained_and_saved(model, detection[:40], tmp_path / "model")


def test_a_stratifiers_shap_adds_up_and_it_survives_saving(stratifier, tiers, tmp_path):
    features = stratifier.features(tiers)
    each = [stratifier.explain_features(features, tier) for tier in range(4)]
    totals = np.column_stack([one.base + one.values.sum(axis=1) for one in each])
    np.testing.assert_allclose(softmax(totals, axis=1), stratifier.predict_proba(tiers), atol=1e-5)
    ckd.save_model(stratifier, tmp_path / "model")
    found = ckd.predict(tmp_path / "model", tiers)
    assert list(found["predicted_tier"]) == list(stratifier.predict(tiers))
    np.testing.assert_allclose(found["explained_output"], totals.max(axis=1), atol=1e-4)


def test_sampled_shap_is_exact_for_pairwise_interactions():
    from qvalidate.ckd.shapley import permutation_shap

    def output(rows):
        return 2 * rows[:, 0] + rows[:, 1] * rows[:, 2]

    blocks = [np.array([at]) for at in range(4)]
    values, base = permutation_shap(output, np.array([[1.0, 2, 3, 9]]), np.zeros((1, 4)), blocks)
    assert (list(values[0, :, 0]), base[0]) == ([2, 3, 3, 0], 0)


def test_lime_and_shap_agree_on_a_linear_model(detection):
    from qvalidate.ckd.explanations import agreement

    model = ckd.Detector("logistic", folds=2).fit(detection.drop(columns="ckd"), detection["ckd"])
    shap, lime = model.explain(detection[:8]).values.to_numpy(), model.lime(detection[:8])
    assert (agreement(shap, lime.to_numpy(), 1)["estimate"] > 0.7).all()
    assert list(agreement(shap, -shap, 1)["estimate"].round(9)) == [1, 1, 0]


def test_estimators_work_in_scikit_learns_tools(detection):
    from sklearn.exceptions import NotFittedError
    from sklearn.model_selection import cross_val_score

    model = ckd.Detector("naive_bayes", folds=2)
    array, y = (
        detection[["age", "egfr", "hba1c"]].to_numpy(),
        detection["ckd"].map("ny".__getitem__),
    )
    assert cross_val_score(model, array, y, cv=2, scoring="roc_auc").mean() > 0.7
    with pytest.raises(NotFittedError):
        model.predict(array)
    with pytest.raises(InputError, match="one known class"):
        model.fit(array, y[1:])


@pytest.fixture(scope="module")
def unequal():
    """Two groups that differ only in risk, and a third too small for a model of its own."""
    rng = np.random.default_rng(1)
    group = rng.permutation(np.repeat(["a", "b", "few"], [700, 700, 40]))
    table = pd.DataFrame({"egfr": rng.uniform(20, 80, 1440), "uacr": rng.lognormal(4, 1, 1440)})
    y = rng.binomial(1, expit(-0.04 * table["egfr"] + np.where(group == "b", 1.7, 0)))
    return table.assign(group=group), y


@pytest.fixture(scope="module")
def strategies(unequal):
    from qvalidate.ckd.networks.estimator import fit_together

    models = [ckd.ProgressionModel(name, group="group", epochs=15) for name in STRATEGIES]
    fit_together(models, *unequal)
    return dict(zip(STRATEGIES, models, strict=True))


@pytest.mark.parametrize("name", STRATEGIES)
def test_only_strategies_that_see_the_group_are_calibrated_in_it(name, strategies, unequal):
    table, y = unequal
    risk = strategies[name].predict_proba(table)[:, 1]
    gaps = pd.Series(risk - y).groupby(table["group"]).mean()[["a", "b"]].abs()
    assert gaps.min() > 0.1 if name in ("pooled", "logistic") else gaps.max() < 0.04


@pytest.mark.parametrize("name", ["per_group", "shared_layers", "recalibrated"])
def test_a_small_or_missing_group_gets_the_pooled_network(name, strategies, unequal):
    table = unequal[0][:3].assign(group=["few", "FEW", None])
    pooled = strategies["pooled"].predict_proba(table.drop(columns="group"))
    np.testing.assert_allclose(strategies[name].predict_proba(table), pooled)


@pytest.mark.parametrize("name", ["pooled", "group_predictor"])
def test_a_networks_shap_adds_up_and_it_survives_saving(name, strategies, unequal, tmp_path):
    check_explained_and_saved(strategies[name], unequal[0][:40], tmp_path / "model")


@pytest.mark.parametrize("option", [{"oversample": True}, {"class_weight": 3}])
def test_oversampling_and_weights_inflate_the_risks(option, strategies, unequal):
    table, y = unequal
    model = ckd.ProgressionModel(group="group", epochs=5, **option).fit(table, y)
    assert model.predict_proba(table)[:, 1].mean() > y.mean() + 0.12
    assert strategies["pooled"].predict_proba(table)[:, 1].mean() < y.mean() + 0.03


def test_predict_notes_gaps_and_refuses_unknown_labels(stratifier, tiers):
    new = tiers.dropna()[:3].assign(Scr=[np.nan, 9000, 90]).rename(columns=str.upper)
    found = ckd.predict(stratifier, new)
    assert list(found["prediction_note"]) == ["imputed: Scr", "outside the training range: Scr", ""]
    with pytest.raises(InputError, match="'gender' has labels"):
        ckd.predict(stratifier, new.assign(GENDER="2"))
    with pytest.raises(InputError, match="no column 'eGFR'"):
        ckd.predict(stratifier, new.drop(columns="EGFR"))


def with_header(path, **changes):
    from importlib.metadata import version

    header = {"format_version": 1, "scikit-learn": version("scikit-learn")} | changes
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("qvalidate.json", json.dumps(header))
    return path


@pytest.mark.parametrize(
    ("content", "header", "cause"),
    [
        ({}, {"format_version": 3}, "format_version 3"),
        ({}, {"scikit-learn": "0.1.0"}, "fit the model again"),
        ({}, {}, "does not hold a kidney model"),
        ({"step": json.dumps}, {}, "objects that no qvalidate model has"),
    ],
)
def test_other_archives_are_refused(content, header, cause, tmp_path):
    import skops.io

    skops.io.dump(content, tmp_path / "model")
    with pytest.raises(InputError, match=cause):
        ckd.load_model(with_header(tmp_path / "model", **header))


def test_a_pickle_is_never_loaded(stratifier, tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps(stratifier))
    with pytest.raises(InputError, match="not a model"):
        ckd.load_model(tmp_path / "model")


def test_a_model_stored_in_format_1_still_gives_its_risks():
    folder = Path(__file__).parent / "format-1"
    people = pd.read_csv(folder / "synthetic.csv")
    risks = ckd.load_model(folder / "detector.skops").predict_proba(people.drop(columns="risk"))
    np.testing.assert_allclose(risks[:, 1], people["risk"], atol=1e-6)
