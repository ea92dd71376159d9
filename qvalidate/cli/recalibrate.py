"""`qvalidate recalibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from qvalidate.cli import options
from qvalidate.cli.options import Cohort, option
from qvalidate.cli.progress import show_progress
from qvalidate.errors import InputError
from qvalidate.output import expanded


def recalibrate(
    cohort: Cohort,
    result: Annotated[Path, option("DIR", "A folder written by validate --recalibrate.")],
    risk: Annotated[str, option("COL", "The column of risks to recalibrate.")],
    out: options.OutTable,
    model: Annotated[str | None, option("NAME", "Which model's, if it has several.")] = None,
    horizon: Annotated[float | None, option("YEARS", "Which horizon's, if it has several.")] = None,
    allow_new_groups: Annotated[
        bool,
        typer.Option("--allow-new-groups", help="Give the overall line to groups it never saw."),
    ] = False,
    map: options.Map = None,
    assume: options.Assume = None,
    recode: options.Recode = None,
    unit: options.Unit = None,
    where: options.Where = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Apply a saved recalibration to new people: their rows, plus COL_recalibrated."""
    from qvalidate import report, validation
    from qvalidate.cohort.extend import ExtendedTable

    if expanded(out).resolve().is_relative_to(expanded(result).resolve()):
        raise InputError(
            f"{out} would put individuals' rows in the report's folder. Write it somewhere else."
        )
    saved = report.load(expanded(result))
    with show_progress():
        table = ExtendedTable(cohort, out, sheet=sheet, encoding=encoding)
        updated = validation.recalibrate(
            table.frame,
            risk,
            saved,
            model=model,
            horizon=horizon,
            allow_new_groups=allow_new_groups,
            map=map,
            assume=assume,
            recode=recode,
            unit=unit,
            where=where,
        )
        table.write(updated.to_frame())
    print(updated.attrs["note"], f"Wrote {out}", sep="\n")
