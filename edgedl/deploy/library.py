"""Writes a model as one folder: a library for PlatformIO and Arduino, and an ESP-IDF component."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgedl import __version__
from edgedl.compiler import Image
from edgedl.compiler.schedule import frame_input
from edgedl.core.frames import camera_of
from edgedl.core.graph import Graph, Port, TensorType
from edgedl.core.numerics import Array
from edgedl.core.sound import microphone_of
from edgedl.core.targets import Target
from edgedl.deploy import rendering
from edgedl.deploy.vendoring import vendor
from edgedl.files import c_text
from edgedl.host.plugins import Plugin, linked_sources
from edgedl.ops.reference import trace_exact
from edgedl.ops.steps import initial_state
from edgedl.stages.detection import boxes_port
from edgedl.support.cache import fingerprint


@dataclass(frozen=True)
class _Port:
    """An input or an output, as the templates see it."""

    symbol: str
    index: int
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
    known = {name: array[None] for name, array in graph.constants.items()} | values

    def describe(side: str, ports: list[Port]) -> list[_Port]:
        symbols = [side] if len(ports) == 1 else [f"{side}{index}" for index in range(len(ports))]
        return [
            _Port(symbol, index, port, graph.types[port.value], values[port.value][0])
            for index, (symbol, port) in enumerate(zip(symbols, ports, strict=True))
        ]

    inputs = describe("input", graph.inputs)
    frame = next((port for port in inputs if port.source.value == frame_input(graph)), None)
    hearing = next((port for port in inputs if microphone_of(port.source)), None)

    kernels = [step.call.kernel for step in image.steps]
    # From a plugin's float arithmetic on, results may differ in their last bits.
    exact_steps = image.steps[: [*kernels, "custom"].index("custom")]
    used_plugins = plugins if "custom" in kernels else ()
    facts = {
        "name": name,
        "version": __version__,
        "chip": chip,
        "rounding": graph.rounding,
        "frame": frame,
        "camera": frame and camera_of(frame.source),
        "hearing": hearing,
        "microphone": hearing and microphone_of(hearing.source),
        "inputs": [port for port in inputs if port is not frame],
        "outputs": describe("output", graph.outputs),
        "detects": bool(boxes_port(graph)),
        "classes": graph.classes,
        "image": np.frombuffer(image.data, np.uint8),
        "arena_bytes": image.arena_bytes,
        "psram_bytes": image.psram_bytes,
        "is_split": any(step.is_second for step in image.steps),
        "digests": [
            zlib.crc32(s.result(0, known[s.results[0].value]).tobytes()) for s in exact_steps
        ],
        "has_state": bool(graph.states),
        "has_plugins": bool(used_plugins),
    }

    render = partial(rendering.render, **facts)
    own = {f"{name}.cpp": render("model.cpp"), f"{name}_self_test.cpp": render("self_test.cpp")}
    if used_plugins:
        own |= linked_sources(used_plugins, f"{name}_plugins")
    sources = {f"src/{k}": v for k, v in vendor(own, set(kernels), f"{name}_runtime").items()}
    compiled = sorted(path for path in sources if path.endswith((".c", ".cpp", ".S")))
    files = {
        **sources,
        f"src/{name}.h": render("model.h"),
        "examples/Basic/Basic.ino": render("example.ino"),
        "CMakeLists.txt": render("CMakeLists.txt", sources=compiled),
        **{file: render(file) for file in ("README.md", "library.json", "library.properties")},
    }
    if facts["camera"]:
        files["examples/Camera/Camera.ino"] = render("camera.ino")
    if hearing:
        files["examples/Microphone/Microphone.ino"] = render("microphone.ino")
    return _paired(name, files)


def _paired(name: str, files: dict[str, bytes]) -> dict[str, bytes]:
    """Stamps the header and its sources, so that they do not compile with another export's."""
    stamp = f"0x{fingerprint(files.values())[:8]}"
    endings = {
        path: f'static_assert({name}::export_id == {stamp}, "{name}.h is from another export");'
        for path, content in files.items()
        if path.startswith("src/") and f'#include "{name}.h"'.encode() in content
    }
    endings[f"src/{name}.h"] = (
        f"namespace {name} {{\nconstexpr uint32_t export_id = {stamp};  // its sources check it\n}}"
    )
    return files | {path: files[path] + f"\n{text}\n".encode() for path, text in endings.items()}
