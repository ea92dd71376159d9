"""The studies' own tables: their columns, and how the core's rounding rule protects each."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from qvalidate.ckd.tiers import scores
from qvalidate.metrics.tidy import OVERALL
from qvalidate.results import Rounding, TableSpec, declare
from qvalidate.results.rounding import (
    numbers,
    supported_step,
    to_digits,
    to_step,
    with_supported_digits,
)

Recount = Callable[[pd.DataFrame, Rounding], pd.DataFrame]


def _listed(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    return table[~rounding.is_small(table["n"])]


def _least_step(rounding: Rounding) -> float:
    """How far `limit` people of the rarest class move a mean over the classes."""
    groups = rounding.exact["groups"]
    n, events = numbers(groups.loc[groups["attribute"] == OVERALL, ["n", "events"]]).T
    rarest = rounding(np.minimum(events, n - events)[n == n.max()].min())
    classes = len(rounding.run["study"].get("tiers", [0, 1]))
    return rounding.limit / (classes * max(float(rarest), rounding.limit))


def _coarse(column: str) -> Recount:
    """For a score whose counts are not kept: steps that a few people cannot span."""

    def recount(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
        # With tiers, the core counts only the test set, and the score is of more people.
        least = _least_step(rounding) * (
            scores.TEST_SHARE if "tiers" in rounding.run["study"] else 1
        )
        step = supported_step(table[column], 0, least)
        return table.assign(**{column: to_step(table[column], step)})

    return recount


def _roc(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    curves = [table[:0]]
    for _, curve in table.groupby("model", sort=False):
        flagged, cases = numbers(curve["flagged"]), numbers(curve["cases"])
        if rounding.is_small([cases[-1], flagged[-1] - cases[-1]]).any():
            continue
        all_cases, everyone = rounding(cases[-1]), rounding(flagged[-1])
        cases = np.maximum.accumulate(rounding.split(all_cases, cases, cases[-1] - cases)[0])
        # The steps are regular, so cases and non-cases rounded apart would narrow each other down.
        others = np.maximum.accumulate((rounding(flagged) - cases).clip(0, everyone - all_cases))
        rates = {"fpr": others / others[-1], "tpr": cases / all_cases}
        curves.append(curve.assign(**rates, ppv=cases / (cases + others)).drop_duplicates([*rates]))
    return pd.concat(curves)


def _rounded_confusion(counts: np.ndarray, rounding: Rounding) -> np.ndarray:
    """Round the running total of the errors: rounding each cell would lose scattered ones."""
    tiers = len(counts)
    errors = tuple(np.hstack([np.tril_indices(tiers, -1), np.triu_indices(tiers, 1)]))
    rounded = np.zeros(counts.shape)
    rounded[errors] = np.diff(rounding(counts[errors].cumsum()), prepend=0)
    return rounded + np.diag((rounding(counts.sum(axis=1)) - rounded.sum(axis=1)).clip(0))


def _confusion(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    counts = table["n"].to_numpy().reshape(table["observed"].nunique(), -1)
    return table.assign(n=_rounded_confusion(counts, rounding).ravel())


def _recounted(cells: str, rounding: Rounding) -> pd.DataFrame:
    counts = _rounded_confusion(scores.from_text(cells), rounding)
    return scores.with_intervals(scores.of_confusion(counts, rounding.variance), counts.sum())


def _tier_metrics(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    table = table.assign(**with_supported_digits(table, "estimate"), se=to_digits(table["se"]))
    is_counted = (table["metric"] != "macro_auc") | table["certain"]
    counted = table[is_counted & ~rounding.is_small(table["events"])]
    for cells, rows in counted.groupby("cells"):
        found = _recounted(cells, rounding).loc[rows["metric"]]
        table.loc[rows.index, found.columns] = found.to_numpy()
    return table


def _repeats(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    found = pd.DataFrame([_recounted(cells, rounding)["estimate"] for cells in table["cells"]])
    auc = np.where(table["certain"], found["macro_auc"], to_digits(table["macro_auc"]))
    return table.assign(macro_f1=found["macro_f1"].array, macro_auc=auc)


def _paired_tests(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    least = _least_step(rounding) / rounding.run["study"]["repeats"]
    columns = with_supported_digits(table, "difference", "bootstrap_", least)
    return table.assign(**columns | with_supported_digits(table, "difference", least=least))


def _confidence(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    table = _listed(table, rounding)
    n = rounding(table["n"])
    right, _ = rounding.split(n, numbers(table["right"]), numbers(table["n"] - table["right"]))
    return table.assign(right=right, **scores.accuracy(right, n, rounding.variance))


_XGBOOST = (
    "n_estimators max_depth learning_rate subsample colsample_bytree reg_alpha reg_lambda "
    "min_child_weight gamma"
)
_OfGroups = partial(TableSpec, counts="n", recount=_listed)
_Tuning = partial(TableSpec, recounted="macro_f1", recount=_coarse("macro_f1"))

_TABLES = {
    "columns_left_out": TableSpec("column reason"),
    "leakage": TableSpec("column", open="limit flagged", recounted="auc", recount=_coarse("auc")),
    "roc": TableSpec("model", recounted="fpr tpr ppv", private="flagged cases", recount=_roc),
    "shap_importance": _OfGroups("predictor", diagnostics="mean_abs_shap"),
    "shap_summary": _OfGroups("predictor band position", diagnostics="mean_shap"),
    "profiles": _OfGroups("profile predictor", diagnostics="shap lime base"),
    "shap_lime_agreement": _OfGroups("measure", diagnostics="estimate lower upper"),
    "shap_interactions": TableSpec("predictor with", diagnostics="mean_abs_interaction"),
    "stability": TableSpec("model setting", open="commonest share choices"),
    "implausible": TableSpec("measure", counts="n"),
    "endpoint": _OfGroups("reason"),
    "tier_metrics": TableSpec(
        "model attribute group metric threshold",
        recounted="estimate se lower upper",
        totals="n events",
        private="cells certain",
        recount=_tier_metrics,
        census="own",
    ),
    "confusion": TableSpec("observed predicted", counts="n", recount=_confusion),
    "confidence": TableSpec(
        "confidence",
        recounted="accuracy lower upper",
        counts="n right",
        diagnostics="mean_confidence",
        recount=_confidence,
    ),
    "repeats": TableSpec(
        "seed model", recounted="macro_f1 macro_auc", private="cells certain", recount=_repeats
    ),
    "paired_tests": TableSpec(
        "model versus",
        recounted="difference lower upper bootstrap_lower bootstrap_upper",
        diagnostics="p_value p_bonferroni cohens_d p_wilcoxon",
        recount=_paired_tests,
    ),
    "searches": _Tuning("search", open=f"trials pruned rounds cpu_seconds {_XGBOOST}"),
    "search_history": _Tuning("search trial", open=f"pruned rounds {_XGBOOST}"),
    "sensitivity": _Tuning("setting value"),
    "setting_importance": TableSpec("setting", diagnostics="importance"),
}
for _name, _spec in _TABLES.items():
    declare(_name, _spec)
