"""Tests of whether independent groups share one value. Groups run along the first axis.

Correction for many tests looks far into the tails, where a Wald test in a group with few events
is wrong tenfold or more. Each function gives a statistic that stays near chi-squared there, with
one degree of freedom fewer than there are groups.
"""

import numpy as np
from scipy import special

from qvalidate.estimators.estimate import Array
from qvalidate.estimators.scales import Scale


def _total(squares: Array, df: Array) -> Array:
    """The sum of squared t statistics, each made a squared normal one (Wallace 1959)."""
    df = np.clip(df, 1, 1e10)
    return ((df - 0.5) * np.log1p(np.maximum(squares, 0) / df)).sum(axis=0)


def deviance(estimate: Array, se: Array, size: Array, df: Array, expected: Array) -> Array:
    """The binomial likelihood ratio for rates, or for ratios of a rate to an `expected` one.

    A group counts as the number of people that its standard error implies, but no more than its
    effective size: a rare outcome can miss everyone with a large weight, and so look precise.
    """
    with np.errstate(all="ignore"):
        rate = np.clip(estimate * expected, 0, 1)
        spread = rate * (1 - rate)
        implied = np.where(spread > 0, spread / (se * expected) ** 2, np.inf)
        people = np.where(np.isnan(se), np.nan, np.minimum(implied, size / expected))
        common = np.zeros(rate.shape)
        for _ in range(5):
            weight = people * expected / (1 - common)
            ratio = (weight * estimate).sum(axis=0) / weight.sum(axis=0)
            common = np.clip(ratio * expected, 0, 1 - 1e-12)
        distance = special.rel_entr(rate, common) + special.rel_entr(1 - rate, 1 - common)
        return _total(2 * people * distance, df)


def cochran_q(estimate: Array, se: Array, size: Array, df: Array, scale: Scale) -> Array:
    """Cochran's Q on `scale`. A value of 0 or 1 at its edge gains half a person."""
    edge = scale.at_edge(estimate)
    estimate = np.where(edge, (estimate * size + 0.5) / (size + 1), estimate)
    se = np.where(edge, np.sqrt(np.abs(estimate * (1 - estimate)) / (size + 1)), se)
    values, precision = scale.forward(estimate), (se * scale.slope(estimate)) ** -2.0
    return _total(precision * (values - np.average(values, 0, precision)) ** 2, df)
