"""Time `qvalidate ukb derive` against pandas.read_csv merely loading the same synthetic export.

    python benchmarks/ukb_derive.py [--n 500000] [--layout exporter]

Each side runs in its own process, start-up included. At 500,000 people the export takes about
0.8 GB of temporary disk. pandas would need about 20 GB of memory to hold it, so where that is over
half of the machine's, pandas reads the file in chunks and keeps none, which only flatters it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

_PANDAS_BYTES_A_PERSON = 40_000
_WHOLE = "import sys, pandas; pandas.read_csv(sys.argv[1])"
_CHUNKS = "import sys, pandas\nfor _ in pandas.read_csv(sys.argv[1], chunksize=20_000): pass"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float
    finished: bool


def measure(*arguments: object) -> Cost:
    """Run Python with these arguments."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = time.perf_counter() - start
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9, child.returncode == 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--n", type=int, default=500_000)
    parser.add_argument("--layout", default="exporter", help="a layout with one file")
    arguments = parser.parse_args()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    fits = arguments.n * _PANDAS_BYTES_A_PERSON < memory / 2
    peer, load = ("pandas.read_csv", _WHOLE) if fits else ("pandas, in chunks", _CHUNKS)
    with tempfile.TemporaryDirectory() as scratch:
        export, cohort = Path(scratch, "export.csv"), Path(scratch, "cohort.parquet")
        size = ("--n", arguments.n, "--layout", arguments.layout)
        costs = {
            "qvalidate simulate": measure("-m", "qvalidate", "simulate", *size, "--out", export),
            "qvalidate ukb derive": measure(
                "-m", "qvalidate", "ukb", "derive", export, "--out", cohort
            ),
            peer: measure("-W", "ignore", "-c", load, export),
        }
        print(f"{arguments.n:,} people, {arguments.layout}, {export.stat().st_size / 1e9:.2f} GB")
    for name, cost in costs.items():
        print(
            f"{name:22}{cost.seconds:7.1f} s{cost.cpu_seconds:7.1f} s of CPU"
            f"{cost.peak_gb:7.2f} GB at peak{'' if cost.finished else '  (did not finish)'}"
        )
    _, ours, theirs = costs.values()
    if not ours.finished:
        sys.exit(1)
    print(
        f"{peer} / derive: {'' if theirs.finished else 'at least '}"
        f"{theirs.seconds / ours.seconds:.1f}x in time, "
        f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}x in CPU time"
    )


if __name__ == "__main__":
    main()
