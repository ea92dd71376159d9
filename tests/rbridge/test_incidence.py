import subprocess
from importlib.resources import files

import numpy as np
import pytest

from qvalidate import rbridge

pytestmark = pytest.mark.r

TIME, EVENT = [1, 2, 2, 2, 3, 4, 4, 6, 7, 8], [0, 1, 2, 0, 1, 0, 2, 1, 0, 0]


def test_cases_worked_by_hand():
    cases = [
        (TIME, EVENT, 13 / 54),
        ([1, 2, 3], [0, 0, 0], 0),
        ([1, 2, 6], [2, 2, 1], 0),
        ([2, 4, 5, 6, 6, 6], [1, 0, 1, 0, 0, 0], 0.375),
        ([0, 0, 9], [1, 0, 0], 1 / 3),
        ([1], [1], 1),
        ([1, 1 + 1e-12, 9], [0, 1, 0], 1 / 2),  # 1/3 if the two times were merged
        ([], [], np.nan),
    ]
    found = rbridge.aalen_johansen([(time, event, None) for time, event, _ in cases], 5)
    np.testing.assert_allclose(found, [risk for *_, risk in cases], atol=1e-14)


@pytest.mark.parametrize("digits", [0, 12], ids=["tied", "continuous"])
def test_counts_give_what_survfit_gives_on_every_weighted_row(digits):
    random = np.random.default_rng(digits)
    time, event = random.exponential(8, 2000).round(digits), random.integers(3, size=2000)
    weights = random.random(2000) * (random.random(2000) < 0.9)
    expected = rbridge.call(
        """function(time, event, w) summary(survival::survfit(
             survival::Surv(time, factor(event)) ~ 1, weights = w, timefix = FALSE, se.fit = FALSE
           ), times = 10)$pstate[2]""",
        time=time,
        event=event,
        w=weights,
    )
    assert rbridge.aalen_johansen([(time, event, weights)], 10) == pytest.approx(
        [expected], abs=1e-12
    )


def test_the_function_runs_in_plain_r():
    script = """source(commandArgs(TRUE))
      cat(aalen_johansen(list(data.frame(time = 1:4, event = c(2, 1, 0, 0), count = 1)), 3))"""
    path = files("qvalidate.r") / "aalen_johansen.R"
    done = subprocess.run(["Rscript", "-e", script, str(path)], capture_output=True, check=True)
    assert float(done.stdout) == 0.25
