"""Weighted sums over pairs of a case and another person, without visiting the pairs.

A pair scores 1 if the case has the higher risk, and a half if the risks tie. Each function takes
a weight per case and a weight per person, and returns two arrays: for each case the score times
the people's weights, summed; and for each person the score times the cases' weights, summed.
"""

import numpy as np

from qvalidate.estimators.estimate import Array
from qvalidate.estimators.timeline import tail_sums


def _running(values: Array) -> Array:
    """The sums of the first 0, 1, ... n values."""
    sums = np.zeros(len(values) + 1, dtype=np.result_type(values, np.intp))
    np.cumsum(values, out=sums[1:])
    return sums


class Pairs:
    """The pairs among people sorted by `risk`, of whom those at positions `cases` are cases."""

    def __init__(self, risk: Array, cases: Array) -> None:
        self._n = len(risk)
        self._cases = cases
        # Each case's run of tied risks. Ties are rare, so only those cases are searched for.
        self._first, self._end = cases.copy(), cases + 1
        own = risk[cases]
        tied = np.flatnonzero(
            (own == risk[np.maximum(cases - 1, 0)]) | (own == risk.take(cases + 1, mode="clip"))
        )
        self._first[tied] = np.searchsorted(risk, own[tied], "left")
        self._end[tied] = np.searchsorted(risk, own[tied], "right")

    def all(self, case_weight: Array, person_weight: Array) -> tuple[Array, Array]:
        """Over every pair."""
        below = _running(person_weight)
        per_case = (below[self._first] + below[self._end]) / 2
        # Going up through the people, a case's score drops by a half at each end of its run.
        edges = np.concatenate([self._first, self._end])
        order = np.argsort(edges, kind="stable")
        levels = np.append(tail_sums(np.tile(case_weight / 2, 2)[order]), 0.0)
        return per_case, np.repeat(levels, np.diff(edges[order], prepend=0, append=self._n))

    def outlived(
        self, case_weight: Array, case_key: Array, people: Array, weight: Array, key: Array
    ) -> tuple[Array, Array]:
        """Over pairs with one of `people` (positions) whose key is above the case's."""
        keys = int(max(case_key.max(), key.max(initial=0))) + 1
        beaten = np.searchsorted(self._end, people, "right")
        reached = np.searchsorted(self._first, people, "right")
        # A case ties with itself, but does not outlive itself.
        is_case = self._cases.take(beaten, mode="clip") == people
        tied = np.flatnonzero(reached - beaten > is_case)
        share = np.ones(len(people))
        share[tied] = 0.5
        per_case, per_query = _dominance(
            case_weight,
            case_key,
            np.concatenate([beaten, reached[tied]]),
            np.concatenate([key, key[tied]]),
            np.concatenate([weight * share, weight[tied] / 2]),
            keys,
        )
        per_person = per_query[: len(people)] * share
        per_person[tied] += per_query[len(people) :] / 2
        return per_case, per_person


def _dominance(
    case_weight: Array, case_key: Array, start: Array, key: Array, weight: Array, keys: int
) -> tuple[Array, Array]:
    """Sums over pairs of a case at or after a query's `start` with a key below the query's.

    A wavelet matrix: each bit of the keys, highest first, splits the cases in two and keeps their
    order. A query follows its own bits, and at each 1 collects the cases that have a 0 there.
    The cost is (cases + queries) x log(keys).
    """
    n_cases, n_queries = len(case_key), len(key)
    # A query's range ends where its key's block ends, so one extra query per key finds all ends.
    position = np.concatenate([start, np.full(keys, n_cases)])
    signed = np.concatenate([weight, -np.bincount(key, weight, keys)])
    query_key = np.concatenate([key, np.arange(keys)])
    per_query = np.zeros(len(position))
    per_case = np.zeros(n_cases)
    origin = np.arange(n_cases)
    for bit in reversed(range((keys - 1).bit_length())):
        is_zero = case_key & (1 << bit) == 0
        zero_cases = np.flatnonzero(is_zero)
        split = np.concatenate([zero_cases, np.flatnonzero(~is_zero)])
        case_key, origin = case_key.take(split), origin.take(split)
        collected = origin[: len(zero_cases)]

        zeros_before = _running(is_zero).take(position)
        is_one = (query_key >> bit) & 1
        first = zeros_before * is_one
        per_query -= _running(case_weight.take(collected)).take(first)
        per_case[collected] -= tail_sums(np.bincount(first, signed, len(collected) + 1))[1:]
        position = zeros_before + is_one * (position + len(collected) - 2 * zeros_before)
    return per_case, per_query[:n_queries] - per_query[n_queries:].take(key)
