"""Output appears whole or not at all, and never replaces what qvalidate did not write."""

import errno

import pytest

from qvalidate.errors import InputError
from qvalidate.output import atomic_file, atomic_folder

stops = pytest.mark.parametrize(
    "stop", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")], ids=["Ctrl-C", "full disk"]
)


def write_folder(path, text, stop=None):
    with atomic_folder(path) as folder:
        (folder / f"{text}.txt").write_text(text)
        if stop:
            raise stop


def contents(folder):
    return {path: path.is_file() and path.read_text() for path in folder.rglob("*")}


def test_a_folder_is_replaced_whole(tmp_path):
    write_folder(tmp_path / "out", "old")
    write_folder(tmp_path / "out", "new")
    assert [path.name for path in tmp_path.rglob("*.txt")] == ["new.txt"]


@stops
def test_a_stopped_write_leaves_things_as_they_were(tmp_path, stop):
    write_folder(tmp_path / "out", "old")
    (tmp_path / "table.csv").write_text("old")
    before = contents(tmp_path)
    for name in ("out", "fresh"):
        with pytest.raises(type(stop)):
            write_folder(tmp_path / name, "new", stop)
    with pytest.raises(type(stop)), atomic_file(tmp_path / "table.csv") as path:
        path.write_text("half")
        raise stop
    assert contents(tmp_path) == before


def test_a_users_file_in_the_folder_is_never_lost(tmp_path):
    write_folder(tmp_path / "out", "old")
    (tmp_path / "out/thesis.docx").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"thesis\.docx"):
        write_folder(tmp_path / "out", "new")
    assert contents(tmp_path) == before


def test_an_input_is_never_the_output(tmp_path):
    (tmp_path / "cohort.csv").write_text("mine")
    (tmp_path / "link.csv").symlink_to(tmp_path / "cohort.csv")
    with (
        pytest.raises(InputError, match="also an input"),
        atomic_file(tmp_path / "link.csv", [tmp_path / "cohort.csv"]),
    ):
        pass
