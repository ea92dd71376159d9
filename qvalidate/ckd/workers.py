"""Run model fits on the cores. Small fits hold the GIL, so these workers are processes."""

import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from qvalidate.parallel import worker_count

Output = TypeVar("Output")
log = logging.getLogger(__name__)


def run_tasks(
    function: Callable[..., Output], tasks: Sequence[tuple[Any, ...]], jobs: int | None, step: str
) -> list[Output]:
    """Call `function` with each tuple of arguments, on one thread each, and log the progress."""
    workers = min(worker_count(jobs), len(tasks))
    results: list[Output] = []
    log.info("%s: 0 of %d", step, len(tasks))
    with (
        threadpool_limits(1),
        parallel_config("loky", inner_max_num_threads=1),
        warnings.catch_warnings(),
    ):
        # joblib takes a worker's first import of a large library for a leak, and replaces the
        # worker. That is harmless, but its warning would hang a caller who makes warnings errors.
        warnings.filterwarnings("ignore", "A worker stopped while", UserWarning)
        run = Parallel(workers, return_as="generator", batch_size=1)
        for result in run(delayed(function)(*task) for task in tasks):
            results.append(result)
            log.info("%s: %d of %d", step, len(results), len(tasks))
    return results
