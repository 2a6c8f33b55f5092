"""The recurrence of an LSTM, a GRU or a plain RNN over a whole sequence, in integers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import ROUNDINGS, Array, quantize_values, saturate, shift_round
from edgedl.errors import require
from edgedl.ops.attributes import expect, number, parameter, whole
from edgedl.ops.base import Call, Operator
from edgedl.ops.sampling import between, pick, random_output, random_type, reach
from edgedl.ops.scaling import require_quantized

# In the order of the kernel's enum, with the gates of each.
CELLS = {"rnn": "h", "lstm": "ifgo", "gru": "zrn", "gru_reset_first": "zrn"}
ACTIVATIONS = ("tanh", "relu")
MAX_UNITS = 4096

_BITS = 16  # fraction bits of all that a step computes
_ONE, _LIMIT = 1 << _BITS, (1 << 30) - 1
_SEGMENTS, _SEGMENT_BITS = 256, 11  # of the table, which covers 0 to 8
_SCALE_BITS = 15


@dataclass(frozen=True)
class _Arithmetic:
    """What a step is made of, in real numbers or in integers."""

    products: Callable[[Array, slice], Array]  # of an h with some of the rows, and their bias
    sigmoid: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    times: Callable[[Array, Array], Array]
    bounded: Callable[[Array], Array]
    kept: Callable[[Array], Array]  # an h as the next step gets it
    clip: float


def _run(node: Node, do: _Arithmetic, x: Array, h: Array, c: Array) -> tuple[Array, Array]:
    """Every step's h, and the last c."""
    cell, units, steps = node.attrs["cell"], h.shape[-1], range(x.shape[-2])
    activate = do.tanh if node.attrs["activation"] == "tanh" else lambda a: np.maximum(a, 0)
    y = np.empty((*x.shape[:-1], units), h.dtype)
    for step in reversed(steps) if node.attrs["reverse"] else steps:
        given = x[..., step, :]
        summed = slice(2 * units if cell.startswith("gru") else None)
        sums = do.bounded(given[..., summed] + do.products(h, summed))
        gates = [sums[..., start : start + units] for start in range(0, sums.shape[-1], units)]
        if cell == "rnn":
            h = activate(sums)
        elif cell == "lstm":
            i, f, g, o = gates
            c = do.times(do.sigmoid(f), c) + do.times(do.sigmoid(i), activate(g))
            c = np.clip(c, -do.clip, do.clip)
            h = do.times(do.sigmoid(o), activate(c))
        else:
            (z, r), last = map(do.sigmoid, gates), slice(2 * units, None)
            if cell == "gru":
                recalled = do.times(r, do.products(h, last))
            else:
                recalled = do.products(do.kept(do.times(r, h)), last)
            n = activate(do.bounded(given[..., last] + recalled))
            h = n + do.times(z, h - n)
        y[..., step, :] = h = do.kept(h)
    return y, c


def _shifted(values: Array, shift: int) -> Array:
    return shift_round(values, shift, "half_up")


def _constants(node: Node) -> list[Array]:
    """The weights, their scales, the bias and the table."""
    weights = parameter(node, "weights")
    require(weights.dtype.name in ("int8", "int16"), "'weights' must be int8 or int16")
    scales = parameter(node, "scales", "int16", weights.shape[:1])
    bias = parameter(node, "bias", "int32")
    table = parameter(node, "tanh", "int32", (_SEGMENTS + 1,))
    require(table.min() >= 0 and table.max() <= _ONE, "'tanh' must lie between 0 and 2^16")
    return [weights, scales, bias, table]


def _h_exponent(layer: Layer) -> int:
    """h has 16 bits, and holds 1, the first h and whatever the output can."""
    return int(np.clip(max(map(reach, [layer.output, *layer.inputs[1:2]])), 0, 14)) - 15


class Recurrent(Operator):
    """Steps through [batch, time, gates * units], which a dense layer made of the layer's input.

    Further inputs are the first h and, for an LSTM, the first c: [batch, units], and zero if left
    out. It gives every h, [batch, time, units], and after a first c also the last c.
    attrs: `cell`, one of CELLS; `activation`, for all but the gates' sigmoids; `reverse`, 0 or 1;
    `clip`, an optional bound on c.
    params: `weights` [gates * units, units] and `bias`, which are applied to h. Quantized, a weight
    is int8 or int16, times its row's entry in `scales` (int16), times 2^`exponents`[0]. `bias` and
    `tanh`, its values at 0, 1/32 ... 8, are int32 with 16 fraction bits.
    A step computes with 16 fraction bits, up to 16,384, and rounds halves up. c stays so from step
    to step, and may come and go as int32. h is rounded to 16 bits, at `exponents`[1].
    """

    name = "recurrent"
    carries = (2, 1)

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        cell, activation = node.attrs.get("cell"), node.attrs.get("activation")
        require(cell in list(CELLS), f"'cell' must be one of {', '.join(CELLS)}")
        require(activation in ACTIVATIONS, f"'activation' must be one of {', '.join(ACTIVATIONS)}")
        count = min(max(len(inputs), 1), 3 if cell == "lstm" else 2)
        expect(node, inputs, count, "cell", "activation", "reverse", "clip")
        whole(node, "reverse", 0, 1)
        require(number(node, "clip", 1) > 0, "'clip' must be positive")
        require(len(inputs[0]) == 3, "its input must be shaped [batch, time, gates * units]")
        batch, time, rows = inputs[0]
        units, rest = divmod(rows, len(CELLS[str(cell)]))
        require(not rest and units <= MAX_UNITS, f"it needs whole gates of up to {MAX_UNITS} units")
        parameter(node, "weights", shape=(rows, units))
        parameter(node, "bias", shape=(rows,))
        fits = all(shape == (batch, units) for shape in inputs[1:])
        require(fits, f"its initial state must have the shape {(batch, units)}")
        return [(batch, time, units), *inputs[2:]]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        weights, bias = node.params["weights"], node.params["bias"]
        do = _Arithmetic(
            products=lambda h, rows: h @ weights[rows].T + bias[rows],
            sigmoid=lambda a: (1 + np.tanh(a / 2)) / 2,
            tanh=np.tanh,
            times=np.multiply,
            bounded=np.asarray,
            kept=np.asarray,
            clip=node.attrs.get("clip", np.inf),
        )
        results = _run(node, do, *self._with_zeros(node, inputs))
        return [result.astype(np.float32) for result in results[: max(len(inputs) - 1, 1)]]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        params = layer.node.params
        weights, scales, bias, table = (
            params[key] for key in ("weights", "scales", "bias", "tanh")
        )
        exponent, h_exponent = params["exponents"].tolist()
        matrix, table = weights.astype(np.float64), table.astype(np.int64)  # its sums stay exact
        spare_bits = _BITS + h_exponent

        def bounded(a: Array) -> Array:
            return np.clip(a, -_LIMIT, _LIMIT)

        def products(h: Array, rows: slice) -> Array:
            sums = ((h >> spare_bits) @ matrix[rows].T).astype(np.int64)
            return bounded(_shifted(sums * scales[rows], -exponent - spare_bits) + bias[rows])

        def tanh(a: Array) -> Array:
            index, part = np.divmod(np.abs(a).clip(max=8 * _ONE - 1), 1 << _SEGMENT_BITS)
            rise = _shifted((table[index + 1] - table[index]) * part, _SEGMENT_BITS)
            return np.where(a < 0, -1, 1) * (table[index] + rise)

        def kept(h: Array) -> Array:
            return _shifted(h, spare_bits).clip(-32767, 32767) << spare_bits

        do = _Arithmetic(
            products=products,
            sigmoid=lambda a: _shifted(_ONE + tanh(a >> 1), 1),
            tanh=tanh,
            times=lambda a, b: _shifted(a * b, _BITS),
            bounded=bounded,
            kept=kept,
            clip=int(min(layer.node.attrs.get("clip", np.inf) * _ONE, _LIMIT)),
        )
        pairs = zip(inputs, layer.inputs, strict=True)
        fine = [bounded(_shifted(stored, -_BITS - kind.exponent)) for stored, kind in pairs]
        x, h, c = self._with_zeros(layer.node, fine)
        return [
            saturate(shift_round(result, _BITS + kind.exponent, layer.rounding), kind.dtype)
            for result, kind in zip(
                _run(layer.node, do, x, kept(h), c), layer.outputs, strict=False
            )
        ]

    def quantize(self, layer: Layer, dtype: str = "int8") -> Node:
        real = layer.node.params["weights"].astype(np.float64)
        steps = np.abs(real).max(1) / np.iinfo(dtype).max
        exponent = int(np.frexp(max(steps.max(), 2.0**-60))[1]) - _SCALE_BITS + 1
        scales = np.maximum(np.ceil(np.ldexp(steps, -exponent)), 1)
        points = np.arange(_SEGMENTS + 1) * 2.0 ** (_SEGMENT_BITS - _BITS)
        params = {
            "weights": quantize_values(real / scales[:, None], dtype, exponent),
            "scales": scales.astype(np.int16),
            "exponents": np.array([exponent, _h_exponent(layer)], np.int32),
            "bias": quantize_values(layer.node.params["bias"], "int32", -_BITS),
            "tanh": quantize_values(np.tanh(points), "int32", -_BITS),
        }
        return replace(layer.node, params=params)

    def lower(self, layer: Layer) -> Call:
        require_quantized(layer, self.carries)
        node, attrs = layer.node, layer.node.attrs
        exponent, h_exponent = parameter(node, "exponents", "int32", (2,)).tolist()
        require(abs(exponent) < 512 and -_BITS < h_exponent < 0, "'exponents' are out of range")
        spare_bits, clip = _BITS + h_exponent, min(int(number(node, "clip", _LIMIT) * _ONE), _LIMIT)
        kinds = [list(CELLS).index(attrs["cell"]), ACTIVATIONS.index(attrs["activation"])]
        params = [*kinds, attrs["reverse"], clip, spare_bits, -exponent - spare_bits]
        # An int32 c, and three int16 vectors: the last h, the next, and a GRU's r * h.
        return Call(
            "recurrent", params, _constants(node), scratch_bytes=10 * layer.output.shape[-1]
        )

    def bound(self, node: Node, first: float) -> float:
        keeps_first_h = node.attrs["cell"].startswith("gru") and len(node.inputs) > 1
        return 1.0 if node.attrs["activation"] == "tanh" and not keeps_first_h else np.inf

    def multiplies(self, layer: Layer) -> int:
        return layer.input.size * layer.output.shape[-1]

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for index, cell in enumerate([*CELLS, "lstm", "lstm", "gru", "rnn"]):
            batch, time, units = 1 + index % 2, between(rng, 2, 3), between(rng, 2, 5)
            units = 17 if cell == "rnn" else units  # more than a vector of weights
            rows, starts = len(CELLS[cell]) * units, (1, 2, 0, 1, 0, 2, 1, 0)[index]
            shapes = [(batch, time, rows), *[(batch, units)] * starts]
            inputs = [random_type(rng, shape) for shape in shapes]
            activation = ACTIVATIONS[index in (4, 7)]
            attrs: dict[str, Any] = {"cell": cell, "activation": activation, "reverse": index % 2}
            attrs |= {"clip": 0.7} if index == 5 else {}
            weights = rng.uniform(-0.5, 0.5, (rows, units)).astype(np.float32) / units
            params: dict[str, Array] = {
                "weights": weights,
                "bias": rng.normal(size=rows).astype(np.float32),
            }
            names = [f"x{number}" for number in range(len(inputs))]
            node = Node(self.name, self.name, names, ["y", "c"][: max(starts, 1)], attrs, params)
            power = 9 if activation == "relu" else 5
            outputs = [TensorType(s, *random_output(rng, power)) for s in self.shapes(node, shapes)]
            if activation == "relu":  # an unsigned output would hide a missing ReLU
                outputs[0] = TensorType(outputs[0].shape, "int16", -8)
            if index == 2:  # finer than the arithmetic
                inputs[0] = TensorType(shapes[0], "int16", -17)
                outputs[0] = TensorType(outputs[0].shape, "int16", -14)
            if index == 1:
                inputs[2], outputs[1] = [
                    TensorType((batch, units), "int32", -28),
                    TensorType((batch, units), "int32", -12),
                ]
            layer = Layer(node, inputs, outputs, pick(rng, ROUNDINGS))
            yield replace(layer, node=self.quantize(layer, ("int8", "int16")[index in (1, 2, 7)]))

    @staticmethod
    def _with_zeros(node: Node, inputs: list[Array]) -> list[Array]:
        zeros = np.zeros((*inputs[0].shape[:2], node.params["weights"].shape[1]), inputs[0].dtype)
        return [*inputs, zeros, zeros][:3]


OPERATORS = [Recurrent()]
