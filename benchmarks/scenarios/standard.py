"""The population, equations and options that a scenario has unless it brings its own."""

import numpy as np
import pandas as pd
from scipy.special import expit

HORIZON = 5
OPTIONS = {"horizon": HORIZON, "threshold": 0.15, "by": "group", "reference": "group=majority"}


def equation(name: str, effects: dict[str, float], survival: float) -> dict:
    terms = {key: {"variable": key} for key in ("x1", "x2")}
    formula = {"baseline_survival": {HORIZON: survival}, "terms": terms, "coefficients": effects}
    inputs = {"x1": {"kind": "number"}, "x2": {"kind": "number"}, "ill": {"kind": "flag"}}
    return {"format_version": 1, "name": name, "inputs": inputs, "sexes": {"all": formula}}


EQUATIONS = [
    equation("first", {"x1": 0.6, "x2": 0.5, "ill": 0.5}, 0.88),
    equation("second", {"x1": 0.3, "x2": 0.6, "ill": 0.2}, 0.86),
]


def population(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Everyone followed to their first event. The models fit the minority less well."""
    minority = rng.random(n) < 0.35
    x1 = rng.normal(size=n)
    x2 = 0.4 * x1 + rng.normal(size=n)
    ill = rng.random(n) < expit(-1 + 0.5 * x1)
    effect = 0.55 * x1 + np.where(minority, 0.25, 0.5) * x2 + 0.5 * ill + 0.3 * minority
    onset, death = rng.exponential(40 * np.exp(-effect)), rng.exponential(25 * np.exp(-0.3 * x1))
    return pd.DataFrame(
        {
            "x1": x1,
            "x2": x2,
            "ill": ill.astype(float),
            "group": np.where(minority, "minority", "majority"),
            "time": np.minimum(np.minimum(onset, death), 8),
            "event": np.where(np.minimum(onset, death) > 8, 0, np.where(onset < death, 1, 2)),
        }
    )


def censor(people: pd.DataFrame, leaves: np.ndarray) -> pd.DataFrame:
    seen = people["time"] <= leaves
    return people.assign(time=np.minimum(people["time"], leaves), event=people["event"] * seen)
