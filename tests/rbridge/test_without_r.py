"""Whatever is wrong with R, the main job runs and asking for R gives one message."""

import os
import sys

import pandas as pd
import pytest

import qvalidate as qv
from qvalidate import rbridge
from qvalidate.rbridge import session

GAPPY = pd.DataFrame({"x": [1.0, 2, 3, None]})


@pytest.fixture
def fresh(monkeypatch):
    """A bridge that has not yet looked for R."""
    monkeypatch.setattr(session, "_session", session._Session())
    monkeypatch.setattr(session, "_versions", session.cache(session._versions.__wrapped__))


@pytest.fixture(
    params=[
        "no rpy2",
        pytest.param("no R", marks=pytest.mark.needs("rpy2")),
        pytest.param("unloadable R", marks=pytest.mark.needs("rpy2")),
        pytest.param("R that ends its process", marks=pytest.mark.needs("rpy2")),
    ]
)
def broken(request, fresh, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", os.devnull)
    monkeypatch.delenv("R_HOME", raising=False)
    if request.param == "no rpy2":
        monkeypatch.setitem(sys.modules, "rpy2", None)
    elif request.param == "unloadable R":
        (tmp_path / "lib").mkdir()
        (tmp_path / "lib" / "libR.so").write_text("not a library")
        monkeypatch.setenv("R_HOME", str(tmp_path))
    elif request.param == "R that ends its process":
        (tmp_path / "rpy2.py").write_text("import os; print('Fatal error'); os._exit(2)")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def test_a_broken_r_is_silent_until_asked_for(broken, capfd):
    assert not rbridge.available()
    assert qv.impute(GAPPY)[0].x.notna().all()
    result = qv.validate(qv.simulate.cohort(500), model="qrisk3", imputations=1, iterations=1)
    assert result.metrics.estimate.notna().any()
    with pytest.raises(qv.InputError, match=r"This needs R, but rpy2 .* Install R 4.5 or later"):
        qv.impute(GAPPY, imputer="r")
    assert capfd.readouterr() == ("", "")


def test_an_absent_package_is_named(monkeypatch, command):
    monkeypatch.setattr(session, "_versions", lambda: {"rpy2": "3", "R": "4.5", "survival": "3"})
    assert rbridge.available()
    with pytest.raises(qv.InputError, match=r'install.packages\("mice"\)'):
        qv.impute(GAPPY, imputer="r")
    assert 'install.packages("mice")' in command("doctor").out


def test_doctor_says_how_to_get_what_is_absent(monkeypatch, command):
    monkeypatch.setattr(session, "_versions", dict)
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [])
    done = command("doctor")
    assert done.status == 0
    for extra in ("r", "models", "cluster", "ckd"):
        assert f'pip install ".[{extra}]"' in done.out
    assert "lifelines not installed" in done.out


@pytest.mark.r
def test_doctor_gives_the_versions(command):
    version = rbridge.call("function() paste(R.version$major, R.version$minor, sep = '.')")
    assert f"R {version}, survival {rbridge.versions()['survival']}, mice " in command("doctor").out
