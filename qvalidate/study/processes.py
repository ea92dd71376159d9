"""Run tasks on this machine's cores."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from qvalidate import processes
from qvalidate.study.tasks import Failure, Task, execute
from qvalidate.study.work import Work

Outcomes = Iterator[tuple[Task, Failure | None]]


def execute_within(task: Task, work: Work, threads: int) -> Failure | None:
    """Do a task on no more than its share of the cores."""
    before = pa.cpu_count()
    pa.set_cpu_count(threads)
    try:
        return execute(task, work, threads)
    finally:
        pa.set_cpu_count(before)


class ThisMachine(processes.Processes):
    def __init__(self, work: Work, cores: int) -> None:
        super().__init__(cores)
        self.work = work

    def run(self, tasks: Sequence[Task]) -> Outcomes:
        """Yield each task as it ends."""
        calls = [(task, self.work, max(self.cores // len(tasks), 1)) for task in tasks]
        for at, failure in self.as_completed(execute_within, calls, Failure(processes.KILLED)):
            yield tasks[at], failure
