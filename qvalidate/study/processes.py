"""Run tasks on this machine's cores."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager

import pyarrow as pa
from joblib.externals.loky import ProcessPoolExecutor

from qvalidate.study.tasks import Failure, Task, execute
from qvalidate.study.work import Work

Outcomes = Iterator[tuple[Task, Failure | None]]

_KILLED = Failure("Its process was killed, most likely for lack of memory. Try a lower --jobs.")
# Idle BLAS threads would spin on cores that the other processes need.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@contextmanager
def _arrow_threads(threads: int) -> Iterator[None]:
    before = pa.cpu_count()
    pa.set_cpu_count(threads)
    try:
        yield
    finally:
        pa.set_cpu_count(before)


def execute_within(task: Task, work: Work, threads: int) -> Failure | None:
    """Do a task on no more than its share of the cores."""
    with _arrow_threads(threads):
        return execute(task, work, threads)


def _end_with(parent: int) -> None:
    """A killed run must not leave processes behind, each with a cohort in memory."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start_process() -> ProcessPoolExecutor:
    # loky starts a fresh interpreter, as R needs, and does not run the user's script again.
    return ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),), env=_ONE_THREAD)


class Processes:
    """Each process has a pool to itself, since a pool fails all its tasks when one process dies."""

    def __init__(self, work: Work, cores: int) -> None:
        self.work, self.cores = work, cores
        self.idle: list[ProcessPoolExecutor] = []
        self.busy: dict[Future, tuple[Task, ProcessPoolExecutor]] = {}

    def run(self, tasks: Sequence[Task]) -> Outcomes:
        """Yield each task as it ends."""
        processes = min(self.cores, len(tasks))
        if processes == 1 and not self.idle:
            yield from ((task, execute_within(task, self.work, self.cores)) for task in tasks)
            return
        for task in tasks:
            if len(self.busy) == processes:
                yield self._next_outcome()
            pool = self.idle.pop() if self.idle else _start_process()
            future = pool.submit(execute_within, task, self.work, self.cores // processes)
            self.busy[future] = task, pool
        while self.busy:
            yield self._next_outcome()

    def _next_outcome(self) -> tuple[Task, Failure | None]:
        future = wait(self.busy, return_when=FIRST_COMPLETED).done.pop()
        task, pool = self.busy.pop(future)
        if isinstance(future.exception(), BrokenExecutor):
            pool.shutdown()
            return task, _KILLED
        self.idle.append(pool)
        return task, future.result()

    def close(self) -> None:
        for _, pool in self.busy.values():
            pool.shutdown(kill_workers=True)
        for pool in self.idle:
            pool.shutdown()
