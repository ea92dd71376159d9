"""`qvalidate demo`."""

import tempfile
from pathlib import Path
from typing import Annotated

from qvalidate.cli.options import option
from qvalidate.cli.progress import show_progress
from qvalidate.limits import MAX_SIMULATED, check_count
from qvalidate.output import check_folder
from qvalidate.scratch import scratch_folder


def demo(
    n: Annotated[int, option("N", "The number of people. UK Biobank has 500,000.")] = 20_000,
    out: Annotated[Path, option("DIR", "The report's folder.")] = Path("qvalidate-demo"),
    seed: Annotated[int, option("N", "The same seed gives the same report.")] = 1,
) -> None:
    """Run the whole study on a synthetic UK Biobank export: derive, impute, validate, report."""
    from qvalidate import report, simulate, ukb, validate

    check_count("n", n, 100, MAX_SIMULATED)
    check_folder(out)
    with show_progress():
        # The export is individual-level, so it stays out of the report's folder.
        with scratch_folder(Path(tempfile.gettempdir()), "qvalidate-demo") as scratch:
            export = scratch / "synthetic-export.csv"
            simulate.write(export, n, "exporter", seed)
            cohort = ukb.derive(export)
        truth = simulate.Truth().describe()
        result = validate(
            cohort,
            model=["qrisk3", "qdiabetes", "qstroke"],
            by=list(ukb.ATTRIBUTES),
            seed=seed,
            notes=truth,
        )
        saved = report.save(result, out)
    print(saved.summary(), *truth, f"The report is {out / 'report.html'}", sep="\n\n")
