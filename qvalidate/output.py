"""Write files and folders so that they appear whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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


def check_file(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse an output file that is a folder or one of the inputs."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the output a file name.")
    if target.exists() and any(Path(i).exists() and target.samefile(i) for i in inputs):
        raise InputError(f"{path} is also an input. Give the output another name.")


@contextmanager
def atomic_file(path: StrPath, inputs: Iterable[StrPath] = ()) -> Iterator[Path]:
    """Yield a temporary path with the same name, which becomes `path` on success."""
    check_file(path, inputs)
    target = Path(path).resolve()
    with _scratch_beside(target) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)


def _files_in(folder: Path) -> set[str]:
    return {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if (path.is_symlink() or not path.is_dir()) and path.name not in _LITTER
    }


def check_folder(path: StrPath) -> None:
    """Refuse an output folder that holds anything qvalidate did not write."""
    target = Path(path)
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
    if target.resolve() == Path.cwd():
        raise InputError("The output folder is replaced whole, so it cannot be the current one.")


@contextmanager
def atomic_folder(path: StrPath) -> Iterator[Path]:
    """Yield an empty temporary folder, which replaces the folder `path` on success."""
    check_folder(path)
    target = Path(path).resolve()
    with _scratch_beside(target) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        yield new
        (new / MANIFEST).write_text("\n".join(sorted(_files_in(new))), encoding="utf-8")
        check_folder(path)
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                shutil.move(old, target)
