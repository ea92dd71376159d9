"""`qvalidate validate`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from qvalidate.cli.options import MODELS, Cohort, offers, option
from qvalidate.cli.progress import show_progress
from qvalidate.output import check_folder
from qvalidate.validation.settings import ValidateOptions

logger = logging.getLogger(__name__)


@offers(ValidateOptions)
def validate(
    cohort: Cohort,
    out: Annotated[Path, option("DIR", "The folder for the report and its tables.")],
    model: Annotated[list[str] | None, MODELS] = None,
    **options: Any,
) -> None:
    """Check calibration, discrimination, net benefit and parity, and write a report."""
    from qvalidate import report, validation

    check_folder(out)
    with show_progress():
        result = validation.validate(cohort, model, **options)
        logger.info("Writing the report")
        saved = report.save(result, out)
    print(saved.summary(), f"Report: {out / 'report.html'}", sep="\n\n")
