"""Hold a cohort's labels against those that a fitted model saw.

Formulas, encoders and boosted trees give an unseen label the reference level's risk, or that of a
missing value, and most say nothing.
"""

import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qvalidate.cohort.labels import Labels, label_of
from qvalidate.errors import InputError, raise_problems

_LISTED_LABELS = 10


class _Seen(NamedTuple):
    """A column's labels at fitting, and whether the model takes it only as a Categorical."""

    labels: list[Any]
    needs_category: bool = True


def feature_name(feature: object) -> str:
    """A fitted model's input is kept apart from an equation's of the same name and other coding."""
    return f"{feature} (as fitted)"


def is_lifelines(model: Any) -> bool:
    return hasattr(getattr(model, "regressors", None), "mappings")


def strata_of(model: Any) -> list[Any]:
    return list(np.ravel(getattr(model, "strata", None) or []).tolist())


def unwrapped(model: Any) -> Any:
    """The model that a search such as GridSearchCV chose, or else the model itself."""
    return unwrapped(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _seen_by_lifelines(model: Any, columns: pd.Index) -> dict[Any, _Seen]:
    seen = {}
    if strata := strata_of(model):
        # A parametric baseline keeps its strata in the first place, and Breslow's in the second.
        index = model.durations.index
        index = index if list(index.names) == strata else model.baseline_hazard_.columns
        levels = pd.DataFrame(index.tolist(), columns=strata)
        seen = {name: _Seen(levels[name].unique().tolist()) for name in strata}
    for formula in model.regressors.mappings.values():
        for term, (_, state) in getattr(formula, "encoder_state", {}).items():
            wrapped = re.fullmatch(r"C\(`?([^,`]+)`?(,.*)?\)", term)
            name = wrapped[1] if wrapped else term
            if "categories" in state and name in columns:
                seen[name] = _Seen(list(state["categories"]), needs_category=not wrapped)
    return seen


def _seen_by_lightgbm(booster: Any, inputs: pd.DataFrame) -> dict[Any, _Seen]:
    # It keeps the labels of each Categorical in turn, and the positions of the unordered ones.
    labels, names = booster.pandas_categorical or [], inputs.select_dtypes("category").columns
    if len(names) != len(labels):
        names = inputs.columns[booster.params.get("categorical_column", [])]
    return dict(zip(names, map(_Seen, labels), strict=True)) if len(names) == len(labels) else {}


def _seen_by_xgboost(booster: Any, inputs: pd.DataFrame) -> dict[Any, _Seen]:
    seen = {}
    if hasattr(booster, "get_categories") and "c" in (booster.feature_types or ()):
        stored = booster.get_categories(export_to_arrow=True).to_arrow() or ()
        seen = {name: _Seen(labels.to_pylist()) for name, labels in stored if labels is not None}
    if unknown := [name for name in inputs.select_dtypes("category") if name not in seen]:
        raise InputError(
            f"The XGBoost model holds no labels for '{unknown[0]}', and would go by their order. "
            "Give that column as the numbers that it was fitted on, or fit it on a pandas "
            "Categorical with XGBoost 3.1 or later."
        )
    return seen


def _seen_by(step: Any, inputs: pd.DataFrame) -> dict[Any, _Seen]:
    """The labels that one estimator, and none inside it, knows for the columns of its input."""
    if is_lifelines(step):
        return _seen_by_lifelines(step, inputs.columns)
    if hasattr(getattr(step, "booster_", None), "pandas_categorical"):
        return _seen_by_lightgbm(step.booster_, inputs)
    if hasattr(step, "get_booster"):
        return _seen_by_xgboost(step.get_booster(), inputs)
    categories = getattr(step, "categories_", {})
    if isinstance(categories, Mapping):  # scikit-survival's encoder
        return {name: _Seen(list(labels)) for name, labels in categories.items()}
    return {
        name: _Seen(labels.tolist(), needs_category=False)
        for name, labels in zip(inputs.columns, categories, strict=True)
    }


def _unseen(values: pd.Series, seen: _Seen) -> list[Any]:
    known = set(seen.labels)
    return [label for label in values.dropna().unique().tolist() if label not in known]


def with_fitted_categories(model: Any, inputs: pd.DataFrame) -> pd.DataFrame:
    """Give each column of labels the types and order that it had at fitting. New ones go last."""
    while hasattr(model, "steps"):
        model = unwrapped(model.steps[0][1])
    inputs = inputs.copy(deep=False)
    for name, seen in _seen_by(model, inputs).items():
        labels = [*seen.labels, *_unseen(inputs[name], seen)]
        # Flags arrive as floats, and pandas does not take 1.0 for the category True.
        values = inputs[name].astype(object).map({label: label for label in labels})
        inputs[name] = pd.Categorical(values, labels) if seen.needs_category else values
    return inputs


def _as_table(output: Any, before: pd.DataFrame) -> pd.DataFrame | None:
    """A step's output, under its input's names if it is as wide. A sparse one has no labels."""
    if isinstance(output, np.ndarray) and output.ndim == 2:
        return pd.DataFrame(
            output, columns=before.columns if output.shape == before.shape else None
        )
    return output if isinstance(output, pd.DataFrame) else None


def _steps(model: Any, inputs: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Each estimator inside `model`, with the table that reaches it."""
    model = unwrapped(model)
    yield model, inputs
    table: pd.DataFrame | None = inputs
    for _, step in getattr(model, "steps", ()):
        if table is not None:
            yield from _steps(step, table)
            if step is not model.steps[-1][1] and hasattr(step, "transform"):
                table = _as_table(step.transform(table), table)
    for _, step, columns in getattr(model, "transformers_", ()):
        from sklearn.utils import _safe_indexing  # Public, despite its name.

        if not isinstance(step, str) and np.size(columns):
            part = pd.DataFrame(_safe_indexing(inputs, columns, axis=1))
            yield from _steps(step, part) if part.shape[1] else ()
    members = [
        *(step for _, step in getattr(model, "transformer_list", ())),
        *getattr(model, "named_estimators_", {}).values(),
        *(one.estimator for one in getattr(model, "calibrated_classifiers_", ())),
    ]
    if hasattr(model, "best_threshold_"):
        members.append(model.estimator_)
    if hasattr(model, "is_categorical_"):  # Histogram gradient boosting has its own encoder.
        members.append(getattr(model, "_preprocessor", None))
    for member in members:
        yield from _steps(member, inputs)


def _problem(model: str, name: Any, values: pd.Series, unseen: list[Any], seen: _Seen) -> str:
    labels = Labels.of(values, f"Column '{name}' has thousands of labels that {model} never saw.")
    found = labels.quote([label_of(label) or "" for label in unseen]) or "text for a missing value"
    known = repr(seen.labels)[1:-1] if len(seen.labels) <= _LISTED_LABELS else "other labels"
    return (
        f"Column '{name}' holds {found}, which {model} never saw: it was fitted on {known}. "
        f"Say which each is with recode={{{feature_name(name)!r}: {{OLD: NEW}}}}, where None means "
        "missing. Recode a label as itself to confirm that the model should take it as it is."
    )


def check_labels(
    name: str, model: Any, inputs: pd.DataFrame, confirmed: Collection[tuple[Any, str | None]]
) -> None:
    """Refuse the labels that `model` never saw, except those `confirmed` by column and label."""
    problems = []
    for step, table in _steps(model, inputs):
        for column, seen in _seen_by(step, table).items():
            unseen = _unseen(table[column], seen)
            if unseen := [label for label in unseen if (column, label_of(label)) not in confirmed]:
                problems.append(_problem(name, column, table[column], unseen, seen))
    raise_problems(list(dict.fromkeys(problems)))


@contextmanager
def unseen_terms_refused(confirmed: bool) -> Iterator[None]:
    """Make an error of a formula's warning about an unseen level, as of `C(age // 10)`."""
    with warnings.catch_warnings():
        warnings.filterwarnings("default" if confirmed else "error", "Data has categories outside")
        yield
