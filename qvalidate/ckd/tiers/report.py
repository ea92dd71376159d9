"""The stratification study's part of the report."""

from functools import partial

import pandas as pd

from qvalidate.ckd import figures, sections
from qvalidate.ckd.sections import BARS, SQUARE, Settings, Tables, titled, with_interval
from qvalidate.ckd.tiers.scores import RULE
from qvalidate.report import Figure, Section, Table

TITLE = "Kidney disease risk tiers"
_MACRO = {"accuracy": "Accuracy", "macro_f1": "Macro-F1", "macro_auc": "Macro AUC"}
_MORE = {"macro_precision": "Macro precision", "macro_recall": "Macro recall"}
_ERRORS = {"underestimated": "Underestimated", "overestimated": "Overestimated"}


def headline(tables: Tables, settings: Settings) -> pd.DataFrame:
    """The tuned model, the rule, and the three others with the best macro-F1."""
    rows = sections.overall(tables["tier_metrics"])
    f1 = rows[rows["metric"] == "macro_f1"].set_index("model")["estimate"]
    always = [settings["model"], RULE]
    shown = [*always, *f1.drop(always, errors="ignore").nlargest(3).index]
    return sections.wide(rows[rows["model"].isin(shown)], _MACRO, ["model"])


def _models(tables: Tables, settings: Settings) -> Section:
    rows = tables["tier_metrics"]
    shown = [Table("All models", sections.wide(sections.overall(rows), _MACRO | _MORE, ["model"]))]
    tuned = rows[rows["model"] == settings["model"]]
    if len(tuned) > len(sections.overall(tuned)):
        by_group = sections.wide(tuned, _MACRO, ["attribute", "group"])
        shown.append(Table(f"{settings['model']} by subgroup", by_group))
    return Section(
        "Models",
        [
            f"Column '{settings['target']}' holds {', '.join(settings['tiers'])}. Every model "
            "was prepared, tuned and fitted on the same 80% of people and tested on the other "
            "20%. The KDIGO rule gives a tier and no probability, so its AUC understates it. "
            "Intervals are 95%."
        ],
        tables=shown,
    )


def _tiers(tables: Tables, settings: Settings) -> Section:
    tiers, steps = settings["tiers"], tables["roc"]
    counts = tables["confusion"].pivot(index="observed", columns="predicted", values="n")
    bins = sections.overall(tables["calibration"])
    bins = bins.assign(tier=bins["model"].str.removeprefix(f"{settings['model']} "))
    options: Settings = {"x": "tpr", "y": "ppv", "by": "model", "labels": ("Recall", "Precision")}
    confidence = tables["confidence"]
    accuracy = confidence[["confidence", "n", "mean_confidence"]].assign(
        accuracy=with_interval(confidence, "accuracy")
    )
    errors = sections.wide(sections.overall(tables["tier_metrics"]), _ERRORS, ["model"])
    return Section(
        "Tiers and errors",
        [f"These are {settings['model']}'s results, each tier against the rest."],
        figures=[
            Figure(
                "Confusion matrix (* is withheld)",
                partial(figures.confusion, counts=counts.loc[tiers, tiers].astype(float)),
                SQUARE,
            ),
            sections.roc_figure("ROC curve of each tier", steps),
            Figure(
                "Precision and recall of each tier",
                partial(figures.unit_square, diagonal=False, table=steps, **options),
                SQUARE,
            ),
            sections.reliability_figure("Calibration of each tier", bins, "tier"),
        ],
        tables=[
            Table("Accuracy by the probability given to the predicted tier", titled(accuracy)),
            Table("The share of people put in too low or too high a tier", errors),
        ],
    )


def _repeats(tables: Tables, settings: Settings) -> Section:
    scores = tables["repeats"].groupby("model", sort=False)["macro_f1"]
    spread = scores.agg(estimate="mean", lower="min", upper="max")
    spread = spread.sort_values("estimate", ascending=False)
    tests = tables["paired_tests"]
    shown = {
        "Against": tests["versus"],
        "Gain in macro-F1": with_interval(tests, "difference"),
        "Corrected p": sections.p_values(tests["p_value"]),
        "With Bonferroni": sections.p_values(tests["p_bonferroni"]),
        "Cohen's d": tests["cohens_d"],
        "Wilcoxon p": sections.p_values(tests["p_wilcoxon"]),
        "Bootstrap": with_interval(tests, "difference", "bootstrap_"),
    }
    draw = partial(figures.intervals, table=spread, label="Macro-F1")
    return Section(
        "Repeats over seeds",
        [f"The split, the search and every fit were made {settings['repeats']} times."],
        figures=[Figure("Mean and range over the repeats", draw, (4.0, 0.6 + 0.17 * len(spread)))],
        tables=[
            Table(
                f"{settings['model']} against each other model",
                pd.DataFrame(shown),
                "The splits overlap. The gain's interval and the corrected t test allow for that "
                "(Nadeau and Bengio); Wilcoxon's test and the bootstrap do not, and are too sure.",
            )
        ],
    )


def _searches(tables: Tables, settings: Settings) -> Section:
    history = tables["search_history"]
    history = history.assign(best=history.groupby("search")["macro_f1"].cummax())
    labels = ("Trial", "Best cross-validated macro-F1")
    progress = partial(
        figures.lines, table=history, x="trial", y="best", by="search", labels=labels
    )
    importance = tables["setting_importance"].set_index("setting")["importance"]
    costs = tables["searches"][["search", "trials", "pruned", "rounds", "cpu_seconds", "macro_f1"]]
    curves = tables["sensitivity"]
    points = zip(curves["value"], curves["macro_f1"], strict=True)
    curves = curves.assign(
        point=[f"{y:.3f} at {x:.3g}".replace("1e+03", "1000") for x, y in points]
    )
    sensitivity = curves.groupby("setting", sort=False).agg(
        spread=("macro_f1", lambda f1: f1.max() - f1.min()), values=("point", "; ".join)
    )
    return Section(
        "Searches",
        [f"TPE chose {sections.settings_text(settings['model_settings'])}."],
        figures=[
            Figure("Search history", progress, SQUARE),
            Figure(
                "Importance of each setting in TPE's trials (fANOVA)",
                partial(figures.bars, values=importance, label="Share of the variation"),
                BARS,
            ),
        ],
        tables=[
            Table(
                "The searches, on the same folds and with the same pruner",
                titled(costs).rename(
                    columns={"Cpu seconds": "CPU seconds", "Macro f1": "Macro-F1"}
                ),
            ),
            Table(
                "Sensitivity: cross-validated macro-F1 as one setting changes",
                titled(sensitivity.reset_index()),
            ),
        ],
    )


def parts(tables: Tables, settings: Settings, scale: str) -> list[Section]:
    pairs = tables["shap_interactions"]
    strengths = pairs.set_index(pairs["predictor"] + " and " + pairs["with"])[
        "mean_abs_interaction"
    ]
    draw = partial(figures.bars, values=strengths, label="Mean absolute SHAP interaction")
    subject = f"{settings['model']}'s score for the tier {settings['tiers'][-1]}, in the test set"
    return [
        _models(tables, settings),
        _tiers(tables, settings),
        _repeats(tables, settings),
        _searches(tables, settings),
        sections.explanation(tables, subject, scale),
        Section(
            "Interactions", figures=[Figure("The strongest pairs, over all tiers", draw, SQUARE)]
        ),
        sections.predictors(tables, settings),
    ]
