"""Predictive mean matching (Little 1988; van Buuren, Flexible Imputation of Missing Data, 3.4)."""

import numpy as np

DONORS = 5


def match(donors: np.ndarray, recipients: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each recipient's score, the position of one of the five donors who score nearest.

    Donors with equal scores are equally likely, independently for each recipient.
    """
    scores, donor_order = _sort(donors)
    wanted, recipient_order = _sort(recipients)
    count = min(DONORS, len(scores))
    # The nearest donors are a run, which moves up by one as a score passes each midpoint.
    midpoints = scores[: len(scores) - count] + scores[count:]
    chosen = np.searchsorted(midpoints, 2 * wanted) + random.integers(count, size=len(wanted))

    picked = scores[chosen]
    tied = np.flatnonzero(
        (scores.take(chosen - 1, mode="wrap") == picked)
        | (scores.take(chosen + 1, mode="wrap") == picked)
    )
    chosen[tied] = random.integers(
        np.searchsorted(scores, picked[tied], "left"),
        np.searchsorted(scores, picked[tied], "right"),
    )
    matched = np.empty(len(wanted), np.intp)
    matched[recipient_order] = donor_order[chosen]
    return matched


def _sort(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted single-precision scores and their order, three times as fast as with argsort.

    A double made from a single has 29 spare low bits, which carry the position through the sort.
    """
    spare = (1 << 29) - 1
    keys = scores.astype(float)
    bits = keys.view(np.int64)
    bits |= np.arange(len(keys))
    keys.sort()
    order = bits & spare
    bits &= ~spare
    return keys, order
