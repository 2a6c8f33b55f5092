"""An export replaces its folder whole or not at all."""

import errno
import itertools
import os
from pathlib import Path

import pytest

from edgedl import InputError
from edgedl.files import folders
from edgedl.files.folders import write_folder

OLD = {"README.md": b"old", "src/a.h": b"old", "src/a.cpp": b"old", "src/gone/b.cpp": b"old"}
NEW = {"README.md": b"new", "src/a.h": b"new", "src/a.cpp": b"new", "examples/c.ino": b"new"}
MINE = {"notes.txt": b"mine", "src/my glue é.cpp": b"mine", ".git/HEAD": b"mine"}


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".edgedl-export")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture(params=["from outside", "from inside"])
def folder(request, tmp_path, monkeypatch):
    folder = tmp_path / "lib" / "my [model]"
    write_folder(folder, OLD)
    for name, content in MINE.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    monkeypatch.chdir(folder if request.param == "from inside" else tmp_path)
    return folder


def fail_at(patch, step, error):
    steps = itertools.count()

    def failing(method):
        def call(*arguments):
            if next(steps) == step:
                raise error
            return method(*arguments)

        return call

    for name in ("write_bytes", "rename"):
        patch.setattr(Path, name, failing(getattr(Path, name)))


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failure_at_any_step_leaves_the_old_folder(folder, error):
    for step in itertools.count():
        with pytest.MonkeyPatch.context() as patch:
            fail_at(patch, step, error)
            try:
                write_folder(folder, NEW)
                break
            except (InputError, KeyboardInterrupt):
                assert contents(folder) == OLD | MINE
                assert list(folder.parent.iterdir()) == [folder]
    assert step > len(NEW)
    assert contents(folder) == NEW | MINE
    assert not (folder / "src" / "gone").exists()
    assert Path.cwd().exists()


def test_the_next_export_mends_a_run_that_was_killed_between_two_renames(folder, monkeypatch):
    def killed(work, home):
        monkeypatch.setattr(folders, "_clear", lambda work, home: None)
        (work / "old").mkdir()
        name = "src" if home == folder else folder.name
        (home / name).rename(work / "old" / name)

    move_in, clear = folders._move_in, folders._clear
    monkeypatch.setattr(folders, "_move_in", killed)
    write_folder(folder, NEW)
    assert not (folder / "src").exists()
    monkeypatch.setattr(folders, "_move_in", move_in)
    monkeypatch.setattr(folders, "_clear", clear)
    write_folder(folder, NEW)
    assert contents(folder) == NEW | MINE
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_links_stay_links(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    (folder / "data").symlink_to(tmp_path / "elsewhere")
    write_folder(tmp_path / "link", NEW)
    assert (tmp_path / "link").is_symlink() and (folder / "data").is_symlink()
    assert contents(folder) == NEW | MINE


def test_a_users_file_is_never_replaced(folder):
    with pytest.raises(InputError, match=r"notes\.txt, which is not its own"):
        write_folder(folder, NEW | {"notes.txt": b"new"})
    assert contents(folder) == OLD | MINE
