"""Groups with about eleven events. They are drawn at random, so all share one truth."""

from functools import partial

import numpy as np
import pandas as pd

import qvalidate as qv
from scenarios import standard
from scenarios.kinds import Coverage, Draw, intervals

RARE = [
    standard.equation("first", {"x1": 0.6, "x2": 0.5, "ill": 0.5}, 0.988),
    standard.equation("second", {"x1": 0.3, "x2": 0.6, "ill": 0.2}, 0.986),
]


def rare_outcome(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Nine in ten outcomes become competing events."""
    people = standard.population(n, rng)
    return people.assign(
        event=people["event"].mask(people["event"].eq(1) & (rng.random(n) < 0.9), 2)
    )


def halves(population: Draw, n: int, rng: np.random.Generator) -> pd.DataFrame:
    return population(n, rng).assign(group=np.resize(["majority", "small"], n))


def many_groups(population: Draw, size: int, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """A fifth are in the reference group, and the rest in groups of `size`."""
    people = standard.censor(population(n, rng), rng.uniform(0, 10, n))
    number = np.arange(n) // size
    return people.assign(group=np.where(number < n // size // 5, "majority", number.astype(str)))


def in_small_groups(result: qv.Result) -> pd.DataFrame:
    curves = result.decision_curves.query("model == 'first' and threshold in (0.02, 0.1, 0.3)")
    curves = curves.astype({"threshold": str}).set_index(["threshold", "group"])
    parts = {"net benefit curve": curves[["net_benefit", "lower", "upper"]]}
    for name in ("treat_all", "interventions_avoided"):
        parts[f"{name} curve"] = curves[[name, f"{name}_lower", f"{name}_upper"]]
    found = intervals(result)
    parts = {kind: part.set_axis(found.columns, axis=1) for kind, part in parts.items()}
    found = pd.concat([found, pd.concat(parts, names=found.index.names).dropna()])
    found = found.drop(["overall", "majority"], level="group")
    return found.rename(lambda _: "small", level="group")


def scenario(population: Draw, size: int, threshold: float, equations: list[dict]) -> Coverage:
    return Coverage(
        partial(many_groups, population, size),
        population=partial(halves, population),
        equations=equations,
        design=standard.OPTIONS | {"threshold": threshold},
        read=in_small_groups,
        n=50 * size,
        repeats=100,
    )


SCENARIOS = {
    "small_groups": scenario(standard.population, 80, 0.15, standard.EQUATIONS),
    "small_groups_rare": scenario(rare_outcome, 800, 0.04, RARE),
}
