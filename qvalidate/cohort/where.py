"""`--where`: keep the people who meet conditions such as `age >= 40` or `site in a, b`."""

import operator
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype

from qvalidate.cohort.arrays import as_floats
from qvalidate.cohort.columns import Column
from qvalidate.cohort.finder import Finder
from qvalidate.cohort.labels import Labels, label_of, recoded
from qvalidate.cohort.screening.people import identifier_of
from qvalidate.cohort.values import column_values
from qvalidate.errors import InputError, suggestion

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|!=|==|=|<|>)\s*(.+?)\s*")
_MEMBERSHIP = re.compile(r"\s*([^<>=]+)\s+(in)\s+[(\[]?(.+?)[)\]]?\s*")
_LISTED = re.compile(r"""\s*("[^"]*"|'[^']*'|[^,]+)\s*(?:,|$)""")


def _unquoted(text: str) -> str:
    return re.sub(r"""^(["'`])(.*)\1$""", r"\2", text.strip())


def _parse(condition: str) -> tuple[str, str, list[str]]:
    found = _CONDITION.fullmatch(condition)
    listed = _MEMBERSHIP.fullmatch(condition)
    # A name may hold the word "in", and a listed label may hold a sign.
    if listed and (not found or re.match(r"""[("'\[]""", condition[listed.end(2) :].strip())):
        found = listed
    if not found:
        raise InputError(
            "--where takes COLUMN OP VALUE, with OP one of < <= = != >= > in, as in 'age >= 40'. "
            "Repeat the option for several conditions."
        )
    name, sign, value = found.groups()
    values = _LISTED.findall(value) if sign == "in" else [value]
    return _unquoted(name), sign, [*map(_unquoted, values)]


def named_in(condition: str) -> str:
    """The column that a condition is about."""
    return _parse(condition)[0]


def _numbers(texts: list[str]) -> list[float] | None:
    try:
        return [np.nan if label_of(text) is None else float(text) for text in texts]
    except ValueError:
        return None


def _is_among(values: pd.Series, texts: list[str], who: str) -> np.ndarray:
    numbers = _numbers(texts)
    if numbers is not None and (values.dtype.kind in "iuf" or is_bool_dtype(values.dtype)):
        found = values.to_numpy(float, na_value=np.nan)
        # Stata stores 0.1 in single precision.
        single = [float(np.float32(number)) for number in numbers if number % 1]
        return np.isin(found, numbers + single) | (np.isnan(found) & np.isnan(numbers).any())
    labels = Labels.of(values, f"{who} has too many different labels.")
    present = [(label or "").casefold() for label in labels.labels]
    wanted = {(label_of(text) or "").casefold() for text in texts}
    # A study file is checked against the header alone, which holds no values.
    if len(values) and wanted - {"", *present}:
        raise InputError(f"{who} lacks a value that is asked for. It holds {labels.quote()}.")
    return labels.per_row((label in wanted for label in present), "" in wanted, bool)


def matching(
    frame: pd.DataFrame,
    conditions: Iterable[str] | str | None,
    mapped: Mapping[str, Any] | None = None,
    recodes: Mapping[str, Mapping[Any, Any]] | None = None,
) -> dict[str, np.ndarray]:
    """Return each condition with the rows that meet it. The text is parsed, never run.

    Values are compared after `recodes`, in the file's own unit. A blank meets only `= NA`, and
    `!=` anything else.
    """
    finder, masks = Finder(frame, mapped or {}), {}
    for condition in [conditions] if isinstance(conditions, str) else conditions or ():
        name, sign, texts = _parse(condition)
        who, numbers = f"--where: column '{name}'", _numbers(texts)
        if (position := finder.find(name)) is None:
            raise InputError(
                f"--where: the table has no column '{name}'."
                + suggestion(name, map(str, frame.columns))
            )
        if frame.columns[position] in identifier_of(frame, finder.mapped):
            raise InputError(f"{who} identifies people, and the report would quote the condition.")
        wanted: Any = "attribute" if numbers is None else "number"
        values = column_values(frame, position, wanted, name, recodes)
        if recodes and name in recodes:
            values = recoded(values, recodes[name])
        if sign not in _ORDERS:
            masks[condition] = _is_among(values, texts, who) != (sign == "!=")
        elif numbers is None or np.isnan(numbers[0]):
            raise InputError(f"{who} can be compared by {sign} with one number only.")
        else:
            kind: Any = "time" if values.dtype.kind == "m" else "number"
            found = as_floats(values.reset_index(drop=True), Column(name, kind), who)[0]
            masks[condition] = _ORDERS[sign](found, numbers[0])
    return masks
