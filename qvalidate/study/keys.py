"""Name each piece of work by everything that it depends on, so that none is ever stale."""

import hashlib
import json
import shutil
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qvalidate import __version__, rbridge
from qvalidate.output import file_hash
from qvalidate.validation.settings import ValidateOptions

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "matplotlib")
_SOURCE_SUFFIXES = (".py", ".csv", ".json", ".R", ".html", ".css")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()


@cache
def own_files_hash() -> str:
    """An edited code list or a pulled fix changes results, but no version number."""
    package = Path(__file__).parents[1]
    files = [file for file in package.rglob("*") if file.suffix in _SOURCE_SUFFIXES]
    return digest(sorted(map(file_hash, files)))[:12]


@cache
def _library_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in _LIBRARIES}


def installation() -> dict[str, str]:
    return {"qvalidate": f"{__version__} (files {own_files_hash()})", **_library_versions()}


def r_in_use(settings: ValidateOptions) -> Any:
    """What a report owes to R. A check alone changes no estimate, so R is not started for it."""
    if settings.imputer == "r":
        return rbridge.versions()
    return settings.r_check and bool(find_spec("rpy2") and shutil.which("R"))


def key_for(kind: str, *parts: Any) -> str:
    return f"{kind}-{digest([installation(), *parts])[:24]}"
