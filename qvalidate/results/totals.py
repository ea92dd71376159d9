"""When the whole cohort's exact totals would give a small count away, and so must be rounded."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from qvalidate.metrics.tidy import OVERALL
from qvalidate.results.rounding import Rounding, numbers


def _totals(groups: pd.DataFrame) -> np.ndarray:
    """People, events and the rest, by (model and horizon, count)."""
    n, events = numbers(groups.loc[groups["attribute"] == OVERALL, ["n", "events"]]).T
    return np.column_stack([n, events, n - events])


def close_totals(groups: Sequence[pd.DataFrame], limit: int) -> list[bool]:
    """For each exact table of groups, whether a total is a small count from any total in any."""
    rounding, each = Rounding(limit), [_totals(table) for table in groups]
    gaps = (np.abs(own[:, None] - np.concatenate(each)) for own in each)
    return [bool(limit and ((gap > 0) & rounding.is_small(gap)).any()) for gap in gaps]


def _pins_a_remainder(groups: pd.DataFrame, rounding: Rounding) -> bool:
    """Whether a total less the printed groups, even at their least, leaves no doubt of the rest."""
    slack = rounding.limit // 2
    for count, at_least in (("n", 1), ("events", 0)):
        own = groups.assign(least=rounding.printed(groups[count]) - slack)
        own["total"] = rounding.beside(groups[["model", "horizon"]], groups)[count]
        parts = own[own["attribute"] != OVERALL].groupby(
            ["model", "horizon", "attribute"], dropna=False
        )
        some_hidden = parts["least"].count() < parts.size()
        if (some_hidden & (parts["total"].first() - parts["least"].sum() <= at_least)).any():
            return True
    return False


def _pins_an_exclusion(flow: pd.DataFrame, totals: np.ndarray, rounding: Rounding) -> bool:
    """Whether a count in the flow, even at its greatest, can be only one more than a total."""
    greatest = rounding(flow["remaining"]) + (rounding.limit - 1) // 2
    return bool(np.isin(greatest[greatest == numbers(flow["remaining"])] - 1, totals[:, 0]).any())


def _counts_the_censored(groups: pd.DataFrame, rounding: Rounding) -> bool:
    """Beside exact people and events, an exact risk can be solved for a few censored people."""
    censored = numbers(groups[groups["attribute"] == OVERALL].get("censored", []))
    return bool(((censored > 0) & rounding.is_small(censored)).any())


def can_stay_exact(rounding: Rounding) -> bool:
    groups = rounding.exact["groups"]
    return not (
        any(model.get("few_values") for model in rounding.run["models"])
        or rounding.is_small(_totals(groups)).any()
        or close_totals([groups], rounding.limit)[0]
        or _counts_the_censored(groups, rounding)
        or _pins_a_remainder(groups, rounding)
        or _pins_an_exclusion(rounding.exact["flow"], _totals(groups), rounding)
    )


def round_together(results: Sequence[Rounding]) -> list[bool]:
    """Which of several results, released together, must have their totals rounded."""
    groups = [one.exact["groups"] for one in results]
    totals = [_totals(table) for table in groups]
    rounded = [
        is_close or not (one.exact_totals and can_stay_exact(one))
        for one, is_close in zip(results, close_totals(groups, results[0].limit), strict=True)
    ]
    # A total that one result rounds must not be exact in another.
    while any(rounded):
        hidden = np.concatenate(list(compress(totals, rounded)))
        sharing = [bool((own[:, None] == hidden).any()) for own in totals]
        if sharing == rounded:
            break
        rounded = sharing
    return rounded
