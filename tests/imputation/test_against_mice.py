"""The native imputer and R's mice draw from the same distributions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp

import qvalidate as qv
from qvalidate import rbridge

pytestmark = pytest.mark.r


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    z = random.normal(size=2500)
    table = pd.DataFrame({"z": z, "skewed": np.exp(0.4 * z + random.normal(size=2500) / 2)})
    table["flag"] = pd.Categorical(random.random(2500) < expit(table.skewed - 2))
    table["habit"] = pd.cut(
        z + random.normal(size=2500), [-9, 0, 1, 9], labels=[*"xyz"], ordered=False
    )
    for name in ("skewed", "flag", "habit"):
        table.loc[random.random(2500) < expit(z - 1), name] = np.nan
    return table


def assert_alike(ours, theirs, table):
    def draws(frames, name):
        return pd.concat([frame[table[name].isna()] for frame in frames])

    a, b = draws(ours, "skewed"), draws(theirs, "skewed")
    assert ks_2samp(a.skewed, b.skewed, method="asymp").statistic < 0.05
    assert ks_2samp(a.skewed, table.skewed.dropna(), method="asymp").statistic > 0.15
    assert a.skewed.corr(a.z) == pytest.approx(b.skewed.corr(b.z), abs=0.07)
    for name in ("flag", "habit"):
        a, b = (draws(frames, name).groupby(name, observed=True).z for frames in (ours, theirs))
        np.testing.assert_allclose(a.size() / a.size().sum(), b.size() / b.size().sum(), atol=0.05)
        np.testing.assert_allclose(a.mean(), b.mean(), atol=0.13)


def test_against_mice_with_its_own_defaults(table):
    theirs = rbridge.call(
        "function(data) mice::complete(mice::mice(data, maxit = 3, seed = 1, print = F), 'all')",
        data=table,
    )
    assert_alike(qv.impute(table), theirs.values(), table)


def test_the_r_imputer_with_outcome_and_attribute_terms(table):
    random = np.random.default_rng(1)
    table = table.assign(
        time=random.exponential(1 / table.skewed.fillna(1)),
        event=random.integers(3, size=len(table)),
        group=random.choice(["a'); stop('x", "b c"], len(table)),
    )
    settings = {"time": "time", "event": "event", "by": "group", "iterations": 3}
    ours, theirs = (qv.impute(table, imputer=name, **settings) for name in ("native", "r"))
    assert_alike(ours, theirs, table)
    gaps = table.skewed.isna()
    a, b = (np.mean([f.skewed[gaps].corr(f.time) for f in c]) for c in (ours, theirs))
    assert a == pytest.approx(b, abs=0.06)
    pd.testing.assert_frame_equal(ours.traces.iloc[:, :5], theirs.traces.iloc[:, :5])
    again = qv.impute(table, imputer="r", imputations=1, **settings)
    pd.testing.assert_frame_equal(again[0], theirs[0])
