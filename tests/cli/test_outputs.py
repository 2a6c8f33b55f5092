"""Where results go: links, pipes, places that cannot be written, and readers that leave."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edgedl import InputError
from edgedl.files.disk import check_output, write_bytes

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, modes and pipes")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, demo_model):
    monkeypatch.chdir(tmp_path)
    demo_model.save("m.edl")
    np.save("x.npy", np.array([0.5, -1.0]))


def edgedl_process(*arguments, stdout, **environment):
    command, env = [sys.executable, "-m", "edgedl", *arguments], os.environ | environment
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=env)


@posix
def test_a_link_and_its_files_mode_survive():
    Path("file").touch(0o600)
    Path("link").symlink_to("file")
    write_bytes("link", b"new")
    assert Path("link").is_symlink() and Path("file").read_bytes() == b"new"
    assert stat.S_IMODE(Path("file").stat().st_mode) == 0o600


@posix
def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_bytes("pipe", b"new")
        assert reader.read() == b"new" and Path("pipe").is_fifo()


@posix
@pytest.mark.parametrize("spelling", ["x.npy", "sub/../x.npy", "soft.npy", "hard.npy"])
def test_an_input_is_known_by_any_name(spelling):
    Path("sub").mkdir()
    Path("soft.npy").symlink_to("x.npy")
    os.link("x.npy", "hard.npy")
    with pytest.raises(InputError, match="would replace an input"):
        check_output(spelling, [None, "x.npy"])


def test_a_read_only_file_is_kept(monkeypatch):
    before = Path("m.edl").read_bytes()
    # Not chmod, since root may write to anything.
    monkeypatch.setattr(os, "access", lambda path, _: path != Path("m.edl"))
    with pytest.raises(InputError, match="read-only"):
        write_bytes("m.edl", b"new")
    assert Path("m.edl").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verify", "--junit", "m.edl"], "must end in .xml"),  # taken for a flag
        (["verify", "m.edl", "--junit", "."], "it is a folder"),
        (["quantize", "x.npy", "-o", "no/x.edl"], "does not exist"),
        (["quantize", "x.npy", "-o", "x" * 300 + ".edl"], "cannot write"),
        (["run", "m.edl", "x" * 300 + ".npy", "-o", "y.npy"], "cannot read"),
    ],
)
def test_a_bad_path_is_one_message_and_changes_nothing(cli, arguments, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, "") and cause in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@posix
@pytest.mark.parametrize("command", ["verify m.edl --junit r.xml", "inspect m.edl"])
def test_a_closed_pipe_changes_neither_the_verdict_nor_the_files(command):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        result = edgedl_process(*command.split(), stdout=closed)
    assert (result.returncode, result.stderr) == (0, b"")
    assert Path("r.xml").exists() == ("r.xml" in command)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_report_that_cannot_be_written_is_an_error():
    with Path("/dev/full").open("wb") as full:
        result = edgedl_process("check", "x.npy", "x.npy", stdout=full)
    assert result.returncode == 2 and result.stderr.count(b"\n") == 1


def test_a_name_beyond_the_code_page_is_spelled_out():
    arguments = "quantize", "x.npy", "-o", "模.edl"
    result = edgedl_process(*arguments, stdout=subprocess.PIPE, PYTHONIOENCODING="cp1252")
    assert result.returncode == 0 and rb"\u6a21.edl" in result.stdout


def test_inspect_knows_vectors_by_their_content(cli):
    assert cli("vectors", "m.edl", "-o", "cases.bin").exit_code == 0
    assert "kind: vectors" in cli("inspect", "cases.bin").stdout
