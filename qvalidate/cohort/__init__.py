"""Read a cohort table, and turn its columns into checked, typed ones."""

from qvalidate.cohort.arrays import check_array
from qvalidate.cohort.columns import Column, dictionary
from qvalidate.cohort.layout import TextLayout, text_layout
from qvalidate.cohort.read import as_frame, read_table
from qvalidate.cohort.select import Cohort, select_columns
from qvalidate.cohort.write import write_table

__all__ = [
    "Cohort",
    "Column",
    "TextLayout",
    "as_frame",
    "check_array",
    "dictionary",
    "read_table",
    "select_columns",
    "text_layout",
    "write_table",
]
