"""The flow of participants, and the imputation's traces."""

from math import isnan

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from qvalidate.docstrings import with_passages
from qvalidate.report import text
from qvalidate.report.figures.lettering import INK, write
from qvalidate.report.figures.style import (
    COLOURS,
    GREY,
    LINE,
    PALE,
    fitted,
    line,
    nothing,
    open_frame,
    points_from,
    round_ticks,
    set_axis,
    strokes,
    width_in_points,
)
from qvalidate.report.view import View, choose, records
from qvalidate.results.result import Result

MAX_TRACES = 24
# How a flag's two values are spelt among the levels of imputed variables.
FLAG_LEVELS = (("0", "0.0"), ("1", "1.0"))
# Points: a box of one line, the drop from one such box to the next, and the traces' margins.
_BOX, _STEP = 17, 40
TRACE_LABELS, TRACE_RANGES = 215, 80


def _people(number: float) -> str:
    return "number withheld" if isnan(number) else text.counted(number, "person", "people")


def _analysed(view: View) -> list[str]:
    everyone = view.table("groups").iloc[0]
    ends = {"With the outcome": everyone["events"]}
    if not view.binary:
        ends = {
            f"Outcome by {view.years}": everyone["events"],
            "Competing event first": everyone["competing"],
            f"Censored before {view.years}": everyone["censored"],
        }
    return [f"{name}: {view.count(number)}" for name, number in ends.items()]


def flow_height(view: View) -> float:
    """The points that `flow` needs."""
    return max(len(view.table("flow")) - 1, 1) * _STEP + _BOX + LINE * len(_analysed(view))


@with_passages
def flow(result: Result | View, ax: Axes, *, model: str | None = None) -> Axes:
    """Draw who was left out: each criterion's own count, those it removed, and those left.

    Parameters
    ----------
    $result_and_axes
    $model

    $drawn

    Examples
    --------
    $figure_example
    >>> ax = qv.report.figures.flow(result, ax)
    """
    view = choose(result, model)
    if based_on := view.model.get("based_on"):
        view = choose(view.result, based_on)
    first, *steps = records(view.table("flow"), "reason", "matching", "excluded", "remaining")
    ax.set_axis_off()
    ax.set(xlim=(0, 1), ylim=(flow_height(view), 0))

    def box(left: float, right: float, top: float, lines: list[str], fill: str, bold: bool) -> None:
        height = _BOX + LINE * (len(lines) - 1)
        style: dict = {"facecolor": fill, "edgecolor": GREY, "linewidth": 0.6, "clip_on": False}
        ax.add_artist(Rectangle((left, top), right - left, height, zorder=2.5, **style))
        for at, words in enumerate(lines):
            words = fitted(words, 1.05 * width_in_points(ax) * (right - left))
            weight = "bold" if bold and not at else "normal"
            y = top + _BOX / 2 + at * LINE
            write(ax, (left + right) / 2, y, words, ax.transData, ha="center", weight=weight)

    box(0, 0.36, 0, [f"In the cohort: {_people(first[3])}"], PALE, True)
    for at, (reason, matching, excluded, remaining) in enumerate(steps):
        counts = f"Excluded: {view.count(excluded)} (met this criterion: {view.count(matching)})"
        box(0.42, 1, (at + 0.5) * _STEP - LINE / 2, [reason, counts], "white", True)
        if at < len(steps) - 1:
            box(0, 0.36, (at + 1) * _STEP, [f"Remaining: {view.count(remaining)}"], "white", False)
    last = max(len(steps), 1) * _STEP
    box(0, 0.36, last, [f"Analysed: {_people(view.overall.n)}", *_analysed(view)], PALE, True)

    branches = (np.arange(len(steps)) + 0.5) * _STEP + _BOX / 2
    line(ax, [0.18, 0.18], [0, last], INK, linewidth=0.6)
    strokes(ax, [0.18 + 0 * branches, 0.42], [branches, branches], INK, linewidth=0.6)
    line(ax, 0.414 + 0 * branches, branches, INK, linestyle="", marker=">", markersize=3)
    tips = np.arange(_STEP, last + 1, _STEP) - 2.2
    line(ax, 0.18 + 0 * tips, tips, INK, linestyle="", marker="v", markersize=3)
    return ax


def traces(view: View) -> list[tuple[str, np.ndarray]]:
    """Each trace's title, and its means by (imputation, iteration); shares are in per cent."""
    means: dict[tuple[str, str], dict[int, list[float]]] = {}
    table = view.table("imputation_traces")
    if table.empty:
        return []
    for variable, level, chain, mean in records(table, "variable", "level", "imputation", "mean"):
        level = level if isinstance(level, str) else ""
        means.setdefault((variable, level), {}).setdefault(chain, []).append(mean)
    found = []
    for (variable, level), chains in means.items():
        title, values = text.column_title(variable), np.array(list(chains.values()))
        if level:
            title += " (%)" if level in FLAG_LEVELS[1] else f": {level} (%)"
        if not np.isnan(values).any():
            found.append((title, values * (100 if level else 1)))
    return found[:MAX_TRACES]


@with_passages
def imputation_traces(result: Result | View, ax: Axes, *, model: str | None = None) -> Axes:
    """Draw the mean of the imputed values at each iteration: a strip a variable, a line a chain.

    Chains that have converged cross one another and show no trend.

    Parameters
    ----------
    $result_and_axes
    $model

    $drawn

    Examples
    --------
    $figure_example
    >>> ax = qv.report.figures.imputation_traces(result, ax)
    """
    strips = traces(choose(result, model))
    if not strips:
        return nothing(ax, "nothing was imputed, or the traces are withheld")
    iterations = strips[0][1].shape[1]
    heights = []
    for at, (title, values) in enumerate(strips):
        low, spread = values.min(), np.ptp(values)
        heights.append(at + 0.85 - 0.7 * ((values - low) / spread if spread else 0.5 + 0 * values))
        middle = 1 - (at + 0.5) / len(strips)
        write(ax, -TRACE_LABELS, 0, fitted(title, TRACE_LABELS), points_from(ax, 0, middle))
        form = text.Format(1 if spread >= 1 else 2 if spread >= 0.1 else 3)
        reach = f"{form(low)} to {form(low + spread)}"
        write(ax, TRACE_RANGES, 0, reach, points_from(ax, 1, middle), ha="right")
    write(ax, TRACE_RANGES, 6, "Range", points_from(ax, 1, 1), ha="right", weight="bold")
    rules = np.arange(len(strips))
    strokes(ax, [0 * rules, iterations + 1], [rules, rules], PALE)
    # A gap after each strip lets one artist draw a chain in all of them.
    chains = np.pad(np.stack(heights, 1), [(0, 0), (0, 0), (0, 1)], constant_values=np.nan)
    x = np.tile(np.arange(1, iterations + 2), len(strips))
    for at, chain in enumerate(chains[:20]):
        style = {"linewidth": 0.7, "marker": "." if iterations == 1 else ""}
        line(ax, x, chain.ravel(), COLOURS[at % len(COLOURS)], **style)
    open_frame(ax)
    ticks = np.unique(round_ticks(1, max(iterations, 2)).round())
    set_axis(ax, "x", (0.85, iterations + 0.15), "Iteration", ticks[ticks <= iterations])
    ax.set_ylim(len(strips), 0)
    return ax
