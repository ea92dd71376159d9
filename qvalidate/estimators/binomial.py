"""Regression of the outcome by the horizon on any design, by binomial estimating equations.

They are sum w (y - m) m' x / (m (1 - m)) = 0, where w is case weight times censoring weight and
link(m) = offset + x'b. A competing event counts as y = 0. Without censoring this is the binomial
generalised linear model.
"""

from dataclasses import replace

import numpy as np

from qvalidate.estimators import regression
from qvalidate.estimators.estimate import Array, Estimate
from qvalidate.estimators.outcome import Outcome
from qvalidate.estimators.predictions import Predictions


def link_of(outcome: Outcome) -> regression.Link:
    """Logit for a binary outcome, and otherwise complementary log-log."""
    return regression.LOGIT if outcome.binary else regression.BINOMIAL_CLOGLOG


class BinomialRegression:
    """The fit to one group, and refits to parts of it.

    Parameters
    ----------
    outcome : Outcome
        The group's outcomes and weights. They also choose the `link`.
    design : array of shape (coefficients, people)
        In the group's order, in any units. An intercept is a row of ones.
    offset : array of shape (people,), optional
        On the scale of the link.

    Raises
    ------
    NotEstimableError
        If there is no finite fit, or one row of the design repeats the others.
    """

    def __init__(self, outcome: Outcome, design: Array, offset: Array | None = None) -> None:
        self.link = link_of(outcome)
        self._offset = np.zeros(design.shape[1]) if offset is None else offset
        self._people = Predictions(outcome, self.link.inverse(self._offset), sort=False)
        # Newton's steps are limited, and judged small, in units that must suit every row.
        sizes = np.sqrt(np.einsum("ij,ij->i", design, design) / design.shape[1])
        self._units = np.where(sizes > 0, sizes, 1.0)
        self._design = design / self._units[:, None]
        self._equations, self._y, self._weights = self._equation_parts()
        self._fit = self._solve(self._weights, self._start())
        self.coefficients: Array = self._fit.coefficients / self._units

    def _equation_parts(self) -> tuple[regression.Link, Array, Array]:
        return self.link, self._people.is_case.astype(float), self._people.weight

    def _start(self) -> Array:
        """The coefficients that come nearest to moving the mean risk to the observed risk."""
        people, design = self._people, self._design
        before, after = self.link(np.array([people.share @ people.risk, people.observed.value]))
        return np.linalg.pinv(design @ design.T) @ design.sum(axis=1) * (after - before)

    def _solve(self, weights: Array, start: Array) -> regression.Fit:
        return regression.fit(self._equations, self._design, self._offset, self._y, weights, start)

    def _influence(self, with_known_weights: Array) -> Array:
        early = with_known_weights.take(self._people.early)
        self._people.add_correction(with_known_weights, early, with_known_weights.sum())
        return with_known_weights

    def estimates(self) -> list[Estimate]:
        """Each coefficient with its influence values, which allow for estimating the weights."""
        rows = self._fit.inverse_information / self._units[:, None]
        return [
            Estimate.of(value, self._influence(np.dot(row, self._design) * self._fit.score))
            for value, row in zip(self.coefficients, rows, strict=True)
        ]

    def without(self, held_out: Array) -> Array:
        """The coefficients with the people in this mask left out, for cross-validation.

        The others keep their censoring weights. Raises NotEstimableError if there is no finite fit.
        """
        fit = self._solve(np.where(held_out, 0.0, self._weights), self._fit.coefficients)
        return fit.coefficients / self._units


class MatchedMean(BinomialRegression):
    """The intercept alone that makes the mean risk equal the observed risk.

    The binomial equations do so only if the offset has the right slope. This solves sum (y - m) = 0
    for pseudo-values y, whose mean is the observed risk.
    """

    def __init__(self, outcome: Outcome, offset: Array) -> None:
        super().__init__(outcome, np.ones((1, len(offset))), offset)

    def _equation_parts(self) -> tuple[regression.Link, Array, Array]:
        people, link = self._people, self.link
        if not people.outcome.binary:
            link = replace(link, moments=regression.cloglog_residual_moments)
        return link, people.pseudo_values, people.share

    def _influence(self, with_known_weights: Array) -> Array:
        # Pseudo-values already allow for the censoring weights.
        return with_known_weights
