"""Refit a model's intercept, or intercept and slope, and cross-validate the result.

The new risk is link^-1(intercept + slope * link(risk)), from the regressions that give the
calibration intercept and slope. A group with too few events takes the whole cohort's values.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from qvalidate.errors import InputError, NotEstimableError
from qvalidate.estimators.calibration_line import CalibrationLine
from qvalidate.estimators.estimate import Array, Estimate
from qvalidate.estimators.outcome import FollowUp, Outcome
from qvalidate.estimators.pooling import pool_on_scale
from qvalidate.estimators.predictions import Predictions
from qvalidate.estimators.regression import CLOGLOG, LOGIT, Link
from qvalidate.validation.groups import (
    OVERALL,
    Attribute,
)

FOLDS = 10
MIN_EVENTS_FOR_INTERCEPT = 10


def updated_risk(link: Link, risk: Array, intercept: Array, slope: Array) -> Array:
    return link.inverse(intercept + slope * link(risk))


@dataclass(frozen=True)
class Recalibrator:
    follow_up: FollowUp
    method: str
    attribute: Attribute | None
    seed: int

    @property
    def link(self) -> Link:
        return LOGIT if self.follow_up.time is None else CLOGLOG

    def _line(self, risk: Array, rows: Array) -> Array:
        """The intercept and slope, then their variances."""
        outcome = Outcome(self.follow_up.take(rows))
        if outcome.timeline.events < MIN_EVENTS_FOR_INTERCEPT:
            raise NotEstimableError(f"fewer than {MIN_EVENTS_FOR_INTERCEPT} events")
        line = CalibrationLine(Predictions(outcome, risk[rows], sort=False))
        both = (
            line.intercept_and_slope()
            if self.method == "slope"
            else (line.intercept(), Estimate(1))
        )
        if both[0].note:
            raise NotEstimableError(both[0].note)
        return np.array([[one.value for one in both], [one.variance for one in both]])

    def fit(self, risk: Array, chosen: Array) -> Array:
        """Lines by (group, value or variance, intercept or slope). The first is for everyone."""
        try:
            lines = [self._line(risk, np.flatnonzero(chosen))]
        except NotEstimableError as error:
            raise InputError(f"Cannot recalibrate: {error} in the people fitted on.") from None
        for code in range(len(self.attribute.values.categories) if self.attribute else 0):
            rows = np.flatnonzero(chosen & (self._line_of() == code + 1))
            try:
                lines.append(self._line(risk, rows) if len(rows) else lines[0])
            except NotEstimableError:
                lines.append(lines[0])
        return np.array(lines)

    @staticmethod
    def keeps_order(lines: Array) -> bool:
        return bool((lines[:, 0, 1] > 0).all())

    def _line_of(self) -> Array:
        if self.attribute is None:
            return np.zeros(len(self.follow_up.event), dtype=int)
        return self.attribute.values.codes.astype(int) + 1

    def cross_validated(self, risk: Array) -> Array:
        """Each person's recalibrated risk, from lines fitted without their fold."""
        # Folds ignore the outcome. Sharing events out evenly would give each fold the very rate
        # that its intercept was fitted to, and so flatter the result.
        line_of = self._line_of()
        shuffle = np.random.default_rng(self.seed).random(len(risk))
        fold = np.empty(len(risk), dtype=int)
        fold[np.lexsort((shuffle, line_of))] = np.arange(len(risk)) % FOLDS
        updated = np.empty(len(risk))
        for held_out in (fold == number for number in range(FOLDS)):
            intercept, slope = self.fit(risk, ~held_out)[line_of[held_out], 0].T
            updated[held_out] = updated_risk(self.link, risk[held_out], intercept, slope)
        return updated

    def table(self, fits: list[Array]) -> pd.DataFrame:
        """Pool each imputation's `fit` to everyone."""
        lines = np.array(fits)
        pooled = pool_on_scale(lines[:, :, 0], lines[:, :, 1])
        labels = list(self.attribute.values.categories) if self.attribute else []
        name = self.attribute.name if self.attribute else OVERALL
        table = pd.DataFrame({"attribute": [OVERALL] + [name] * len(labels)})
        table = table.assign(group=[OVERALL, *labels], link=self.link.name)
        for at, term in enumerate(("intercept", "slope")):
            table[term] = pooled.estimate[:, at]
            table[f"{term}_lower"], table[f"{term}_upper"] = (
                pooled.lower[:, at],
                pooled.upper[:, at],
            )
        borrowed = (lines == lines[:, :1]).all(axis=(2, 3)).any(axis=0) & (table.index > 0)
        return table.assign(
            note=np.where(borrowed, "the overall values, for want of a line of its own", "")
        )
