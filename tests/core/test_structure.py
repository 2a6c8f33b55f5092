import ast
import shutil
import subprocess
import sys
from pathlib import Path

import edgedl
from edgedl import _runtime
from edgedl.support.sources import FIRMWARE, kernel_table, runtime_digest

SOURCES = (".cpp", ".S")
PACKAGE = Path(edgedl.__file__).parent
# The rows of docs/internals/architecture.md. Each imports only from those before it.
ROWS = [
    "errors _runtime _tensor _xtensa __version__",
    "support",
    "core",
    "files debug testing demo",
    "ops",
    "passes",
    "importers compiler stages",
    "host",
    "quantizer",
    "model",
    "workflow",
    "devices",
    "verifier deploy reports",
    "cli",
    "__init__ __main__",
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
    upward = [(a, b) for a in parts for b in parts[a] if ROW_OF[b] >= ROW_OF[a]]
    assert upward == []


def test_the_kernel_table_lists_every_kernel_file():
    folders = (FIRMWARE / "src" / "kernels", FIRMWARE.parent / "cython" / "kernels")
    files = {path for folder in folders for path in folder.rglob("*") if path.suffix in SOURCES}
    assert files == {path for row in kernel_table().values() for path in row.sources}
    assert len({path.stem for path in files}) == len(files)


def test_the_runtime_id_follows_the_sources():
    assert runtime_digest() == _runtime.RUNTIME_ID, "the extension is stale: scripts/test builds it"


def test_the_unbuilt_source_says_what_to_do(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "edgedl", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    command = [sys.executable, "-ES", "-c", "import edgedl; edgedl.Tensor"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "pip install -e ." in result.stderr
