"""Lay sections out as one self-contained HTML page, with its figures also saved beside it."""

import base64
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from qvalidate.output import StrPath
from qvalidate.report.content import Figure, Link, Section
from qvalidate.report.text import cell
from qvalidate.validation.result import Result


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("qvalidate.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.tests["link"] = lambda value: isinstance(value, Link)
    environment.filters.update(cell=cell, path=quote)
    return environment


def write_page(
    sections: Iterable[Section],
    folder: StrPath,
    *,
    title: str,
    subtitle: str = "",
    name: str = "report.html",
) -> Path:
    """Write the page `name` in `folder`, and its figures in `folder`/figures. Return its path."""
    from qvalidate.report.svg import to_svg

    numbers = count(1)

    def picture(figure: Figure) -> dict[str, Any]:
        number, svg = next(numbers), to_svg(figure)
        words = re.findall("[a-z0-9]+", (figure.name or figure.caption).lower())
        path = Path(folder, "figures", f"{number:02}-{'-'.join(words)[:60]}.svg")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(svg)
        return {"number": number, "data": base64.b64encode(svg).decode()}

    html = (
        _templates()
        .get_template("page.html")
        .render(title=title, subtitle=subtitle, sections=list(sections), picture=picture)
    )
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(html, encoding="utf-8")
    return path


def write_report(
    result: Result, folder: StrPath, *, title: str | None = None, sections: Sequence[Section] = ()
) -> Path:
    """Write report.html and figures/ from a result that is already protected."""
    findings = Section("Findings", result.summary().splitlines())
    return write_page([findings, *sections], folder, title=title or "Validation report")
