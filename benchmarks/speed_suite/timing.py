"""A measurement, and the rules for taking one. timing.R has the same rules for R."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from speed_suite import IMPUTATIONS, ITERATIONS, QUICK_SECONDS, REPEATS


@dataclass(frozen=True)
class Measurement:
    """`extrapolated` says how the times were worked out, where the whole job was not run."""

    seconds: float
    cpu_seconds: float
    peak_gb: float = 0.0
    answer: dict[str, Any] = field(default_factory=dict)
    extrapolated: str = ""

    def giving(self, answer: dict[str, Any]) -> "Measurement":
        return replace(self, answer=answer)


def best(run: Callable[[], Measurement]) -> Measurement:
    first = run()
    if first.seconds >= QUICK_SECONDS:
        return first
    return min((run() for _ in range(REPEATS)), key=lambda one: one.seconds)


def once(call: Callable[[], Any]) -> tuple[Measurement, Any]:
    wall, cpu = time.perf_counter(), time.process_time()
    value = call()
    return Measurement(time.perf_counter() - wall, time.process_time() - cpu), value


def timed(call: Callable[[], Any]) -> tuple[Measurement, Any]:
    """The best time of a call, and what it returned."""
    value = None

    def run() -> Measurement:
        nonlocal value
        value = None  # Or two runs' results would count towards the peak.
        measurement, value = once(call)
        return measurement

    return best(run), value


def whole_imputation(set_up: Measurement, chain: Measurement, iterations: int) -> Measurement:
    """Scale `iterations` iterations of one data set up to the whole job. Set-up is paid once."""
    factor = IMPUTATIONS * ITERATIONS / iterations
    return replace(
        chain,
        seconds=set_up.seconds + factor * chain.seconds,
        cpu_seconds=set_up.cpu_seconds + factor * chain.cpu_seconds,
        extrapolated=f"{set_up.seconds:.1f} s of set-up + {factor:g} x {chain.seconds:.1f} s "
        f"for {iterations} of one data set's {ITERATIONS} iterations",
    )
