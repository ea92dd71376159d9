"""Whether there are enough imputations: the Monte Carlo error beside the standard error."""

from collections.abc import Sequence

import numpy as np

from qvalidate.estimators.estimate import Array
from qvalidate.metrics.measure import Measures
from qvalidate.results.cautions import Caution

MIN_EVENTS, TOLERANCE = 50, 0.1
_WATCHED = ("oe_ratio", "auc", "tpr")


def largest_error(data_sets: Sequence[Measures], events: Array) -> float:
    """The worst Monte Carlo error of O/E, AUC or sensitivity, as a share of its standard error.

    `events` holds each group's. Groups with fewer than MIN_EVENTS do not count.
    """
    first, m = data_sets[0], len(data_sets)
    watched = np.isin([name for name, _ in first.keys["metrics"]], _WATCHED)
    cells = np.ix_(events >= MIN_EVENTS, watched)
    blocks = [block for block in first.blocks if block[0] == "metrics"]
    value, variance = (
        np.array([[one.blocks[block][name][cells] for block in blocks] for one in data_sets])
        for name in ("value", "variance")
    )
    between = (value - value[0]).var(axis=0, ddof=1)
    total = variance.mean(axis=0) + (1 + 1 / m) * between
    known = total > 0
    return float(np.sqrt(np.max(between[known] / m / total[known], initial=0)))


def too_few(data_sets: int) -> Caution:
    return Caution(
        "monte_carlo_error",
        "Even with the most imputations that are chosen automatically, another seed could move "
        "an O/E ratio, AUC or sensitivity by more than a tenth of its standard error. For more, "
        f"give --imputations {2 * data_sets}.",
    )
