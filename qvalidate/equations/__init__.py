"""Risk equations as data, and the one evaluator that scores people with them."""

from qvalidate.equations.equation import Equation
from qvalidate.equations.load import BUILT_IN, NOTICE, load_equation
from qvalidate.equations.scoring import score

__all__ = ["BUILT_IN", "NOTICE", "Equation", "load_equation", "score"]
