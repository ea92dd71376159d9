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
class Lead:
    """A paragraph or table cell that starts with words in bold."""

    lead: str
    text: str = ""


Text = str | Link | Lead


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
    """`draw` fills one matplotlib Axes, of `size` inches.

    `margins` are inches to the left, below, to the right and above. Without them the margins grow
    to fit the labels, which takes twice as long. The file in figures/ is called after `name`, or
    else after the caption.
    """

    caption: str
    draw: Callable[["Axes"], object]
    size: tuple[float, float] = (4.5, 3.0)
    name: str = ""
    margins: tuple[float, float, float, float] | None = None


@dataclass(frozen=True)
class Section:
    """Shown in the order: warnings, paragraphs, bullets, figures, tables, notes, subsections."""

    title: str
    paragraphs: Sequence[Text] = ()
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    subsections: Sequence["Section"] = ()
    warnings: Sequence[Text] = ()
    bullets: Sequence[Text] = ()
    notes: Sequence[str] = ()
