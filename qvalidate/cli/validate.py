"""`qvalidate validate`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from qvalidate.cli import options
from qvalidate.cli.options import Cohort, option
from qvalidate.cli.progress import show_progress
from qvalidate.output import check_folder

logger = logging.getLogger(__name__)


Texts = list[str] | None


def validate(
    context: typer.Context,
    cohort: Cohort,
    out: Annotated[Path, option("DIR", "The folder for the report and its tables.")],
    model: Annotated[Texts, options.MODELS] = None,
    risk: Annotated[
        Texts, option("COL", "A column of predicted risks, 0 to 1. Can repeat.")
    ] = None,
    time: Annotated[
        str | None, option("COL", "Follow-up in years. Without it the outcome is binary.")
    ] = None,
    event: Annotated[
        str | None, option("COL", "0 censored, 1 the outcome, 2 a competing event.")
    ] = None,
    competing: Annotated[
        str | None, option("COL", "A separate flag of the competing event, such as death.")
    ] = None,
    competing_time: Annotated[
        str | None, option("COL", "Its time, if it has its own. The earlier event counts.")
    ] = None,
    origin: Annotated[
        str | None, option("COL", "Count time from this column, such as age at baseline.")
    ] = None,
    horizon: Annotated[
        Texts, option("YEARS", "Or as in '30 days'. Can repeat.  [default: 10]")
    ] = None,
    threshold: Annotated[
        list[float] | None,
        option("P", "A risk at which to treat. Can repeat.  [default: the model's]"),
    ] = None,
    extra_metric: Annotated[Texts, option("NAME", "harrell_c or royston_d. Can repeat.")] = None,
    by: Annotated[Texts, option("COL", "Subgroups; A:B is an intersection. Can repeat.")] = None,
    band: Annotated[
        Texts, option("COL=CUTS", "Cut a --by column into bands: age=50,60,70. Can repeat.")
    ] = None,
    reference: Annotated[
        Texts, option("COL=LEVEL", "The group that others are compared with. Can repeat.")
    ] = None,
    parity_band: Annotated[
        float | None,
        option("RATIO", "Parity holds from this ratio to its inverse.  [default: 0.8]"),
    ] = None,
    map: options.Map = None,
    assume: options.Assume = None,
    recode: options.Recode = None,
    unit: options.Unit = None,
    where: options.Where = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    imputations: Annotated[
        str | None, option("N", "Completed data sets; auto is as many as needed.  [default: auto]")
    ] = None,
    iterations: Annotated[int | None, option("N", "Rounds for each.  [default: 5]")] = None,
    imputer: Annotated[
        str | None, option("NAME", "native, or r for mice.  [default: native]")
    ] = None,
    complete_cases: Annotated[
        bool, typer.Option("--complete-cases", help="Leave out people with gaps; do not impute.")
    ] = False,
    as_deployed: Annotated[
        bool,
        typer.Option("--as-deployed", help="Fill gaps as a clinic would, without the outcome."),
    ] = False,
    seed: Annotated[int | None, option("N", "The random seed.  [default: 1]")] = None,
    weights: Annotated[str | None, option("COL", "Case weights, such as a survey's.")] = None,
    censoring_covariate: Annotated[
        Texts, option("COL", "A column on which censoring depends. Can repeat.")
    ] = None,
    censoring_model: Annotated[
        str | None,
        option("NAME", "auto, strata or cox for covariates; or risk, the predicted one."),
    ] = None,
    recalibrate: Annotated[
        str | None, option("WHAT", "intercept, or slope (with the intercept); cross-validated.")
    ] = None,
    recalibrate_by: Annotated[str | None, option("COL", "Recalibrate within its groups.")] = None,
    derivation: Annotated[
        Texts,
        option("NAME=TEXT", "A figure of the derivation cohort: smoking=never=51%. Can repeat."),
    ] = None,
    min_count: Annotated[
        int | None, option("N", "Withhold smaller counts; 0 withholds none.  [default: 5]")
    ] = None,
    round_totals: Annotated[
        bool, typer.Option("--round-totals", help="Round the whole cohort's totals too.")
    ] = False,
    r_check: Annotated[bool, typer.Option(help="Have R check the risks, if it is there.")] = True,
    jobs: Annotated[int | None, option("N", "Threads.  [default: the cores, up to 8]")] = None,
) -> None:
    """Check calibration, discrimination, net benefit and parity, and write a report."""
    from qvalidate import report, validation

    check_folder(out)
    # Every other option is a keyword of the same name.
    keywords = {k: v for k, v in context.params.items() if k not in ("cohort", "out")}
    with show_progress():
        result = validation.validate(cohort, **keywords)
        logger.info("Writing the report")
        saved = report.save(result, out)
    print(saved.summary(), f"Report: {out / 'report.html'}", sep="\n\n")
