"""Score a cohort with one equation or several."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from qvalidate.checks import as_list
from qvalidate.cohort import Column, as_frame, select_columns
from qvalidate.cohort.settings import Pairs
from qvalidate.equations.equation import Equation
from qvalidate.equations.load import load_equation
from qvalidate.errors import InputError
from qvalidate.output import StrPath

Model = StrPath | Equation


def load_equations(models: Model | Iterable[Model]) -> list[Equation]:
    """Load one model or several, which must have different names."""
    equations = [load_equation(model) for model in as_list(models)]
    names = [equation.name for equation in equations]
    if not names:
        raise InputError("Give at least one model.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two models are named '{repeated[0]}'. Give each model once.")
    return equations


def predictor_columns(equations: Sequence[Equation]) -> list[Column]:
    """Return the predictors of all the equations, which must agree on what each column holds."""
    columns: dict[str, Column] = {}
    for equation in equations:
        for column in equation.columns:
            first = columns.setdefault(column.name, column)
            if (first.kind, first.unit, {*first.levels}) != (
                column.kind,
                column.unit,
                {*column.levels},
            ):
                raise InputError(
                    f"The models give '{column.name}' different kinds, units or levels. "
                    f"Rename that input in the equation file, and point to its column with --map."
                )
    return list(columns.values())


def notices(equations: Iterable[Equation]) -> str:
    """Return the text that has to go with these equations' scores."""
    return "\n".join(dict.fromkeys(equation.notice for equation in equations if equation.notice))


def score(
    cohort: Any,
    model: Model | Iterable[Model],
    horizon: float | None = None,
    *,
    map: Pairs = None,
    assume: Pairs = None,
    recode: Pairs = None,
    unit: Pairs = None,
    where: str | Sequence[str] | None = None,
) -> Any:
    """Return each person's predicted risk, from 0 to 1, as a Series on the cohort's index.

    `cohort` is a pandas or Polars table, or a path. `model` is a built-in equation's name or the
    path of an equation file; a list of them gives a DataFrame with a column for each. `horizon` is
    in years, 10 by default. `map`, `assume`, `recode`, `unit` and `where` are those of `validate`.

    The risk is NaN for anyone who lacks a predictor or is outside the equation's range. The
    result's `attrs["notice"]` holds the notice that has to go with the scores.
    """
    equations = load_equations(model)
    for equation in equations:
        equation.check_horizon(horizon)
    frame = as_frame(cohort)
    columns = predictor_columns(equations)
    reading = {"map": map, "assume": assume, "recode": recode, "unit": unit, "where": where}
    typed = select_columns(frame, columns, **reading)
    risks = pd.DataFrame({e.name: e.risk(typed, horizon) for e in equations}, index=typed.index)
    risks = risks.reindex(pd.RangeIndex(len(frame))).set_axis(frame.index)
    result = risks.iloc[:, 0] if isinstance(model, str | PathLike | Equation) else risks
    result.attrs["notice"] = notices(equations)
    return result
