"""Copies the part of the runtime that a model needs, so that it can sit beside other copies.

Its includes become relative and its namespace gets a name of its own. The exported header does not
include any of it.
"""

import posixpath
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from edgedl.sources import FIRMWARE

_INCLUDE = re.compile(rb'^(\s*#\s*include\s*)["<]([\w./]+)[">]', re.MULTILINE)
_FOLDER = "runtime"


def vendor(own: Mapping[str, bytes], kernels: Collection[str], namespace: str) -> dict[str, bytes]:
    """By relative path: the sources `own`, and all of the runtime that they and `kernels` need."""
    core = sorted(FIRMWARE.glob("src/*.cpp"))
    pending = [*core, *(FIRMWARE / "src" / "kernels" / f"{name}.cpp" for name in sorted(kernels))]
    files: dict[str, bytes] = {}

    def add(path: str, source: bytes, home: Path | None) -> None:
        def relink(match: re.Match[bytes]) -> bytes:
            header = _find(match[2].decode(), home)
            if header is None:
                return match[0]
            pending.append(header)
            relative = posixpath.relpath(_place(header), posixpath.dirname(path) or ".")
            return match[1] + f'"{relative}"'.encode()

        prologue = f"#define edgedl {namespace}\n" if path.endswith(".cpp") else ""
        files[path] = prologue.encode() + _INCLUDE.sub(relink, source)

    for path, source in own.items():
        add(path, source, None)
    while pending:
        file = pending.pop()
        if _place(file) not in files:
            source = _only_rows_of(kernels, file) if file.suffix == ".def" else file.read_bytes()
            add(_place(file), source, file.parent)
    return files


def _find(name: str, home: Path | None) -> Path | None:
    folders = (home, FIRMWARE / "include", FIRMWARE / "src")
    candidates = (Path(posixpath.normpath((f / name).as_posix())) for f in folders if f)
    return next((file for file in candidates if file.is_file()), None)


def _place(file: Path) -> str:
    return f"{_FOLDER}/{file.relative_to(FIRMWARE).as_posix()}"


def _only_rows_of(kernels: Collection[str], table: Path) -> bytes:
    endings = tuple(f", {name})".encode() for name in kernels)
    return b"".join(row + b"\n" for row in table.read_bytes().splitlines() if row.endswith(endings))
