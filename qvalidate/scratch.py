"""Private scratch folders. They may hold people's rows, so a killed run's go with the next run."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SCRATCH = re.compile(r"\..+\.partial-[a-z0-9_]{8}(\.lock)?")


def is_scratch(name: str) -> bool:
    """Whether this is the name of a scratch folder or of its lock."""
    return bool(_SCRATCH.fullmatch(name))


@contextmanager
def _claimed(folder: Path) -> Iterator[bool]:
    """Try for a folder's lock, which the system releases when its holder dies."""
    from filelock import FileLock

    lock = FileLock(f"{folder}.lock")
    # It fails if a living run holds it, and on a file system that has no locks.
    with suppress(OSError, NotImplementedError):
        lock.acquire(blocking=False)
    try:
        yield lock.is_locked
    finally:
        lock.release()


def _remove_lock(folder: Path) -> None:
    with suppress(OSError):
        Path(f"{folder}.lock").unlink()


def remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders in `parent` whose runs are no longer alive."""
    for folder in list(parent.glob(".*.partial-*")):
        if is_scratch(folder.name) and folder.is_dir():
            with _claimed(folder) as abandoned:
                if abandoned:
                    shutil.rmtree(folder, ignore_errors=True)
            if abandoned:
                _remove_lock(folder)


@contextmanager
def scratch_folder(parent: Path, name: str) -> Iterator[Path]:
    """Yield an empty hidden folder in `parent`, and remove it afterwards."""
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(parent)
    folder = parent / f".{name}.partial-{secrets.token_hex(4)}"
    try:
        # Locked before it exists, so that no other run can take it for abandoned.
        with _claimed(folder):
            try:
                folder.mkdir(mode=0o700)
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    finally:
        _remove_lock(folder)
