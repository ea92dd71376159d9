"""`qvalidate ckd`: the three kidney-disease studies, and `predict`."""

import logging
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

import typer

from qvalidate.cli import options
from qvalidate.cli.progress import show_progress
from qvalidate.errors import InputError
from qvalidate.output import check_file, check_folder, expanded

logger = logging.getLogger(__name__)

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Fit, explain and audit kidney-disease models. Needs the ckd extra.",
)


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


Texts = list[str] | None
Table = Annotated[
    Path | None,
    typer.Argument(metavar="[FILE]", help="One row a person. Without it, a synthetic example."),
]
Target = Annotated[str | None, _option("COL", "The column to predict.")]
Out = Annotated[Path, _option("DIR", "The folder for the shareable report and its tables.")]
SaveModel = Annotated[Path | None, _option("FILE", "Save the model here, apart from the report.")]
Individuals = Annotated[
    Path | None, _option("DIR", "Write people's own risks and plots here, apart from the report.")
]
Positive = Annotated[str | None, _option("LABEL", "The target's value for having the outcome.")]
Predictor = Annotated[Texts, _option("COL", "Use only these predictors. Can repeat.")]
Drop = Annotated[Texts, _option("COL", "Do not use this column as a predictor. Can repeat.")]
AtBaseline = Annotated[
    Texts, _option("COL", "Confirm a predictor that looks like follow-up. Can repeat.")
]
By = Annotated[Texts, _option("COL", "Subgroups; A:B is an intersection. Can repeat.")]
Band = Annotated[Texts, _option("COL=CUTS", "Cut a --by column into bands: age=50,70.")]
Reference = Annotated[Texts, _option("COL=LEVEL", "The group that others are compared with.")]
Threshold = Annotated[list[float] | None, _option("P", "A risk at which to act. Can repeat.")]
MinCount = Annotated[int, _option("N", "Withhold smaller counts; 0 withholds none.")]
Seed = Annotated[int, _option("N", "The random seed.")]
Jobs = Annotated[int | None, _option("N", "Processes.  [default: the cores, up to 8]")]


def _check_apart(places: dict[str, Path | None]) -> None:
    given = [(option, expanded(path).resolve()) for option, path in places.items() if path]
    for (first, a), (second, b) in combinations(given, 2):
        if a.is_relative_to(b) or b.is_relative_to(a):
            raise InputError(
                f"{first} and {second} must be apart, with neither inside the other: a folder is "
                "replaced whole, and a report must hold nothing about one person."
            )


def _run(name: str, parameters: dict[str, Any]) -> None:
    """Run a study. Every option but the destinations is a keyword of the same name."""
    from qvalidate import ckd

    keywords = dict(parameters)
    out, model, individuals = map(keywords.pop, ("out", "save_model", "individuals"))
    _check_apart({"--out": out, "--save-model": model, "--individuals": individuals})
    for folder in filter(None, (out, individuals)):
        check_folder(folder)
    if model:
        check_file(model, filter(None, (keywords["table"], keywords.get("visits"))))
    with show_progress():
        study = getattr(ckd, name)(**keywords)
        logger.info("Writing the report")
        study.save(out)
        if model:
            ckd.save_model(study.model, model)
        if individuals:
            study.save_individuals(individuals)
    print(study.summary(), f"Report: {Path(out) / 'report.html'}", sep="\n\n")
    for title, path in (("Model", model), ("Individuals", individuals)):
        if path:
            print(f"{title}: {path} (keep it as safe as the data)")


@app.command()
def detect(
    context: typer.Context,
    table: Table = None,
    target: Target = None,
    out: Out = Path("ckd-detect"),
    model: Annotated[
        Texts,
        _option(
            "NAME",
            "logistic, random_forest, decision_tree, naive_bayes, xgboost or lightgbm. Can repeat."
            "  [default: all]",
        ),
    ] = None,
    positive: Positive = None,
    smote: Annotated[bool, typer.Option(help="Also run each model with SMOTE.")] = True,
    calibration: Annotated[str, _option("NAME", "platt, isotonic or none.")] = "platt",
    ranges: Annotated[str, _option("NAME", "Settings to search: tawam or uci.")] = "tawam",
    outer_folds: Annotated[int, _option("N", "Folds that measure performance.")] = 10,
    inner_folds: Annotated[int, _option("N", "Folds that choose the settings.")] = 5,
    candidates: Annotated[int | None, _option("N", "Settings to fit.  [default: 6]")] = None,
    full: Annotated[bool, _flag("--full", "Search every model's whole grid.")] = False,
    predictor: Predictor = None,
    drop: Drop = None,
    at_baseline: AtBaseline = None,
    where: options.Where = None,
    by: By = None,
    band: Band = None,
    reference: Reference = None,
    threshold: Threshold = None,
    save_model: SaveModel = None,
    individuals: Individuals = None,
    map: options.Map = None,
    recode: options.Recode = None,
    unit: options.Unit = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    min_count: MinCount = 5,
    seed: Seed = 1,
    jobs: Jobs = None,
) -> None:
    """Compare six classifiers by nested cross-validation, and explain the best."""
    _run("detect", context.params)


@app.command()
def stratify(
    context: typer.Context,
    table: Table = None,
    target: Target = None,
    out: Out = Path("ckd-stratify"),
    order: Annotated[Texts, _option("LABEL", "Each tier in turn, from the lowest.")] = None,
    without_defining: Annotated[
        bool, _flag("--without-defining", "Leave out stage, eGFR, ACR, creatinine and albumin.")
    ] = False,
    search: Annotated[
        Texts,
        _option("NAME", "tpe, grid, random or evolutionary; TPE always runs.  [default: all]"),
    ] = None,
    baseline: Annotated[Texts, _option("NAME", "A baseline. Can repeat.  [default: all]")] = None,
    trials: Annotated[int | None, _option("N", "Trials in each search.  [default: 30]")] = None,
    repeats: Annotated[int | None, _option("N", "Splits to test on.  [default: 5]")] = None,
    folds: Annotated[int, _option("N", "Folds that choose the settings.")] = 3,
    full: Annotated[bool, _flag("--full", "100 trials and 30 repeats.")] = False,
    predictor: Predictor = None,
    drop: Drop = None,
    at_baseline: AtBaseline = None,
    where: options.Where = None,
    by: By = None,
    band: Band = None,
    reference: Reference = None,
    threshold: Threshold = None,
    save_model: SaveModel = None,
    individuals: Individuals = None,
    map: options.Map = None,
    recode: options.Recode = None,
    unit: options.Unit = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    min_count: MinCount = 5,
    seed: Seed = 1,
    jobs: Jobs = None,
) -> None:
    """Predict ordered risk tiers with tuned XGBoost, against baselines and the KDIGO rule."""
    _run("stratify", context.params)


@app.command()
def progression(
    context: typer.Context,
    table: Table = None,
    target: Target = None,
    group: Annotated[str | None, _option("COL", "The groups to model and compare.")] = None,
    out: Out = Path("ckd-progression"),
    positive: Positive = None,
    source: Annotated[str | None, _option("COL", "Scale numbers within each source.")] = None,
    visits: Annotated[Path | None, _option("FILE", "Derive the target from repeated eGFR.")] = None,
    strategy: Annotated[
        str,
        _option(
            "NAME",
            "The one to explain and save: pooled, per_group, shared_layers, group_predictor, "
            "recalibrated or logistic.",
        ),
    ] = "pooled",
    folds: Annotated[int, _option("N", "Folds that measure performance.")] = 5,
    epochs: Annotated[int, _option("N", "The most passes over the data.")] = 100,
    oversample: Annotated[bool, _flag("--oversample", "Balance the outcome in training.")] = False,
    class_weight: Annotated[float, _option("W", "The weight of those with the outcome.")] = 1.0,
    predictor: Predictor = None,
    drop: Drop = None,
    at_baseline: AtBaseline = None,
    where: options.Where = None,
    by: By = None,
    band: Band = None,
    reference: Reference = None,
    threshold: Threshold = None,
    save_model: SaveModel = None,
    individuals: Individuals = None,
    map: options.Map = None,
    recode: options.Recode = None,
    unit: options.Unit = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    min_count: MinCount = 5,
    seed: Seed = 42,
    jobs: Jobs = None,
) -> None:
    """Compare pooled and group-specific networks, and audit their fairness."""
    _run("progression", context.params)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A file written by --save-model.")],
    table: Annotated[Path, typer.Argument(metavar="FILE", help="New patients, one a row.")],
    out: Annotated[Path, _option("FILE", "A .csv, .tsv (or .gz) or .parquet file.")],
    positive: Annotated[
        str | None, _option("LABEL", "The class whose risk to give.  [default: the outcome]")
    ] = None,
    lime: Annotated[bool, _flag("--lime", "Add LIME's weights beside the SHAP values.")] = False,
    plots: Annotated[Path | None, _option("DIR", "Draw each patient's explanation here.")] = None,
    map: options.Map = None,
    recode: options.Recode = None,
    unit: options.Unit = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Write the patients' rows with a saved model's prediction and its explanation."""
    from qvalidate import ckd
    from qvalidate.cohort.extend import ExtendedTable

    _check_apart({"--out": out, "--plots": plots})
    if plots:
        check_folder(plots)
    with show_progress():
        fitted = ckd.load_model(model)
        patients = ExtendedTable(table, out, [model], sheet=sheet, encoding=encoding)
        frame = patients.frame
        predictions = ckd.predict(
            fitted,
            frame,
            positive=positive,
            lime=lime,
            plots=plots,
            map=map,
            recode=recode,
            unit=unit,
        )
        patients.write(predictions.iloc[:, frame.shape[1] :])
    noted = (predictions["prediction_note"] != "").sum()
    print(f"Wrote {out}: {len(predictions):,} people, {noted:,} with a prediction_note")
