"""Lowers a recurrent layer in one direction, whatever format it came in.

A single step is made of ordinary layers, whose weights the quantizer fits and whose kernels are the
fastest. A sequence is one dense layer and one `recurrent` layer, so its size is that of one step.
"""

from dataclasses import dataclass, field

import numpy as np

from edgedl.core.graph import Node
from edgedl.core.numerics import Array
from edgedl.importers import emit
from edgedl.ops.functions import Steps
from edgedl.ops.recurrent import CELLS, MAX_UNITS
from edgedl.passes.builder import Builder

SIGMOID: Steps = [["sigmoid"]]
TANH: Steps = [["tanh"]]
RELU: Steps = [["clip", 0.0, None]]


@dataclass(frozen=True)
class Cell:
    """Rows go gate by gate, in the order of `ops.recurrent.CELLS`."""

    kind: str
    weights: Array  # [gates * units, inputs]
    recurrent_weights: Array  # [gates * units, units]
    bias: Array
    recurrent_bias: Array
    gate: Steps = field(default_factory=lambda: SIGMOID)
    activation: Steps = field(default_factory=lambda: TANH)
    output_activation: Steps | None = None  # of an LSTM's c, if it is another
    peepholes: Array | None = None  # [3, units], for the gates i, f and o
    clip: float | None = None  # of an LSTM's c
    reverse: bool = False

    @property
    def units(self) -> int:
        return int(self.recurrent_weights.shape[1])

    @property
    def is_usual(self) -> bool:
        """Whether the `recurrent` operator computes it."""
        alike = self.output_activation in (None, self.activation)
        known = self.gate == SIGMOID and self.activation in (TANH, RELU) and alike
        return known and self.peepholes is None and self.units <= MAX_UNITS


def recur(
    builder: Builder, name: str, cell: Cell, x: str, h: str | None, c: str | None
) -> tuple[str, str, str | None]:
    """Every h, the last h, and the last c, for x shaped [batch, time, inputs].

    The first h and c are [batch, units], or None for zeros. Only a first c gives a last c.
    """
    batch, time, _ = builder.shape(x)
    if cell.is_usual and (time > 1 or not h):
        y, last_c = _sequence(builder, name, cell, x, h, c)
        last = 0 if cell.reverse else time - 1
        h = emit.select(builder, f"{name}/last", y, {1: range(last, last + 1)})
        return y, emit.reshape(builder, name, h, (batch, cell.units)), last_c
    h = h or zeros(builder, name, batch, cell)
    c = (c or zeros(builder, name, batch, cell)) if cell.kind == "lstm" else None
    steps = {}
    for step in reversed(range(time)) if cell.reverse else range(time):
        given = emit.select(builder, name, x, {1: range(step, step + 1)})
        given = emit.reshape(builder, name, given, (batch, cell.weights.shape[1]))
        h, c = _Step(builder, name, cell, given).run(h, c)
        steps[step] = emit.reshape(builder, name, h, (batch, 1, cell.units))
    ordered = [steps[step] for step in range(time)]
    return builder.add("concat", name, ordered, axis=1) if time > 1 else ordered[0], h, c


def zeros(builder: Builder, name: str, batch: int, cell: Cell) -> str:
    return builder.constant(f"{name}/zeros", np.zeros((batch, cell.units)))


def _sequence(
    builder: Builder, name: str, cell: Cell, x: str, h: str | None, c: str | None
) -> tuple[str, str | None]:
    gates = emit.dense(builder, f"{name}/gates", x, cell.weights, cell.bias)
    first = [h or zeros(builder, name, builder.shape(x)[0], cell), c] if c else [h] if h else []
    activation = "tanh" if cell.activation == TANH else "relu"
    attrs = {"cell": cell.kind, "activation": activation, "reverse": int(cell.reverse)}
    attrs |= {"clip": cell.clip} if cell.clip else {}
    real = {"weights": cell.recurrent_weights, "bias": cell.recurrent_bias}
    params = {key: np.ascontiguousarray(array, np.float32) for key, array in real.items()}
    y, *last_c = builder.append(Node("recurrent", name, [gates, *first], [], attrs, params))
    return y, last_c[0] if last_c else None


@dataclass(frozen=True)
class _Step:
    """Each gate has layers of its own, and so its own exponents."""

    builder: Builder
    name: str
    cell: Cell
    x: str

    def run(self, h: str, c: str | None) -> tuple[str, str | None]:
        if c:
            return self._lstm(h, c)
        if self.cell.kind == "rnn":
            return self._apply(self.cell.activation, "h", self._sum("h", h)), None
        return self._gru(h), None

    def _lstm(self, h: str, c: str) -> tuple[str, str]:
        cell = self.cell
        i, f = self._gate("i", h, c), self._gate("f", h, c)
        g = self._apply(cell.activation, "g", self._sum("g", h))
        c = self._add("add", "c", self._add("mul", "fc", f, c), self._add("mul", "ig", i, g))
        if cell.clip:
            c = self._apply([["clip", -cell.clip, cell.clip]], "c", c)
        o = self._gate("o", h, c)
        shown = self._apply(cell.output_activation or cell.activation, "shown", c)
        return self._add("mul", "h", o, shown), c

    def _gru(self, h: str) -> str:
        z, r = self._gate("z", h), self._gate("r", h)
        if self.cell.kind == "gru":
            recalled = self._add("mul", "recalled", r, self._from_h("n", h))
            total = self._add("add", "n/sum", recalled, self._from_x("n"))
        else:
            total = self._sum("n", self._add("mul", "rh", r, h))
        n = self._apply(self.cell.activation, "n", total)
        return self._add("add", "h", n, self._add("mul", "kept", z, self._add("sub", "old", h, n)))

    def _gate(self, gate: str, h: str, c: str | None = None) -> str:
        total = self._sum(gate, h)
        if c and self.cell.peepholes is not None:
            weights = self.builder.constant(self.name, self.cell.peepholes[None, "ifo".index(gate)])
            total = self._add("add", gate, total, self._add("mul", gate, c, weights))
        return self._apply(self.cell.gate, gate, total)

    def _sum(self, gate: str, h: str) -> str:
        return self._add("add", f"{gate}/sum", self._from_x(gate), self._from_h(gate, h))

    def _from_x(self, gate: str) -> str:
        return self._dense(gate, self.x, self.cell.weights, self.cell.bias)

    def _from_h(self, gate: str, h: str) -> str:
        return self._dense(gate, h, self.cell.recurrent_weights, self.cell.recurrent_bias)

    def _dense(self, gate: str, x: str, weights: Array, bias: Array) -> str:
        first = CELLS[self.cell.kind].index(gate) * self.cell.units
        rows = slice(first, first + self.cell.units)
        return emit.dense(self.builder, f"{self.name}/{gate}/part", x, weights[rows], bias[rows])

    def _apply(self, steps: Steps, part: str, x: str) -> str:
        if steps == RELU:
            return self.builder.add("convert", f"{self.name}/{part}", [x], min=0.0)
        return self.builder.add("table", f"{self.name}/{part}", [x], steps=steps)

    def _add(self, op: str, part: str, *inputs: str) -> str:
        return self.builder.add(op, f"{self.name}/{part}", inputs)
