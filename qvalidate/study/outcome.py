"""What a run of a study gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd


@dataclass(frozen=True)
class JobOutcome:
    """One analysis of one cohort. `qvalidate.load(job.folder)` gives its tables.

    A job that failed has `error` and no `folder`; `bad_input` says that the input was at fault.
    `derivation` is the account of a raw export's derivation, which stays in the work folder.
    """

    cohort: str
    analysis: str
    status: Literal["done", "reused", "failed"]
    folder: Path | None = None
    error: str = ""
    bad_input: bool = False
    derivation: Path | None = None


@dataclass(frozen=True, eq=False)
class StudyResult:
    """`index` is None if every job failed, in which case the output folder was left alone.

    `summary` has each job's whole-cohort metrics, as they were saved. `close_counts` lists counts
    that differ so little between two analyses that subtraction gives a small count.
    """

    jobs: tuple[JobOutcome, ...]
    index: Path | None
    work: Path
    summary: pd.DataFrame
    close_counts: pd.DataFrame

    @property
    def failed(self) -> tuple[JobOutcome, ...]:
        return tuple(job for job in self.jobs if job.status == "failed")
