"""Small synthetic cohorts whose true risks are known."""

import numpy as np
import pandas as pd

HORIZON = 5


def draw(n, seed, *, ties=False, censoring=0.08, competing=0.04):
    """Columns t, e, x, a group g, case weights w, and p: the true risk by HORIZON."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    rate = 0.04 * np.exp(0.8 * x)
    either = rate + competing
    onset = rng.exponential(1 / either)
    cause = np.where(rng.random(n) < rate / either, 1, 2)
    leaves = np.minimum(rng.exponential(size=n) / max(censoring, 1e-12), 8)
    time = np.minimum(onset, leaves)
    risk = rate / either * (1 - np.exp(-either * HORIZON))
    return pd.DataFrame(
        {
            # Tied times miss the horizon itself, where R drops those who are censored.
            "t": np.ceil(time / 0.3) * 0.3 if ties else time,
            "e": np.where(onset <= leaves, cause, 0),
            "p": risk.round(2).clip(0.01) if ties else risk,
            "x": x,
            "g": rng.choice(["a", "b", "c"], n, p=[0.5, 0.3, 0.2]),
            "w": rng.integers(1, 4, n),
        }
    )


def validate(frame, **options):
    import qvalidate as qv

    usual = {"risk": "p", "time": "t", "event": "e", "horizon": HORIZON, "r_check": False}
    return qv.validate(frame, **usual | options)


def rows(table, **wanted):
    """The rows of a result table with these values; by default the whole cohort's."""
    for name, value in ({"group": "overall"} | wanted).items():
        table = table[table[name] == value]
    return table


def metric(result, name, **wanted):
    [row] = rows(result.metrics, metric=name, **wanted).itertuples()
    return row
