"""Running counts, such as events so far or people above a threshold.

A reader can subtract any two points, so a point is shown only if it differs from every other shown
point by nobody or by at least the limit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qvalidate.estimators.estimate import Array
from qvalidate.report.disclosure.cells import TOLERANCE, is_small

# The first two points of every `Tallies`: nobody and everyone.
ENDS = 2


def _steps(points: Array, others: Array) -> Array:
    return points[:, None] - others[None]


def choose(free: Array, clash: Array) -> Array:
    """Take each `free` point in turn, unless it clashes with one already taken."""
    kept = free.copy()
    for at in np.flatnonzero(free & clash.any(axis=1)):
        if kept[at]:
            kept[at + 1 :] &= ~clash[at, at + 1 :]
    return kept


def safe_points(counts: Any, limit: int, known: Any = (0,)) -> Array:
    """Which points of a running count can be shown. Earlier ones are preferred.

    `counts` has a row a point, and may have a column for each of several counts that are shown
    together. `known` holds points that the reader has anyway, such as 0 and the total.
    """
    if not len(counts):
        return np.zeros(0, bool)
    points = np.asarray(counts, float).reshape(len(counts), -1)
    fixed = np.asarray(known, float).reshape(len(known), -1)
    free = ~is_small(_steps(points, fixed), limit).any(axis=(1, 2))
    return choose(free, is_small(_steps(points, points), limit).any(axis=2))


@dataclass(frozen=True)
class Split:
    """Groups that share nobody and together make up `whole`."""

    whole: int
    parts: list[int]


class Tallies:
    """Running counts by (group, point, kind of person), for groups that add up to other groups.

    A group's points must also be safe for the rest of each split, which the reader gets by
    subtraction. `shown` starts with the ends and grows with each `release`.
    """

    def __init__(self, counts: Array, totals_shown: Array, splits: list[Split], limit: int) -> None:
        self.counts, self.splits, self.limit = counts, splits, limit
        self.shown = np.zeros(counts.shape, bool)
        self.shown[:, 0], self.shown[:, 1] = True, totals_shown
        # Points hidden from a reader who has their sum; an equal neighbour would give them away.
        self._guarded = np.zeros(counts.shape, bool)
        self._splits_of: list[list[int]] = [[] for _ in counts]
        for at, split in enumerate(splits):
            for part in split.parts:
                self._splits_of[part].append(at)
        self._extra: dict[int, Array] = {}

    def fits(self, group: int, points: Array, kinds: slice = slice(None)) -> Array:
        """Whether each new point is safe beside all that the group already shows."""
        steps = np.abs(_steps(points, self.counts[group, :, kinds]))
        bad = is_small(steps, self.limit) & self.shown[group, :, kinds]
        bad |= (steps < TOLERANCE) & self._guarded[group, :, kinds]
        free = ~bad.any(axis=(1, 2)) & ~np.isnan(points).any(axis=1)
        if group in self._extra:
            near = is_small(_steps(points, self._extra[group][:, kinds]), self.limit)
            free &= ~near.any(axis=(1, 2))
        return free & self.shown[group, 1, kinds].all()

    def add_own(self, group: int, points: Array) -> None:
        """Record points that only this group has, such as the edges of its deciles."""
        self._extra[group] = points

    def _forced(self, group: int, hidden: list[set[int]]) -> list[int]:
        """The group, and any that would then be the last hidden part of a split."""
        batch = [group]
        for member in batch:
            for at in self._splits_of[member]:
                if len(hidden[at]) <= len(batch) + 1 and len(left := hidden[at] - set(batch)) == 1:
                    batch += [g for g in left if not np.isnan(self.counts[g, -1]).any()]
        return batch

    def release(
        self, points: Array, kinds: slice, order: Sequence[int], allowed: Array | None = None
    ) -> None:
        """Show what can be shown of `points`, for groups in `order`, wholes before their parts.

        Within a split, each group gets a subset of the points of the one before. Whatever the
        reader then works out is a sum of steps that were checked.
        """
        counts, shown = self.counts[..., kinds], self.shown[..., kinds]
        is_new = np.zeros((counts.shape[1], 1), bool)
        is_new[points] = True
        # A group with nobody of some kind hides nothing: the reader knows that it adds 0.
        is_cover = counts[:, 1].min(axis=1) > 0
        hidden = [{part for part in split.parts if is_cover[part]} for split in self.splits]
        # For each split: the points still open, and the steps of its hidden groups together.
        state: dict[int, tuple[Array, Array]] = {}

        def rest_of(at: int) -> tuple[Array, Array]:
            if at in state:
                return state[at]
            whole = self.splits[at].whole
            steps = _steps(counts[whole, points], counts[whole])
            return np.asarray(shown[whole, points].all(axis=1)), np.where(
                shown[whole], steps, np.nan
            )

        done: set[int] = set()
        for group in order:
            if group in done:
                continue
            batch = self._forced(group, hidden)
            free, clash = np.ones(len(points), bool), np.zeros((len(points),) * 2, bool)
            rests: dict[int, Array] = {}
            for member in batch:
                free &= self.fits(member, counts[member, points], kinds)
                free &= allowed is None or allowed[member]
                if not free.any():
                    break
                steps = _steps(counts[member, points], counts[member])
                clash |= is_small(steps[:, points], self.limit).any(axis=2)
                for at in self._splits_of[member]:
                    still_open, rest = rest_of(at)
                    free &= still_open
                    rests[at] = rests.get(at, rest) - np.where(shown[member] | is_new, steps, 0)
            for rest in rests.values():
                near = is_small(rest, self.limit)
                free &= ~(near & ~is_new).any(axis=(1, 2))
                clash |= near[:, points].any(axis=2)
            if (kept := choose(free, clash)).any():
                shown[np.ix_(np.array(batch), points[kept])] = True
                done.update(batch)
                for at, rest in rests.items():
                    state[at] = kept, rest
                    hidden[at].difference_update(batch)

        for split in self.splits:
            cells = np.ix_(np.array(split.parts), points)
            self._guarded[..., kinds][cells] |= ~shown[cells] & shown[split.whole, points]
