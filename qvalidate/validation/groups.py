"""Subgroups: attributes, their bands and intersections, and each one's reference group."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from qvalidate import limits
from qvalidate.cohort.columns import Column, header_key
from qvalidate.errors import InputError, suggestion
from qvalidate.estimators.estimate import Array
from qvalidate.validation.settings import Settings

OVERALL = "overall"
MISSING = "missing"


@dataclass(frozen=True)
class Attribute:
    """Everyone's group. `reference` is the one preferred; `named` says that the user chose it."""

    name: str
    parts: tuple[str, ...]
    values: pd.Categorical
    reference: str | None = None
    named: bool = False

    def among(self, rows: Array) -> "Attribute":
        """For these people alone, without empty groups and with the reference settled."""
        codes = self.values.codes[rows]
        counts = pd.Series(np.bincount(codes, minlength=len(self.values.categories)))
        present = (counts > 0).to_numpy()
        labels = self.values.categories[present]
        reference = self.reference
        if reference not in labels:
            if self.named:
                raise InputError(
                    f"Nobody eligible is in the reference group {self.name}={reference}."
                )
            reference = labels[np.argmax(counts[present] * (labels != MISSING))]
        renumbered = (np.cumsum(present) - 1).astype(codes.dtype)[codes]
        return replace(
            self, values=pd.Categorical.from_codes(renumbered, labels), reference=reference
        )


@dataclass(frozen=True)
class Group:
    attribute: str
    label: str
    rows: Array | slice
    n: int


def attribute_parts(names: Iterable[str], frame: pd.DataFrame) -> dict[str, list[str]]:
    """The columns behind each name: `a:b` is an intersection, unless a column is called that."""
    headers = {header_key(header) for header in frame.columns}
    return {name: [name] if header_key(name) in headers else name.split(":") for name in names}


def attribute_columns(parts: Mapping[str, list[str]], settings: Settings) -> list[Column]:
    names = (name for names in parts.values() for name in names)
    return [Column(name, "number" if name in settings.band else "attribute") for name in names]


def _banded(values: Array, cuts: tuple[float, ...]) -> pd.Categorical:
    middle = [f"{low:g} to under {high:g}" for low, high in pairwise(cuts)]
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values, "right"))
    return pd.Categorical.from_codes(
        codes, [f"under {cuts[0]:g}", *middle, f"{cuts[-1]:g} and over"]
    )


def _with_missing_group(values: pd.Categorical) -> pd.Categorical:
    if MISSING not in values.categories:
        values = values.add_categories(MISSING)
    return values.fillna(MISSING)


def _crossed(first: pd.Categorical, second: pd.Categorical) -> pd.Categorical:
    width = len(second.categories)
    codes, pairs = pd.factorize(first.codes.astype(np.intp) * width + second.codes, sort=True)
    _check_size(len(pairs))
    labels = [f"{first.categories[p // width]}:{second.categories[p % width]}" for p in pairs]
    if len(set(labels)) < len(labels):
        raise InputError("Labels that contain ':' make two intersections look alike. Rename them.")
    return pd.Categorical.from_codes(codes, labels)


def _check_size(groups: int) -> None:
    if groups > limits.MAX_GROUPS:
        raise InputError(
            f"--by makes {groups:,} groups, and the limit is {limits.MAX_GROUPS:,}. "
            "Use fewer attributes, or cut numbers into bands with --band."
        )


def _with_named_reference(attribute: Attribute, level: str | None) -> Attribute:
    if level is None:
        return attribute
    labels = list(attribute.values.categories)
    found = [label for label in labels if label.casefold() == level.casefold()]
    if not found:
        raise InputError(
            f"--reference {attribute.name}={level}: there is no such group."
            + (suggestion(level, labels) or f" Its groups include {', '.join(labels[:5])}.")
        )
    return replace(attribute, reference=found[0], named=True)


def build_attributes(
    columns: pd.DataFrame,
    parts: Mapping[str, list[str]],
    settings: Settings,
    first_is_reference: Collection[str],
) -> dict[str, Attribute]:
    """The attributes named in `parts`, each one column or the intersection of several."""
    single = {}
    for name in map(str, columns):
        cuts = settings.band.get(name)
        values = _banded(columns[name].to_numpy(), cuts) if cuts else columns[name].array
        values = _with_missing_group(values)
        first = values.categories[0] if header_key(name) in first_is_reference else None
        attribute = Attribute(name, (name,), values, first)
        single[name] = _with_named_reference(attribute, settings.reference.get(name))

    attributes = {}
    for name, names in parts.items():
        attribute = single[names[0]]
        for other in (single[part] for part in names[1:]):
            both = attribute.reference and other.reference
            reference = f"{attribute.reference}:{other.reference}" if both else None
            attribute = Attribute(
                name, tuple(names), _crossed(attribute.values, other.values), reference
            )
        attributes[name] = _with_named_reference(attribute, settings.reference.get(name))
    _check_size(sum(len(pd.unique(one.values.codes)) for one in attributes.values()))
    return attributes


def split(attribute: Attribute) -> list[Group]:
    codes = attribute.values.codes
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    labels = attribute.values.categories
    return [
        Group(attribute.name, label, rows, len(rows))
        for label, rows in zip(labels, members, strict=True)
    ]
