"""The fast linear algebra, against the same sums on a plain dense design matrix."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from qvalidate.imputation import chains, impute_in_turn, rows
from qvalidate.imputation.matching import nearest as nearest_donors
from qvalidate.imputation.multinomial import Multinomial
from qvalidate.imputation.precision import EXCLUDED
from qvalidate.imputation.terms import nelson_aalen

N = 3000


def cohort():
    random = np.random.default_rng(1)
    shared = random.normal(size=N)
    predictors = pd.DataFrame({name: shared + random.normal(size=N) for name in ("a", "b", "c")})
    predictors["flag"] = 1.0 * (shared + random.normal(size=N) > 1)
    predictors["habit"] = pd.cut(shared + random.normal(size=N), [-9, 0, 1, 9], labels=list("xyz"))
    predictors["region"] = pd.Categorical(random.choice(list("pqrs"), N))
    for name, share in {"a": 0.2, "b": 0.6, "flag": 0.2, "habit": 0.1}.items():
        predictors.loc[random.random(N) < share, name] = np.nan
    sizes = {"centre": 12, "income": 9, "sex": 2}
    attributes = {
        k: pd.Categorical(random.integers(v, size=N).astype(str)) for k, v in sizes.items()
    }
    time, event = random.integers(1, 50, N) / 5, random.choice(3, N, p=[0.6, 0.3, 0.1])
    return predictors, time, event, pd.DataFrame(attributes)


def dense_design(design, filled):
    """Build each column from its name alone."""
    predictors, time, event, attributes = cohort()
    table = pd.concat([predictors, attributes], axis=1)
    terms = {"intercept": np.ones(N), "c": (table.c - table.c.mean()) / table.c.std(ddof=0)}
    for code, name in ((1, "outcome"), (2, "competing")):
        steps = {t: np.mean(event[time >= t][time[time >= t] == t] == code) for t in set(time)}
        steps = {t: share * np.sum(time == t) / np.sum(time >= t) for t, share in steps.items()}
        hazard = pd.Series(steps).sort_index().cumsum()[time].to_numpy()
        terms |= {f"{name} event": event == code, f"{name} hazard": hazard / hazard.mean() - 1}

    def factor(part):
        name, _, level = part.partition(" = ")
        return table[name] == level if level else terms[name]

    columns = [
        np.prod([factor(part) for part in name.split(" x ")], axis=0, dtype=float)
        for name in design.names[: design.fixed]
    ]
    return np.vstack([np.array(columns)[:, design.order], filled]).T


@pytest.fixture(scope="module", params=[0, np.inf], ids=["as for a large cohort", "small"])
def fits(request):
    """The last fit of each variable in a real run, with the data as they then stood."""
    seen = {}
    partial, draw = chains._State.partial, Multinomial.draw

    def record_partial(state, model):
        found = partial(state, model)
        seen[model.target.name] = (model, found, dense_design(state.design, state.filled))
        return found

    def record_draw(model, filled, mode, anchor, random):
        seen[model.regression.target.name] += (model, mode, anchor)
        return draw(model, filled, mode, anchor, random)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "_BLOCK", 700)
        patch.setattr(rows, "_PLAIN_WORK", request.param)
        patch.setattr(chains._State, "partial", record_partial)
        patch.setattr(Multinomial, "draw", record_draw)
        predictors, time, event, attributes = cohort()
        given = {"time": time, "event": event, "attributes": attributes}
        next(impute_in_turn(predictors, **given, imputations=1, iterations=2))
    return seen


@pytest.mark.parametrize("name", ["a", "b"], ids=["mostly observed", "mostly missing"])
def test_linear_fit_and_draws_follow_the_conjugate_posterior(fits, name):
    model, partial, design = fits[name]
    fixed = model.design.fixed
    used = np.append(np.flatnonzero(model.prior < EXCLUDED), fixed + partial.used)
    assert len(used) == 3 * (11 + 8 + 1) + 3 + 5 + 1 + 4
    x, y = design[model.observed][:, used], design[model.observed, fixed + model.own.start]
    prior = np.array([float(" x " in model.design.names[column]) for column in used])
    precision = x.T @ x + np.diag(prior)
    expected = np.linalg.solve(precision, x.T @ y)
    variance = (y @ y - expected @ x.T @ y) / (len(y) - np.sum(prior == 0) - 2)

    random = np.random.default_rng(0)
    no_noise = SimpleNamespace(standard_normal=np.zeros, chisquare=float)
    np.testing.assert_allclose(model.draw(partial, no_noise)[used, 0], expected, atol=1e-4)
    drawn = np.array([model.draw(partial, random)[used, 0] for _ in range(1000)])
    whitened = (drawn - expected) @ np.linalg.cholesky(precision / variance)
    np.testing.assert_allclose(whitened.T @ whitened / 1000, np.eye(len(used)), atol=0.17)
    assert whitened.var() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("name", ["flag", "habit"])
def test_warm_started_fit_finds_the_mode_and_curvature_of_newtons_method(fits, name):
    regression, partial, design, model, mode, anchor = fits[name]
    prior = model._prior(partial)[:, 0]
    used, levels = prior < EXCLUDED, mode.shape[1]
    x = design[regression.observed][:, used]
    y = design[regression.observed, regression.design.fixed :][:, regression.own]
    exact = np.zeros((used.sum(), levels))
    for _ in range(8):
        odds = np.exp(x @ exact)
        p = odds / (1 + odds.sum(axis=1, keepdims=True))
        w = p[:, :, None] * (np.eye(levels) - p[:, None, :])
        hessian = np.array([[(x.T * weights) @ x for weights in row] for row in w.T])
        hessian = hessian.transpose(2, 0, 3, 1).reshape(exact.size, -1)
        hessian += np.diag(prior[used].repeat(levels))
        gradient = x.T @ (y - p) - prior[used, None] * exact
        exact += np.linalg.solve(hessian, gradient.ravel()).reshape(exact.shape)

    error = (mode[used] - exact).ravel()
    assert np.sqrt(error @ hessian @ error) < 0.1  # standard errors, in the worst direction
    keep = used.repeat(levels)
    covariance = anchor.precision.solve(np.eye(mode.size))[np.ix_(keep, keep)]
    np.testing.assert_allclose(covariance.diagonal(), np.linalg.inv(hessian).diagonal(), rtol=0.1)


def test_nelson_aalen_by_hand():
    time, event = np.array([3, 2, 1, 2, 2, 4.0]), np.array([1, 1, 0, 2, 0, 0])
    outcome, competing = nelson_aalen(time, event == 1, event == 2)
    np.testing.assert_allclose(outcome, [0.7, 0.2, 0, 0.2, 0.2, 0.7])
    np.testing.assert_allclose(competing, [0.2, 0.2, 0, 0.2, 0.2, 0.2])


def matched(donors, recipients):
    return nearest_donors(np.float32([donors]), np.float32([recipients]), np.random.default_rng(0))


@pytest.mark.parametrize("count", [1, 3, 5, 6, 8, 200])
def test_each_of_the_five_nearest_donors_is_equally_likely(count):
    random = np.random.default_rng(count)
    donors, scores = random.normal(size=count), np.append(random.normal(size=20), [-9, 9])
    chosen = matched(donors, np.tile(scores, 1000)).reshape(1000, -1)
    for score, picks in zip(scores, chosen.T, strict=True):
        nearest = np.argsort(np.abs(donors - score))[:5]
        assert set(picks) == set(nearest)
        np.testing.assert_allclose(np.bincount(picks)[nearest] / 1000, 1 / len(nearest), atol=0.06)


def test_donors_tied_for_the_last_places_share_them():
    shares = np.bincount(matched([0.1, 0.2, *[1] * 6, 3], np.zeros(20_000)), minlength=9) / 20_000
    np.testing.assert_allclose(shares, [0.2, 0.2, *[0.1] * 6, 0], atol=0.01)


def test_rounding_error_does_not_single_out_donors():
    donors = np.ones(500, np.float32)
    donors[:5] = np.nextafter(donors[0], np.float32(2))
    assert len(set(matched(donors, np.full(5000, 1.1)))) > 490
