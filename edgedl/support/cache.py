"""The folder of build products, safe against Ctrl-C and against two runs at once."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from edgedl.errors import DeviceError


def cache_folder() -> Path:
    folder = Path(os.environ.get("EDGEDL_CACHE") or user_cache_path("edgedl")).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise DeviceError(
            f"cannot write to the cache {folder} ({error.strerror}): set EDGEDL_CACHE to a folder"
        ) from error
    return folder


def fingerprint(parts: Iterable[bytes | str]) -> str:
    """A short name that changes whenever any of the parts does."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.hexdigest()[:16]


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The cache's file `name`. If it is missing, `build` writes it to the path it is given."""
    path = cache_folder() / name
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                build(Path(scratch, name))
                Path(scratch, name).replace(path)
    return path
