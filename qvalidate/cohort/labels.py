"""Read a column of labels. The work is done once for each distinct label, not for each row."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from qvalidate import limits
from qvalidate.cohort.cells import MISSING
from qvalidate.cohort.columns import Column, dictionary, header_key
from qvalidate.errors import InputError

_QUOTED_LABELS = 4
# A column with more distinct values than this may hold identifiers, so none of them is quoted.
_QUOTABLE_LEVELS = 30
# In a table this small, even true groups can have one person each.
_FEW_PEOPLE = 10


def label_of(value: object) -> str | None:
    """Return a value as a tidy label, or None if it is missing. 1.0 is "1"."""
    if isinstance(value, bytes):  # As pandas reads SAS.
        value = value.decode("utf-8", "backslashreplace")
    if not isinstance(value, str):
        if pd.isna(value) is True:
            return None
        if isinstance(value, float | np.floating) and float(value).is_integer():
            value = int(value)
    label = unicodedata.normalize("NFC", " ".join(str(value).split()))
    if label.casefold() in MISSING:
        return None
    return label.partition(".")[0] if re.fullmatch(r"-?\d+\.0", label) else label


def spelling_key(label: str) -> str:
    """Reduce a label to what matters: `Ex-smoker` and `ex smoker` are one spelling."""
    words = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
    words = re.sub(r"[()'\N{RIGHT SINGLE QUOTATION MARK}]", "", words)
    # Marks stay at either end and between digits, where they matter: A- is not A, nor 1.2 12.
    return re.sub(r"(?<=[^\W\d_])[\s_.,:/-]+(?=[^\W_])|\s+", "", words)


@cache
def _spellings() -> dict[str, Any]:
    return json.loads((files(__package__) / "spellings.json").read_text(encoding="utf-8"))


def spelling_table(topic: str, levels: Sequence[str]) -> dict[str, int]:
    """Map the key of each known spelling to its level's position, or to -1 if it is unstated."""
    table = dict.fromkeys(map(spelling_key, _spellings()["unstated"]), -1)
    others = _spellings()[topic] if topic in _spellings().keys() - {"unstated"} else {}
    for code, level in enumerate(levels):
        table.update(dict.fromkeys(map(spelling_key, others.get(level, ())), code))
    return table | {spelling_key(level): code for code, level in enumerate(levels)}


@dataclass(frozen=True)
class Labels:
    """A column as its distinct labels, and each row's position among them (-1 if missing)."""

    codes: np.ndarray
    labels: list[str | None]

    @classmethod
    def of(cls, values: pd.Series, too_many: str) -> "Labels":
        # A sorted Categorical keeps its own order, less the levels that nobody has.
        codes, distinct = pd.factorize(values, sort=isinstance(values.dtype, pd.CategoricalDtype))
        # Spellings may still merge, so this is only a bound on the work.
        if len(distinct) > 5 * limits.MAX_GROUPS:
            raise InputError(too_many)
        if distinct.dtype == np.float32:
            distinct = distinct.to_numpy()  # Or 0.1 would become 0.10000000149.
        return cls(codes, [label_of(value) for value in distinct])

    @property
    def are_personal(self) -> bool:
        """Whether most people have a label to themselves, as with names or measurements."""
        sizes = np.bincount(self.codes + 1, minlength=len(self.labels) + 1)[1:]
        sizes = sizes[np.array([label is not None for label in self.labels], bool)]
        alone = np.count_nonzero(sizes == 1)
        return bool(alone > _FEW_PEOPLE and 2 * alone > sizes.sum())

    def per_row(self, per_label: Iterable[float], missing: float, dtype: type) -> np.ndarray:
        return np.array([*per_label, missing], dtype=dtype)[self.codes]

    def quote(self, offending: Sequence[str]) -> str:
        """Name a few offending labels, unless they could be identifiers."""
        has_digits = any(re.search(r"\d{4}", label) for label in offending)
        if has_digits or len(self.labels) > _QUOTABLE_LEVELS or self.are_personal:
            return f"{len(offending):,} other values"
        shown = ", ".join(repr(label[:40]) for label in sorted(offending)[:_QUOTED_LABELS])
        more = len(offending) - _QUOTED_LABELS
        return f"{shown} and {more} more" if more > 0 else shown

    def unknown(self, table: Mapping[str, int]) -> list[str]:
        return [x for x in self.labels if x is not None and spelling_key(x) not in table]

    def look_up(self, table: Mapping[str, int]) -> np.ndarray:
        codes = (-1 if x is None else table[spelling_key(x)] for x in self.labels)
        return self.per_row(codes, -1, np.int16)


def recoded(values: pd.Series, changes: Mapping[Any, Any]) -> pd.Series:
    """Replace values, all at once. A new value that is empty or None means missing."""
    new = {str(label_of(old) or "").casefold(): label_of(to) for old, to in changes.items()}
    codes, distinct = pd.factorize(values)
    labels = [*map(label_of, distinct), None]
    replaced = [new.get((label or "").casefold(), label) for label in labels]
    return pd.Series(np.array(replaced, dtype=object)[codes])


def to_category(values: pd.Series, column: Column, who: str) -> pd.Categorical:
    """Return a Categorical with the column's own levels."""
    needs = f"{who} must hold {', '.join(column.levels)}"
    labels = Labels.of(values, f"{needs}, but has thousands of values.")
    table = spelling_table(column.name, column.levels)
    unknown = labels.unknown(table)
    if not unknown:
        return pd.Categorical.from_codes(labels.look_up(table), column.levels, validate=False)
    if all(re.fullmatch(r"-?\d+", label) for label in unknown):
        example = ",".join(f"{code}={level}" for code, level in enumerate(column.levels, 1))
        raise InputError(
            f"{needs}, but holds codes ({labels.quote(unknown)}) whose meaning differs between "
            f"studies. Say what they mean, as in --recode {column.name}:{example}"
        )
    raise InputError(
        f"{needs}, but also holds {labels.quote(unknown)}. Say which level each is with "
        f"--recode {column.name}:LABEL=LEVEL (nothing after = means missing)."
    )


def _natural_key(label: str) -> tuple[float, list[Any]]:
    parts = re.split(r"(\d+)", label.casefold())
    number = float(label) if re.fullmatch(r"-?\d+(\.\d+)?", label) else np.inf
    return number, [int(part) if odd % 2 else part for odd, part in enumerate(parts)]


def _in_known_levels(labels: Labels, known: Column) -> pd.Categorical | None:
    """Give the dictionary's labels and order, if every label is one of the dictionary's."""
    levels = ("0", "1") if known.kind == "flag" else known.levels
    if known.kind == "flag" or known.name == "sex":
        spellings = spelling_table("flag" if known.kind == "flag" else "sex", levels)
        table = {key: code for key, code in spellings.items() if code >= 0}
    else:
        # Other spellings are not merged: Irish and British are one predictor level but two groups.
        table = {spelling_key(level): code for code, level in enumerate(levels)}
    if labels.unknown(table):
        return None
    groups = pd.Categorical.from_codes(labels.look_up(table), levels, ordered=True)
    present = {table[spelling_key(label)] for label in labels.labels if label is not None}
    return groups.set_categories([levels[code] for code in sorted(present)])


def to_attribute(values: pd.Series, column: Column, who: str) -> pd.Categorical:
    """Return a Categorical of strings. It is ordered if its order is not merely alphabetical."""
    too_many = (
        f"{who} has more than {limits.MAX_GROUPS:,} different values, too many to be groups. "
        "Choose another column, or cut this one into bands."
    )
    labels = Labels.of(values, too_many)
    # A few new patients may each have their own level of a predictor, so few labels pass.
    are_serial = all(re.search(r"\d{5}", label) for label in labels.labels if label is not None)
    if (are_serial or len(labels.labels) > limits.MAX_LEVELS) and labels.are_personal:
        raise InputError(
            f"{who} has a different value for each person, or for most: too many to be groups. "
            "Choose another column, or cut this one into bands."
        )
    known = dictionary().get(header_key(column.name))
    if known and (groups := _in_known_levels(labels, known)) is not None:
        return groups
    if header_key(column.name) == "sex":
        levels = dictionary()["sex"].levels
        table = spelling_table("sex", levels)
        codes = [table.get(spelling_key(label or ""), -1) for label in labels.labels]
        tidied = [levels[c] if c >= 0 else x for c, x in zip(codes, labels.labels, strict=True)]
        labels = Labels(labels.codes, tidied)

    # Of labels that differ only in case, the commonest names the group.
    counts = np.bincount(labels.codes + 1, minlength=len(labels.labels) + 1)[1:]
    stated = [(-n, x) for n, x in zip(counts, labels.labels, strict=True) if x is not None]
    names = {label.casefold(): label for _, label in sorted(stated, reverse=True)}
    if len(names) > limits.MAX_GROUPS:
        raise InputError(too_many)
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    order = list(dict.fromkeys(label.casefold() for _, label in stated))
    if not is_categorical:
        order.sort(key=lambda key: (_natural_key(key), key))
    position = {key: code for code, key in enumerate(order)}
    positions = (-1 if x is None else position[x.casefold()] for x in labels.labels)
    return pd.Categorical.from_codes(
        labels.per_row(positions, -1, np.int16),
        [names[key] for key in order],
        ordered=is_categorical and bool(values.cat.ordered),
    )
