"""The look that figures share. It is set on the Axes, so matplotlib's settings stay untouched."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, ScaledTranslation, Transform, blended_transform_factory

from qvalidate.report.figures.lettering import FONT_SIZE, INK, ReportAxes, write
from qvalidate.report.text import Format, label

# Okabe and Ito's colours, which stay apart under colour blindness. Markers repeat the distinction.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C")
MARKERS = "os^DvPXp"
BLUE, RED = COLOURS[:2]
GREY, PALE = "#707070", "#E4EAF0"
# Distances in points.
LINE = 11
KEY_TOP = 40
_CHARACTER = 4.1


def points_from(ax: Axes, x: float, y: float) -> Transform:
    """Coordinates in points, from a place given as fractions of the Axes."""
    scale = Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans
    return scale + ScaledTranslation(x, y, ax.transAxes)  # type: ignore[arg-type]


def width_in_points(ax: Axes) -> float:
    return ax.bbox.width * 72 / ax.figure.dpi


def fitted(text: object, points: float) -> str:
    """A label shortened to about that width."""
    whole = label(text)
    wide = sum(unicodedata.east_asian_width(c) == "W" or (c.isupper() and 0.4) for c in whole)
    return label(whole, max(int(points / _CHARACTER / (1 + wide / max(len(whole), 1))), 6))


def line(ax: Axes, x: Any, y: Any, colour: str = BLUE, **style: Any) -> Line2D:
    """As `ax.plot`, without the cost of working out limits."""
    usual: dict[str, Any] = {"color": colour, "linewidth": 1.2, "markersize": 3.5}
    artist = Line2D(x, y, **usual | style)
    ax.add_artist(artist)
    return artist


def strokes(ax: Axes, x: Sequence[Any], y: Sequence[Any], colour: str, **style: Any) -> Line2D:
    """Many straight segments as one artist. `x` and `y` each hold the starts, then the ends."""
    xs, ys = (np.column_stack(np.broadcast_arrays(*ends, np.nan)).ravel() for ends in (x, y))
    return line(ax, xs, ys, colour, solid_capstyle="butt", **{"linewidth": 0.8} | style)


def round_ticks(low: float, high: float) -> np.ndarray:
    ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)).round(12)
    return ticks[(ticks >= low - 1e-12) & (ticks <= high + 1e-12)]


def _tick_labels(ticks: np.ndarray) -> list[str]:
    """All to the same number of places."""
    digits = next((d for d in range(6) if np.allclose(ticks, np.round(ticks, d), 0, 1e-9)), 6)
    return [Format(digits)(tick).replace(",", "") for tick in ticks]


def set_axis(
    ax: Axes, which: str, limits: tuple[float, float], title: str, ticks: Any = None
) -> None:
    """Show the x or y axis, with fixed limits and ticks."""
    ticks = np.asarray(round_ticks(*limits) if ticks is None else ticks, float)
    across = which == "x"
    logarithmic = across and ax.get_xscale() == "log"
    labels = [f"{tick:g}" for tick in ticks] if logarithmic else _tick_labels(ticks)
    (ax.set_xlim if across else ax.set_ylim)(limits)
    ax.spines["bottom" if across else "left"].set_visible(True)
    if not isinstance(ax, ReportAxes):
        axis = ax.xaxis if across else ax.yaxis
        axis.set_visible(True)
        axis.set_ticks(ticks, labels)
        axis.set_ticks([], minor=True)
        axis.set_tick_params(labelsize=FONT_SIZE, length=3, width=0.6, pad=2.5, colors=INK)
        axis.set_label_text(title, size=FONT_SIZE, color=INK)
        return
    edge, zeros = points_from(ax, 0, 0), np.zeros(len(ticks))
    if across:
        place = blended_transform_factory(ax.transData, edge)
        marks = strokes(ax, [ticks, ticks], [zeros, -3], INK)
        for tick, text in zip(ticks, labels, strict=True):
            write(ax, tick, -9, text, place, ha="center")
        write(ax, 0, -22, title, points_from(ax, 0.5, 0), ha="center")
    else:
        place = blended_transform_factory(edge, ax.transData)
        marks = strokes(ax, [zeros, -3], [ticks, ticks], INK)
        for tick, text in zip(ticks, labels, strict=True):
            write(ax, -5.5, tick, text, place, ha="right")
        write(ax, -31, 0, title, points_from(ax, 0, 0.5), ha="center", rotation=90)
    marks.set(transform=place, clip_on=False, linewidth=0.6)


def open_frame(ax: Axes) -> None:
    """Hide the frame and both axes, so that only those given to `set_axis` show."""
    for spine in ax.spines.values():
        spine.set(visible=False, linewidth=0.6, edgecolor=INK)
    ax.xaxis.set_visible(False)
    ax.yaxis.set_visible(False)


def key(ax: Axes, lines: Sequence[Line2D], top: float = KEY_TOP) -> None:
    """A legend beneath the Axes, in two columns if the labels are short enough."""
    width = width_in_points(ax) + 30
    names = [str(one.get_label()) for one in lines]
    columns = key_columns(names, width - 30)
    rows, place = -(-len(lines) // columns), points_from(ax, 0, 0)
    for at, (original, name) in enumerate(zip(lines, names, strict=True)):
        x, y = at // rows * width / columns - 25, -top - at % rows * LINE
        sample = Line2D([x, x + 7, x + 14], [y] * 3, markevery=[1])
        sample.update_from(original)
        sample.set(transform=place, clip_on=False, label="", solid_capstyle="butt")
        ax.add_artist(sample)
        write(ax, x + 18, y, fitted(name, width / columns - 20), place)


def key_columns(names: Sequence[str], axes_width: float) -> int:
    return 2 if all(fitted(name, (axes_width + 30) / 2 - 20) == name for name in names) else 1


def nothing(ax: Axes, reason: str) -> Axes:
    ax.set_axis_off()
    write(ax, 0.5, 0.5, f"Nothing to draw ({reason})", ax.transAxes, ha="center", color=GREY)
    return ax
