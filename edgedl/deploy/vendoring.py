"""Copies the part of the runtime that a model needs, so that it can sit beside other copies.

Its includes become relative and its namespace gets a name of its own. The exported header does not
include any of it.
"""

import posixpath
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from edgedl.support.sources import (
    ANY,
    FIRMWARE,
    INCLUDE,
    find_header,
    kernel_table,
    runtime_sources,
)

_FOLDER = "runtime"


def vendor(own: Mapping[str, bytes], kernels: Collection[str], namespace: str) -> dict[str, bytes]:
    """By relative path: the sources `own`, and all of the runtime that they and `kernels` need."""
    pending = runtime_sources(sorted(kernels))
    files: dict[str, bytes] = {}

    def add(path: str, source: bytes, *homes: Path) -> None:
        def relink(match: re.Match[bytes]) -> bytes:
            header = find_header(match[2], [*homes, FIRMWARE / "include", FIRMWARE / "src"])
            if header is None:
                return match[0]
            pending.append(header)
            relative = posixpath.relpath(_place(header), posixpath.dirname(path) or ".")
            return match[1] + f'"{relative}"'.encode()

        if path.endswith(".cpp"):
            source = b'#include "optimize.hpp"\n' + source
        if path.endswith((".cpp", ".S")):
            source = f"#define edgedl {namespace}\n".encode() + source
        files[path] = INCLUDE.sub(relink, source)

    for path, source in own.items():
        add(path, source)
    while pending:
        file = pending.pop()
        if _place(file) not in files:
            source = _table_of(kernels) if file.suffix == ".def" else file.read_bytes()
            add(_place(file), source, file.parent)
    return files


def _place(file: Path) -> str:
    return f"{_FOLDER}/{file.relative_to(FIRMWARE).as_posix()}"


def _table_of(kernels: Collection[str]) -> bytes:
    """With every row, since a kernel's place is its number."""
    features = {name: ANY if name in kernels else "unused" for name in kernel_table()}
    return "".join(f"EDGEDL_KERNEL({n}, {feature}, )\n" for n, feature in features.items()).encode()
