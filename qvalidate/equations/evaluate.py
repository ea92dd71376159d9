"""Evaluate one formula on arrays."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from qvalidate.cohort import Column
from qvalidate.equations.schema import Formula, Term


def _term_values(term: Term, variable: np.ndarray) -> np.ndarray:
    x = variable / term.scale
    # Products are several times faster than a general power.
    if term.power == 3:
        values = x * x * x
    elif term.power == -2:
        values = 1 / (x * x)
    else:
        values = x**term.power
    if term.log_power:
        values *= np.log(x) ** term.log_power
    values -= term.centre
    return values


class LinearPredictor:
    """A formula, arranged as a main sum plus each interacting term times a sum of its own.

    The sums are elementwise, not matrix products, so that two people with the same inputs get
    exactly the same risk wherever they stand in the table.
    """

    def __init__(self, formula: Formula, columns: Mapping[str, Column]) -> None:
        self.terms = formula.terms
        # Keyed by the term that multiplies the sum (None for the main one), then by variable.
        # A category has an effect for each level, and a last one, NaN, that code -1 picks.
        self.sums: dict[str | None, dict[str, np.ndarray]] = defaultdict(dict)

        def add(by: str | None, name: str, level: str | None, coefficient: float) -> None:
            if level is None:
                effect = np.array(coefficient)
            else:
                effect = np.append(
                    [coefficient * (x == level) for x in columns[name].levels], np.nan
                )
            self.sums[by][name] = self.sums[by].get(name, 0) + effect

        for name, coefficient in formula.coefficients.items():
            add(None, name, None, coefficient)
        for name, effects in formula.levels.items():
            for level, coefficient in effects.items():
                add(None, name, level, coefficient)
        for each in formula.interactions:
            add(each.term, each.other, each.level, each.coefficient)

        used = {name for effects in self.sums.values() for name in effects} | set(self.sums)
        self.inputs = {term.variable for term in self.terms.values()} | {
            name for name in used - set(self.terms) if name is not None
        }

    def __call__(self, inputs: Mapping[str, np.ndarray], size: int) -> np.ndarray:
        """Return the linear predictor. Categories come as codes; a missing input gives NaN."""
        values = dict(inputs)
        for name, term in self.terms.items():
            values[name] = _term_values(term, inputs[term.variable])
        total, product = np.zeros(size), np.empty(size)
        for by, effects in self.sums.items():
            part = np.zeros(size)
            for name, effect in effects.items():
                if effect.ndim:
                    part += effect.take(values[name])
                else:
                    part += np.multiply(values[name], effect, out=product)
            total += part if by is None else part * values[by]
        return total
