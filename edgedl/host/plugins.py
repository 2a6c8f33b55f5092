"""Builds the user's plugin files for the host, and prepares them for other builds."""

import ctypes
import os
import runpy
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from edgedl._runtime import plugin_operators
from edgedl.core.graph import Graph
from edgedl.errors import DeviceError, InputError
from edgedl.files.disk import PathLike, read_bytes
from edgedl.ops.custom import CustomOperator
from edgedl.support import shell
from edgedl.support.cache import cached, fingerprint
from edgedl.support.extras import has_extra
from edgedl.support.sources import FIRMWARE

_SUFFIXES = {".c": ".c", ".cc": ".cpp", ".cpp": ".cpp", ".cxx": ".cpp"}
_COMPILERS = {".c": ("CC", "cc", "-std=gnu11"), ".cpp": ("CXX", "c++", "-std=gnu++17")}
LIST_SYMBOL = "edgedl_linked_plugins"


@dataclass(frozen=True)
class Plugin:
    path: Path
    source: bytes
    address: int  # of its edgedl_plugin, in the host build
    operators: tuple[CustomOperator, ...]


def load_plugins(files: Iterable[PathLike] | PathLike) -> tuple[Plugin, ...]:
    """C and C++ files hold operators. In a Python file, a function named after one is its twin."""
    given = [files] if isinstance(files, str | os.PathLike) else files or ()
    paths = list(dict.fromkeys(map(Path, given)))
    twins = {k: v for path in paths if path.suffix == ".py" for k, v in _read_twins(path).items()}
    plugins = tuple(_load(path, twins) for path in paths if path.suffix != ".py")
    names = [operator.operator for plugin in plugins for operator in plugin.operators]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"the plugins define these operators twice: {', '.join(repeated)}")
    if any(path.suffix == ".py" for path in paths) and not twins.keys() & names:
        raise InputError(f"no Python function is named after one of the plugins' operators {names}")
    return plugins


def operators_by_name(plugins: Sequence[Plugin]) -> dict[str, CustomOperator]:
    return {operator.operator: operator for plugin in plugins for operator in plugin.operators}


def bind(graph: Graph, plugins: Sequence[Plugin]) -> None:
    """Gives each custom layer its code."""
    operators = operators_by_name(plugins)
    nodes = [node for node in graph.nodes if node.op == CustomOperator.name]
    if missing := sorted({node.attrs["operator"] for node in nodes} - operators.keys()):
        raise InputError(
            f"it needs the custom operators {missing}: name the plugin that has them "
            "with --plugin FILE, or plugins=[...] in Python"
        )
    for node in nodes:
        node.plugin = operators[node.attrs["operator"]]


def linked_sources(plugins: Sequence[Plugin], list_symbol: str = LIST_SYMBOL) -> dict[str, bytes]:
    """By file name, C and C++ sources that define `list_symbol` for `Model::set_plugins`."""
    symbols = [f"{list_symbol}_{index}" for index in range(len(plugins))]
    sources = {
        symbol + _SUFFIXES[plugin.path.suffix]: (
            f"#define EDGEDL_PLUGIN_SYMBOL {symbol}\n#line 1\n".encode() + plugin.source
        )
        for symbol, plugin in zip(symbols, plugins, strict=True)
    }
    lines = [
        '#include "edgedl/plugin.h"',
        *(f'extern "C" const edgedl_plugin {symbol};' for symbol in symbols),
        f'extern "C" const edgedl_plugin* const {list_symbol}[] = {{',
        *(f"    &{symbol}," for symbol in symbols),
        "    nullptr};\n",
    ]
    return {**sources, f"{list_symbol}.cpp": "\n".join(lines).encode()}


def host_compiler(suffix: str) -> list[str]:
    """The command for ".c" or ".cpp" files: the system's compiler, or else the emulator's."""
    variable, program, _ = _COMPILERS[suffix]
    given = os.environ.get(variable, "").strip() or program
    command = [given] if shutil.which(given) else shell.split(given)  # a path may have spaces
    if shutil.which(command[0]):
        return command
    if has_extra("emu"):
        return [sys.executable, "-m", "ziglang", program]
    raise DeviceError(f"plugins need a compiler: install '{command[0]}' or the 'emu' extra")


def _read_twins(path: Path) -> dict[str, Callable[..., Any]]:
    try:
        return {name: item for name, item in runpy.run_path(str(path)).items() if callable(item)}
    except Exception as error:
        raise InputError(f"cannot load {path}: {error}") from error


def _load(path: Path, twins: dict[str, Callable[..., Any]]) -> Plugin:
    if path.suffix not in _SUFFIXES:
        raise InputError(f"{path} is no plugin: give a .c or .cpp file, or a .py file with twins")
    source = read_bytes(path).removeprefix(b"\xef\xbb\xbf")  # a line will go before it
    headers = sorted((FIRMWARE / "include").rglob("*.h*"))
    name = fingerprint([source, path.suffix, *(header.read_bytes() for header in headers)])
    suffix = ".dll" if sys.platform == "win32" else ".so"
    library = cached(f"plugin-{name}{suffix}", lambda output: _compile(path, source, output))
    try:
        address = ctypes.addressof(ctypes.c_int.in_dll(_open(library), "edgedl_this_plugin"))
    except ValueError:
        raise InputError(f"{path} registers nothing: end it with EDGEDL_PLUGIN(...)") from None
    except OSError as error:
        raise InputError(f"{path} compiles, but does not load: {error}") from None
    operators = tuple(
        CustomOperator(name, address, position, index_inputs, twins.get(name))
        for position, (name, index_inputs) in enumerate(plugin_operators(address))
    )
    return Plugin(path, source, address, operators)


@cache  # never unloaded, since models hold addresses within it
def _open(library: Path) -> ctypes.CDLL:
    return ctypes.CDLL(str(library))


def _compile(path: Path, source: bytes, output: Path) -> None:
    """Compiles a copy, as every other build will: a plugin is one file."""
    copy = output.with_name(f"plugin{_SUFFIXES[path.suffix]}")
    copy.write_bytes(source)
    command, standard = host_compiler(copy.suffix), _COMPILERS[copy.suffix][2]
    flags = [standard, "-O2", "-ffp-contract=off", "-shared", "-fPIC", f"-I{FIRMWARE / 'include'}"]
    result = subprocess.run(
        [*command, *flags, copy.name, "-o", output.name, "-lm"],
        cwd=output.parent,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        raise InputError(f"{path} does not compile:\n{result.stderr.replace(copy.name, str(path))}")
