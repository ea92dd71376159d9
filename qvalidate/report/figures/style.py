"""The look that figures share. It is set on the Axes, so matplotlib's settings stay untouched."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, ScaledTranslation, Transform

from qvalidate.report.text import MINUS, label

# Okabe and Ito's colours, which stay apart under colour blindness. Markers repeat the distinction.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C")
MARKERS = "os^DvPXp"
BLUE, RED = COLOURS[:2]
INK, GREY, PALE = "#1A1A1A", "#707070", "#E4EAF0"
FONT_SIZE = 8
# Distances in points.
LINE = 11
KEY_TOP = 40
_CHARACTER = 4.1


def points_from(ax: Axes, x: float, y: float) -> Transform:
    """Coordinates in points, from a place given as fractions of the Axes."""
    scale = Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans
    return scale + ScaledTranslation(x, y, ax.transAxes)


def size_in_points(ax: Axes) -> tuple[float, float]:
    width, height = ax.bbox.size * 72 / ax.figure.dpi
    return width, height


def fitted(text: object, points: float) -> str:
    """A label shortened to about that width."""
    whole = label(text)
    wide = sum(unicodedata.east_asian_width(c) == "W" or (c.isupper() and 0.4) for c in whole)
    return label(whole, max(int(points / _CHARACTER / (1 + wide / max(len(whole), 1))), 6))


def write(ax: Axes, x: float, y: float, text: str, transform: Transform, **style: Any) -> None:
    """Text that is never read as mathematics."""
    style = {"size": FONT_SIZE, "color": INK, "va": "center_baseline"} | style
    artist = Text(x, y, text, parse_math=False, usetex=False, clip_on=False, **style)
    artist.set_transform(transform)
    ax.add_artist(artist)


def line(ax: Axes, x: Any, y: Any, colour: str = BLUE, **style: Any) -> Line2D:
    """As `ax.plot`, without the cost of working out limits."""
    artist = Line2D(x, y, **{"color": colour, "linewidth": 1.2, "markersize": 3.5} | style)
    ax.add_artist(artist)
    return artist


def strokes(ax: Axes, x: Sequence[Any], y: Sequence[Any], colour: str, **style: Any) -> Line2D:
    """Many straight segments as one artist. `x` and `y` each hold the starts, then the ends."""
    xs, ys = (np.column_stack(np.broadcast_arrays(*ends, np.nan)).ravel() for ends in (x, y))
    return line(ax, xs, ys, colour, solid_capstyle="butt", **{"linewidth": 0.8} | style)


def round_ticks(low: float, high: float, most: int = 6) -> np.ndarray:
    ticks = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)).round(12)
    return ticks[(ticks >= low - 1e-12) & (ticks <= high + 1e-12)]


def set_axis(
    ax: Axes, which: str, limits: tuple[float, float], title: str, ticks: Any = None
) -> None:
    """Fixed limits and ticks, and a title at a fixed place: finding those is slow."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    ticks = round_ticks(*limits) if ticks is None else ticks
    axis.set_ticks(ticks, [f"{tick + 0:g}".replace("-", MINUS) for tick in ticks])
    (ax.set_xlim if which == "x" else ax.set_ylim)(limits)
    axis.set_label_text(title, size=FONT_SIZE, color=INK, parse_math=False)
    if which == "x":
        axis.set_label_coords(0, -17, points_from(ax, 0.5, 0))
    else:
        axis.set_label_coords(-25, 0, points_from(ax, 0, 0.5))


def open_frame(ax: Axes) -> None:
    for side, spine in ax.spines.items():
        spine.set(visible=side in ("left", "bottom"), linewidth=0.6, edgecolor=INK)
    ax.tick_params(labelsize=FONT_SIZE, length=3, width=0.6, pad=2.5, colors=INK)


def key(ax: Axes, lines: Sequence[Line2D], top: float = KEY_TOP) -> None:
    """A legend beneath the Axes, in two columns if the labels are short enough."""
    width = size_in_points(ax)[0] + 30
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
