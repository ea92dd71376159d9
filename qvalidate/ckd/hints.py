"""The labels and keywords that the kidney modules' errors quote."""

from dataclasses import dataclass
from functools import wraps
from inspect import signature
from typing import Any, TypeVar, dataclass_transform

import pandas as pd

from qvalidate.cohort.labels import Labels
from qvalidate.errors import raise_problems, suggestion

_Class = TypeVar("_Class")


def _labels(values: pd.Series) -> Labels:
    return Labels.of(values, f"Column '{values.name}' has thousands of different labels.")


def counted(values: pd.Series) -> str:
    """Each label with its number of rows, unless the labels could identify people."""
    return _labels(values).quote() or "no values"


def recode(values: pd.Series, placeholder: str) -> str:
    """The option that gives each of these values a meaning, which is left for the user to say."""
    return _labels(values).recode_hint(str(values.name), placeholder)


@dataclass_transform(eq_default=False)
def estimator(cls: type[_Class]) -> type[_Class]:
    """Make a class's fields its scikit-learn parameters, and any other keyword an InputError."""
    assign = dataclass(eq=False, repr=False)(cls).__init__
    known = list(signature(cls).parameters)

    @wraps(assign)
    def checked(*arguments: Any, **keywords: Any) -> None:
        unknown = [name for name in keywords if name not in known]
        raise_problems([f"There is no option '{n}'.{suggestion(n, known)}" for n in unknown])
        assign(*arguments, **keywords)

    cls.__init__ = checked  # type: ignore[method-assign]
    return cls
