"""Models that commit cc69ff7 saved, fitted on synthetic data, with the predictions that it gave."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qvalidate import InputError, ckd

pytestmark = pytest.mark.needs("sklearn", "xgboost", "lightgbm", "shap", "lime", "skops")

FOLDER = Path(__file__).parent / "format-1"


def stored(name):
    """The model, its synthetic people, and the columns that `predict` added to them."""
    model, table = ckd.load_model(FOLDER / f"{name}.skops"), pd.read_csv(FOLDER / f"{name}.csv")
    first_added = table.columns.get_loc("risk" if "risk" in table else "predicted_tier")
    people = table.iloc[:, :first_added]
    return model, people, table.iloc[:, first_added:]


@pytest.mark.parametrize("name", ["detector-0-1", "stratifier", "progression"])
def test_a_stored_model_predicts_and_explains_the_same(name, tmp_path):
    model, people, expected = stored(name)
    ckd.save_model(model, tmp_path / "again")
    expected = expected.drop(columns="prediction_note")
    for source in (model, tmp_path / "again"):
        found = ckd.predict(source, people)
        pd.testing.assert_frame_equal(found[list(expected)], expected, atol=1e-5)
    assert repr(model).startswith(type(model).__name__)
    assert np.isfinite(model.lime(people[:1])).all(axis=None)


def test_a_stored_model_of_ckd_and_notckd_gives_the_risk_of_ckd():
    model, people, before = stored("detector-ckd-notckd")
    assert list(model.classes_) == ["ckd", "notckd"]
    np.testing.assert_allclose(model.predict_proba(people)[:, 1], before["risk"], atol=1e-6)
    found = ckd.predict(model, people)
    np.testing.assert_allclose(found["risk"], 1 - before["risk"], atol=1e-6)
    np.testing.assert_allclose(found["shap_egfr"], -before["shap_egfr"], atol=1e-6)


def test_a_stored_network_notes_a_small_group_and_refuses_a_misspelt_one():
    model, people, _ = stored("progression")
    assert "pooled" in ckd.predict(model, people)["prediction_note"][2]
    with pytest.raises(InputError, match="never saw: 'Whte'"):
        model.predict_proba(people.assign(race="Whte"))


def test_a_stored_network_that_read_hba1c_as_percent_gives_the_same_patients_the_same_risks():
    model, people, before = stored("progression-hba1c")
    for table, unit in [
        (people, "hba1c=percent"),
        (people.rename(columns={"hba1c": "hba1c_pct"}), None),
        (people.assign(hba1c=(people["hba1c"] - 2.152) / 0.09148), None),
    ]:
        found = ckd.predict(model, table, unit=unit)
        pd.testing.assert_frame_equal(
            found[list(before)], before.fillna({"prediction_note": ""}), atol=1e-9, rtol=0
        )
    # 10.5 and 16 are possible as mmol/mol, so their range alone would not give them away.
    for table in (people, people[3:4], people[4:5]):
        with pytest.raises(InputError, match="--unit hba1c=percent"):
            ckd.predict(model, table)


def test_a_stored_detector_fitted_to_percent_does_not_take_mmol_per_mol_for_it():
    model, people, before = stored("detector-0-1")
    people = people.assign(hba1c=(people["hba1c"] - 2.152) / 0.09148)
    with pytest.raises(InputError, match="--unit hba1c=mmol/mol"):
        ckd.predict(model, people)
    found = ckd.predict(model, people, unit="hba1c=mmol/mol")
    np.testing.assert_allclose(found["risk"], before["risk"], atol=1e-6)
