"""Write files and folders so that they appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from qvalidate.errors import InputError

StrPath = str | PathLike[str]

MANIFEST = ".qvalidate-files"
# File managers and notebooks leave these in any folder that they show.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    # On the target's own file system, so that the final rename is atomic.
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.partial-", dir=target.parent) as name:
        yield Path(name)


def expanded(path: StrPath) -> Path:
    """The path with ~ as the home folder. Path.expanduser raises on a name such as ~old.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _located(path: StrPath) -> Path:
    return Path(os.path.realpath(expanded(path)))


def _check_writable(path: StrPath) -> None:
    target = _located(path)
    parent = next(folder for folder in [*target.parents, target] if folder.exists())
    if not parent.is_dir():
        raise InputError(f"{path} cannot be written: {parent} is a file, not a folder.")
    for place in (parent, target):
        if place.exists() and not os.access(place, os.W_OK):
            raise InputError(f"{path} cannot be written: {place} is read-only. Choose another.")


def _keep_permissions(target: Path, new: Path) -> None:
    """What its owner has closed to others stays closed when it is replaced."""
    # Some mounted file systems have no permissions to set.
    with suppress(OSError):
        shutil.copymode(target, new)


def check_file(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse an output file that cannot be written, or that is one of the inputs."""
    _check_writable(path)
    target = _located(path)
    if not target.exists():
        return
    if not target.is_file():
        kind = "a folder" if target.is_dir() else "a device or a pipe"
        raise InputError(f"{path} is {kind}. Give the output a file name.")
    if any(file.exists() and target.samefile(file) for file in map(_located, inputs)):
        raise InputError(f"{path} is also an input. Give the output another name.")


@contextmanager
def atomic_file(path: StrPath, inputs: Iterable[StrPath] = ()) -> Iterator[Path]:
    """Yield a temporary path with the same name, which becomes `path` on success."""
    check_file(path, inputs)
    target = _located(path)
    with _scratch_beside(target) as scratch:
        # The name that was given, whose suffix says the format even if it is a link.
        new = scratch / Path(path).name
        yield new
        _keep_permissions(target, new)
        new.replace(target)


def _files_in(folder: Path) -> set[str]:
    return {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if (path.is_symlink() or not path.is_dir()) and path.name not in _LITTER
    }


def check_folder(path: StrPath) -> None:
    """Refuse an output folder that holds anything qvalidate did not write."""
    _check_writable(path)
    target = _located(path)
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{path} is a file. Give the output a folder name.")
    manifest = target / MANIFEST
    ours = manifest.read_text(encoding="utf-8").splitlines() if manifest.is_file() else []
    if foreign := sorted(_files_in(target) - {MANIFEST, *ours}):
        raise InputError(
            f"{path} holds files that qvalidate did not write, such as {foreign[0]}. "
            "Choose a new or empty folder, or move them."
        )
    if Path.cwd().is_relative_to(target):
        raise InputError("The output folder is replaced whole, so it cannot be the current one.")


@contextmanager
def atomic_folder(path: StrPath) -> Iterator[Path]:
    """Yield an empty temporary folder, which replaces the folder `path` on success."""
    check_folder(path)
    target = _located(path)
    with _scratch_beside(target) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        yield new
        (new / MANIFEST).write_text("\n".join(sorted(_files_in(new))), encoding="utf-8")
        check_folder(path)
        _keep_permissions(target, new)
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                shutil.move(old, target)
