"""The files and measurements that rows share. Each is made once, when first needed."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any

from speed_suite import ATTRIBUTES, IMPUTATIONS, ITERATIONS
from speed_suite.processes import python, r, run
from speed_suite.timing import Measurement, best, whole_imputation

SMALL = 50_000
QVALIDATE = (sys.executable, "-m", "qvalidate")


def _kept(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def remembering(self: "Bench", *arguments: Any) -> Any:
        key = (method.__name__, *arguments)
        if key not in self.made:
            self.made[key] = method(self, *arguments)
        return self.made[key]

    return remembering


@dataclass(frozen=True)
class Eligible:
    csv: Path
    people: int
    gaps: int
    threshold: float | None

    @property
    def parquet(self) -> Path:
        return self.csv.with_suffix(".parquet")


@dataclass
class Bench:
    n: int
    folder: Path
    peer_iterations: int | None = None
    made: dict[tuple[Any, ...], Any] = field(default_factory=dict)

    def iterations(self, n: int) -> int:
        """How many iterations of one data set the other imputers run."""
        return self.peer_iterations or (ITERATIONS if n <= SMALL else 1)

    @_kept
    def cohort(self, n: int, variant: str) -> Path:
        out = self.folder / f"cohort-{n}-{variant}.csv"
        python("data.cohort", n=n, variant=variant, out=out)
        return out

    @_kept
    def predictions(self, competing: str) -> Path:
        out = self.folder / f"predictions-{competing}.csv"
        python("data.predictions", n=self.n, competing=competing, out=out)
        return out

    @_kept
    def eligible(self, n: int, model: str) -> Eligible:
        out = self.folder / f"eligible-{n}-{model}.csv"
        return Eligible(out, **python("data.eligible", n=n, model=model, out=out).answer)

    def command(
        self, cohort: Path, *options: object, by: Sequence[str] = ATTRIBUTES
    ) -> Measurement:
        """Time `qvalidate validate`, from starting Python to the written report."""
        out = self.folder / "report"
        groups = [f"--by={name}" for name in by]
        # As many data sets as the peers make, unless a later option says otherwise.
        same_work = [f"--imputations={IMPUTATIONS}"]

        def afresh() -> Measurement:
            shutil.rmtree(out, ignore_errors=True)
            return run(*QVALIDATE, "validate", cohort, *groups, *same_work, *options, "--out", out)

        return best(afresh).giving(python("answers.saved", folder=out).answer)

    @_kept
    def plain_command(self) -> Measurement:
        return self.command(self.cohort(self.n, "plain"), "--model=qrisk3", "--no-r-check")

    @_kept
    def plain_call(self) -> Measurement:
        return python("ours.validate", cohort=self.cohort(self.n, "plain"), by=ATTRIBUTES)

    @_kept
    def our_imputation(self, n: int) -> Measurement:
        return python("ours.impute", table=self.eligible(n, "qrisk3").parquet)

    @_kept
    def mice(self, n: int, model: str) -> tuple[Measurement, Path]:
        """The whole job's cost, and the one data set that was completed."""
        table, out = self.eligible(n, model), self.folder / f"mice-{n}-{model}.csv"
        chain = r("mice.R", table=table.csv, iterations=self.iterations(n), out=out)
        whole = whole_imputation(Measurement(**chain.answer["set_up"]), chain, self.iterations(n))
        summary = python("answers.imputed_by_mice", table=table.parquet, completed=out)
        return whole.giving(summary.answer), out

    @_kept
    def r_subgroups(self, model: str, completed: Path) -> tuple[Measurement, Path]:
        """R's metrics on one completed data set, and the scored table that it was given."""
        table = completed.with_suffix(".scored.csv")
        python("data.scored", completed=completed, model=model, out=table)
        threshold = self.eligible(self.n, model).threshold
        return r("subgroups.R", table=table, model=model, threshold=threshold), table

    def any_completed(self, model: str) -> Path:
        """mice's data set if it is there, so that R's metrics are timed once; else the truth."""
        if ("mice", self.n, model) in self.made:
            return self.mice(self.n, model)[1]
        return self.eligible(self.n, model).csv.with_suffix(".truth.parquet")
