"""Text in figures: never read as mathematics, and cheap enough for thousands of pieces."""

from html import escape
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.transforms import Transform

FONTS = ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"]
FONT_SIZE = 8
INK = "#1A1A1A"
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}


class _Piece(NamedTuple):
    x: float
    y: float
    text: str
    transform: Transform
    ha: str = "left"
    size: float = FONT_SIZE
    color: str = INK
    weight: str = "normal"
    rotation: float = 0


class ReportAxes(Axes):
    """Keeps what is given to `write`, and leaves its layout to whatever shows the SVG.

    matplotlib measures every label and builds five artists for every tick, which would be most of
    the time that a report takes.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.pieces: list[_Piece] = []

    def lettering(self) -> str:
        """As SVG elements. The figure has 72 dots an inch, so its units are the SVG's."""
        height, elements = self.figure.bbox.height, []
        for piece in self.pieces:
            x, y = piece.transform.transform((piece.x, piece.y))
            turn = f" rotate({-piece.rotation:g})" if piece.rotation else ""
            elements.append(
                f'<text transform="translate({x:.1f} {height - y:.1f}){turn}" '
                f'y="{0.35 * piece.size:.1f}" text-anchor="{_ANCHORS[piece.ha]}" '
                f'font-size="{piece.size:g}" font-weight="{piece.weight}" fill="{piece.color}">'
                f"{escape(piece.text)}</text>\n"
            )
        return f'<g font-family="{", ".join(FONTS)}, sans-serif">\n{"".join(elements)}</g>\n'


def write(ax: Axes, x: float, y: float, text: str, transform: Transform, **style: Any) -> None:
    """One line of text, centred on `y`. `style` takes the optional fields of `_Piece`."""
    piece = _Piece(x, y, text, transform, **style)
    if isinstance(ax, ReportAxes):
        ax.pieces.append(piece)
    else:
        look: dict[str, Any] = dict(zip(piece._fields[3:], piece[3:], strict=True))
        ax.text(x, y, text, va="center_baseline", parse_math=False, usetex=False, **look)
