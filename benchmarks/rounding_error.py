"""How far does protection move a saved estimate? In synthetic cohorts.

    python benchmarks/rounding_error.py [--repeats 50]

Each error is a percentage of the exact interval's half-width, among groups with 20 or more events.
"""

import argparse

import numpy as np
import pandas as pd
from scenarios import standard
from scenarios.kinds import validate

import qvalidate as qv
from qvalidate.results import protect

KEYS = ["model", "versus", "attribute", "group", "metric", "threshold"]
# What is measured: its table, the estimate's column, and the metric if the table has several.
MEASURES = {
    "O/E": ("metrics", "estimate", "oe_ratio"),
    "AUC": ("metrics", "estimate", "auc"),
    "Sensitivity": ("metrics", "estimate", "tpr"),
    "Net benefit on a curve": ("decision_curves", "net_benefit", None),
    "Parity ratio of O/E": ("parity", "ratio", "oe_ratio"),
    "Paired AUC": ("comparison", "difference", "auc"),
    "Paired sensitivity": ("comparison", "difference", "tpr"),
    "Paired net benefit": ("comparison", "difference", "net_benefit"),
}


def errors(result: qv.Result) -> pd.DataFrame:
    saved, found = protect(result, round_totals=True), {}
    ample = result.groups.loc[result.groups["events"] >= 20, ["model", "attribute", "group"]]
    for title, (name, column, metric) in MEASURES.items():
        exact = result.tables[name].merge(ample).dropna(subset="lower")
        exact = exact[exact["metric"] == metric] if metric else exact
        keys = [key for key in KEYS if key in exact]
        both = exact.merge(saved.tables[name], "left", keys, suffixes=("", "_saved"))
        width = both["upper"] - both["lower"]
        found[title] = pd.DataFrame(
            {
                "error": 200 * (both[f"{column}_saved"] - both[column]).abs() / width,
                "widening": 100 * ((both["upper_saved"] - both["lower_saved"]) / width - 1),
                "kept": 100 * both["lower_saved"].notna(),
            }
        )
    return pd.concat(found).astype(float)


def simulated(n: int, seed: int) -> qv.Result:
    rng = np.random.default_rng(seed)
    people = standard.censor(standard.population(n, rng), rng.uniform(0, 10, n))
    people["site"] = rng.choice([*"abcde"], n, p=[0.6, 0.25, 0.1, 0.045, 0.005])
    return validate(people, standard.EQUATIONS, **standard.OPTIONS | {"by": ["group", "site"]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=50)
    seeds = range(parser.parse_args().repeats)
    for n in (300, 4000):
        found = pd.concat(errors(simulated(n, seed)) for seed in seeds).groupby(level=0, sort=False)
        table = found.agg(
            median_error=("error", "median"),
            largest_error=("error", "max"),
            median_widening=("widening", "median"),
            intervals_kept=("kept", "mean"),
        )
        print(f"\n{len(seeds)} cohorts of {n}\n{table.round(1).to_string()}")


if __name__ == "__main__":
    main()
