"""A risk equation: its description, its input rules and its risks."""

from collections.abc import Iterator, Mapping
from numbers import Real

import numpy as np
import pandas as pd

from qvalidate.cohort import Column, dictionary
from qvalidate.equations.evaluate import LinearPredictor
from qvalidate.equations.schema import EquationFile, Input
from qvalidate.errors import InputError

# People are scored in blocks whose arrays stay in the processor's cache.
_BLOCK = 16384


def _range_text(rule: Input) -> str:
    upper = f"under {rule.below:g}" if rule.below is not None else None
    upper = f"{rule.max:g}" if rule.max is not None else upper
    if rule.min is None:
        return f"the range up to {upper}"
    return f"{rule.min:g} to {upper}" if upper else f"the range from {rule.min:g}"


def _outside(values: np.ndarray, rule: Input) -> np.ndarray:
    mask = np.zeros(len(values), bool)
    for bound, beyond in (
        (rule.min, np.less),
        (rule.max, np.greater),
        (rule.below, np.greater_equal),
    ):
        if bound is not None:
            mask |= beyond(values, bound)
    return mask


class Equation:
    """A Cox-type risk equation. Get one from `load_equation`.

    Its methods take a typed table, as `select_columns(cohort, equation.columns)` returns it.
    `required` names the predictors that are never imputed, and `exclusions` the flags that mark
    people for whom the equation is not meant.
    """

    def __init__(self, file: EquationFile, columns: Mapping[str, Column]) -> None:
        self.name = file.name
        self.title = file.title or file.name
        self.outcome = file.outcome
        self.source = file.source
        self.notice = file.notice
        self.time_column = file.time_column
        self.event_column = file.event_column
        self.exclusions = file.exclusions
        self.default_threshold = file.default_threshold
        self.horizons = tuple(sorted(next(iter(file.sexes.values())).baseline_survival))

        needs_sex = "all" not in file.sexes or any(column.sex for column in columns.values())
        self._columns = ({"sex": dictionary()["sex"]} if needs_sex else {}) | dict(columns)
        self.columns = tuple(self._columns.values())
        self.required = tuple(dict.fromkeys([*file.required, *["sex"] * needs_sex]))
        self._rules = file.inputs
        self.defaulted = tuple(name for name, rule in file.inputs.items() if rule.if_missing)
        self._ranged = {
            name: rule
            for name, rule in file.inputs.items()
            if (rule.min, rule.max, rule.below) != (None, None, None)
        }
        self._formulas = file.sexes
        self._predictors = {sex: LinearPredictor(f, columns) for sex, f in file.sexes.items()}

    def __repr__(self) -> str:
        return f"<Equation {self.name}: {self.title}>"

    def check_horizon(self, horizon: float | None) -> float:
        """Return the horizon in years. The default is 10, or the equation's only horizon."""
        if horizon is None:
            horizon = self.horizons[0] if len(self.horizons) == 1 else 10
        if (
            isinstance(horizon, bool)
            or not isinstance(horizon, Real)
            or horizon not in self.horizons
        ):
            years = ", ".join(f"{year:g}" for year in self.horizons)
            raise InputError(
                f"{self.title} has no baseline survival for a horizon of {horizon} years. "
                f"Give --horizon one of: {years}."
            )
        return float(horizon)

    def _raw(self, frame: pd.DataFrame, name: str) -> np.ndarray:
        """Return a number or flag as floats, and a category as codes in the equation's order."""
        column = self._columns[name]
        if column.kind != "category":
            return frame[name].to_numpy(np.float64)
        values = frame[name].astype("category").array
        if tuple(values.categories) != column.levels:
            values = values.set_categories(column.levels)
        return values.codes

    def _is_sex(self, frame: pd.DataFrame, sex: str) -> np.ndarray:
        return self._raw(frame, "sex") == self._columns["sex"].levels.index(sex)

    def _ruled(self, frame: pd.DataFrame, name: str) -> np.ndarray:
        """Return an input after every rule but its range."""
        values, column = self._raw(frame, name), self._columns[name]
        rule = self._rules.get(name)
        if rule and rule.round_down:
            values = np.floor(values)
        if rule and rule.if_missing is not None:
            values = np.where(values < 0, column.levels.index(rule.if_missing), values)
        if rule and rule.overridden_by:
            values = np.where(
                (values == 1) & (self._raw(frame, rule.overridden_by) == 1), 0, values
            )
        if column.sex:
            values = np.where(
                self._is_sex(frame, "male" if column.sex == "female" else "female"), 0, values
            )
        return values

    def apply_input_rules(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the table after the rules that come before imputation. Nothing is clamped.

        For the built-in equations: age is rounded down, unstated ethnicity is white, both types of
        diabetes are type 2, and a flag that does not apply to a person's sex is 0.
        """
        ruled = frame.copy(deep=False)
        for name, rule in self._rules.items():
            column = self._columns[name]
            if rule.if_missing is not None:
                ruled[name] = pd.Categorical.from_codes(self._ruled(frame, name), column.levels)
            elif rule.round_down or rule.overridden_by or column.sex:
                ruled[name] = self._ruled(frame, name)
        return ruled

    def _beyond_range(
        self, frame: pd.DataFrame, action: str
    ) -> Iterator[tuple[str, str, np.ndarray]]:
        for name, rule in self._ranged.items():
            if rule.outside == action:
                yield name, _range_text(rule), _outside(self._ruled(frame, name), rule)

    def out_of_range(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return, for each range outside which there is no score, who is outside it."""
        return {
            f"{name} outside {text}": mask
            for name, text, mask in self._beyond_range(frame, "no_score")
        }

    def missing(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return, for each predictor, who lacks a value that the equation needs."""
        values = {name: self._ruled(frame, name) for name in self._columns}
        return {
            name: values[name] < 0 if column.kind == "category" else np.isnan(values[name])
            for name, column in self._columns.items()
        }

    def adjusted(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return, for each change that the input rules make, whose value it changes."""
        masks = {
            f"{name} clamped to {text}": mask
            for name, text, mask in self._beyond_range(frame, "clamp")
        }
        for name, rule in self._rules.items():
            if rule.if_missing is not None:
                masks[f"missing {name} taken as {rule.if_missing}"] = self._raw(frame, name) < 0
            if other := rule.overridden_by:
                both = (self._raw(frame, name) == 1) & (self._raw(frame, other) == 1)
                masks[f"both {name} and {other} taken as {other}"] = both
        return masks

    def adjustments(self, frame: pd.DataFrame) -> dict[str, int]:
        """Count the people whom each input rule changes. Call it before `apply_input_rules`."""
        counts = {text: int(np.count_nonzero(mask)) for text, mask in self.adjusted(frame).items()}
        return {text: count for text, count in counts.items() if count}

    def risk(self, frame: pd.DataFrame, horizon: float | None = None) -> np.ndarray:
        """Return each person's risk by `horizon` years, with all the input rules applied.

        It is NaN for anyone who lacks an input or is outside the equation's range.
        """
        horizon = self.check_horizon(horizon)
        inputs = {name: self._ruled(frame, name) for name in self._rules}
        for name, rule in self._ranged.items():
            if rule.outside == "clamp":
                inputs[name] = np.clip(inputs[name], rule.min, rule.max)
        eligible = np.ones(len(frame), bool)
        for mask in self.out_of_range(frame).values():
            eligible &= ~mask

        risk = np.full(len(frame), np.nan)
        for sex, predictor in self._predictors.items():
            people = np.flatnonzero(
                eligible if sex == "all" else eligible & self._is_sex(frame, sex)
            )
            log_survival = np.log(self._formulas[sex].baseline_survival[horizon])
            for start in range(0, len(people), _BLOCK):
                rows = people[start : start + _BLOCK]
                block = {name: inputs[name][rows] for name in predictor.inputs}
                # A user's term may be undefined for some value, as ln(0) is: that gives no score.
                with np.errstate(all="ignore"):
                    linear = predictor(block, len(rows))
                    linear[np.isinf(linear)] = np.nan
                    risk[rows] = -np.expm1(log_survival * np.exp(linear))
        return risk
