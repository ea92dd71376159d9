"""Models that commit cc69ff7 saved, fitted on synthetic data, with the predictions that it gave."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qvalidate import ckd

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
