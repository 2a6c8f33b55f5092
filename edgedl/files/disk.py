"""Whole-file reads and atomic writes, with errors that name the file."""

import os
import uuid
from collections.abc import Iterable
from pathlib import Path

from edgedl.errors import InputError

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike, limit: int | None = None) -> bytes:
    try:
        size = Path(path).stat().st_size
        if limit is not None and size > limit:
            raise InputError(f"{path} has {size:,} bytes, and the limit is {limit:,}")
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def write_bytes(path: PathLike, content: bytes) -> None:
    """Replaces the file in one step, so that a failure leaves the old one whole."""
    partial = Path(path).parent / f".edgedl-{uuid.uuid4().hex}.partial"
    try:
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def check_output(output: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Refuses, before any work is done, an output that has no folder or would replace an input."""
    target = Path(output)
    if not target.absolute().parent.is_dir():
        raise InputError(f"cannot write {output}: the folder {target.parent} does not exist")
    for source in (Path(path) for path in inputs if path and Path(path).exists()):
        inside = source.is_dir() and target.resolve().is_relative_to(source.resolve())
        if target.exists() and (inside or target.samefile(source)):
            raise InputError(f"the output {output} would replace an input: choose another name")
