"""Rubin's rules, and the intervals that follow from them. Imputations run along the first axis."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from qvalidate.cohort.alignment import check_aligned
from qvalidate.errors import InputError
from qvalidate.estimators.estimate import Array
from qvalidate.estimators.scales import IDENTITY, TAIL, Scale, Z

_AMPLE_EVENTS = 100
NO_VARIATION = "no interval: no variation"


@dataclass(frozen=True)
class Pooled:
    """A pooled estimate. The attributes are numbers, or arrays of one shape.

    Attributes
    ----------
    estimate, se : float or ndarray
        The estimate and its standard error.
    lower, upper : float or ndarray
        The 95% interval.
    df : float or ndarray
        The degrees of freedom of the interval.
    fmi : float or ndarray
        The fraction of missing information.
    """

    estimate: Any
    se: Any
    lower: Any
    upper: Any
    df: Any
    fmi: Any

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def p_value(self) -> Any:
        """Two-sided, against 0."""
        return p_from_interval(self.estimate, self.lower, self.upper, self.df)


def p_from_interval(estimate: Array, lower: Array, upper: Array, df: Array) -> Array:
    """Under 0.05 just when the interval excludes 0. An interval of 0 to 0 has p = 1."""
    margin = estimate - np.where(estimate > 0, lower, upper)
    with np.errstate(all="ignore"):
        statistic = _critical_value(df) * np.abs(estimate / margin)
    return 2 * special.stdtr(df, -np.where((estimate == 0) & (margin == 0), 0.0, statistic))


def _critical_value(df: Array) -> Array:
    return special.stdtrit(np.minimum(df, 1e10), 1 - TAIL)


def _rubin(
    values: Array,
    variances: Array,
    complete_df: Array | float,
    used: Array,
    variance_df: Array | float = np.inf,
) -> Pooled:
    m = used.sum(axis=0)
    # Deviations from one of the values make the variance of identical values exactly 0.
    first = np.fmax.reduce(np.where(used, values, np.nan), axis=0)
    shift = np.where(used, values - first, 0).sum(axis=0) / m
    within = np.where(used, variances, 0).sum(axis=0) / m
    squares = np.where(used, (values - first - shift) ** 2, 0).sum(axis=0)
    between = (1 + 1 / m) * squares / np.maximum(m - 1, 1)
    total = within + between

    missing = np.where(between > 0, between / total, 0.0)
    observed_df = (1 - missing) * complete_df * (1 - 2 / (complete_df + 3))
    # With no variance within imputations, Barnard and Rubin's formula would leave no freedom.
    observed_df = np.where(missing < 1, np.maximum(observed_df, 1), np.inf)
    df = np.where(m > 1, 1 / (missing**2 / (m - 1) + 1 / observed_df), np.inf)
    fmi = np.where(between > 0, missing + (1 - missing) * 2 / (df + 3), 0.0)

    with_own_df = 1 / (1 / df + (1 - missing) ** 2 / variance_df)
    estimate, se = first + shift, np.sqrt(total)
    margin = _critical_value(with_own_df) * se
    fmi = np.where(np.isnan(estimate + se), np.nan, fmi)
    return Pooled(estimate, se, estimate - margin, estimate + margin, with_own_df, fmi)


def _df_of_variance(events: Array | float) -> Array:
    """About half the events when they are few, as influence values have heavy tails.

    It rises to infinity where events are ample, so that the usual normal results hold exactly.
    """
    return 1 / np.clip(2 / np.maximum(events - 1, 1) - 2 / (_AMPLE_EVENTS - 1), 0, 1)


def _allowing_for_unseen(pooled: Pooled, down: Array, up: Array) -> Pooled:
    """Widen each side by the variance of z² more people, each of whom moves it by that step.

    For a count of 0 this gives Wilson's limit.
    """
    t = _critical_value(pooled.df)
    below, above = (np.hypot(t * pooled.se, Z**2 * step) for step in (down, up))
    return replace(pooled, lower=pooled.estimate - below, upper=pooled.estimate + above)


def pool_on_scale(
    values: Array,
    variances: Array,
    scale: Scale = IDENTITY,
    sizes: Array | None = None,
    complete_df: Array | float = np.inf,
    used: Array | None = None,
    most_df: Array | float = np.inf,
) -> Pooled:
    """Pool on `scale`, and return everything on the scale of the values.

    Where any imputation is at a bound of the scale, the values are pooled as they are, and the
    interval comes from the effective `sizes`, as do the scale's corrections for few events.
    `used` can leave imputations out of single cells. `most_df` is for a value already pooled.
    """
    used = np.ones(values.shape, dtype=bool) if used is None else used
    values = scale.snap(values)
    with np.errstate(all="ignore"):
        size = np.nan if sizes is None else np.where(used, sizes, 0).sum(axis=0) / used.sum(axis=0)
        variance_df = np.minimum(_df_of_variance(size) if scale.few_events else np.inf, most_df)
        transformed = scale.forward(values), variances * scale.slope(values) ** 2
        inner = _rubin(*transformed, complete_df, used, variance_df)
        if scale.steps:
            inner = _allowing_for_unseen(inner, *(np.divide(step, size) for step in scale.steps))
        # Where imputations agree, the round trip through the scale would only add rounding.
        agree = (values == values[0]).all(axis=0)
        estimate = np.where(agree, values[0], scale.inverse(inner.estimate))
        se = inner.se / scale.slope(estimate)
        lower, upper = scale.inverse(inner.lower), scale.inverse(inner.upper)
        pooled = Pooled(estimate, se, lower, upper, inner.df, inner.fmi)
        edge = (scale.at_edge(values) & used).any(axis=0)
        if not edge.any():
            return pooled
        plain = _rubin(values, np.where(scale.at_edge(values), 0.0, variances), complete_df, used)
        # Disagreement between imputations lowers the effective size.
        spread = plain.estimate * (1 - plain.estimate)
        size = size / (1 + np.where(spread > 0, size * plain.fmi * plain.se**2 / spread, 0))
        limits = scale.edge_limits(plain.estimate, size)
        at_edge = Pooled(plain.estimate, plain.se, *limits, plain.df, plain.fmi).as_dict()
    return Pooled(**{k: np.where(edge, at_edge[k], v) for k, v in pooled.as_dict().items()})


def as_numbers(pooled: Pooled) -> Pooled:
    """The same, with plain numbers in place of arrays that hold one."""
    return Pooled(**{k: v if np.ndim(v) else float(v) for k, v in pooled.as_dict().items()})


def pool(estimates: ArrayLike, variances: ArrayLike, complete_df: float = np.inf) -> Pooled:
    """Combine the estimates from several imputations by Rubin's rules.

    The estimates are assumed roughly normal. Pool a ratio's logarithm or a proportion's
    logit, and transform the result back.

    Parameters
    ----------
    estimates : array-like of shape (m,) or (m, ...)
        One estimate from each of m completed data sets. Further axes are pooled separately.
    variances : array-like of the same shape
        Their squared standard errors.
    complete_df : float, default infinity
        The degrees of freedom had nothing been missing, for Barnard and Rubin's
        small-sample correction.

    Returns
    -------
    Pooled
        `.estimate`, `.se`, the 95% limits `.lower` and `.upper`, the degrees of freedom
        `.df` and the fraction of missing information `.fmi`. `.p_value()` tests against 0.

    Raises
    ------
    InputError
        If the shapes differ, a value is not finite, a variance is negative, or
        `complete_df` is not above 0.

    References
    ----------
    Rubin DB. Multiple imputation for nonresponse in surveys. Wiley, 1987.

    Barnard J, Rubin DB. Small-sample degrees of freedom with multiple imputation.
    Biometrika 1999;86:948-55.

    Examples
    --------
    >>> import qvalidate as qv
    >>> pooled = qv.pool([1.0, 2.0, 3.0], variances=[1.0, 1.0, 1.0])
    >>> pooled.estimate, round(pooled.se**2, 3)  # 1 + (1 + 1/3) * 1
    (2.0, 2.333)
    """
    check_aligned({"estimates": estimates, "variances": variances})
    try:
        values, variances = np.asarray(estimates, float), np.asarray(variances, float)
    except (TypeError, ValueError):
        raise InputError("estimates and variances must be numbers.") from None
    if values.shape != variances.shape or not values.ndim or not len(values):
        raise InputError(
            "estimates and variances must each have one value per imputation; their shapes are "
            f"{values.shape} and {variances.shape}."
        )
    if not (np.isfinite(values).all() and np.isfinite(variances).all() and (variances >= 0).all()):
        raise InputError("estimates must be finite, and variances finite and not negative.")
    if not (isinstance(complete_df, Real) and float(complete_df) > 0):
        raise InputError(f"complete_df must be above 0; got {complete_df}.")
    return as_numbers(pool_on_scale(values, variances, complete_df=complete_df))
