import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

STUDY = """risk = "p"
time = "t"
event = "e"
threshold = 0.2
r_check = false
[cohorts.mine]
file = "cohort.csv"
"""


@pytest.fixture
def cohort():
    rng = np.random.default_rng(1)
    risk = rng.uniform(0.02, 0.6, 600).round(3)
    onset, end = rng.exponential(-10 / np.log1p(-risk)), rng.uniform(5, 25, 600)
    return pd.DataFrame(
        {
            "id": np.arange(7_700_001, 7_700_601),
            "p": risk,
            "t": np.minimum(onset, end).round(2) + 0.01,
            "e": (onset < end).astype(int),
            "site": np.repeat(["north", "<b>../south", "east", "rare"], [300, 200, 97, 3]),
        }
    )


@pytest.fixture
def study(tmp_path, cohort):
    """Write a small study, with more lines at its top and at its end, and give its path."""
    cohort.to_csv(tmp_path / "cohort.csv", index=False)

    def write(top="", end=""):
        (tmp_path / "study.toml").write_text(f"{top}\n{STUDY}{end}\n", encoding="utf-8")
        return tmp_path / "study.toml"

    return write


@pytest.fixture
def no_drawing(monkeypatch):
    """Figures take most of a small job's time, and most of these tests do not look at them."""
    monkeypatch.setattr("qvalidate.report.svg.to_svg", lambda figure: '<svg width="9pt"/>')


@pytest.fixture
def tables_only(monkeypatch, no_drawing):
    """Also skip each job's own page and workbook, which the report's tests cover."""
    monkeypatch.setattr("qvalidate.results.store.write_workbook", lambda *_: None)
    monkeypatch.setattr(
        "qvalidate.report.page.write_report",
        lambda _, folder, **__: (folder / "report.html").touch(),
    )


@pytest.fixture
def contents():
    def read(folder):
        files = (path for path in Path(folder).rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}

    return read


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.005)
        return value

    return wait
