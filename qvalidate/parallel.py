"""Run array work on the cores, with numbers that do not depend on how many there are."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from qvalidate.limits import check_count

Item = TypeVar("Item")
Output = TypeVar("Output")

# Each thread holds its own working arrays, and more than this gain little under the GIL.
_MAX_DEFAULT_THREADS = 8


def worker_count(jobs: int | None) -> int:
    """The number of workers to use: `jobs`, or by default the cores."""
    if jobs is None:
        return min(cpu_count(), _MAX_DEFAULT_THREADS)
    check_count("jobs", jobs, 1, 1024)
    return jobs


def thread_map(
    function: Callable[[Item], Output], items: Iterable[Item], jobs: int | None
) -> list[Output]:
    """Map over threads, in order. numpy releases the GIL, and threads share the cohort."""
    workers = worker_count(jobs)
    # A threaded BLAS would round differently on each machine and fight these threads for cores.
    with threadpool_limits(1, user_api="blas"):
        if workers == 1:
            return [function(item) for item in items]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(function, items))
