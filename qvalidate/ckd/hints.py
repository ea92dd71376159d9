"""Parts of error messages, written so that they can be pasted into a command."""

import shlex
from collections.abc import Callable, Iterable
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

import pandas as pd

from qvalidate.cohort.labels import Labels, label_of
from qvalidate.errors import raise_problems, suggestion

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")
_MOST_LISTED = 10


def option(name: str, value: object) -> str:
    """The option and its value as a shell needs them."""
    joint = "=" if str(value).startswith("-") else " "
    return f"--{name}{joint}{shlex.quote(str(value))}"


def _counts(values: pd.Series) -> dict[str, int]:
    """The rows with each label, or nothing if the labels could identify people."""
    if values.nunique() > _MOST_LISTED:
        return {}
    found = Labels.of(values, "")
    stated = [label for label in found.labels if label is not None]
    if any(repr(label) != found.quote([label]) for label in stated):
        return {}
    return values.map(label_of).astype(object).value_counts().sort_index().to_dict()


def counted(values: pd.Series) -> str:
    """Each label with its number of rows."""
    listed = [f"'{x}' ({n:,} row{'s' * (n > 1)})" for x, n in _counts(values).items()]
    return ", ".join(listed) or f"{values.nunique():,} different values ({values.count():,} rows)"


def recode(values: pd.Series, placeholder: str) -> str:
    """The option that gives each of these values a meaning, which is left for the user to say."""
    changes = ",".join(f"{label}={placeholder}" for label in _counts(values) or ["OLD"])
    return option("recode", f"{values.name}:{changes}")


def refuses_unknown_keywords(
    others: Iterable[str] = (),
) -> Callable[[Callable[_Arguments, _Returned]], Callable[_Arguments, _Returned]]:
    """Make a keyword that is neither in the signature nor in `others` an InputError."""

    def decorate(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
        parameters = signature(function).parameters.values()
        known = [*(p.name for p in parameters if p.kind is not p.VAR_KEYWORD), *others]

        @wraps(function)
        def checked(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Returned:
            unknown = [name for name in keywords if name not in known]
            raise_problems([f"There is no option '{n}'.{suggestion(n, known)}" for n in unknown])
            return function(*arguments, **keywords)

        return checked

    return decorate
