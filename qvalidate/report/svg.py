"""Draw one figure as SVG, without pyplot and without leaving any setting changed."""

import io
import threading
import warnings

import matplotlib as mpl
from matplotlib.figure import Figure as Canvas

from qvalidate.report.content import Figure

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "qvalidate", "text.parse_math": False}
_LOCK = threading.Lock()


def to_svg(figure: Figure) -> bytes:
    with _LOCK, mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = Canvas(figure.size)
        figure.draw(canvas.add_axes((0, 0, 1, 1)))
        out = io.BytesIO()
        canvas.savefig(out, format="svg", bbox_inches="tight", metadata={"Date": None})
    return out.getvalue()
