"""Python values as (R type, contents, attributes), and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_NA = np.iinfo(np.int32).min  # R's missing integer and logical


class Converter:
    """Converts one call's arguments and its result, so that categories get their labels back."""

    def __init__(self) -> None:
        self._categories: dict[tuple[str, ...], pd.Index] = {}

    def encode(self, value: Any) -> tuple:
        if value is None:
            return "NULL", None, {}
        if isinstance(value, Mapping | pd.DataFrame):
            attributes = {"names": _text(list(value))}
            if isinstance(value, pd.DataFrame):
                attributes["class"] = _text(["data.frame"])
                attributes["row.names"] = self.encode(np.arange(1, len(value) + 1))
            return "list", [self.encode(item) for _, item in value.items()], attributes
        if isinstance(value, list | tuple) and not all(map(pd.api.types.is_scalar, value)):
            return "list", [self.encode(item) for item in value], {}
        if isinstance(value, np.ndarray) and value.ndim > 1:
            kind, contents, _ = self.encode(value.ravel("F"))
            return kind, contents, {"dim": self.encode(value.shape)}
        return self._vector(pd.Series(value))

    def decode(self, value: tuple, *, column: bool = False) -> Any:
        kind, contents, attributes = value
        names, classes, levels = (
            list(attributes[name][1] if name in attributes else ())
            for name in ("names", "class", "levels")
        )
        shape = np.frombuffer(attributes["dim"][1], np.int32) if "dim" in attributes else ()
        if isinstance(contents, bytes):
            contents = np.frombuffer(contents, float if kind == "double" else np.int32)
        if kind == "NULL":
            return None
        if kind == "list":
            is_frame = "data.frame" in classes
            items = [self.decode(item, column=is_frame) for item in contents]
            named = dict(zip(names, items, strict=False))
            return pd.DataFrame(named) if is_frame else named or items
        if "factor" in classes:
            labels = self._categories.get(tuple(levels), levels)
            codes = np.where(contents == _NA, 0, contents) - 1
            return pd.Categorical.from_codes(codes, labels, ordered="ordered" in classes)
        vector = _array(kind, contents)
        if len(shape) > 1:
            return np.asarray(vector).reshape(shape, order="F")
        if column:
            return vector
        if names:
            return pd.Series(vector, index=names)
        return vector.tolist()[0] if len(vector) == 1 else vector

    def _vector(self, series: pd.Series) -> tuple:
        if isinstance(series.dtype, pd.CategoricalDtype):
            labels = series.cat.categories
            levels = tuple(map(str, labels))
            if len(set(levels)) < len(levels):
                levels = tuple(map(repr, labels))
            self._categories[levels] = labels
            codes = series.cat.codes.to_numpy(np.int32)
            classes = ["ordered", "factor"] if series.cat.ordered else ["factor"]
            attributes = {"levels": _text(levels), "class": _text(classes)}
            return "integer", np.where(codes < 0, _NA, codes + 1).tobytes(), attributes
        kind = pd.api.types.infer_dtype(series)
        if kind == "boolean" or (kind == "integer" and series.between(_NA + 1, -_NA - 1).all()):
            whole = series.astype("Int32").to_numpy(np.int32, na_value=_NA)
            return "logical" if kind == "boolean" else "integer", whole.tobytes(), {}
        if kind in ("integer", "floating", "mixed-integer-float", "empty"):
            return "double", series.to_numpy(float, na_value=np.nan).tobytes(), {}
        return "character", [None if pd.isna(text) else str(text) for text in series], {}


def _text(labels: Any) -> tuple:
    return "character", [str(label) for label in labels], {}


def _array(kind: str, contents: Any) -> Any:
    if kind == "character":
        return np.array(contents, dtype=object)
    if kind == "double":
        # R's NA is a signalling NaN, which would raise warnings in later arithmetic.
        return np.where(np.isnan(contents), np.nan, contents)
    missing = contents == _NA
    if kind == "logical":
        return pd.arrays.BooleanArray(contents != 0, missing) if missing.any() else contents != 0
    whole = contents.astype(np.int64)
    return pd.arrays.IntegerArray(whole, missing) if missing.any() else whole
