"""Protect a study's jobs together, since their reports may describe the same people."""

from qvalidate.results import Result, Rounding
from qvalidate.results.totals import round_together
from qvalidate.study.job import Job
from qvalidate.study.plan import Study


def _is_subgroup(job: Job, study: Study) -> bool:
    """Exact totals of a few subgroups, taken from the whole, would leave those in none of them."""
    return any(
        other.origin.files == job.origin.files and {*other.settings.where} < {*job.settings.where}
        for other in study.jobs
    )


def protections(study: Study, exact: dict[str, Result]) -> dict[str, tuple[int, bool]]:
    """Each job's `min_count` and `round_totals`, by its folder. The strictest holds for all."""
    limit = max(job.settings.min_count for job in study.jobs)
    asked = any(job.settings.round_totals for job in study.jobs)
    forced = {job.folder: asked or _is_subgroup(job, study) for job in study.jobs}
    roundings = [
        Rounding(limit, result.tables, result.run, exact_totals=not forced[folder])
        for folder, result in exact.items()
    ]
    rounded = round_together(roundings) if limit and exact else [False] * len(exact)
    return {folder: (limit, one) for folder, one in zip(exact, rounded, strict=True)}
