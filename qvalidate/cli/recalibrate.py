"""`qvalidate recalibrate`."""

from pathlib import Path
from typing import Annotated, Any

from qvalidate.cli.options import Cohort, OutTable, offers, option
from qvalidate.cli.progress import show_progress
from qvalidate.errors import InputError
from qvalidate.output import expanded
from qvalidate.validation.settings import RecalibrateOptions


@offers(RecalibrateOptions)
def recalibrate(
    cohort: Cohort,
    result: Annotated[Path, option("DIR", "A folder written by validate --recalibrate.")],
    risk: Annotated[str, option("COL", "The column of risks to recalibrate.")],
    out: OutTable,
    **options: Any,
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
        sheet, encoding = options.pop("sheet"), options.pop("encoding")
        table = ExtendedTable(cohort, out, sheet=sheet, encoding=encoding)
        updated = validation.recalibrate(table.frame, risk, saved, **options)
        table.write(updated.to_frame())
    print(updated.attrs["note"], f"Wrote {out}", sep="\n")
