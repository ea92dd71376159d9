"""A result's tables: their one declaration, their protection by rounding, and their storage."""

from qvalidate.results.protection import protect
from qvalidate.results.result import Result, assemble
from qvalidate.results.rounding import Rounding
from qvalidate.results.store import load, write_tables
from qvalidate.results.tables import TableSpec, declare

__all__ = [
    "Result",
    "Rounding",
    "TableSpec",
    "assemble",
    "declare",
    "load",
    "protect",
    "write_tables",
]
