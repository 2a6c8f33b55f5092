import ast
import shutil
import subprocess
import sys
import zlib
from graphlib import TopologicalSorter
from pathlib import Path

import edgedl
from edgedl import _runtime
from edgedl.sources import FIRMWARE, kernel_table

PACKAGE = Path(edgedl.__file__).parent
# The rows of docs/architecture.md. What is not named here belongs to the first.
ROWS = [
    "ops builder reference validation plugins",
    "importers",
    "compiler host model",
    "quantizer workflow evaluation inspection",
    "devices device_run verifier profiling deploy doctor",
    "cli __init__ __main__",
]
ROW_OF = {part: row for row, parts in enumerate(ROWS, 1) for part in parts.split()}


def imports_by_part():
    parts = {}
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        nodes = [n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.ImportFrom)]
        names = [f"{node.module}.{alias.name}".split(".") for node in nodes for alias in node.names]
        parts.setdefault(part, set()).update({n[1] for n in names if n[0] == "edgedl"} - {part})
    return parts


def test_imports_point_one_way():
    parts = imports_by_part()
    TopologicalSorter(parts).prepare()  # raises on a cycle
    upward = [(a, b) for a in parts for b in parts[a] if ROW_OF.get(b, 0) > ROW_OF.get(a, 0)]
    assert upward == []


def test_the_kernel_table_lists_every_kernel_file():
    folders = (FIRMWARE / "src" / "kernels", FIRMWARE.parent / "cython" / "kernels")
    assert {path.stem for folder in folders for path in folder.glob("*.cpp")} == {*kernel_table()}


def test_the_runtime_id_follows_the_sources():
    headers = ("element.hpp", "model.hpp", "view.hpp", "plugin.h", "detail/rounding.hpp")
    paths = [FIRMWARE / "include" / "edgedl" / name for name in headers]
    paths += sorted(FIRMWARE.glob("src/**/*.*"), key=Path.as_posix)
    lines = (line for path in paths for line in path.read_bytes().splitlines())
    digest = zlib.crc32(b"".join(line for line in lines if b"uint32_t runtime_id" not in line))
    assert digest == _runtime.RUNTIME_ID, (
        f"set runtime_id in image.hpp to {digest:#010x}, and rebuild"
    )


def test_the_unbuilt_source_says_what_to_do(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "edgedl", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    command = [sys.executable, "-ES", "-c", "import edgedl; edgedl.Tensor"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "pip install -e ." in result.stderr
