"""Cuts through one model's risks: its thresholds, its calibration bins and its decision curve.

All of them count the events and non-events above some risk, so any two can be subtracted. The
chosen thresholds come first, then the edges of the bins, then the rest of the curve.
"""

import numpy as np
import pandas as pd

from qvalidate.estimators.estimate import Array
from qvalidate.report.disclosure.cells import TOLERANCE, is_small
from qvalidate.report.disclosure.census import Outcomes
from qvalidate.report.disclosure.running import ENDS, Tallies, safe_points

EVENTS, NON_EVENTS, BOTH = slice(0, 1), slice(1, 2), slice(0, 2)
# For each group, the events above each shown edge, by the number of people above it.
Edges = dict[int, dict[float, float]]


class RiskScale:
    def __init__(
        self, outcomes: Outcomes, totals_shown: Array, curves: pd.DataFrame, limit: int
    ) -> None:
        self._outcomes, self._groups, self._limit = outcomes, outcomes.groups, limit
        self._thresholds = pd.Index(curves["threshold"].unique())
        counts = np.full((len(totals_shown), ENDS + len(self._thresholds), 2), np.nan)
        counts[:, 0] = 0
        counts[:, 1] = np.column_stack([outcomes.values["events"], outcomes.values["non_events"]])
        flagged, events = curves[["flagged_n", "flagged_events"]].to_numpy(float).T
        where = self._groups.rows_of(curves), self._points(curves["threshold"])
        counts[where] = np.column_stack([events, flagged - events])
        self._tallies = Tallies(counts, totals_shown, self._groups.splits, limit)
        self._chosen = np.zeros(0, int)
        self._curve_is_done = False

    def _points(self, thresholds: pd.Series) -> Array:
        found = self._thresholds.get_indexer(thresholds)
        return np.where(found < 0, -1, found + ENDS)

    def shown(self, rows: Array, thresholds: pd.Series) -> Array:
        """By (row, events or non-events): whether the group's split at that threshold is shown."""
        points = self._points(thresholds)
        return self._tallies.shown[rows, points] & (points >= 0)[:, None]

    def blurred(self, rows: Array, thresholds: pd.Series) -> Array:
        """Whether each row's net benefit leaves its number of cases open.

        One case more and 1 / odds non-events more give the same net benefit, so that many must
        lie just above the point and just below it. A chosen threshold may show its non-events.
        """
        cuts, points = self._thresholds.to_numpy(float), self._points(thresholds)
        controls = self._tallies.counts[..., 1]
        bands = -np.diff(controls[:, [1, *(np.argsort(cuts) + ENDS), 0]])
        beside = np.minimum(bands[:, :-1], bands[:, 1:])[:, np.argsort(np.argsort(cuts))]
        enough = beside >= np.maximum(self._limit, (1 - cuts) / cuts)
        return enough[rows, points - ENDS] & ~np.isin(points, self._chosen)

    def release_thresholds(self, metrics: pd.DataFrame) -> None:
        """Events and non-events are judged apart: few missed cases need not hide specificity."""
        counts, groups = self._tallies.counts, self._groups
        rates = metrics[metrics["metric"] == "fpr"]
        rows, points = groups.rows_of(rates), self._points(rates["threshold"])
        # The rates leave out censored people, so they count fewer than the curve does.
        controls = self._outcomes.values["controls"][rows]
        flagged = controls * rates["estimate"].to_numpy(float)
        few = is_small(np.round([flagged, controls - flagged]), self._limit).any(axis=0)
        allowed = np.ones(counts.shape, bool)
        allowed[rows[few], points[few], 1] = False

        self._chosen = pd.unique(points[points >= 0])
        for point in self._chosen:
            for kind in (EVENTS, NON_EVENTS):
                # A group with nobody or everybody flagged is no use as a complement: it is guessed.
                above, everyone = counts[:, point, kind.start], counts[:, 1, kind.start]
                is_mixed = ((above > 0) & (above < everyone))[groups.order]
                order = groups.order[np.lexsort((is_mixed, groups.depth[groups.order]))]
                self._tallies.release(
                    np.array([point]), kind, order.tolist(), allowed[:, [point], kind.start]
                )

    def release_curve(self) -> None:
        points = np.setdiff1d(np.arange(len(self._thresholds)) + ENDS, self._chosen)
        if len(points) and not self._curve_is_done:
            totals = self._tallies.counts[:, 1].min(axis=1)
            order = np.lexsort((-totals, self._groups.depth))
            self._tallies.release(points, BOTH, order.tolist())
        self._curve_is_done = True

    def release_bins(self, bins: pd.DataFrame, earlier: list[Edges]) -> Array:
        """Which rows start a bin that can be shown. `earlier` gains this horizon's edges."""
        rows = self._groups.rows_of(bins)
        n, events = bins["n"].to_numpy(float), bins["events"].to_numpy(float)
        # Bins of one tied risk are the same cut in every group, so groups could be subtracted.
        sizes = bins["n"].groupby(bins["expected"].round(12)).transform("nunique")
        tied = (sizes > 1).to_numpy()
        if tied.any():
            self.release_curve()

        starts = np.ones(len(bins), bool)
        shown: Edges = {}
        for own in np.split(np.arange(len(bins)), np.flatnonzero(np.diff(rows)) + 1):
            if len(own) < 2:
                continue
            group, people = rows[own[0]], np.cumsum(n[own][::-1])[-2::-1]
            cases = np.cumsum(events[own][::-1])[-2::-1]
            edges = np.column_stack([cases, people - cases])
            free = self._tallies.fits(group, edges)
            free &= ~(tied[own[1:]] | tied[own[:-1]]) | self._on_curve(group, edges)
            # At another horizon, a bin of the same size holds much the same people.
            before = [[other.get(group, {}).get(k, np.nan) for k in people] for other in earlier]
            points = np.column_stack([edges, *(cases - np.array(one) for one in before)])
            whole = [events[own].sum() - e.get(group, {}).get(np.inf, np.nan) for e in earlier]
            ends = [np.zeros(points.shape[1]), [np.nan, np.nan, *whole]]
            free[free] = safe_points(points[free], self._limit, ends)
            starts[own[1:]] = free
            self._tallies.add_own(group, edges[free])
            shown[group] = dict(zip(people[free], cases[free], strict=True))
            shown[group][np.inf] = events[own].sum()
        earlier.append(shown)
        return starts

    def _on_curve(self, group: int, edges: Array) -> Array:
        points = self._tallies.counts[group][self._tallies.shown[group].all(axis=1)]
        return (np.abs(edges[:, None] - points) < TOLERANCE).all(axis=2).any(axis=1)
