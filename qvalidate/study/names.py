"""Turn users' names and groups' labels into names that are safe on every file system."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

# Windows' devices, and the folder that a page keeps its figures in.
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d|figures|")


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9_]+", "-", letters)[:40].strip("-")


def folder_names(names: Iterable[str]) -> dict[str, str]:
    """A different lower-case ASCII name for each. Those that would clash end in their hash."""
    plain = {name: _plain(name) for name in names}
    uses = Counter(plain.values())
    return {
        name: f"{text}--{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("-")
        if uses[text] > 1 or _RESERVED.fullmatch(text)
        else text
        for name, text in plain.items()
    }
