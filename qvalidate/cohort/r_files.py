"""Read a data frame from R's RDS and RData files.

rdata parses the file. Its own conversion fails whole on one unusual column, or on a model saved
beside the table, so the table's columns are converted here, one by one.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata import parser
from rdata.conversion import convert_char
from rdata.parser import RObject, RObjectType

from qvalidate.cohort import value_labels
from qvalidate.cohort.layout import column_names
from qvalidate.errors import InputError

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_VECTORS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.CPLX, RObjectType.STR)
_OPAQUE = "<R object>"


def _numbers_as_text(state: RObject) -> tuple[Any, list[RObject]]:
    """Expand what as.character() saved as numbers. rdata's own expansion fails at an NA."""
    numbers = np.ma.masked_invalid(state.value[0].value).tolist()
    info = parser.RObjectInfo(RObjectType.CHAR, False, False, False, parser.CharFlags.ASCII, 0)
    texts = (None if number is None else b"%.15g" % number for number in numbers)
    return replace(info, type=RObjectType.STR), [RObject(info, text, None) for text in texts]


# The short forms in which R saves some vectors.
_SHORT_FORMS = {
    **parser.DEFAULT_ALTREP_MAP,
    b"wrap_list": parser.DEFAULT_ALTREP_MAP[b"wrap_real"],
    b"deferred_string": _numbers_as_text,
}


def _times(seconds: np.ndarray, dtype: str) -> np.ndarray:
    # R also has infinite dates, as the minimum of none.
    return np.where(np.abs(seconds) < 1e12, np.round(seconds * 1e6), np.nan).astype(dtype)


class _Reader:
    """Turns parsed R objects into columns, and collects their value labels."""

    def __init__(self, encoding: str) -> None:
        self.encoding = encoding
        self.labels: dict[str, dict[Any, str]] = {}

    def text(self, char: RObject) -> str | None:
        text = convert_char(char, default_encoding=self.encoding)
        return text.decode("utf-8", "backslashreplace") if isinstance(text, bytes) else text

    def named(self, pairs: RObject | None) -> dict[str, RObject]:
        """The items of a pairlist, such as an object's attributes or a saved workspace."""
        items = {}
        while pairs is not None and pairs.tag is not None:
            symbol = pairs.tag.referenced_object or pairs.tag
            items[str(self.text(symbol.value))], pairs = pairs.value
        return items

    def attribute(self, owner: RObject, name: str) -> list[Any]:
        found = self.named(owner.attributes).get(name)
        return self.vector(found).tolist() if found and found.info.type in _VECTORS else []

    def is_table(self, candidate: RObject) -> bool:
        return "data.frame" in self.attribute(candidate, "class")

    def vector(self, vector: RObject) -> Any:
        kind, values = vector.info.type, vector.value
        if kind == RObjectType.STR:
            return pd.array([self.text(char) for char in values], "string")
        if kind in (RObjectType.INT, RObjectType.LGL):
            nullable = pd.arrays.IntegerArray if kind == RObjectType.INT else pd.arrays.BooleanArray
            return nullable(np.ma.getdata(values), np.ma.getmaskarray(values))
        return values

    def typed(self, column: RObject) -> Any:
        """A vector as its class means it."""
        values, classes = self.vector(column), self.attribute(column, "class")
        if "integer64" in classes:
            integers = values.view(np.int64)
            return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)
        if "factor" in classes:
            merged, levels = pd.factorize(pd.Series(self.attribute(column, "levels"), dtype=object))
            codes = np.append(-1, merged)[values.to_numpy(int, na_value=0)]
            return pd.Categorical.from_codes(codes, levels.tolist(), "ordered" in classes)
        if column.info.type == RObjectType.REAL:
            # R's NA is a signalling NaN, at which numpy's arithmetic warns.
            values = np.where(np.isnan(values), np.nan, values)
        if {"Date", "POSIXct", "difftime"} & {*classes} and column.info.type != RObjectType.STR:
            [unit] = self.attribute(column, "units") or ["days" if "Date" in classes else "secs"]
            seconds = pd.Series(values).to_numpy(float, na_value=np.nan) * _SECONDS[unit]
            return _times(seconds, "m8[us]" if "difftime" in classes else "M8[us]")
        if "haven_labelled_spss" in classes:
            series = pd.Series(values)
            missing = series.isin(self.attribute(column, "na_values"))
            if bounds := self.attribute(column, "na_range"):
                missing |= series.between(*bounds)
            return series.mask(missing).array
        return values

    def cell(self, item: RObject) -> list[Any]:
        if item.info.type in _VECTORS:
            return [None if pd.isna(x) else x for x in pd.Series(self.typed(item)).tolist()]
        return [] if item.info.type == RObjectType.NILVALUE else [_OPAQUE]

    def columns(self, name: str, column: RObject, rows: int) -> Iterator[tuple[str, Any]]:
        """A column, or the several that a matrix or a table holds, named as write.csv would."""
        attributes = self.named(column.attributes)
        if self.is_table(column):
            for inner, values in self.table(column):
                yield f"{name}.{inner}", values
        elif column.info.type not in _VECTORS:
            is_list = column.info.type == RObjectType.VEC and len(column.value) == rows
            cells = map(self.cell, column.value) if is_list else [[_OPAQUE]] * rows
            yield name, pd.Series(list(cells), dtype=object)
        elif len(values := self.typed(column)) == rows:
            if "labels" in attributes and attributes["labels"].info.type in _VECTORS:
                codes = self.attribute(column, "labels")
                texts = self.attribute(attributes["labels"], "names")
                self.labels[name.strip()] = dict(zip(codes, texts, strict=False))
            yield name, values
        elif rows:
            parts = [str(at + 1) for at in range(len(values) // rows)]
            last = attributes["dimnames"].value[-1] if "dimnames" in attributes else None
            if last and last.info.type == RObjectType.STR and len(last.value) == len(parts):
                parts = self.vector(last).tolist()
            for at, part in enumerate(parts):
                yield f"{name}.{part}", values[at * rows : (at + 1) * rows]

    def table(self, table: RObject) -> Iterator[tuple[str, Any]]:
        row_names = self.attribute(table, "row.names")
        # R stores the row names 1 to n as NA and n, or NA and -n.
        is_compact = len(row_names) == 2 and pd.isna(row_names[0])
        rows = abs(row_names[1]) if is_compact else len(row_names)
        for name, column in zip(self.attribute(table, "names"), table.value, strict=True):
            yield from self.columns("" if pd.isna(name) else name, column, rows)


def _chosen_table(tables: dict[str, RObject], name: str | None, path: Path) -> RObject:
    if not tables:
        raise InputError(f"{path} holds no data frame. In R, save one with saveRDS(cohort, FILE).")
    if name is None and len(tables) == 1:
        return next(iter(tables.values()))
    if name not in tables:
        raise InputError(
            f"{path} holds the tables {', '.join(tables)}. Choose one with --sheet NAME."
        )
    return tables[name]


def read_r(path: Path, name: str | None, encoding: str | None) -> pd.DataFrame:
    """Read the file's one data frame, or the one that was saved under `name`."""
    with warnings.catch_warnings():
        # rdata warns of a suffix that it did not expect, and of text, which it quotes.
        warnings.simplefilter("ignore")
        try:
            parsed = parser.parse_file(path, altrep_constructor_dict=_SHORT_FORMS)
        except (NotImplementedError, KeyError, RecursionError, ValueError) as error:
            if isinstance(error, ValueError) and "RObjectType" not in str(error):
                raise
            raise InputError(
                f"{path} is not R's format, or holds something that only R can read, such as raw "
                "bytes. In R, save the columns that you need with saveRDS(cohort[columns], FILE)."
            ) from None
        reader = _Reader(encoding or parsed.extra.encoding or "utf-8")
        is_workspace = parsed.object.info.type == RObjectType.LIST
        saved = reader.named(parsed.object) if is_workspace else {path.stem: parsed.object}
        tables = {key: each for key, each in saved.items() if reader.is_table(each)}
        columns = list(reader.table(_chosen_table(tables, name, path)))
    frame = pd.DataFrame({at: values for at, (_, values) in enumerate(columns)})
    frame.columns = column_names([header for header, _ in columns])
    return value_labels.attach(frame, reader.labels)
