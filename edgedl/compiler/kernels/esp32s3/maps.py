"""Elementwise operators, on int16 lanes with 40-bit sums (pie_map.cpp)."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import lcm

import numpy as np

from edgedl.compiler.costs import Work
from edgedl.compiler.kernels.esp32s3.loops import VECTOR_BYTES
from edgedl.compiler.kernels.offer import Offer
from edgedl.core.graph import Layer, Shape
from edgedl.core.numerics import QUANTIZED_DTYPES, Array
from edgedl.ops import operator_of
from edgedl.ops.arithmetic import Mul, PRelu, Sum
from edgedl.ops.base import Call, stored_bounds
from edgedl.ops.conversion import Convert
from edgedl.ops.layout import in_place
from edgedl.ops.table import (
    Table,
    direct_table,
    fraction_bits,
    interpolated_table,
    row_starts,
    segment_starts,
)

# In the order of the kernel's enum.
OPERATIONS = (
    "sum",
    "product",
    "lifted",
    "prelu",
    "lookup",
    "interpolate",
    "lookup_rows",
    "interpolate_rows",
)
_LANES = VECTOR_BYTES // 2
_MOST_LIFT = 14  # of a factor, which is an int16
_MOST_SHIFT = 2 * _MOST_LIFT + 1  # the half that rounds is a product of two factors
_WAY_BITS = 15  # of the way from one entry of a table to the next
_TILE, _LONGEST_TILE = 512, 4096  # elements. A tile is longer only to hold an input that repeats


@dataclass
class Map(Offer):
    """Each result is the operation's, shifted with ties up, and clamped."""

    layer: Layer
    operation: str
    shift: int = 0
    factors: tuple[int, int] = (0, 0)
    first: int = 0  # the input that has the output's shape
    table: Array | None = None  # words
    segments: int = 1  # of an interpolated table
    rows: Array | None = None  # where in the table each channel's starts

    kernel = "pie_map"

    def __post_init__(self) -> None:
        self._sizes = [kind.size for kind in self.layer.inputs]
        if self.rows is not None:
            self.operation += "_rows"
            self._sizes.append(len(self.rows))
        self.variant = self.operation, self.layer.output.itemsize
        size, shortest = self.layer.output.size, min(self._sizes)
        whole = size + -size % _LANES
        self._period = min(lcm(shortest, _LANES), whole) if shortest < size else _LANES
        self.tile = self._period * max(min(_TILE, whole) // self._period, 1)

    def work(self) -> Work:
        size, operands = self.layer.output.size, self.layer.inputs
        vectors = -(-size // _LANES)
        counts = {
            "calls": 1,
            "tiles": -(-size // self.tile),
            "repeated inputs": self._period * (min(self._sizes) < size),
            "staged": vectors * sum(kind.size == size for kind in operands),
            f"vectors of {self.operation.replace('lifted', 'product')}": vectors,
        }
        return Work(self.kernel, counts)

    def call(self) -> Call:
        layer, span = self.layer, (1 << 16) // self.segments
        half_bits = min(self.shift, _MOST_LIFT + 1)
        constants = np.empty((7, _LANES), np.int64)  # `Constants`
        constants[:3].T[:] = *stored_bounds(layer), 1 << half_bits >> 1
        factors = [*self.factors, 1 << (self.shift - half_bits)]
        constants[3] = self.factors[0] if self.operation == "lifted" else np.resize(factors, _LANES)
        constants[4:].T[:] = 1 << 15, (1 << _WAY_BITS) // span, span - 1
        words = constants.astype("<u2").view("<i4").ravel()
        if self.table is not None:
            words = np.concatenate([words, self.table.astype("<i4")])
        params = [OPERATIONS.index(self.operation), self.shift, self.tile, self._period]
        scratch_bytes = 2 * len(self._sizes) * self.tile + VECTOR_BYTES
        arrays = [words] if self.rows is None else [words, self.rows]
        return Call(self.kernel, [*params, self.first], arrays, scratch_bytes, in_place(layer))


def map_offers(layer: Layer) -> Iterator[Map]:
    if not {kind.dtype for kind in layer.inputs + layer.outputs} <= {*QUANTIZED_DTYPES}:
        return
    offer = _map_of(layer)
    if offer and 0 <= offer.shift <= _MOST_SHIFT and offer.tile <= _LONGEST_TILE:
        is_narrow = max(map(abs, offer.factors)) <= 1 << _MOST_LIFT
        if is_narrow and (layer.rounding == "half_up" or offer.shift == 0):
            yield offer


def _map_of(layer: Layer) -> Map | None:
    operator = operator_of(layer.node)
    if isinstance(operator, Table):
        if (rows := row_starts(layer.node)) is not None and len(rows) == layer.output.size:
            return None
        return _lookup(layer) if layer.input.itemsize == 1 else _interpolation(layer)
    if isinstance(operator, Convert):
        shift = min(layer.output.exponent - layer.input.exponent, 17)  # 17 leaves nothing of int16
        return Map(layer, "sum", max(shift, 0), (1 << max(-shift, 0), 0))
    if not isinstance(operator, Sum | Mul | PRelu):
        return None
    first = int(layer.input.shape != layer.output.shape)
    whole, other = (layer.inputs[index].shape for index in (first, 1 - first))
    if whole != layer.output.shape or not _repeats_in(other, whole):
        return None
    if isinstance(operator, Mul):
        return _product(layer, first)
    if not (narrow := operator.narrow_params(layer)):
        return None
    _, *factors, shift = narrow
    if isinstance(operator, PRelu):
        return None if first else Map(layer, "prelu", shift, (factors[0], 0))
    return Map(layer, "sum", shift, (factors[first], factors[1 - first]), first)


def _product(layer: Layer, first: int) -> Map | None:
    """A sum shifts only to the right, but a byte has room to move left in its lane."""
    shift = layer.output.exponent - sum(kind.exponent for kind in layer.inputs)
    if shift >= 0:
        return Map(layer, "product", shift, first=first)
    has_room = layer.inputs[first].itemsize == 1 and shift > -8
    return Map(layer, "lifted", 0, (1 << -shift, 0), first) if has_room else None


def _repeats_in(part: Shape, whole: Shape) -> bool:
    """Whether broadcasting only lays copies of the part end to end."""
    start = next((axis for axis, size in enumerate(part) if size > 1), len(part))
    return part[start:] == whole[start:]


def _lookup(layer: Layer) -> Map:
    """The table is in the order of the input's bytes."""
    table = np.roll(direct_table(layer), 128 * (layer.input.dtype == "int8"), -1)
    return Map(layer, "lookup", table=table.ravel(), rows=row_starts(layer.node))


def _interpolation(layer: Layer) -> Map | None:
    """A word for each segment, and then one for each entry, which has the next entry too."""
    entries, shifts = interpolated_table(layer.node)
    if len(shifts) + entries.size > 1 << 15:  # indices are int16
        return None
    halves = entries.astype(np.int64).ravel() & 0xFFFF
    segments = len(shifts) + segment_starts(shifts)[:-1] | 1 << (16 + _WAY_BITS - shifts)
    table = np.concatenate([segments, halves[:-1] | halves[1:] << 16])
    shift = _WAY_BITS + fraction_bits(layer.output)
    rows = row_starts(layer.node)
    return Map(layer, "interpolate", shift, (1, 0), table=table, segments=len(shifts), rows=rows)
