"""Output appears whole or not at all, and never replaces what qvalidate did not write."""

import errno
import os

import pytest

from qvalidate.errors import InputError
from qvalidate.output import atomic_file, atomic_folder, check_file, check_folder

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


@pytest.mark.parametrize("check", [check_file, check_folder])
def test_a_place_that_cannot_be_written_is_refused_before_the_work(check, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file is a file, not a folder"):
        check(tmp_path / "file/deeper/out")
    # Permissions do not bind the superuser, as whom containers run tests.
    monkeypatch.setattr(os, "access", lambda path, _: path != tmp_path.resolve())
    with pytest.raises(InputError, match="read-only"):
        check(tmp_path / "new/out")


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions and pipes")
def test_a_private_output_stays_private_and_a_pipe_is_not_replaced(tmp_path):
    write_folder(tmp_path / "out", "old")
    (tmp_path / "out").chmod(0o700)
    (tmp_path / "table.csv").touch(0o600)
    write_folder(tmp_path / "out", "new")
    with atomic_file(tmp_path / "table.csv") as path:
        path.write_text("new")
    assert [(tmp_path / n).stat().st_mode & 0o777 for n in ("out", "table.csv")] == [0o700, 0o600]
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe"):
        check_file(tmp_path / "pipe")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    write_folder("~/out", "new")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    with pytest.raises(InputError, match="also an input"):
        check_file(tmp_path / "home/out/new.txt", ["~/out/new.txt"])


def test_the_current_folder_is_not_replaced_from_below(tmp_path, monkeypatch):
    (tmp_path / "out/empty").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "out/empty")
    with pytest.raises(InputError, match="current one"):
        check_folder("..")
