"""Writes a model as one folder: a library for PlatformIO and Arduino, and an ESP-IDF component."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from edgedl import __version__
from edgedl.compiler import Image
from edgedl.core.graph import Graph, Port, TensorType
from edgedl.core.numerics import Array
from edgedl.core.targets import Target
from edgedl.deploy import rendering
from edgedl.deploy.vendoring import vendor
from edgedl.errors import InputError
from edgedl.files import c_text
from edgedl.files.disk import write_bytes
from edgedl.host.plugins import Plugin, linked_sources
from edgedl.ops.reference import trace_exact
from edgedl.ops.steps import initial_state

_MANIFEST = ".edgedl-export"  # lists what an export wrote, so that the next one replaces only that


@dataclass(frozen=True)
class _Port:
    """An input or an output, as the templates see it."""

    symbol: str
    source: Port
    kind: TensorType
    sample: Array  # for the self-test

    @property
    def c_type(self) -> str:
        return c_text.C_TYPES[self.kind.dtype]

    @property
    def data(self) -> str:
        """A scaled port has other names, so that code for plain ones cannot misread it."""
        return "stored" if self.source.scale else "data"

    @property
    def exponent(self) -> str:
        return "stored_exponent" if self.source.scale else "exponent"

    @property
    def features(self) -> Array:
        return np.array([self.source.scale, self.source.offset], np.float32)

    @property
    def feature_run(self) -> int:
        """How many neighbouring elements belong to one feature."""
        return math.prod(self.kind.shape[(self.source.feature_axis or 0) + 1 :])


def render_library(
    name: str,
    graph: Graph,
    image: Image,
    chip: Target,
    plugins: Sequence[Plugin],
    sample: Mapping[str, Array],
) -> dict[str, bytes]:
    """The library's files by relative path. `sample` is one stored input for the self-test."""
    values = dict(trace_exact(graph, {**sample, **initial_state(graph)}))
    for node in (step.layer.node for step in image.steps):
        if node.outputs[0] not in values:  # the compiler's copy of a state
            values[node.outputs[0]] = (graph.constants | values)[node.inputs[0]]

    def describe(side: str, ports: list[Port]) -> list[_Port]:
        symbols = [side] if len(ports) == 1 else [f"{side}{index}" for index in range(len(ports))]
        return [
            _Port(symbol, port, graph.types[port.value], values[port.value][0])
            for symbol, port in zip(symbols, ports, strict=True)
        ]

    kernels = [step.call.kernel for step in image.steps]
    # From a plugin's float arithmetic on, results may differ in their last bits.
    exact_steps = image.steps[: [*kernels, "custom"].index("custom")]
    used_plugins = plugins if "custom" in kernels else ()
    facts = {
        "name": name,
        "version": __version__,
        "chip": chip,
        "rounding": graph.rounding,
        "inputs": describe("input", graph.inputs),
        "outputs": describe("output", graph.outputs),
        "image": np.frombuffer(image.data, np.uint8),
        "arena_bytes": image.arena_bytes,
        "digests": [zlib.crc32(values[s.layer.node.outputs[0]].tobytes()) for s in exact_steps],
        "has_state": bool(graph.states),
        "has_plugins": bool(used_plugins),
    }

    render = partial(rendering.render, **facts)
    own = {f"{name}.cpp": render("model.cpp"), f"{name}_self_test.cpp": render("self_test.cpp")}
    if used_plugins:
        own |= linked_sources(used_plugins, f"{name}_plugins")
    sources = {f"src/{k}": v for k, v in vendor(own, set(kernels), f"{name}_runtime").items()}
    compiled = sorted(path for path in sources if path.endswith((".c", ".cpp")))
    return {
        **sources,
        f"src/{name}.h": render("model.h"),
        "examples/Basic/Basic.ino": render("example.ino"),
        "CMakeLists.txt": render("CMakeLists.txt", sources=compiled),
        **{file: render(file) for file in ("README.md", "library.json", "library.properties")},
    }


def write_library(folder: Path, files: Mapping[str, bytes]) -> None:
    """Fills a new or empty folder, or replaces an earlier export and leaves other files alone."""
    manifest = folder / _MANIFEST
    try:
        earlier = set(manifest.read_text("utf-8").splitlines()) if manifest.exists() else set()
        if not earlier and folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} holds other files: export to a new or empty folder")
        if taken := [path for path in files.keys() - earlier if (folder / path).exists()]:
            raise InputError(f"the export would replace {folder / taken[0]}, which is not its own")
        for path in files:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
        write_bytes(manifest, "\n".join(sorted({*earlier, *files})).encode())
        for path, content in files.items():
            write_bytes(folder / path, content)
        for file in list(folder.rglob("*")):
            if file.relative_to(folder).as_posix() in earlier - files.keys():
                file.unlink()
        write_bytes(manifest, "\n".join(sorted(files)).encode())
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from error
