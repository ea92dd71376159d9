"""`qvalidate ckd`: the three kidney-disease studies, and `predict`."""

import logging
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

import typer

from qvalidate.ckd.options import DetectOptions, PredictOptions, ProgressionOptions, StratifyOptions
from qvalidate.cli.options import OutTable, offers, option
from qvalidate.cli.progress import show_progress
from qvalidate.errors import InputError
from qvalidate.output import check_file, check_folder, expanded

logger = logging.getLogger(__name__)

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Fit, explain and audit kidney-disease models. Needs the ckd extra.",
)


Table = Annotated[
    Path | None,
    typer.Argument(metavar="[FILE]", help="One row a person. Without it, a synthetic example."),
]
Target = Annotated[str | None, option("COL", "The column to predict.")]
Out = Annotated[Path, option("DIR", "The folder for the shareable report and its tables.")]
SaveModel = Annotated[Path | None, option("FILE", "Save the model here, apart from the report.")]
Individuals = Annotated[
    Path | None, option("DIR", "Write people's own risks and plots here, apart from the report.")
]


def _check_apart(places: dict[str, Path | None]) -> None:
    given = [(option, expanded(path).resolve()) for option, path in places.items() if path]
    for (first, a), (second, b) in combinations(given, 2):
        if a.is_relative_to(b) or b.is_relative_to(a):
            raise InputError(
                f"{first} and {second} must be apart, with neither inside the other: a folder is "
                "replaced whole, and a report must hold nothing about one person."
            )


def _run(
    name: str, out: Path, model: Path | None, individuals: Path | None, /, **keywords: Any
) -> None:
    from qvalidate import ckd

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
@offers(DetectOptions)
def detect(
    table: Table = None,
    target: Target = None,
    out: Out = Path("ckd-detect"),
    save_model: SaveModel = None,
    individuals: Individuals = None,
    **options: Any,
) -> None:
    """Compare six classifiers by nested cross-validation, and explain the best."""
    _run("detect", out, save_model, individuals, table=table, target=target, **options)


@app.command()
@offers(StratifyOptions)
def stratify(
    table: Table = None,
    target: Target = None,
    out: Out = Path("ckd-stratify"),
    save_model: SaveModel = None,
    individuals: Individuals = None,
    **options: Any,
) -> None:
    """Predict ordered risk tiers with tuned XGBoost, against baselines and the KDIGO rule."""
    _run("stratify", out, save_model, individuals, table=table, target=target, **options)


@app.command()
@offers(ProgressionOptions)
def progression(
    table: Table = None,
    target: Target = None,
    group: Annotated[str | None, option("COL", "The groups to model and compare.")] = None,
    visits: Annotated[Path | None, option("FILE", "Derive the target from repeated eGFR.")] = None,
    out: Out = Path("ckd-progression"),
    save_model: SaveModel = None,
    individuals: Individuals = None,
    **options: Any,
) -> None:
    """Compare pooled and group-specific networks, and audit their fairness."""
    options |= {"table": table, "target": target, "group": group, "visits": visits}
    _run("progression", out, save_model, individuals, **options)


@app.command()
@offers(PredictOptions)
def predict(
    model: Annotated[Path, typer.Argument(help="A file written by --save-model.")],
    table: Annotated[Path, typer.Argument(metavar="FILE", help="New patients, one a row.")],
    out: OutTable,
    plots: Annotated[Path | None, option("DIR", "Draw each patient's explanation here.")] = None,
    **options: Any,
) -> None:
    """Write the patients' rows with a saved model's prediction and its explanation."""
    from qvalidate import ckd
    from qvalidate.cohort.extend import ExtendedTable

    _check_apart({"--out": out, "--plots": plots})
    if plots:
        check_folder(plots)
    with show_progress():
        fitted = ckd.load_model(model)
        reading = {name: options.pop(name) for name in ("sheet", "encoding")}
        patients = ExtendedTable(table, out, [model], **reading)
        predictions = ckd.predict(fitted, patients.frame, plots=plots, **options)
        patients.write(predictions.iloc[:, patients.frame.shape[1] :])
    noted = (predictions["prediction_note"] != "").any()
    print(f"Wrote {out}" + ". Some people have a prediction_note" * bool(noted))
