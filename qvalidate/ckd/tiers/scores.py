"""Metrics over all tiers at once, built from the core's estimates so that each has an interval."""

from functools import reduce
from math import isqrt
from operator import add

import numpy as np
import pandas as pd

from qvalidate.estimators.discrimination import auc
from qvalidate.estimators.estimate import Estimate
from qvalidate.estimators.outcome import FollowUp, Outcome
from qvalidate.estimators.pooling import pool_on_scale
from qvalidate.estimators.predictions import Predictions
from qvalidate.estimators.scales import RATE
from qvalidate.validation.groups import GroupMembers

RULE = "kdigo_rule"
TEST_SHARE = 0.2
_CONFIDENCE_EDGES = (0, 0.5, 0.7, 0.9, 1)
_TOO_FEW = "a tier has fewer than two people"


def confusion(y: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row for each true class."""
    return np.bincount(y * classes + predicted, minlength=classes**2).reshape(classes, classes)


def counts_behind(y: np.ndarray, probabilities: np.ndarray) -> dict[str, object]:
    """What protection starts again from: the confusion matrix, and whether it gives the AUC too."""
    counts = confusion(y, probabilities.argmax(axis=1), probabilities.shape[1])
    return {"cells": " ".join(map(str, counts.flat)), "certain": probabilities.max(1).min() == 1}


def from_text(cells: str) -> np.ndarray:
    counts = np.array(cells.split(), int)
    return counts.reshape(isqrt(len(counts)), -1)


def _macro(by_tier: list[Estimate], sizes: np.ndarray) -> Estimate:
    return reduce(add, by_tier) / len(by_tier) if sizes.min() >= 2 else Estimate.absent(_TOO_FEW)


def of_confusion(counts: np.ndarray, rounding_variance: float = 0) -> dict[str, Estimate]:
    """Macro averages weigh each tier equally. A tier that is never predicted has precision 0.

    The AUC is that of a model which is certain of each tier that it predicts.
    """
    observed, predicted = np.meshgrid(*[range(len(counts))] * 2, indexing="ij")
    # Rounding adds its variance to each tier's errors, taken together.
    variances = counts + (observed != predicted) * rounding_variance / (len(counts) - 1)

    def share(cells: np.ndarray) -> Estimate:
        mean = counts[cells].sum() / counts.sum()
        return Estimate.of(mean, ((cells - mean) * np.sqrt(variances)).ravel() / counts.sum())

    precision, recall, f1, aucs = [], [], [], []
    for tier in range(len(counts)):
        truly, calls = share(observed == tier), share(predicted == tier)
        hits = share((observed == tier) & (predicted == tier))
        precision.append(hits / calls if calls.value else Estimate(0.0))
        recall.append(hits.over(truly, _TOO_FEW))
        f1.append((hits * 2).over(truly + calls, _TOO_FEW))
        aucs.append((1 - (calls - hits).over(1 - truly, _TOO_FEW) + recall[-1]) / 2)
    macro = {"precision": precision, "recall": recall, "f1": f1, "auc": aucs}
    return (
        {"accuracy": share(predicted == observed)}
        | {f"macro_{name}": _macro(each, counts.sum(axis=1)) for name, each in macro.items()}
        | {"underestimated": share(predicted < observed)}
        | {"overestimated": share(predicted > observed)}
    )


def estimates(y: np.ndarray, probabilities: np.ndarray) -> dict[str, Estimate]:
    """Those of the confusion matrix, and the mean AUC of each tier against the rest."""
    counts = confusion(y, probabilities.argmax(axis=1), probabilities.shape[1])
    aucs = [
        auc(Predictions(Outcome(FollowUp(None, (y == tier) * 1, np.nan)), risk))
        for tier, risk in enumerate(probabilities.T)
    ]
    return of_confusion(counts) | {"macro_auc": _macro(aucs, counts.sum(axis=1))}


def with_intervals(found: dict[str, Estimate], size: float) -> pd.DataFrame:
    """A row for each estimate, under its name."""
    values = np.array([[one.value for one in found.values()]])
    variances = np.array([[one.variance for one in found.values()]])
    pooled = pool_on_scale(values, variances, RATE, np.full(values.shape, size))
    return pd.DataFrame(pooled.as_dict(), list(found))[["estimate", "se", "lower", "upper"]]


def metrics_table(
    y: np.ndarray, probabilities: dict[str, np.ndarray], groups: list[GroupMembers]
) -> pd.DataFrame:
    """Rows in the core's columns. `events` counts the people in the group's rarest tier."""
    parts = []
    for model, values in probabilities.items():
        for group in groups:
            tiers, own = y[group.rows], values[group.rows]
            found = estimates(tiers, own)
            keys = {"model": model, "attribute": group.attribute, "group": group.label}
            columns = {"metric": list(found), "threshold": np.nan, **with_intervals(found, group.n)}
            counts = {"n": group.n, "events": np.bincount(tiers, minlength=own.shape[1]).min()}
            notes = {"note": [one.note for one in found.values()]}
            parts.append(pd.DataFrame(keys | columns | counts | notes | counts_behind(tiers, own)))
    return pd.concat(parts, ignore_index=True)


def accuracy(
    right: np.ndarray, n: np.ndarray, rounding_variance: float = 0
) -> dict[str, np.ndarray]:
    share = right / n
    variance = share * (1 - share) / n + rounding_variance / n**2
    pooled = pool_on_scale(share[None], variance[None], RATE, n[None])
    return {"accuracy": pooled.estimate, "lower": pooled.lower, "upper": pooled.upper}


def by_confidence(y: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    """Accuracy in bands of the probability given to the predicted tier."""
    people = pd.DataFrame(
        {"p": probabilities.max(axis=1), "hit": probabilities.argmax(axis=1) == y}
    )
    bands = people.groupby(np.digitize(people["p"], _CONFIDENCE_EDGES[1:-1]))
    table = bands.agg(n=("p", "size"), right=("hit", "sum"), mean_confidence=("p", "mean"))
    table = table.assign(**accuracy(table["right"].to_numpy(), table["n"].to_numpy()))
    table = table.rename(
        lambda at: f"{_CONFIDENCE_EDGES[at]:.0%} to {_CONFIDENCE_EDGES[at + 1]:.0%}"
    )
    return table.reset_index(names="confidence")
