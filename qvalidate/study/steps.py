"""What each kind of step does. Steps pass data to one another only through the work folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qvalidate import simulate, ukb
from qvalidate.cohort import read_table, write_table
from qvalidate.study.job import Job, Origin
from qvalidate.validation import validate

EXPORT = "synthetic-export.csv"
COHORT = "cohort.parquet"
SUMMARY = "summary.txt"


def simulate_export(folder: Path, threads: int, n: int) -> None:
    simulate.write(folder / EXPORT, n, "exporter")


def prepare_cohort(folder: Path, threads: int, origin: Origin, export: Path | None) -> None:
    if origin.derive is None:
        cohort = read_table(origin.files[0], sheet=origin.sheet, encoding=origin.encoding)
    else:
        files = [export / EXPORT] if export else origin.files
        derivation = ukb.derive_with_summary(files, **dict(origin.derive))
        cohort = derivation.cohort
        (folder / SUMMARY).write_text(f"{derivation.summary}\n", encoding="utf-8")
    if origin.synthetic:
        cohort.attrs["notes"] = [*simulate.Truth().describe(), *cohort.attrs["notes"]]
    write_table(cohort, folder / COHORT)
    (folder / COHORT).chmod(0o600)


def write_report(
    folder: Path, threads: int, job: Job, cohort: Path, source: dict[str, Any], title: str
) -> None:
    frame = read_table(cohort / COHORT)
    options: dict[str, Any] = dict(job.settings) | {"jobs": threads}
    result = validate(frame, list(job.models), **options)
    # The record names the user's files, and is the same however the work was shared out.
    settings = result.run["settings"] | {"jobs": None}
    replace(result, run=result.run | {"input": source, "settings": settings}).save(
        folder, title=title
    )
