"""A copy of the firmware project in the cache, with a model and plugins embedded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock

from edgedl.compiler import Image
from edgedl.core.targets import Target
from edgedl.deploy.places import build_root
from edgedl.deploy.rendering import render
from edgedl.files.disk import read_bytes, write_bytes
from edgedl.host.plugins import Plugin, linked_sources
from edgedl.support.cache import fingerprint
from edgedl.support.sources import FIRMWARE

APP_CODE_BYTES = 640 << 10  # the flash that is left for the verifier app beside an image
_FOLDERS = ("app", "include", "main", "ports/espidf", "src")
_FILES = ("CMakeLists.txt", "partitions.csv", "platformio.ini", "sdkconfig.defaults*")
_IMAGE_SOURCE = "main/embedded_image.cpp"


@contextmanager
def project_folder(
    chip: Target, image: Image | None, plugins: Sequence[Plugin], settings: Sequence[Path]
) -> Iterator[Path]:
    """Nobody else builds in it meanwhile. It is kept, so that a new model recompiles one file."""
    patterns = (*_FILES, *(f"{folder}/**/*" for folder in _FOLDERS))
    paths = sorted(
        path for pattern in patterns for path in FIRMWARE.glob(pattern) if path.is_file()
    )
    files = {path.relative_to(FIRMWARE).as_posix(): path.read_bytes() for path in paths}
    size, app_bytes = f"{chip.flash_bytes >> 20}MB", f"{chip.flash_bytes - 0x10000:#x}"
    for name, usual, stated in (
        ("platformio.ini", "flash_size = 4MB", f"flash_size = {size}"),
        ("sdkconfig.defaults", "FLASHSIZE_4MB", f"FLASHSIZE_{size}"),
        ("partitions.csv", "0x3f0000", app_bytes),
    ):
        files[name] = files[name].replace(usual.encode(), stated.encode())
    for path in settings:
        name = "local.ini" if path.suffix == ".ini" else f"sdkconfig.defaults.{chip.name}"
        text = read_bytes(path).decode("utf-8-sig", "replace")
        files[name] = files.get(name, b"") + f"\n{text}\n".encode()
    plugin_files = {f"main/{name}": source for name, source in linked_sources(plugins).items()}
    # ESP-IDF reads the defaults and looks for sources only once, so each set gets its own folder.
    folder = build_root() / f"{chip.name}-{fingerprint([*files, *files.values(), *plugin_files])}"
    files |= plugin_files
    if image:
        content = np.frombuffer(image.data, np.uint8)
        files[_IMAGE_SOURCE] = render("embedded_image.cpp", image=content)
    with FileLock(f"{folder}.lock"):
        for name, source in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists() or path.read_bytes() != source:
                write_bytes(path, source)
        yield folder
