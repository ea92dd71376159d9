"""`qvalidate run` and `qvalidate init`."""

import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from qvalidate.cli.options import option
from qvalidate.cli.progress import show_progress
from qvalidate.errors import InputError
from qvalidate.output import atomic_file, expanded


def init(
    study: Annotated[Path, typer.Argument(help="The file to write.")] = Path("study.toml"),
) -> None:
    """Write a commented study file, which runs as it stands on synthetic data."""
    study = expanded(study)
    if study.exists() or study.is_symlink():
        raise InputError(f"{study} already exists. Give the new study file another name.")
    with atomic_file(study) as scratch:
        scratch.write_bytes((files("qvalidate") / "study" / "template.toml").read_bytes())
    print(f"Wrote {study}. Edit it, or try it as it is: qvalidate run {study}")


def run(
    study: Annotated[Path, typer.Argument(help="A study file, as from qvalidate init.")],
    jobs: Annotated[int | None, option("N", "Cores to use.", "all, up to 8")] = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Run on this Dask scheduler.")] = None,
) -> None:
    """Run every analysis of every cohort in a study file, and compare them. A run can resume."""
    from qvalidate.study import run_study

    with show_progress():
        result = run_study(study, jobs=jobs, scheduler=scheduler)

    errors: dict[str, list[str]] = {}
    for job in result.jobs:
        print(f"{job.status:<7} {job.cohort}, {job.analysis}")
        if job.derivation and job.analysis == "main":
            print(f"        Check its derivation in {job.derivation}")
        if job.error:
            errors.setdefault(job.error, []).append(f"{job.cohort}, {job.analysis}")
    print(f"\nReports: {result.index}" if result.index else "\nNo report was written or replaced.")
    print(f"{result.work} holds individual-level data. Do not share it; delete it when done.")
    for error, names in errors.items():
        print(f"\nError in {'; '.join(names)}: {error}", file=sys.stderr)
    if result.failed:
        raise typer.Exit(2 if all(job.bad_input for job in result.failed) else 1)
