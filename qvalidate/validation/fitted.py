"""Risks from a user's fitted lifelines, scikit-survival or scikit-learn model."""

from typing import Any

import numpy as np
import pandas as pd

from qvalidate.errors import InputError
from qvalidate.limits import MAX_YEARS

# scikit-survival gives every person's whole curve, so it is asked for a few people at a time.
_BLOCK = 2000


def _is_lifelines(model: Any) -> bool:
    return hasattr(getattr(model, "regressors", None), "mappings")


def is_classifier(model: Any) -> bool:
    return hasattr(model, "predict_proba")


def features_of(model: Any) -> list[Any]:
    """The columns that the model was fitted on."""
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    if not _is_lifelines(model):
        raise InputError(
            "A model must be a built-in name, an equation file, or a lifelines, scikit-survival or "
            f"scikit-learn model fitted on a DataFrame; got {type(model).__name__}. For any other, "
            "put its predictions in a column and give risk=."
        )
    names = np.ravel(getattr(model, "strata", None) or []).tolist()
    # Each parameter has a list of columns, or a formula.
    for terms in model.regressors.mappings.values():
        names += terms if isinstance(terms, list) else sorted(map(str, terms.required_variables))
    return [name for name in dict.fromkeys(names) if name != model.regressors.INTERCEPT_COL]


def predict(model: Any, inputs: pd.DataFrame, horizon: float) -> Any:
    """A classifier's probability of class 1, or one minus a survival model's survival."""
    if is_classifier(model):
        if list(model.classes_) != [0, 1]:
            raise InputError(f"A classifier's classes must be 0 and 1; got {list(model.classes_)}.")
        return model.predict_proba(inputs)[:, 1]
    if not hasattr(model, "predict_survival_function"):
        raise InputError(f"{type(model).__name__} predicts neither probabilities nor survival.")
    if _is_lifelines(model):
        _check_reach(horizon, np.max(getattr(model, "durations", horizon)))
        plain = inputs.astype(dict.fromkeys(inputs.select_dtypes("category"), object))
        # A stratified model returns people in another order.
        return 1 - model.predict_survival_function(plain, times=[horizon])[inputs.index].iloc[0]
    blocks = (inputs.iloc[start : start + _BLOCK] for start in range(0, len(inputs), _BLOCK))
    curves = (curve for block in blocks for curve in model.predict_survival_function(block))
    return np.array([1 - _survival(curve, horizon) for curve in curves])


def _survival(curve: Any, horizon: float) -> float:
    _check_reach(horizon, curve.x[-1])
    step = np.searchsorted(curve.x, horizon, "right")
    return curve.y[step - 1] if step else 1.0


def _check_reach(horizon: float, last: float) -> None:
    if horizon > last:
        raise InputError(f"The horizon, {horizon:g}, is past the model's last time, {last:g}.")
    if last > MAX_YEARS:
        raise InputError(f"The model was fitted on times up to {last:g}. Fit it on years.")
