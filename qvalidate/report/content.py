"""What a page is made of. Every string is shown as plain text, never as markup."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Link:
    """A paragraph or table cell that leads to a file, by its path from the page's folder."""

    text: str
    path: str


@dataclass(frozen=True)
class Table:
    """`frame` is shown without its index: text as it is, numbers rounded, gaps as a dash.

    Rows are set under headings taken from the column `heading`, if one is named.
    """

    caption: str
    frame: pd.DataFrame
    note: str = ""
    heading: str | None = None


@dataclass(frozen=True)
class Figure:
    """`draw` fills one matplotlib Axes, of `size` inches. The margins grow to fit its labels.

    It is saved in figures/ under `name`, or else under the first words of its caption.
    """

    caption: str
    draw: Callable[["Axes"], object]
    size: tuple[float, float] = (4.5, 3.0)
    name: str = ""


@dataclass(frozen=True)
class Section:
    """Shown in the order: warnings, paragraphs, bullets, figures, tables, subsections."""

    title: str
    paragraphs: Sequence[str | Link] = ()
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    subsections: Sequence["Section"] = ()
    warnings: Sequence[str] = ()
    bullets: Sequence[str] = ()
