"""Instructions and memory of the default quantized models on the chips' instruction sets.

Run it as `python -m benchmarks.chip`. Instructions are not cycles, and no board is involved.
"""

import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.models import load_samples, onnx_path
from edgedl.compiler import Image, compile_graph
from edgedl.compiler.bound import most_instructions, total
from edgedl.core.batches import to_stored
from edgedl.core.graph import Graph
from edgedl.core.numerics import Array, integer_range
from edgedl.core.targets import DEFAULT_CHIP, Isa
from edgedl.deploy.vendoring import vendor
from edgedl.devices import Device, connect
from edgedl.devices.emu import EmuDevice
from edgedl.importers import import_float
from edgedl.ops.reference import trace_exact
from edgedl.quantizer import quantize_graph
from tests.kernels.guarded import lowered_to
from tests.support import qemu

# The fewer instructions of ESP-NN and ESP-DL on RV32IMC. docs/figures.md has the method.
BEST_RIVAL = {"kws": 24_108_589, "resnet8": 90_564_372, "vww": 60_938_497, "ad01": 1_982_785}
SAMPLES = 16
_PROGRAM = b"""
#include "edgedl/model.hpp"
extern "C" void* _start(const void* image, size_t image_bytes, void* arena, size_t arena_bytes) {
  edgedl::Model model;
  if (!model.load(image, image_bytes, arena, arena_bytes).ok()) return nullptr;
  return model.input().data && model.run().ok() ? model.output().data : nullptr;
}
"""


@dataclass(frozen=True)
class Subject:
    """A quantized model with one input and one output, and stored values of both."""

    graph: Graph
    inputs: Array
    outputs: Array

    @classmethod
    def of(cls, graph: Graph, inputs: Array) -> "Subject":
        values = dict(trace_exact(graph, {graph.inputs[0].value: inputs}))
        return cls(graph, inputs, values[graph.outputs[0].value])

    @classmethod
    def named(cls, model: str) -> "Subject":
        graph = quantize_graph(import_float(onnx_path(model)), load_samples(model, "calib"))
        (inputs,) = to_stored(graph, load_samples(model, "eval")[:SAMPLES]).values()
        return cls.of(graph, inputs)

    def hostile(self) -> "Subject":
        """The model with inputs at the ends of their range, mixed and not, and with noise."""
        low, high = integer_range(self.inputs.dtype.name)
        rng, shape = np.random.default_rng(0), self.inputs.shape[1:]
        mixed = [np.where(rng.random(shape) < share, high, low) for share in (0, 0.1, 0.5, 0.9, 1)]
        inputs = np.stack([*mixed, rng.integers(low, high, shape, endpoint=True)])
        return Subject.of(self.graph, inputs.astype(self.inputs.dtype))

    def costs(self, device: Device) -> list[int]:
        """Of each whole inference, whose result has to be exact."""
        device.load(compile_graph(self.graph, device.greeting.target))
        costs = []
        for sample, expected in zip(self.inputs, self.outputs, strict=True):
            costs.append(device.infer([sample]).cost)
            np.testing.assert_array_equal(device.outputs()[0], expected)
        return costs


def saturated_cost(device: Device, image: Image) -> int:
    """The sum over the layers, each fed its highest value throughout, so that no work is spared."""
    cost = 0
    for step in image.steps:
        alone = Graph.of_layer(step.layer)
        kinds = [alone.types[port.value] for port in alone.inputs]
        with lowered_to(step.call):
            device.load(compile_graph(alone, image.target))
        cost += device.infer(
            [np.full(kind.shape, integer_range(kind.dtype)[1], kind.dtype) for kind in kinds]
        ).cost
    return cost


@dataclass(frozen=True)
class Figures:
    instructions: int
    hostile_instructions: int
    saturated_instructions: int
    most_instructions: int | None
    arena_bytes: int
    image_bytes: int
    stack_bytes: int


def measure(subject: Subject, emu: EmuDevice) -> Figures:
    image = compile_graph(subject.graph, DEFAULT_CHIP)
    instructions, stack_bytes = round(mean(subject.costs(emu))), emu.stack_bytes
    worst = max(subject.hostile().costs(emu)), saturated_cost(emu, image)
    bound = total(most_instructions(image))
    return Figures(instructions, *worst, bound, image.arena_bytes, len(image.data), stack_bytes)


@contextmanager
def built_by_gcc(isa: Isa) -> Iterator[Device]:
    with qemu.served(isa) as url, connect(url) as device:
        yield device


def code_bytes(graph: Graph) -> int:
    """Code and constant data of a program, built by GCC for RV32, that only loads and runs a model.

    It has the part of the runtime that `export` ships, and what that needs of the C library.
    """
    kernels = {step.call.kernel for step in compile_graph(graph, DEFAULT_CHIP).steps}
    with TemporaryDirectory() as name:
        folder = Path(name)
        for path, content in vendor({"start.cpp": _PROGRAM}, kernels, "exported").items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        # picolibc's own linker script has 64 KB of flash.
        gcc = replace(qemu.gcc_toolchain("rv32"), libraries=["-Wl,--defsym=__flash_size=1M"])
        program = gcc.build(folder, sorted(folder.rglob("*.cpp")))
    sizes = subprocess.check_output(["riscv64-unknown-elf-size", program], text=True)
    return int(sizes.splitlines()[1].split()[0])


def _rows() -> Iterator[tuple[str, list[int]]]:
    subjects = [Subject.named(model) for model in BEST_RIVAL]
    with EmuDevice() as emu:
        figures = [measure(subject, emu) for subject in subjects]
    yield "Best of ESP-NN and ESP-DL (recorded)", list(BEST_RIVAL.values())
    yield f"emu (clang), mean of {SAMPLES} samples", [f.instructions for f in figures]
    yield "emu, worst of 6 extreme inputs", [f.hostile_instructions for f in figures]
    yield "emu, every layer's input saturated", [f.saturated_instructions for f in figures]
    yield "The bound that inspect gives", [f.most_instructions or 0 for f in figures]
    if reason := qemu.missing("rv32"):
        yield f"GCC: {reason}", []
    else:
        with built_by_gcc("rv32") as device:
            yield "GCC, in QEMU", [round(mean(s.costs(device))) for s in subjects]
    yield "Arena bytes", [f.arena_bytes for f in figures]
    yield "Image bytes", [f.image_bytes for f in figures]
    yield "Stack bytes", [f.stack_bytes for f in figures]
    if not qemu.missing("rv32"):
        yield "Code bytes, by GCC for rv32", [code_bytes(subject.graph) for subject in subjects]


def print_table(models: Iterable[str], rows: Iterable[tuple[str, Iterable[int]]]) -> None:
    table = Table("", title="Instructions (not cycles) in one inference, and memory")
    for model in models:
        table.add_column(model, justify="right", no_wrap=True)
    for label, numbers in rows:
        table.add_row(label, *(f"{number:,}" for number in numbers))
    Console().print(table)


def main() -> None:
    print_table(BEST_RIVAL, _rows())


if __name__ == "__main__":
    main()
