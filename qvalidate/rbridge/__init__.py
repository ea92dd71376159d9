"""R as a referee and as an alternative imputer. Nothing else in qvalidate needs R."""

from qvalidate.rbridge.incidence import aalen_johansen
from qvalidate.rbridge.session import RError, available, call, problem, require, versions

__all__ = ["RError", "aalen_johansen", "available", "call", "problem", "require", "versions"]
