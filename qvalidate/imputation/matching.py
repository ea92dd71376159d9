"""Predictive mean matching (Little 1988; van Buuren, Flexible Imputation of Missing Data, 3.4)."""

import numpy as np

DONORS = 5

# A double made from a single has 29 spare low bits. They carry each person's position through a
# plain sort, which is several times as fast as argsort.
_POSITION = (1 << 29) - 1
# BLAS can round equal rows' scores differently, so scores this close, relative to the largest,
# count as tied.
_ROUNDING = 2.0**-22


def tag(keys: np.ndarray, scores: np.ndarray, first: int = 0) -> np.ndarray:
    """Write into `keys` single-precision `scores` that remember their positions from `first`."""
    keys[:] = scores
    bits = keys.view(np.int64)
    bits |= np.arange(first, first + len(keys))
    return keys


def match(donors: np.ndarray, scores: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each recipient's score, the position of one of the five donors who score nearest.

    `donors` are sorted keys from `tag`. Tied donors are equally likely, independently for each
    recipient.
    """
    wanted = tag(np.empty(len(scores)), scores)
    wanted.sort()
    count = min(DONORS, len(donors))
    # The nearest donors are a run. Start with the run below the score, and move it up while that
    # trades its lowest donor for a nearer one.
    last = len(donors) - count
    start = np.clip(np.searchsorted(donors, wanted) - count, 0, last)
    doubled = 2 * wanted
    moves = np.zeros(len(wanted), np.int8)
    for step in range(min(count, last)):
        lowest, following = donors[step:], donors[step + count :]
        moves += lowest.take(start, mode="clip") + following.take(start, mode="clip") < doubled
    chosen = np.minimum(start + moves, last) + random.integers(count, size=len(wanted))

    margin = _ROUNDING * max(abs(donors[0]), abs(donors[-1]), 1e-30)
    low, high = donors[chosen] - margin, donors[chosen] + margin
    below, above = donors.take(chosen - 1, mode="clip"), donors.take(chosen + 1, mode="clip")
    tied = np.flatnonzero((below >= low) | (above <= high))
    chosen[tied] = random.integers(
        np.searchsorted(donors, low[tied], "left"), np.searchsorted(donors, high[tied], "right")
    )
    matched = np.empty(len(wanted), np.intp)
    matched[wanted.view(np.int64) & _POSITION] = donors[chosen].view(np.int64) & _POSITION
    return matched
