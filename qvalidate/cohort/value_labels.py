"""Codes that have labels, as in Stata and SPSS: numbers for one job, and labels for another."""

import json
import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from qvalidate.cohort.columns import Kind
from qvalidate.cohort.labels import label_of, spelling_key, spelling_table
from qvalidate.errors import Refusal, hint

# In a table's attrs, as JSON text, since pandas makes a deep copy of attrs at every step.
VALUE_LABELS = "value_labels"

_NO_EVENT = re.compile(r"(?i)\b(alive|living|surviv|censor)")
_USUAL_FOR_MISSING = re.compile(r"-\d+|(9+[5-9]|88+|77+)(\.9+)?")


def _is_unstated(label: str) -> bool:
    return label_of(label) is None or spelling_key(label) in spelling_table("", ())


def _may_be_missing(code: str, label: str) -> bool:
    """As 999 'Not measured' may be, and 99 '99 or older' is not."""
    return bool(_USUAL_FOR_MISSING.fullmatch(code)) and not re.search(r"\d", label)


def _as_categorical(positions: np.ndarray, texts: Iterable[str | None]) -> pd.Categorical:
    merged, levels = pd.factorize(pd.Series(list(texts), dtype=object))
    return pd.Categorical.from_codes(np.append(merged, -1)[positions], levels.tolist())


def attach(frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]]) -> pd.DataFrame:
    """Show labelled columns as their labels, in the codes' order, and keep the codes in `attrs`.

    Unless each code has a label of its own, or one may stand for missing, the codes stay.
    """
    kept = {}
    for at, name in enumerate(frame.columns):
        if name not in labels:
            continue
        positions, values = pd.factorize(frame.iloc[:, at], sort=True)
        codes = [label_of(value) or "" for value in values]
        pairs = zip(codes, values, strict=True)
        used = {code: labels[name][value] for code, value in pairs if labels[name].get(value)}
        if not used:
            continue
        kept[name] = used
        hides_gaps = any(_is_unstated(x) or _may_be_missing(code, x) for code, x in used.items())
        if len(set(used.values())) == len(codes) or hides_gaps:
            frame.isetitem(at, _as_categorical(positions, (used.get(c, c) for c in codes)))
    if kept:
        frame.attrs[VALUE_LABELS] = json.dumps(kept)
    return frame


def labels_for(frame: pd.DataFrame, name: Hashable) -> dict[str, str]:
    """A column's label for each code, or nothing if it has none."""
    stored = frame.attrs.get(VALUE_LABELS)
    return json.loads(stored).get(name, {}) if isinstance(stored, str) else {}


def _labels_decide(labels: Mapping[str, str], kind: Kind, all_labelled: bool) -> bool:
    """Whether a job of this kind reads the labels, and not the codes."""
    if kind in ("category", "attribute") or (kind == "covariate" and all_labelled):
        return True
    stated = {code: label for code, label in labels.items() if not _is_unstated(label)}
    # Stata's encode gives the text 0, 1 the codes 1, 2.
    if all_labelled and all(re.fullmatch(r"-?\d+(\.\d+)?", label) for label in stated.values()):
        return True
    if kind not in ("flag", "event"):
        return False
    # Where a label contradicts its code, as in 2 'No' or 1 'Alive', the code would mislead.
    meanings = spelling_table(kind, ["0", "1", "2"] if kind == "event" else ["0", "1"])
    if any(str(meanings.get(spelling_key(x), code)) != code for code, x in stated.items()):
        return True
    no_event = [code for code, label in stated.items() if _NO_EVENT.search(label)]
    return kind == "event" and bool(no_event) and "0" not in no_event


def codes_or_labels(
    values: pd.Series, labels: Mapping[str, str], kind: Kind, name: str, recoded: Iterable[object]
) -> pd.Series:
    """Give a labelled column as its kind needs it, and each value in `recoded` as it is named."""
    holds_labels = isinstance(values.dtype, pd.CategoricalDtype)
    positions, distinct = pd.factorize(values, sort=holds_labels or values.dtype != object)
    held = [str(value) if holds_labels else label_of(value) or "" for value in distinct]
    # The codes that each held value stands for: several, if they share a label.
    sharing: dict[str, list[str]] = {}
    for code, label in labels.items():
        sharing.setdefault(label if holds_labels else code, []).append(code)
    by_label = _labels_decide(labels, kind, all(value in sharing for value in held))
    named = {(label_of(old) or "").casefold() for old in recoded}

    def spelling(value: str) -> str | None:
        if value not in sharing:
            return value
        [code, *others] = sharing[value]
        label = labels[code]
        usual, other = (label, code) if by_label or others else (code, label)
        keys = [(label_of(text) or "").casefold() for text in (usual, other)]
        if keys[0] and keys[0] in named:
            return usual
        # A label that is itself a number could be taken for another value's code.
        is_ambiguous = other in (labels.values() if by_label else labels)
        if keys[1] and keys[1] in named and not others and not is_ambiguous:
            return other
        if _is_unstated(label) and kind not in ("category", "attribute"):
            return label if by_label and kind == "covariate" else None
        if not by_label and _may_be_missing(code, label) and kind not in ("flag", "event"):
            raise Refusal(
                f"Column '{values.name}' holds the code {code}, labelled '{label}'.",
                {
                    "If that means missing": hint("recode", f"{name}:{code}="),
                    "If it is a true value": hint("recode", f"{name}:{code}={code}"),
                },
            )
        return usual

    texts = [spelling(value) for value in held]
    if by_label:
        return pd.Series(_as_categorical(positions, texts), values.index, name=values.name)
    return pd.Series(np.array([*texts, None], object)[positions], values.index, name=values.name)
