"""Folders for PlatformIO to work in."""

import os
import tempfile
from pathlib import Path

from edgedl.errors import DeviceError
from edgedl.files.disk import trying_to
from edgedl.support.cache import cache_folder, fingerprint


def is_plain(path: Path) -> bool:
    """PlatformIO refuses to build ESP-IDF under spaces, and its tools may misread non-ASCII."""
    return str(path).isascii() and " " not in str(path)


def build_root() -> Path:
    """The cache, or a folder that stands in for it if its path is not plain."""
    cache = cache_folder()
    if is_plain(cache):
        return cache
    # On Windows the temporary folder is in the home folder too, but anyone may write to the drive.
    parent = Path(cache.anchor if os.name == "nt" else tempfile.gettempdir())
    with trying_to("write", parent / f"edgedl-{fingerprint([os.fsencode(cache)])[:8]}") as folder:
        folder.mkdir(0o700, exist_ok=True)
        if folder.lstat().st_uid != cache.stat().st_uid:
            raise DeviceError(f"{folder} is another user's: set EDGEDL_CACHE to a plain path")
    return folder


def core_folder(platform: str, shared: Path) -> Path:
    """Where PlatformIO keeps a platform and its tools. `shared` is where the user's own does.

    Only the official platform goes there. pioarduino's would take its name, and deletes the user's
    `penv` if that was made by another version of Python.
    """
    is_official = platform.partition("@")[0].strip() in ("espressif32", "platformio/espressif32")
    if is_official and (is_plain(shared) or "PLATFORMIO_CORE_DIR" in os.environ):
        return shared
    return build_root() / ("pio" if is_official else "pio-other")
