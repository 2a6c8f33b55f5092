"""Every operator, over the shapes and types that real models use, with the worst first.

Run it as `python -m benchmarks.sweep [--target CHIP] [WORD...]`, for the layers whose names have
all the words. It counts instructions on `emu`, and checks each result against the reference.
"""

import argparse
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from edgedl.compiler import Image, compile_graph
from edgedl.core.graph import Graph, Layer, Node, Shape, Statistics, TensorType
from edgedl.core.numerics import Array, integer_range
from edgedl.devices import Device
from edgedl.devices.emu import EmuDevice
from edgedl.ops import all_operators, operator_of
from edgedl.ops.base import Call
from edgedl.ops.conv_cases import Case
from edgedl.ops.recurrent import CELLS, Recurrent

# Instructions for each multiply-add, for each element of the largest operand, and for a call.
LIMITS = {"product": 4, "16-bit": 6, "depthwise": 8, "element": 20, "divided": 50, "call": 300}
_EXPONENTS = {"uint8": -5, "int8": -4, "int16": -12}  # each type reaches 8
U8, I8, I16 = _EXPONENTS
_SAME = (1, 1, 1, 1)


@dataclass(frozen=True)
class Trial:
    name: str
    layer: Layer
    kind: str  # a key of LIMITS
    has_zeros: bool = True  # uint8 inputs are a ReLU's outputs, rather than a photo
    doubled: "Trial | None" = None  # of a call: the same with twice the work

    @property
    def work(self) -> int:
        if self.kind == "call":
            return 1
        operands = self.layer.inputs + self.layer.outputs
        return operator_of(self.layer.node).multiplies(self.layer) or max(k.size for k in operands)

    def inputs(self) -> list[Array]:
        rng, inputs = np.random.default_rng(0), []
        for kind in self.layer.inputs:
            low, high = integer_range(kind.dtype)
            mean = 0 if self.has_zeros or low else 128
            values = rng.normal(mean, high / 4, kind.shape).round().clip(low, high)
            inputs.append(values.astype(kind.dtype))
        return inputs

    def graph(self) -> Graph:
        """With the statistics that calibration would have found."""
        graph = Graph.of_layer(self.layer)
        real = self.inputs()[0] * 2.0**self.layer.input.exponent
        graph.statistics[self.layer.node.inputs[0]] = Statistics(
            low=float(real.min()),
            high=float(real.max()),
            zero_share=float(np.mean(real == 0)),
            mean_magnitude=float(np.abs(real).mean()),
        )
        return graph

    def measure(self, device: Device, call: Call | None = None) -> tuple[Image, int]:
        """The instructions with the compiler's choice of a kernel, or else with `call`."""
        settled = {self.layer.node.name: call} if call else None
        image, inputs = compile_graph(self.graph(), device.greeting.target, settled), self.inputs()
        device.load(image)
        cost = sum(device.infer(inputs, digests=True).layer_costs)
        expected = operator_of(self.layer.node).exact(self.layer, [x[None] for x in inputs])
        for output, wanted in zip(device.outputs(), expected, strict=True):
            np.testing.assert_array_equal(output, wanted[0], err_msg=self.name)
        return image, cost

    def each(self, device: Device) -> tuple[Image, float]:
        """The instructions for each unit of work, or those of a call without its work."""
        image, cost = self.measure(device)
        if self.doubled:
            cost -= self.doubled.measure(device)[1] - cost
        return image, cost / self.work


def _rng(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def weighted(name: str, case: Case, has_zeros: bool = True, kind: str = "") -> Trial:
    name = f"{name}, {case.input} to {case.output}"
    attrs: dict[str, Any] = {}
    if len(case.weights) == 4:
        attrs = {key: [*getattr(case, key)] for key in ("strides", "dilations", "pads")}
        attrs["groups"] = case.groups
    layer = case.layer(all_operators()["conv" if attrs else "dense"], _rng(name), **attrs)
    if case.groups > 1 and case.weights[-1] == 1:
        kind = "depthwise"
    kind = kind or ("16-bit" if I16 in (case.input, case.output) else "product")
    return Trial(name, layer, kind, has_zeros)


def _convolutions() -> Iterator[Trial]:
    halved: dict[str, Any] = {"strides": (2, 2), "pads": (0, 0, 1, 1)}
    first = {
        "3x3 of gray to 8": Case((8, 3, 3, 1), (1, 24, 24), pads=_SAME),
        "3x3 of gray to 16, halved": Case((16, 3, 3, 1), (1, 28, 28), **halved),
        "5x5 of gray to 6": Case((6, 5, 5, 1), (1, 20, 20)),
        "3x3 of color to 8, halved": Case((8, 3, 3, 3), (1, 32, 32), **halved),
        "3x3 of color to 16, filled": Case((16, 3, 3, 3), (1, 16, 16), pads=_SAME, fill=True),
        "10x4 of sound to 32": Case((32, 10, 4, 1), (1, 25, 10), strides=(2, 2), pads=(4, 1, 5, 1)),
        "1x5 of a sensor to 16": Case((16, 1, 5, 3), (1, 1, 128), pads=(0, 2, 0, 2)),
    }
    for name, case in first.items():
        for dtype in (U8, I16):
            yield weighted(f"conv {name}", replace(case, input=dtype), has_zeros=False)
    hidden = {
        "1x1 8 to 16": Case((16, 1, 1, 8), (1, 16, 16)),
        "1x1 16 to 96": Case((96, 1, 1, 16), (1, 6, 6)),
        "1x1 64 to 64": Case((64, 1, 1, 64), (1, 5, 5)),
        "1x1 96 to 24, residual": Case((24, 1, 1, 96), (1, 7, 7), residual=I8),
        "1x1 32 to 3": Case((3, 1, 1, 32), (1, 16, 16)),
        "1x1 16 to 32, halved": Case((32, 1, 1, 16), (1, 16, 16), strides=(2, 2)),
        "3x3 16 to 16": Case((16, 3, 3, 16), (1, 8, 8), pads=_SAME),
        "3x3 8 to 12, halved": Case((12, 3, 3, 8), (1, 14, 14), **halved),
        "3x3 32 to 32, dilated": Case((32, 3, 3, 32), (1, 6, 6), dilations=(2, 2), pads=(2,) * 4),
        "3x3 32 to 32 in 4 groups": Case((32, 3, 3, 8), (1, 6, 6), groups=4, pads=_SAME),
        "depthwise 3x3": Case((32, 3, 3, 1), (1, 12, 12), groups=32, pads=_SAME),
        "depthwise 3x3, halved": Case((64, 3, 3, 1), (1, 12, 12), groups=64, **halved),
        "depthwise 3x3, small": Case((256, 3, 3, 1), (1, 3, 3), groups=256, pads=_SAME),
        "depthwise 3x3, filled": Case((16, 3, 3, 1), (1, 12, 12), groups=16, pads=_SAME, fill=True),
        "depthwise 3x3, times 2": Case((16, 3, 3, 1), (1, 12, 12), groups=8, pads=_SAME),
        "depthwise 3x3, times 8": Case((24, 3, 3, 1), (1, 12, 12), groups=3, pads=_SAME),
        "depthwise 3x3, dilated": Case(
            (16, 3, 3, 1), (1, 12, 12), groups=16, dilations=(2, 2), pads=(2,) * 4
        ),
        "depthwise 5x5": Case((24, 5, 5, 1), (1, 7, 7), groups=24, pads=(2,) * 4),
        "depthwise 5x5, halved": Case(
            (20, 5, 5, 1), (1, 14, 14), groups=20, strides=(2, 2), pads=(2,) * 4
        ),
        "depthwise 1x9": Case((40, 1, 9, 1), (1, 1, 64), groups=40, pads=(0, 4, 0, 4)),
    }
    dense = {
        "640 to 32": Case((32, 640), (1,)),
        "128 to 160": Case((160, 128), (1,)),
        "2048 to 10": Case((10, 2048), (1,)),
        "32 to 640": Case((640, 32), (1,)),
        "32 to 48, 16 times": Case((48, 32), (16,)),
    }
    for op, cases in (("conv", hidden), ("dense", dense)):
        for name, case in cases.items():
            for x, y in ((U8, U8), (I8, I8), (U8, I16), (I16, I16)):
                yield weighted(f"{op} {name}", replace(case, input=x, output=y))
    block_end = Case((24, 1, 1, 24), (1, 7, 7), I16, I16, residual=I16)
    yield weighted("conv 1x1 24 to 24, 16-bit residual", block_end)
    yield weighted(
        "conv 3x3 8 to 8, 16-bit residual", replace(block_end, weights=(8, 3, 3, 8), pads=_SAME)
    )
    for dtype in (U8, I16):
        yield weighted("call dense 1 to 1", Case((1, 1), (1,), dtype, dtype), kind="call")


def plain(
    name: str,
    shapes: Sequence[Shape],
    dtype: str,
    kind: str = "element",
    finer: int = 0,
    params: dict[str, Array] | None = None,
    **attrs: Any,
) -> Trial:
    """The name starts with the operator's. The output has `finer` more bits after the point."""
    operator = all_operators()[name.split()[0]]
    name = f"{'call ' * (kind == 'call')}{name}, {dtype}"
    inputs = [TensorType(shape, dtype, _EXPONENTS[dtype]) for shape in shapes]
    output = ("int32", 0) if operator.name == "argmax" else (dtype, _EXPONENTS[dtype] - finer)
    layer = operator.case(_rng(name), inputs, *output, params, **attrs)
    return Trial(name, replace(layer, rounding="half_up"), kind)


def _layer_norm(name: str, shape: Shape, dtype: str, kind: str) -> Trial:
    scale, bias = _rng("layer_norm").normal([[1], [0]], 0.2, (2, shape[1])).astype(np.float32)
    params = {"scale": scale, "bias": bias}
    return plain(name, [shape], dtype, kind, 0, params, axis=1, epsilon=1e-5)


def _others(dtype: str) -> Iterator[Trial]:
    image, channels, photo, tokens = (1, 12, 12, 16), (1, 1, 1, 16), (1, 24, 24, 3), (24, 64)
    for op in ("add", "sub", "mul", "min", "max", "prelu", "div"):
        kind = "divided" if op == "div" else "element"
        yield plain(op, [image, image], dtype, kind, finer=-1)
        yield plain(f"{op} by channel", [image, channels], dtype, kind, finer=-1)
    yield plain("mul by color", [photo, (1, 1, 1, 3)], dtype, finer=-1)
    yield plain("mul by pixel", [image, (1, 12, 12, 1)], dtype, finer=-1)
    yield plain("convert", [image], dtype, finer=1, min=0.0)
    yield plain("table", [image], dtype, finer=3, steps=[["tanh"]])
    for op in ("max_pool", "average_pool"):
        yield plain(f"{op} 2x2", [image], dtype, kernel=[2, 2], strides=[2, 2])
        yield plain(f"{op} 2x2 of 6", [(1, 20, 20, 6)], dtype, kernel=[2, 2], strides=[2, 2])
        yield plain(f"{op} 1x2", [(1, 1, 128, 16)], dtype, kernel=[1, 2], strides=[1, 2])
        yield plain(f"{op} 3x3 halved", [image], dtype, kernel=[3, 3], strides=[2, 2], pads=_SAME)
        yield plain(f"{op} 3x3", [image], dtype, kernel=[3, 3], pads=_SAME)
    yield plain("max_pool 5x5", [image], dtype, kernel=[5, 5], pads=[2] * 4)
    for op in ("reduce_mean", "reduce_sum", "reduce_max", "reduce_min"):
        yield plain(f"{op} of pixels", [(1, 6, 6, 64)], dtype, axes=[1, 2])
        yield plain(f"{op} of channels", [image], dtype, axes=[3])
    yield plain("argmax", [image], dtype, axis=3)
    yield plain("transpose to planes", [image], dtype, perm=[0, 3, 1, 2])
    yield plain("transpose from planes", [(1, 3, 24, 24)], dtype, perm=[0, 2, 3, 1])
    yield plain("transpose a shuffle", [(144, 2, 8)], dtype, perm=[0, 2, 1])
    yield plain("slice", [image], dtype, starts=[0, 0, 0, 8], steps=_SAME, shape=[1, 12, 12, 8])
    yield plain("gather pixels", [photo], dtype, axis=2, indices=[i // 2 for i in range(48)])
    yield plain("gather channels", [image], dtype, axis=3, indices=list(range(16))[::-1])
    yield plain("pad", [photo], dtype, before=[0, 1, 1, 0], after=[0, 1, 1, 0])
    yield plain("pad channels", [image], dtype, before=[0] * 4, after=[0, 0, 0, 8])
    yield plain("pad a mirror", [(1, 512)], dtype, before=[0, 64], after=[0, 64], mode="reflect")
    yield plain("concat", [image, image], dtype, axis=3)
    yield plain("concat and convert", [image, image], dtype, finer=-1, axis=3)
    yield plain("concat pairs", [(512, 1), (512, 1)], dtype, axis=1)
    halves = [min(i / 2, 11) for i in range(24)]
    yield plain("resize", [image], dtype, rows=halves, columns=halves)
    corners = np.linspace(0, 11, 24).tolist()
    yield plain("resize corner to corner", [image], dtype, rows=corners, columns=corners)
    for op in ("softmax", "log_softmax"):
        for shape in (tokens, (1, 1000), (100, 10)):
            finer = 3 if op == "softmax" else -1
            yield plain(f"{op} of {shape[1]}", [shape], dtype, "divided", finer, axis=1)
    for shape in (tokens, (48, 32)):
        yield _layer_norm(f"layer_norm of {shape[1]}", shape, dtype, "divided")
    kind = "16-bit" if dtype == I16 else "product"
    yield plain("matmul of scores", [(2, 32, 16), (2, 16, 32)], dtype, kind, finer=-3)
    yield plain("matmul of one query", [(4, 1, 64), (4, 64, 128)], dtype, kind, finer=-3)
    yield plain("matmul of values", [(2, 25, 25), (2, 25, 20)], dtype, kind, finer=-3)


def _recurrences() -> Iterator[Trial]:
    operator = all_operators()["recurrent"]
    assert isinstance(operator, Recurrent)
    for cell, units, steps in [("lstm", 64, 8), ("lstm", 128, 1), ("gru", 64, 4), ("gru", 96, 1)]:
        rng, rows = _rng(cell), len(CELLS[cell]) * units
        weights = rng.normal(0, units**-0.5, (rows, units)).astype(np.float32)
        params = {"weights": weights, "bias": np.zeros(rows, np.float32)}
        attrs = {"cell": cell, "activation": "tanh", "reverse": 0}
        inputs = [TensorType((1, steps, rows), I16, -12), TensorType((1, units), I16, -15)]
        node = Node("recurrent", "recurrent", ["x", "h"], ["y"], attrs, params)
        layer = Layer(node, inputs, [TensorType((1, steps, units), I16, -15)], "half_up")
        for dtype in (I8, I16):
            quantized = replace(layer, node=operator.quantize(layer, dtype))
            yield Trial(f"recurrent {cell} of {units}, {dtype} weights", quantized, "16-bit")


def _with_indices_and_state() -> Iterator[Trial]:
    def trial(name: str, inputs: list[TensorType], y: TensorType, **attrs: Any) -> Trial:
        layer = all_operators()[name.split()[0]].case(
            _rng(name), inputs, y.dtype, y.exponent, **attrs
        )
        return Trial(name, replace(layer, rounding="half_up"), "element")

    for size, kind in ((512, "element"), (1, "call")):
        x, indices = TensorType((size,), I16, -12), TensorType((size,), "int32")
        total, window = replace(indices, exponent=-24), replace(x, shape=(4 * size,))
        found = [
            trial("take", [TensorType((50, 4), I8), indices], TensorType((), I8), axis=0),
            trial("integer", [indices, indices], indices, operation="add"),
            trial("top_k", [x], indices, axis=0, count=min(size, 5)),
            trial("slide", [window, x], window, axis=0),
            trial("accumulate", [total, x], total),
            trial("accumulate with decay", [total, x, x], total),
            trial("convert to int32", [x], total),
            trial("convert from int32", [replace(total, exponent=-28)], x),
        ]
        yield from (replace(t, name=f"{'call ' * (size == 1)}{t.name}", kind=kind) for t in found)


def _calls() -> Iterator[Trial]:
    """Layers with next to nothing to do."""
    one = (1, 1, 1, 1)
    for op in ("add", "mul", "max", "prelu"):
        yield plain(op, [one, one], I8, "call")
    yield plain("convert", [one], I8, "call", finer=1)
    yield plain("table", [one], I8, "call", steps=[["tanh"]])
    yield plain("slice", [(2,)], I8, "call", starts=[1], steps=[1], shape=[1])
    yield plain("concat", [one, one], I8, "call", axis=3)
    for op in ("max_pool", "average_pool"):
        yield plain(op, [one], I8, "call", kernel=[1, 1])
    for op in ("reduce_mean", "reduce_sum", "reduce_max", "reduce_min"):
        yield plain(op, [one], I8, "call", axes=[1, 2])
    yield plain("argmax", [one], I8, "call", axis=3)
    yield plain("table", [one], I16, "call", steps=[["tanh"]])
    yield plain("transpose", [(2, 2)], I8, "call", perm=[1, 0])
    yield plain("gather", [one], I8, "call", axis=3, indices=[0])
    yield plain("pad", [one], I8, "call", before=[0, 0, 0, 1], after=[0] * 4)
    yield plain("resize", [one], I8, "call", rows=[0], columns=[0])
    for once, twice in zip(_costly_rows(1), _costly_rows(2), strict=True):
        yield replace(once, doubled=twice)


def _costly_rows(rows: int) -> Iterator[Trial]:
    """Layers whose least work is much. What a second row adds is no part of the call."""
    for op in ("softmax", "log_softmax"):
        yield plain(op, [(rows, 1)], I8, "call", axis=1)
    yield _layer_norm("layer_norm", (rows, 1), I8, "call")
    yield plain("div", [(rows, 1), (rows, 1)], I8, "call")
    yield plain("matmul", [(rows, 1), (1, 1)], I8, "call")
    yield plain("concat and convert", [(rows, 1)] * 2, I8, "call", finer=1, axis=1)


def trials() -> Iterator[Trial]:
    yield from _convolutions()
    for dtype in _EXPONENTS:
        yield from _others(dtype)
    yield from _recurrences()
    yield from _with_indices_and_state()
    yield from _calls()


def print_costs(chosen: Iterable[Trial], target: str | None = None, least_share: float = 0) -> None:
    """Of those that take more than this share of their limit."""
    rows = []
    with EmuDevice(target=target) as emu:
        for trial in chosen:
            (image, each), limit = trial.each(emu), LIMITS[trial.kind]
            cells = trial.name, image.steps[0].call.kernel, f"{each:.2f}", str(limit)
            rows.append((each / limit, cells))
    table = Table("Layer", "Kernel", "Instructions each", "Limit", box=None)
    for share, cells in sorted(rows, reverse=True):
        if share > least_share:
            table.add_row(*cells)
    Console(width=120).print(table)
    print(f"{sum(share > 1 for share, _ in rows)} of {len(rows)} are over their limits")


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--target")
    options = parser.parse_args(arguments)
    chosen = (t for t in trials() if all(word in t.name for word in options.words))
    print_costs(chosen, options.target)


if __name__ == "__main__":
    import sys

    main(sys.argv[1:])
