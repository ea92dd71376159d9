"""Metrics over all tiers at once, built from the core's estimates so that each has an interval."""

from functools import reduce
from operator import add

import numpy as np
import pandas as pd

from qvalidate.estimators.discrimination import auc
from qvalidate.estimators.estimate import Estimate
from qvalidate.estimators.outcome import FollowUp, Outcome
from qvalidate.estimators.pooling import pool_on_scale
from qvalidate.estimators.predictions import Predictions
from qvalidate.estimators.scales import RATE
from qvalidate.validation.groups import Group

_CONFIDENCE_EDGES = (0, 0.5, 0.7, 0.9, 1)
_TOO_FEW = "a tier has fewer than two people"


def _share(flags: np.ndarray) -> Estimate:
    return Estimate.of(flags.mean(), (flags - flags.mean()) / len(flags))


def estimates(y: np.ndarray, probabilities: np.ndarray) -> dict[str, Estimate]:
    """Macro averages weigh each tier equally. A tier that is never predicted has precision 0."""
    predicted = probabilities.argmax(axis=1)
    by_tier: list[dict[str, Estimate]] = []
    for tier, risk in enumerate(probabilities.T):
        is_tier, called = y == tier, predicted == tier
        hits, truly, calls = _share(is_tier & called), _share(is_tier), _share(called)
        by_tier.append(
            {
                "macro_precision": hits / calls if called.any() else Estimate(0.0),
                "macro_recall": hits.over(truly, _TOO_FEW),
                "macro_f1": (hits * 2).over(truly + calls, _TOO_FEW),
                "macro_auc": auc(Predictions(Outcome(FollowUp(None, is_tier * 1, np.nan)), risk)),
            }
        )
    macro = {
        name: reduce(add, (one[name] for one in by_tier)) / len(by_tier)
        if np.bincount(y, minlength=len(by_tier)).min() >= 2
        else Estimate.absent(_TOO_FEW)
        for name in by_tier[0]
    }
    errors = {"underestimated": _share(predicted < y), "overestimated": _share(predicted > y)}
    return {"accuracy": _share(predicted == y)} | macro | errors


def _intervals(values: list[Estimate], size: int) -> dict[str, np.ndarray]:
    numbers = np.array([[[one.value for one in values]], [[one.variance for one in values]]])
    pooled = pool_on_scale(numbers[0], numbers[1], RATE, np.full(numbers[0].shape, size))
    return {name: getattr(pooled, name) for name in ("estimate", "se", "lower", "upper")}


def metrics_table(
    y: np.ndarray, probabilities: dict[str, np.ndarray], groups: list[Group]
) -> pd.DataFrame:
    """Rows in the core's columns. `events` counts the people in the group's rarest tier."""
    parts = []
    for model, values in probabilities.items():
        for group in groups:
            found = estimates(y[group.rows], values[group.rows])
            columns = {"model": model, "attribute": group.attribute, "group": group.label}
            counts = np.bincount(y[group.rows], minlength=values.shape[1])
            parts.append(
                pd.DataFrame(
                    columns
                    | {"metric": list(found), "threshold": np.nan}
                    | _intervals(list(found.values()), group.n)
                    | {"n": group.n, "events": counts.min()}
                    | {"note": [one.note for one in found.values()]}
                )
            )
    return pd.concat(parts, ignore_index=True)


def by_confidence(y: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    """Accuracy in bands of the probability given to the predicted tier."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    bands = np.digitize(confidence, _CONFIDENCE_EDGES[1:-1])
    rows = []
    for band in np.unique(bands):
        among = bands == band
        interval = {k: v[0] for k, v in _intervals([_share(right[among])], among.sum()).items()}
        rows.append(
            {"confidence": f"{_CONFIDENCE_EDGES[band]:.0%} to {_CONFIDENCE_EDGES[band + 1]:.0%}"}
            | {"n": among.sum(), "right": right[among].sum()}
            | {"mean_confidence": confidence[among].mean(), "accuracy": interval["estimate"]}
            | {"lower": interval["lower"], "upper": interval["upper"]}
        )
    return pd.DataFrame(rows)
