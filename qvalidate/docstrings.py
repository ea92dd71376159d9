"""Passages that several docstrings share. They are written once, in docstrings.toml."""

import inspect
import tomllib
from importlib.resources import files
from string import Template
from typing import TypeVar

Documented = TypeVar("Documented")

_PASSAGES = tomllib.loads(files("qvalidate").joinpath("docstrings.toml").read_text("utf-8"))


def with_passages(function: Documented) -> Documented:
    """Replace each `$name` in the docstring by its passage, so that `help()` shows it whole."""
    function.__doc__ = Template(inspect.getdoc(function) or "").substitute(_PASSAGES)
    return function
