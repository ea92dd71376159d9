"""The settings that say how to read a table's columns, as mappings or as the command's text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from qvalidate.checks import as_list
from qvalidate.errors import InputError

Pairs = Mapping[Any, Any] | Sequence[str] | str | None


def as_pairs(given: Pairs, option: str) -> dict[Any, Any]:
    """Return a mapping, one `NAME=VALUE` text or a list of them as a dictionary."""
    if isinstance(given, Mapping):
        return dict(given)
    pairs: dict[str, str] = {}
    for text in as_list(given):
        name, equals, value = (part.strip() for part in str(text).partition("="))
        if not name or not equals:
            raise InputError(f"{option} takes NAME=VALUE; got '{text}'.")
        if pairs.setdefault(name, value) != value:
            raise InputError(f"{option} gives '{name}' two values. Keep one.")
    return pairs


def as_recodes(given: Pairs) -> dict[str, dict[Any, Any]]:
    """Return `{name: {old: new}}` from such a mapping or from `NAME:OLD=NEW,OLD=NEW` texts."""
    if isinstance(given, Mapping):
        entries = list(given.items())
    else:
        entries = []
        for text in as_list(given):
            name, colon, changes = str(text).partition(":")
            if not colon or "=" not in changes:
                raise InputError(f"--recode takes NAME:OLD=NEW,OLD=NEW; got '{text}'.")
            entries.append((name.strip(), changes))
    recodes: dict[str, dict[Any, Any]] = {}
    for name, changes in entries:
        if isinstance(changes, str):
            # Only a comma after NEW ends a pair, so an old label may hold commas, or be >=60.
            pair = r"\s*(.+?)\s*=([^,=]*)(?:,|$)"
            if re.sub(pair, "", changes).strip():
                raise InputError(f"--recode takes NAME:OLD=NEW,OLD=NEW; got '{name}:{changes}'.")
            recodes.setdefault(name, {}).update(re.findall(pair, changes))
        else:
            recodes.setdefault(name, {}).update(as_pairs(changes, "--recode"))
    return recodes
