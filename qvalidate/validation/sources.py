"""Where risks come from: an equation, a column of predictions, or a user's fitted model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from qvalidate.cohort import Column, check_array
from qvalidate.equations import Equation, load_equation
from qvalidate.errors import InputError
from qvalidate.estimators.estimate import Array
from qvalidate.validation import fitted
from qvalidate.validation.settings import Settings

DEFAULT_HORIZON = 10.0


@dataclass(frozen=True)
class Source:
    """A model under validation. `predict` takes the typed inputs and a horizon.

    `columns` are read through the data dictionary. `features`, a fitted model's, are passed to it
    as the table has them. Without `time` the outcome is binary.
    """

    name: str
    kind: str
    predict: Callable[[pd.DataFrame, float], Array]
    columns: tuple[Column, ...] = ()
    features: tuple[Any, ...] = ()
    equation: Equation | None = None
    time: str | None = None
    event: str = ""
    horizons: tuple[float, ...] = ()
    takes_horizon: bool = True

    @property
    def inputs(self) -> list[str]:
        return [column.name for column in self.columns] + [*map(feature_name, self.features)]


def feature_name(feature: object) -> str:
    """A fitted model's input is kept apart from an equation's of the same name and other coding."""
    return f"{feature} (as fitted)"


def _from_equation(equation: Equation) -> Source:
    time, event = equation.time_column, equation.event_column or ""
    return Source(
        equation.name, "equation", equation.risk, equation.columns, (), equation, time, event
    )


def _from_column(name: str) -> Source:
    def predict(table: pd.DataFrame, _: float) -> Array:
        return table[name].to_numpy()

    return Source(name, "column", predict, (Column(name, "risk"),), takes_horizon=False)


def _from_fitted(name: str, model: Any) -> Source:
    features = fitted.features_of(model)

    def predict(table: pd.DataFrame, horizon: float) -> Array:
        inputs = table[[*map(feature_name, features)]].set_axis(features, axis=1)
        return check_array(
            fitted.predict(model, inputs, horizon), "risk", f"the prediction of {name}"
        )

    return Source(
        name,
        "fitted",
        predict,
        features=tuple(features),
        takes_horizon=not fitted.is_classifier(model),
    )


def _load(name: str | None, model: Any) -> Source:
    if isinstance(model, str | PathLike | Equation):
        source = _from_equation(load_equation(model))
        return replace(source, name=name or source.name)
    return _from_fitted(name or type(model).__name__, model)


def _with_outcome(source: Source, settings: Settings, usual: set[tuple[Any, str]]) -> Source:
    if settings.event:
        source = replace(source, time=settings.time, event=settings.event)
    elif not source.event:
        if len(usual) != 1:
            raise InputError(
                f"'{source.name}' needs an outcome. Give --time and --event, or --event alone for "
                "a binary outcome."
            )
        [(time, event)] = usual
        source = replace(source, time=time, event=event)
    return source


def _with_horizons(source: Source, settings: Settings, sources: list[Source]) -> Source:
    """By default, models of one outcome share a horizon, so that they can be compared."""
    alike = [other for other in sources if (other.time, other.event) == (source.time, source.event)]
    equation = next(filter(None, [source.equation, *(other.equation for other in alike)]), None)
    if settings.horizon:
        horizons = tuple(sorted(settings.horizon))
    elif equation:
        horizons = (equation.check_horizon(None),)
    else:
        timed = source.time or any(other.takes_horizon for other in alike)
        horizons = (DEFAULT_HORIZON if timed else np.nan,)
    if source.equation:
        horizons = tuple(map(source.equation.check_horizon, horizons))
    if len(horizons) > 1 and not (source.time and source.takes_horizon):
        holder = f"'{source.name}' gives risks for" if source.time else "A binary outcome has"
        raise InputError(f"{holder} one horizon. Give one --horizon.")
    if source.time is None and settings.censoring_covariate:
        raise InputError("A binary outcome has no censoring. Give --time with a covariate of it.")
    return replace(source, horizons=horizons)


def load_sources(model: Any, settings: Settings) -> list[Source]:
    """`model` is one model, a list of them, or a mapping from names to models."""
    if isinstance(model, Mapping):
        named: list[tuple[str | None, Any]] = [(str(name), one) for name, one in model.items()]
    elif isinstance(model, list | tuple):
        named = [(None, one) for one in model]
    else:
        named = [] if model is None else [(None, model)]
    sources = [*(_load(*pair) for pair in named), *map(_from_column, settings.risk)]
    if not sources:
        raise InputError(
            "Nothing to validate. Give --model, or --risk for a column of predictions."
        )
    names = [source.name for source in sources]
    names += [f"{name}_recalibrated" for name in names if settings.recalibrate]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two models are named '{repeated[0]}'. Give each once, or rename one.")
    usual = {(source.time, source.event) for source in sources if source.event}
    sources = [_with_outcome(source, settings, usual) for source in sources]
    return [_with_horizons(source, settings, sources) for source in sources]
