"""Whole-file reads and atomic writes, with errors that name the file."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from edgedl.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def trying_to(verb: str, path: PathLike) -> Iterator[Path]:
    """Even asking whether a path exists can fail: in a private folder, or if it is too long."""
    try:
        yield Path(path)
    except OSError as error:
        raise InputError(f"cannot {verb} {path}: {error.strerror}") from error


def read_bytes(path: PathLike, limit: int | None = None) -> bytes:
    with trying_to("read", path) as file:
        size = file.stat().st_size
        if limit is not None and size > limit:
            raise InputError(f"{path} has {size:,} bytes, and the limit is {limit:,}")
        return file.read_bytes()


def write_bytes(path: PathLike, content: bytes) -> None:
    """Replaces the file in one step, so that a failure leaves the old one whole.

    A link keeps pointing at it. A pipe or a device, such as /dev/null, is written to instead.
    """
    check_output(path, ())
    with trying_to("write", path) as file:
        if file.exists() and not file.is_file():
            file.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(file)), content)


def check_output(
    output: PathLike, inputs: Iterable[PathLike | None], suffixes: Sequence[str] = ()
) -> None:
    """Refuses, before any work is done, an output that cannot be written or is an input."""
    with trying_to("write", output) as file:
        if file.is_file() and any(_holds(path, file) for path in inputs if path):
            raise InputError(f"the output {output} would replace an input: choose another name")
        if obstacle := _obstacle(file):
            raise InputError(f"cannot write {output}: {obstacle}")
    if suffixes and file.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {output}: its name must end in {' or '.join(suffixes)}")


def _holds(source: PathLike, file: Path) -> bool:
    """Whether the source is the file under any name, or a folder with it inside."""
    with trying_to("read", source) as path:
        return path.samefile(file) or file.resolve().is_relative_to(path.resolve())


def _obstacle(file: Path) -> str | None:
    if file.is_dir():
        return "it is a folder, so add a file's name"
    if file.exists():
        return None if os.access(file, os.W_OK) else "it is read-only"
    if not file.parent.is_dir():
        return f"the folder {file.parent} does not exist"
    return None if os.access(file.parent, os.W_OK) else "its folder is read-only"


def _replace(file: Path, content: bytes) -> None:
    partial = file.with_name(f".edgedl-{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        if file.exists():
            shutil.copymode(file, partial)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
