import os
import signal
import time

import pytest
from threadpoolctl import threadpool_info

from qvalidate import InputError
from qvalidate.processes import Processes


def test_outputs_come_in_the_order_of_the_tasks_and_a_death_is_an_error():
    def after(seconds):
        time.sleep(seconds)
        return seconds

    with Processes(2) as processes:
        assert processes.map(after, [(0.3,), (0,), (0.01,)], "Waits") == [0.3, 0, 0.01]
        with pytest.raises(InputError, match=r"Fits stopped.*lower --jobs"):
            processes.map(lambda: os.kill(os.getpid(), signal.SIGKILL), [(), ()], "Fits")


def test_a_task_in_this_process_has_one_thread():
    (pools,) = Processes(1).map(threadpool_info, [()], "Threads")
    assert {pool["num_threads"] for pool in pools} == {1}
