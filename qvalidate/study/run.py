"""`run_study`: do the steps that are not yet done, then publish every report at once."""

import logging
import shutil
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pandas as pd

from qvalidate.output import StrPath, atomic_folder, check_folder
from qvalidate.parallel import worker_count
from qvalidate.results.store import load
from qvalidate.study.cluster import Cluster
from qvalidate.study.comparison import close_counts, summarise
from qvalidate.study.index import INDEX, write_index
from qvalidate.study.job import Job
from qvalidate.study.outcome import JobOutcome, StudyResult
from qvalidate.study.plan import Study, load_study
from qvalidate.study.processes import ThisMachine
from qvalidate.study.steps import SUMMARY
from qvalidate.study.subgroups import attribute_folders
from qvalidate.study.tasks import Failure, JobTasks, Task, plan_tasks
from qvalidate.study.work import Work

logger = logging.getLogger(__name__)

Outcomes = dict[Task, Failure | None]


def _stages(plans: list[JobTasks], work: Work) -> list[list[Task]]:
    """The tasks still to do, each once, in rounds that need only what came before."""
    stages: dict[int, list[Task]] = defaultdict(list)
    seen: set[Task] = set()
    for wanted in (task for plan in plans for task in plan.published):
        for task in wanted.lineage():
            if task in seen or work.has(task.key):
                break
            seen.add(task)
            stages[task.stage].append(task)
    return [stages[stage] for stage in sorted(stages)]


def _run_stages(stages: list[list[Task]], runner: ThisMachine | Cluster) -> Outcomes:
    outcomes: Outcomes = {}
    total = sum(map(len, stages))
    for tasks in stages:
        for task in tasks:
            if task.needs and (failure := outcomes.get(task.needs)):
                outcomes[task] = failure
                logger.info("Step %d of %d skipped: %s", len(outcomes), total, task.label)
        if ready := [task for task in tasks if task not in outcomes]:
            more = f", and {len(ready) - 1} more" * (len(ready) > 1)
            logger.info("Starting: %s%s", ready[0].label, more)
            for task, failure in runner.run(ready):
                outcomes[task] = failure
                state = "failed" if failure else "done"
                logger.info("Step %d of %d %s: %s", len(outcomes), total, state, task.label)
    return outcomes


def _outcome(job: Job, plan: JobTasks, outcomes: Outcomes, out: Path, work: Work) -> JobOutcome:
    if failure := next(filter(None, map(outcomes.get, plan.published)), None):
        return JobOutcome(
            job.cohort, job.analysis, "failed", None, failure.message, failure.bad_input
        )
    summary = work.folder(plan.cohort.key) / SUMMARY
    return JobOutcome(
        job.cohort,
        job.analysis,
        "done" if any(task in outcomes for task in plan.published) else "reused",
        out / job.folder,
        derivation=summary if summary.is_file() else None,
    )


def _publish(
    study: Study, plans: list[JobTasks], jobs: tuple[JobOutcome, ...], work: Work
) -> StudyResult:
    finished = [
        (job, plan)
        for job, plan, outcome in zip(study.jobs, plans, jobs, strict=True)
        if outcome.folder
    ]
    if not finished:
        return StudyResult(jobs, None, work.root, pd.DataFrame(), pd.DataFrame())
    logger.info("Writing the index")
    results = [(job, load(work.folder(plan.report.key))) for job, plan in finished]
    summary = summarise(results)
    with atomic_folder(study.out) as folder:
        for job, plan in finished:
            shutil.copytree(work.folder(plan.report.key), folder / job.folder)
            for attribute, place in attribute_folders(job).items():
                shutil.copytree(work.folder(plan.subgroups[attribute].key), folder / place)
        write_index(folder, study, results, summary)
    needed = (step for plan in plans for task in plan.published for step in task.lineage())
    work.keep_only({task.key for task in needed})
    return StudyResult(jobs, study.out / INDEX, work.root, summary, close_counts(results))


def run_study(
    study: StrPath, *, jobs: int | None = None, scheduler: str | None = None
) -> StudyResult:
    """Run every analysis of every cohort in a study file, and write the reports and their index.

    Steps that an earlier run finished are not done again. The output folder is replaced whole.
    The work folder holds individuals' data, so never share it.

    Parameters
    ----------
    study : str or path
        A TOML study file. `qvalidate init` writes one with comments.
    jobs : int, optional
        The number of cores to use. By default all, up to 8. The numbers do not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the work.

    Returns
    -------
    StudyResult
        `.jobs` says how each job ended, `.summary` has their whole-cohort metrics, and `.index`
        is the path of the index page. A job that fails does not raise: it is logged as an error
        and listed in `.failed`.

    Raises
    ------
    InputError
        Before any work starts, if the study file is faulty or the output folder holds files
        that qvalidate did not write.

    Examples
    --------
    >>> from pathlib import Path
    >>> import qvalidate as qv
    >>> qv.simulate.write("cohort.csv", 1000)
    >>> _ = Path("study.toml").write_text('''
    ... format_version = 1
    ... model = "qrisk3"
    ... complete_cases = true
    ... r_check = false
    ... cohorts.synthetic.file = "cohort.csv"
    ... ''')
    >>> study = qv.run_study("study.toml", jobs=1)
    >>> [(job.cohort, job.analysis, job.status) for job in study.jobs]
    [('synthetic', 'main', 'done')]
    """
    cores = worker_count(jobs)
    checked = load_study(study)
    work = Work(checked.work)
    runner = ThisMachine(work, cores) if scheduler is None else Cluster(work, scheduler)
    with closing(runner), work.locked():
        # Under the lock, so that another run is not replacing the folder meanwhile.
        check_folder(checked.out)
        plans = plan_tasks(checked, work, cores)
        outcomes = _run_stages(_stages(plans, work), runner)
        ended = tuple(
            _outcome(job, plan, outcomes, checked.out, work)
            for job, plan in zip(checked.jobs, plans, strict=True)
        )
        result = _publish(checked, plans, ended, work)
    if result.failed:
        logger.error("%d of %d jobs failed", len(result.failed), len(ended))
    return result
