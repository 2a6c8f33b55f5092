"""Where the C++ sources are, and what each build takes of them.

setup.py runs this file before the package exists, so it imports only the standard library.
"""

import os
import re
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the firmware inside the package; a checkout has it alongside.
FIRMWARE = next(
    path for path in (_PACKAGE / "firmware", _PACKAGE.parent / "firmware") if path.is_dir()
)
ANY = "any"  # the feature that every target has
INCLUDE = re.compile(rb'^(\s*#\s*include\s*)["<]([^">\n]+)[">]', re.MULTILINE)

_ROW = re.compile(r"^EDGEDL_KERNEL\((\w+), (\w+), (.*)\)", re.MULTILINE)
_ID_FILE = FIRMWARE / "src" / "runtime_id.inc"
_RUNTIME_HEADERS = ("element.hpp", "model.hpp", "view.hpp", "plugin.h", "detail/rounding.hpp")


@dataclass(frozen=True)
class KernelRow:
    feature: str
    sources: list[Path]


def kernel_table(firmware: Path = FIRMWARE) -> dict[str, KernelRow]:
    folder = firmware / "src"
    return {
        name: KernelRow(feature, [_normal(folder / path) for path in paths.split('"')[1::2]])
        for name, feature, paths in _ROW.findall((folder / "kernels.def").read_text("utf-8"))
    }


def runtime_sources(kernels: Iterable[str], firmware: Path = FIRMWARE) -> list[Path]:
    """The loader, and the sources of these kernels."""
    table = kernel_table(firmware)
    paths = dict.fromkeys(path for name in kernels for path in table[name].sources)
    return [*sorted(firmware.glob("src/*.cpp")), *paths]


def kernels_for(features: Collection[str], firmware: Path = FIRMWARE) -> list[str]:
    return [name for name, row in kernel_table(firmware).items() if row.feature in (ANY, *features)]


def find_header(name: bytes, folders: Iterable[Path]) -> Path | None:
    candidates = (_normal(folder / os.fsdecode(name)) for folder in folders)
    return next((path for path in candidates if path.is_file()), None)


def runtime_digest() -> int:
    """Changes with any source of the runtime, but not with its line endings."""
    paths = [FIRMWARE / "include" / "edgedl" / name for name in _RUNTIME_HEADERS]
    paths += sorted(set(FIRMWARE.glob("src/**/[!.]*.*")) - {_ID_FILE}, key=Path.as_posix)
    return zlib.crc32(b"".join(line for path in paths for line in path.read_bytes().splitlines()))


def stamp_runtime() -> None:
    """Writes the id that runtime_id.hpp includes, unless it is there already."""
    text = f"{runtime_digest():#010x}\n"
    if not _ID_FILE.exists() or _ID_FILE.read_text() != text:
        _ID_FILE.write_text(text)


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
