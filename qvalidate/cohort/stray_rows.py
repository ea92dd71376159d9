"""Recognise rows of a spreadsheet that describe the table and are not people."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from qvalidate.cohort import cells
from qvalidate.errors import InputError
from qvalidate.output import StrPath

_SAMPLE_ROWS = 100


def _has_second_header(top: pa.Table) -> bool:
    """Say whether the first row has words in most of the columns that otherwise hold numbers."""
    has_words = []
    for values in map(cells.tidy, top.columns):
        rest = values[1:].drop_null()
        if len(rest) > 1 and cells.decimal_marks(rest) and values[0].is_valid:
            has_words.append(not cells.decimal_marks(values[:1]))
    return sum(has_words) > max(1, len(has_words) / 2)


def _ends_in_summary(table: pa.Table) -> bool:
    """Say whether the last row starts with a word such as Total, or is a lone sentence."""
    filled = [values for values in table.columns if values[-1].is_valid]
    if not filled:
        return False
    text = filled[0][-1].as_py()
    is_total = re.fullmatch(r"(?i)\s*(grand )?(totals?|sum|mean):?\s*", text)
    is_note = len(filled) == 1 < table.num_columns - 1 and len(text.split()) > 2
    return bool(is_total or is_note) and pc.sum(pc.equal(filled[0], text)).as_py() == 1


def check_stray_rows(table: pa.Table, path: StrPath) -> None:
    """Refuse text cells with a row of units under the header, or with totals or a note last."""
    if len(table) < 2:
        return
    if _has_second_header(table.slice(0, _SAMPLE_ROWS)):
        raise InputError(
            f"{path}: two rows of text stand above the numbers. Keep the header, and remove the "
            "other, such as units or a title."
        )
    if _ends_in_summary(table):
        raise InputError(f"{path}: the last row holds totals or a note, not a person. Remove it.")
