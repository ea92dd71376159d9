"""How often do 95% intervals hold the truth? A simulation with synthetic cohorts.

    python benchmarks/interval_coverage.py [--repeats 3000] [--n 4000] [--scenario NAME]...

The truth is each metric's value in four million people with no censoring and no gaps. Exits with
status 1 if an interval that should cover 95% covers under 93%. Those over 97% are listed too.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit

import qvalidate as qv

HORIZON, THRESHOLD, TRUTH_SIZE = 5, 0.15, 4_000_000
# The first two are biased upwards by construction. The others ignore censoring covariates.
NOT_JUDGED, MARGINAL = ["ici", "ece"], ["aalen_johansen_risk", "naive_km_risk"]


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


def with_gaps(n: int, rng: np.random.Generator, amount: float) -> pd.DataFrame:
    """Half are due to leave before the horizon. Gaps depend on the outcome and on x1."""
    people = censor(population(n, rng), rng.uniform(0, 10, n))
    case = (people["event"] == 1).to_numpy()
    chances = {"x2": expit(-1.4 + 0.8 * case + 0.3 * people["x1"]), "ill": 0.1 + 0.1 * case}
    for name, chance in chances.items():
        people[name] = people[name].mask(rng.random(n) < amount * chance)
    return people


def leaving_when_ill(n: int, rng: np.random.Generator) -> pd.DataFrame:
    people = population(n, rng)
    people["high"] = np.where(people["x1"] > 0, "high", "low")
    return censor(people, rng.exponential(np.where(people["x1"] > 0, 5, 30)))


def leaving_by_x1(n: int, rng: np.random.Generator) -> pd.DataFrame:
    people = population(n, rng)
    return censor(people, rng.exponential(11 * np.exp(-0.5 * people["x1"])))


def survey(n: int, rng: np.random.Generator) -> pd.DataFrame:
    people = censor(population(2 * n, rng), rng.uniform(0, 10, 2 * n))
    chance = np.where(people["x1"] > 0, 0.75, 0.25)
    return people.assign(weight=1 / chance)[rng.random(2 * n) < chance]


# Name: how cohorts are drawn, the options, and whether the intervals should cover 95%.
SCENARIOS = {
    "missing": (partial(with_gaps, amount=0.4), {}, True),
    "much_missing": (partial(with_gaps, amount=1), {}, True),
    "survey": (survey, {"weights": "weight"}, True),
    "strata": (leaving_when_ill, {"censoring_covariate": "high"}, True),
    "strata_ignored": (leaving_when_ill, {}, False),
    "cox": (leaving_by_x1, {"censoring_covariate": "x1"}, True),
    "cox_ignored": (leaving_by_x1, {}, False),
}


def intervals(people: pd.DataFrame, models: list[Path], **options: object) -> pd.DataFrame:
    """The first model's estimates with their limits, by (kind, what, group)."""
    result = qv.validate(
        people,
        models,
        horizon=HORIZON,
        threshold=THRESHOLD,
        by="group",
        reference="group=majority",
        r_check=False,
        jobs=1,
        **options,
    )
    first = {name: table[table["model"] == "first"] for name, table in result.tables.items()}
    plain, gap = ["lower", "upper"], ["difference", "difference_lower", "difference_upper"]
    parts = {
        "metric": (first["metrics"], "metric", ["estimate", *plain]),
        "parity ratio": (first["parity"], "metric", ["ratio", *plain]),
        "parity difference": (first["parity"], "metric", gap),
        "paired difference": (first["comparison"], "metric", ["difference", *plain]),
        "decile": (first["calibration"].query("group == 'overall'"), "bin", ["observed", *plain]),
        "smooth curve": (
            first["calibration_curves"].query("risk in (0.05, 0.1, 0.2, 0.4)"),
            "risk",
            ["observed", *plain],
        ),
    }
    tables = {
        kind: table.astype({what: str})
        .set_index([what, "group"])[columns]
        .set_axis(["estimate", *plain], axis=1)
        for kind, (table, what, columns) in parts.items()
    }
    return pd.concat(tables, names=["kind", "what", "group"]).dropna().astype(float)


def repeat(scenario: str, n: int, seed: int, models: list[Path]) -> pd.DataFrame:
    draw, options, _ = SCENARIOS[scenario]
    return intervals(draw(n, np.random.default_rng(seed)), models, seed=seed, **options)


def coverage(found: pd.DataFrame, truth: pd.Series, left_out: list[str]) -> pd.DataFrame:
    found = found.join(truth.rename("truth"), how="inner")
    found["covers"] = 100 * found["truth"].between(found["lower"], found["upper"])
    table = found.groupby(level=[0, 1, 2], sort=False)[["truth", "estimate", "covers"]].mean()
    return table[~table.index.get_level_values("what").isin(left_out)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3000)
    parser.add_argument("--n", type=int, default=4000)
    parser.add_argument("--scenario", action="append", choices=SCENARIOS)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--csv", type=Path, help="write every interval's coverage here")
    arguments = parser.parse_args()

    tables, failed = {}, False
    with tempfile.TemporaryDirectory() as folder:
        models = [Path(folder, f"{one['name']}.json") for one in EQUATIONS]
        for path, one in zip(models, EQUATIONS, strict=True):
            path.write_text(json.dumps(one))
        truth = intervals(population(TRUTH_SIZE, np.random.default_rng(0)), models)["estimate"]
        for scenario in arguments.scenario or SCENARIOS:
            _, options, judged = SCENARIOS[scenario]
            left_out = NOT_JUDGED + MARGINAL * ("censoring_covariate" in options)
            # A bias shows with far fewer repeats than coverage needs.
            seeds = range(1, 1 + (arguments.repeats if judged else -(-arguments.repeats // 10)))
            jobs = (delayed(repeat)(scenario, arguments.n, seed, models) for seed in seeds)
            found = pd.concat(Parallel(arguments.jobs)(jobs))
            table = tables[scenario] = coverage(found, truth, left_out)
            risk = table.loc["metric", "observed_risk", "overall"]
            print(f"\n{scenario}: {len(seeds)} cohorts of {arguments.n}")
            print(f"observed risk {risk['estimate']:.4f} against a true {risk['truth']:.4f}")
            by_metric = table["covers"].groupby(level=[0, 1], sort=False).mean()
            summary = by_metric.groupby(level=0, sort=False).agg(["size", "min", "mean", "max"])
            print(summary.round(1).to_string(), flush=True)
            if judged and len(outside := by_metric[~by_metric.between(93, 97)]):
                print(f"Outside 93 to 97%:\n{outside.round(1).to_string()}", flush=True)
                failed |= bool(outside.min() < 93)
    if arguments.csv:
        pd.concat(tables, names=["scenario"]).to_csv(arguments.csv)
    sys.exit(failed)


if __name__ == "__main__":
    main()
