"""Counts that add up to one another: which can be published without revealing a small one?

Counts are offered in order of importance. One is refused if, with all that is already known, it
would fix a small count by any chain of sums and differences, or leave a sum with a small rest.
The reader's knowledge is kept by sparse Gaussian elimination, so the first test is exact.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from qvalidate.estimators.estimate import Array
from qvalidate.report.disclosure.cells import TOLERANCE, is_small

# Arithmetic modulo a prime is exact, where floats would drift and fractions would be slow.
_PRIME = 2**31 - 1
# A combination of free cells: each one's coefficient.
Terms = dict[int, int]


class Ledger:
    """Declare every `cell` and `add_sum`, then `publish`. Zeros are taken to be known."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.values: list[float] = []
        self._sums: list[tuple[int, list[int]]] = []

    def cell(self, value: float) -> int:
        """A number of people, whether or not any table shows it."""
        self.values.append(float(value))
        return len(self.values) - 1

    def add_sum(self, total: int, parts: Iterable[int]) -> None:
        """`parts` share nobody and lie within `total`. Whoever is left over is a cell too."""
        parts = list(parts)
        rest = self.values[total] - sum(self.values[part] for part in parts)
        if rest < -TOLERANCE:
            raise ValueError("The parts of a sum exceed its total.")
        self._sums.append((total, [*parts, self.cell(rest)] if rest > TOLERANCE else parts))

    def publish(self, order: Iterable[int]) -> Array:
        """Which cells are safe to show, when those in `order` are preferred in that order."""
        values = np.array(self.values)
        small = is_small(values, self.limit)
        if not small.any():
            return np.ones(len(values), bool)
        # Short sums first, since they keep the terms of long ones short.
        reader = _Reader(self.values, sorted(self._sums, key=lambda one: len(one[1])))
        for cell in order:
            if reader.terms[cell]:
                revealed = reader.follows_from(cell)
                if not small[revealed].any() and not reader.leaves_few(revealed, self.limit):
                    reader.learn(cell, revealed)
        return np.array([not terms for terms in reader.terms]) & ~small


class _Reader:
    """Each cell in terms of cells that the reader is free to vary. No terms means known."""

    def __init__(self, values: list[float], sums: list[tuple[int, list[int]]]) -> None:
        self.values = values
        self.terms: list[Terms] = [{at: 1} if v > TOLERANCE else {} for at, v in enumerate(values)]
        self._users = [set(terms) for terms in self.terms]
        self._totals = [total for total, _ in sums]
        self._sums_of: dict[int, list[int]] = defaultdict(list)
        self._parts = [[part for part in parts if self.terms[part]] for _, parts in sums]
        self._unknown = [len(parts) for parts in self._parts]
        self._rest = [values[total] for total in self._totals]
        for at, (total, parts) in enumerate(zip(self._totals, self._parts, strict=True)):
            for cell in (total, *parts):
                self._sums_of[cell].append(at)
            equation = {free: -factor for free, factor in self.terms[total].items()}
            for part in parts:
                for free, factor in self.terms[part].items():
                    equation[free] = equation.get(free, 0) + factor
            self._eliminate({k: v % _PRIME for k, v in equation.items() if v % _PRIME})

    def _pivot(self, terms: Terms) -> int:
        # The least used keeps terms short, and the smallest is the last that will be published.
        return min(terms, key=lambda free: (len(self._users[free]), self.values[free]))

    def _eliminate(self, equation: Terms) -> None:
        if not equation:
            return
        pivot = self._pivot(equation)
        inverse = pow(equation[pivot], -1, _PRIME)
        for cell in list(self._users[pivot]):
            terms = self.terms[cell]
            multiple = terms[pivot] * inverse
            for free, factor in equation.items():
                if left := (terms.get(free, 0) - multiple * factor) % _PRIME:
                    terms[free] = left
                    self._users[free].add(cell)
                else:
                    del terms[free]
                    self._users[free].discard(cell)

    def follows_from(self, cell: int) -> list[int]:
        """The cells that knowing this one would fix: those whose terms are a multiple of its."""
        own = self.terms[cell]
        pivot = self._pivot(own)
        return [
            other
            for other in self._users[pivot]
            if len(terms := self.terms[other]) == len(own)
            and not any(
                (terms.get(free, 0) * own[pivot] - factor * terms[pivot]) % _PRIME
                for free, factor in own.items()
            )
        ]

    def _after(self, revealed: list[int]) -> dict[int, tuple[int, float]]:
        """For each sum that is touched, how many parts would stay unknown, and their total."""
        changed: dict[int, tuple[int, float]] = {}
        for cell in revealed:
            for at in self._sums_of[cell]:
                unknown, rest = changed.get(at, (self._unknown[at], self._rest[at]))
                is_part = cell != self._totals[at]
                changed[at] = unknown - is_part, rest - is_part * self.values[cell]
        return changed

    def leaves_few(self, revealed: list[int], limit: int) -> bool:
        for at, (unknown, rest) in self._after(revealed).items():
            total = self._totals[at]
            # A listed group holds someone, so six people in six groups are one in each.
            one_each = 0 < unknown < len(self._parts[at]) and rest == unknown
            if (is_small(rest, limit) or one_each) and (not self.terms[total] or total in revealed):
                return True
        return False

    def learn(self, cell: int, revealed: list[int]) -> None:
        for at, state in self._after(revealed).items():
            self._unknown[at], self._rest[at] = state
        self._eliminate(dict(self.terms[cell]))


def safe_parts(counts: Sequence[float] | Array, limit: int) -> Array:
    """Which of these counts can be shown beside their total. Larger ones are preferred."""
    ledger = Ledger(limit)
    parts = [ledger.cell(count) for count in counts]
    total = ledger.cell(sum(counts))
    ledger.add_sum(total, parts)
    return ledger.publish([total, *sorted(parts, key=lambda at: -ledger.values[at])])[parts]
