"""The labels and keywords that the kidney modules' errors quote."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

import pandas as pd

from qvalidate.cohort.labels import Labels
from qvalidate.errors import raise_problems, suggestion

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


def _labels(values: pd.Series) -> Labels:
    return Labels.of(values, f"Column '{values.name}' has thousands of different labels.")


def counted(values: pd.Series) -> str:
    """Each label with its number of rows, unless the labels could identify people."""
    return _labels(values).quote() or "no values"


def recode(values: pd.Series, placeholder: str) -> str:
    """The option that gives each of these values a meaning, which is left for the user to say."""
    return _labels(values).recode_hint(str(values.name), placeholder)


def refuses_unknown_keywords(
    function: Callable[_Arguments, _Returned],
) -> Callable[_Arguments, _Returned]:
    """Make a keyword that is not in the signature an InputError."""
    known = list(signature(function).parameters)

    @wraps(function)
    def checked(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Returned:
        unknown = [name for name in keywords if name not in known]
        raise_problems([f"There is no option '{n}'.{suggestion(n, known)}" for n in unknown])
        return function(*arguments, **keywords)

    return checked
