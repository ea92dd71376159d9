"""Load a built-in equation or a user's equation file, and check that its parts fit together."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files
from os import PathLike
from typing import Any

from qvalidate.checks import check_format_version, parse
from qvalidate.cohort import Column, dictionary
from qvalidate.cohort.labels import label_of, spelling_key
from qvalidate.equations.equation import Equation
from qvalidate.equations.evaluate import LinearPredictor
from qvalidate.equations.schema import FORMAT_VERSION, EquationFile, Formula, Input
from qvalidate.errors import InputError, collecting, raise_problems, suggestion
from qvalidate.output import StrPath, expanded

BUILT_IN = ("qrisk3", "qdiabetes", "qdiabetes_a", "qdiabetes_b", "qdiabetes_c", "qstroke")

NOTICE = (
    "The QRISK3, QDiabetes and QStroke equations are ClinRisk Ltd's, and QRISK is a registered "
    "trademark. qvalidate is an independent implementation. You must check its scores against the "
    "originals at https://qrisk.org, https://qdiabetes.org and https://qstroke.org, where "
    "ClinRisk's disclaimers are: a wrong implementation can lead to wrong treatment. "
    "qvalidate is for research and is not a medical device."
)


def _column(name: str, given: Input) -> Column:
    stated = given.model_dump(include={"kind", "title", "unit", "levels", "sex"}, exclude_none=True)
    known = dictionary().get(name)
    if known is None or known.kind not in ("number", "flag", "category"):
        return replace(Column(name, "category" if given.levels else "number"), **stated)
    column = replace(known, **stated)
    if (column.kind, column.unit) != (known.kind, known.unit):
        # The dictionary's ranges hold only in its own unit.
        return replace(Column(name, column.kind, known.title), **stated)
    return column


def _input_problems(rule: Input, column: Column, columns: Mapping[str, Column]) -> Iterator[str]:
    spellings = {spelling_key(level) for level in column.levels if label_of(level)}
    upper = rule.max if rule.below is None else rule.below
    if column.kind != "number" and (rule.round_down or (rule.min, upper) != (None, None)):
        yield "only a number can have a range or be rounded down"
    if rule.max is not None and rule.below is not None:
        yield "give max or below, not both"
    if rule.min is not None and upper is not None and rule.min >= upper:
        yield "min must be less than the upper end of the range"
    if rule.outside == "clamp" and rule.below is not None:
        yield "a range that clamps needs max, not below"
    if (column.kind == "category") != (len(spellings) == len(column.levels) >= 2):
        yield "a category, and nothing else, has two or more levels, all different and none NA"
    if rule.if_missing is not None and rule.if_missing not in column.levels:
        yield "if_missing must be a level of a category"
    if column.sex and column.kind != "flag":
        yield "only a flag can apply to one sex"
    if rule.overridden_by:
        other = columns.get(rule.overridden_by, column)
        if other is column or (column.kind, other.kind) != ("flag", "flag"):
            yield "overridden_by joins a flag to another flag among the inputs"


def _formula_problems(formula: Formula, columns: Mapping[str, Column]) -> Iterator[str]:
    def unknown(name: str, known: Any, what: str) -> Iterator[str]:
        if name not in known:
            yield f"'{name}' is not {what}.{suggestion(name, known)}"

    numbers = [name for name, column in columns.items() if column.kind == "number"]
    levels = {name: column.levels for name, column in columns.items() if column.kind == "category"}
    values = [*formula.terms, *(name for name in columns if name not in levels)]
    a_value = "a term, or a number or flag among the inputs"
    for name, term in formula.terms.items():
        yield from unknown(term.variable, numbers, "a number among the inputs")
        if name in columns and name != term.variable:
            yield f"the term '{name}' has the name of another input."
    for name in formula.coefficients:
        yield from unknown(name, values, a_value)
    for name, effects in formula.levels.items():
        yield from unknown(name, levels, "a category among the inputs")
        if name in levels and set(effects) != set(levels[name]):
            yield f"levels.{name} needs exactly {', '.join(levels[name])}; give the reference 0."
    for each in formula.interactions:
        yield from unknown(each.term, values, a_value)
        if each.level is None:
            yield from unknown(each.other, values, f"{a_value} (a category needs a level)")
        else:
            yield from unknown(each.level, levels.get(each.other, ()), f"a level of '{each.other}'")
    used = {*formula.coefficients, *(n for i in formula.interactions for n in (i.term, i.other))}
    yield from (
        f"the term '{name}' has no coefficient." for name in formula.terms if name not in used
    )
    survival = [value for _, value in sorted(formula.baseline_survival.items())]
    if survival != sorted(survival, reverse=True):
        yield "baseline_survival rises with time; it is survival, not risk."


def _problems(file: EquationFile, columns: Mapping[str, Column]) -> Iterator[str]:
    if set(file.sexes) not in ({"all"}, {"female", "male"}):
        yield "sexes: give both female and male, or all alone."
    if len({frozenset(formula.baseline_survival) for formula in file.sexes.values()}) > 1:
        yield "sexes: both need baseline_survival for the same years."
    for name, rule in file.inputs.items():
        yield from (f"inputs.{name}: {p}." for p in _input_problems(rule, columns[name], columns))
    for sex, formula in file.sexes.items():
        yield from (f"sexes.{sex}: {p}" for p in _formula_problems(formula, columns))
    for name in file.required:
        if name not in columns and (name != "sex" or "all" in file.sexes):
            yield f"required: '{name}' is not among the inputs."
    for name in (file.time_column, file.event_column, *file.exclusions):
        if name in columns:
            yield f"'{name}' cannot be both an input and an outcome or exclusion."


def _unused_inputs(file: EquationFile, columns: Mapping[str, Column]) -> Iterator[str]:
    used = set().union(*(LinearPredictor(f, columns).inputs for f in file.sexes.values()))
    for name in columns:
        if name not in used and (name != "sex" or "all" in file.sexes):
            yield f"inputs.{name}: no formula uses it."


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # JSON parsers keep the last of two equal keys, which would lose a coefficient unseen.
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"'{key}' is given twice")
    return dict(pairs)


def _parse(content: bytes, origin: StrPath, **overrides: str) -> Equation:
    try:
        data = json.loads(content, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise InputError(f"{origin} is not a valid JSON equation file: {error}.") from None
    if not isinstance(data, dict):
        raise InputError(f"{origin} must hold one JSON object; see docs/equations.md.")
    check_format_version(origin, data.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
    problems: list[str] = []
    with collecting(problems):
        file = parse(EquationFile, data | overrides, "key")
        columns = {name: _column(name, given) for name, given in file.inputs.items()}
        problems += list(_problems(file, columns)) or _unused_inputs(file, columns)
    raise_problems([f"{origin}: {problem}" for problem in dict.fromkeys(problems)])
    return Equation(file, columns)


@cache
def _built_in(name: str) -> Equation:
    stem = "qdiabetes_c" if name == "qdiabetes" else name
    content = (files("qvalidate.equations") / "data" / f"{stem}.json").read_bytes()
    return _parse(content, name, name=name, notice=NOTICE)


def load_equation(model: StrPath | Equation) -> Equation:
    """Return the built-in equation of this name, or the one in the JSON file at this path."""
    if isinstance(model, Equation):
        return model
    if isinstance(model, str) and model.lower() in BUILT_IN:
        return _built_in(model.lower())
    if isinstance(model, str | PathLike) and expanded(model).is_file():
        return _parse(expanded(model).read_bytes(), model)
    raise InputError(
        f"The model '{model}' is neither an equation file nor one of {', '.join(BUILT_IN)}."
        + suggestion(str(model).lower(), BUILT_IN)
    )
