"""Any function of one value, looked up."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import (
    QUANTIZED_DTYPES,
    Array,
    covering_exponent,
    dequantize_values,
    divide_round,
    integer_range,
    quantize_values,
    round_real,
)
from edgedl.errors import require
from edgedl.ops.attributes import expect, is_finite, parameter
from edgedl.ops.base import Call, Operator, clamp_stored
from edgedl.ops.functions import (
    FUNCTIONS,
    argument_count,
    check_steps,
    evaluate,
    stays_non_negative,
)
from edgedl.ops.layout import in_place
from edgedl.ops.sampling import LONG_ROW, between, pick, random_shape, random_type, to_even
from edgedl.ops.scaling import require_quantized

_WITHIN_ONE = ("sigmoid", "tanh", "hard_sigmoid", "erf")
_INPUTS = 1 << 16  # of int16
_MAX_SHIFT = 15  # so that interpolation stays within int32
_PLAIN = [[1, 0, 1, 0]]  # units
_MAX_BYTES = 8192
_MOST_ENTRIES = (1 << 15) - 1  # in all rows together
# By the output's bytes: how many last bits an interpolated result may be from the function. It
# widens only where the table would outgrow _MAX_BYTES.
_TOLERANCE = {1: 0.6, 2: 1.0}


def fraction_bits(output: TensorType) -> int:
    """Interpolated entries are int16, which leaves an 8-bit output this many bits to spare."""
    return 7 if output.itemsize == 1 else 0


def _errors(wanted: Array, entries: Array, shift: int, layer: Layer) -> Array:
    """The worst error in each of 256 runs of inputs, if entries lie 2^shift apart."""
    knots = np.ldexp(entries[:, :: 1 << shift], -fraction_bits(layer.output))
    line = np.diff(knots)[..., None] * np.ldexp(np.arange(1 << shift), -shift)
    line += knots[:, :-1, None]
    line = line.reshape(len(line), -1)
    results = np.floor(line + 0.5, line) if layer.rounding == "half_up" else np.rint(line, line)
    results -= wanted[:, :-1]
    return np.abs(results, results).max(0).reshape(256, -1).max(1)


def _fit(wanted: Array, layer: Layer) -> dict[str, Array]:
    """The smallest table that keeps to the tolerance, for rows of results at 65,537 inputs."""
    entries = round_real(np.ldexp(wanted, fraction_bits(layer.output)), "half_up")
    errors = np.array([_errors(wanted, entries, shift, layer) for shift in range(_MAX_SHIFT + 1)])
    tolerance = _TOLERANCE[layer.output.itemsize]

    def widest_shifts(bits: int) -> Array:
        """For each of 2^bits segments."""
        worst = errors[: 17 - bits].reshape(-1, 1 << bits, 256 >> bits).max(axis=2)
        return len(worst) - 1 - np.argmax(worst[::-1] <= tolerance, axis=0)

    def table_bytes(shifts: Array) -> int:
        return int(2 * len(wanted) * segment_starts(shifts)[-1] + 4 * len(shifts))

    shifts = min(map(widest_shifts, range(9)), key=table_bytes)
    while table_bytes(shifts) > _MAX_BYTES:
        tolerance *= 1.5
        shifts = min(map(widest_shifts, range(9)), key=table_bytes)
    steps = np.repeat(1 << shifts, np.diff(segment_starts(shifts)))
    return {
        "table": entries[:, np.cumsum([0, *steps])].astype(np.int16),
        "shifts": shifts.astype(np.uint8),
    }


def segment_starts(shifts: Array) -> Array:
    """The index of each segment's first entry, and then that of the table's last."""
    return np.cumsum([0, *(_INPUTS // len(shifts) >> shifts)])


def interpolated_table(node: Node) -> tuple[Array, Array]:
    """The entries and the shifts."""
    table = parameter(node, "table", "int16")
    even = np.array([17 - (table.shape[-1] - 1).bit_length() if table.ndim else 0])
    shifts = (
        parameter(node, "shifts", "uint8").astype(np.int64) if "shifts" in node.params else even
    )
    require(
        shifts.shape in [(1 << bits,) for bits in range(9)]
        and 0 <= shifts.min() <= shifts.max() <= min(_MAX_SHIFT, 17 - len(shifts).bit_length())
        and table.shape == (*_row_count(node), segment_starts(shifts)[-1] + 1),
        "the table's entries must divide the inputs into steps of 1 to 2^15, each a power of two",
    )
    return table, shifts


def _segment_words(shifts: Array) -> Array:
    """For `position_of` in interpolate.cpp, which takes two segments or more."""
    lifts, firsts = _MAX_SHIFT - shifts, np.arange(0, _INPUTS, _INPUTS // len(shifts)) - 32768
    words = (segment_starts(shifts)[:-1] << _MAX_SHIFT) - (firsts << lifts) + lifts
    return np.resize(words, max(len(words), 2)).astype(np.int32)


def direct_table(layer: Layer) -> Array:
    return parameter(layer.node, "table", layer.output.dtype, (*_row_count(layer.node), 256))


def _row_count(node: Node) -> tuple[int, ...]:
    return (len(node.attrs["units"]),) if "units" in node.attrs else ()


def row_starts(node: Node) -> Array | None:
    """For each channel, the index of its row's first entry, if the table has rows."""
    if "units" not in node.attrs:
        return None
    table = node.params["table"]
    require(table.size <= _MOST_ENTRIES, f"its rows have {_MOST_ENTRIES:,} entries at most")
    return (node.params["rows"].astype(np.int64) * table.shape[1]).astype(np.int16)


def with_units(node: Node, *units: ArrayLike) -> Node:
    """The float table with a row for each channel's four `units`. Equal rows are stored once."""
    by_channel = np.stack(np.broadcast_arrays(*units), 1, dtype=np.float64)
    distinct, rows = np.unique(by_channel, axis=0, return_inverse=True)
    attrs = node.attrs | {"units": distinct.tolist()}
    return replace(node, attrs=attrs, params={"rows": rows.ravel().astype(np.uint8)})


def _are_units(row: object) -> bool:
    return isinstance(row, list) and len(row) == 4 and all(map(is_finite, row)) and row[2] > 0


class Table(Operator):
    """Any chain of functions of one value, such as Sigmoid, Gelu or Log, from a table.

    attrs: `steps`, lists of a name from `functions.py` and its arguments, applied in order. It is
    empty if the table came ready-made. In a table, logarithms and roots take what is negative as
    0, infinities saturate, and any other NaN is 0.
    params, for an 8-bit input: `table`, 256 entries of the output's type, from the lowest input up.
    params, for int16: `table`, int16 entries from -32768 up to 32768, between which the kernel
    interpolates. They have 7 fraction bits if the output has 8 bits. `shifts`, uint8, cuts the
    inputs into 1, 2, 4 ... 256 equal segments, and spaces each one's entries 2^shift apart: close
    at a kink, wide on a straight. Without `shifts` they are evenly spaced.

    Channels of unlike size take different rows of `table`. Then the param `rows`, uint8, has each
    channel's row, and the attribute `units` has each row's (a, p, b, q): it holds
    (f(a * x + p) - q) / b.
    """

    name = "table"
    any_axis_order = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "steps", "units")
        check_steps(node.attrs.get("steps"))
        if "units" in node.attrs:
            units, rows = node.attrs["units"], parameter(node, "rows", "uint8", inputs[0][-1:])
            usable = isinstance(units, list) and all(map(_are_units, units))
            require(usable and rows.max() < len(units), "each row needs four finite 'units'")
        return [inputs[0]]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        with np.errstate(over="ignore"):
            if "units" not in node.attrs:
                return [evaluate(node.attrs["steps"], inputs[0]).astype(np.float32, copy=False)]
            a, p, b, q = np.array(node.attrs["units"])[node.params["rows"]].T
            if p.any() or q.any():
                results = (evaluate(node.attrs["steps"], inputs[0] * a + p) - q) / b
            else:  # nothing cancels, so float32 will do
                results = evaluate(node.attrs["steps"], inputs[0] * a.astype("f4")) / b.astype("f4")
            return [results.astype(np.float32, copy=False)]

    def quantize(self, layer: Layer) -> Node:
        x, y = layer.input, layer.output
        low, high = integer_range(x.dtype)
        points = np.ldexp(np.arange(low, high + 2, dtype=np.float64), x.exponent)
        node = layer.node
        a, p, b, q = np.array(node.attrs.get("units", _PLAIN)).T[..., None]
        with np.errstate(over="ignore"):
            values = (evaluate(node.attrs["steps"], points * a + p, within_domains=True) - q) / b
            if x.itemsize == 1:
                entries = quantize_values(values[:, :-1], y.dtype, y.exponent, layer.rounding)
                params = {"table": entries}
            else:
                wanted = np.nan_to_num(np.ldexp(values, -y.exponent)).clip(*integer_range(y.dtype))
                params = _fit(wanted, layer)
        params["table"] = np.ascontiguousarray(params["table"].reshape(*_row_count(node), -1))
        return replace(node, params=node.params | params)

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        position = inputs[0].astype(np.int64) - integer_range(layer.input.dtype)[0]
        table = np.atleast_2d(layer.node.params["table"])
        row = layer.node.params["rows"] if "units" in layer.node.attrs else 0
        if layer.input.itemsize == 1:
            return [table[row, position]]
        if (shifts := layer.node.params.get("shifts")) is None:
            knots = np.linspace(0, _INPUTS, table.shape[1], dtype=np.int64)
        else:
            inputs_up = np.arange(_INPUTS + 1)
            spacing = 1 << shifts.astype(np.int64)[inputs_up % _INPUTS * len(shifts) // _INPUTS]
            knots = np.flatnonzero(inputs_up % spacing == 0)
        right = np.repeat(np.arange(1, len(knots)), np.diff(knots))[position]
        before, after = position - knots[right - 1], knots[right] - position
        line = table[row, right - 1] * after + table[row, right] * before
        span = (before + after) * (128 if layer.output.itemsize == 1 else 1)  # entries are int16
        return [clamp_stored(layer, divide_round(line, span, layer.rounding))]

    def bound(self, node: Node, first: float) -> float:
        steps = node.attrs["steps"]
        furthest = max((1 + abs(q)) / b for _, _, b, q in node.attrs.get("units", _PLAIN))
        return float(furthest) if steps and steps[-1][0] in _WITHIN_ONE else np.inf

    def passes_scales(self, node: Node) -> bool:
        is_leaky = {step[0] for step in node.attrs["steps"]} == {"leaky_relu"}
        return is_leaky and "units" not in node.attrs

    def lower(self, layer: Layer) -> Call:
        require_quantized(layer)
        if layer.input.itemsize == 1:
            kernel, params, constants = "lookup", [], [direct_table(layer)]
        else:
            table, shifts = interpolated_table(layer.node)
            segments = _segment_words(shifts)
            kernel, params = "interpolate", [17 - len(segments).bit_length()]
            constants = [table, segments]
        if (starts := row_starts(layer.node)) is not None:
            constants.append(starts)
        return Call(kernel, params, constants, overlaps=in_place(layer))

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        a, p, _, q = np.array(node.attrs.get("units", _PLAIN)).T
        reads_unsigned = inputs[0] and min(a.min(), p.min()) >= 0
        return stays_non_negative(node.attrs["steps"], reads_unsigned) and q.max() <= 0

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for dtypes in product(QUANTIZED_DTYPES, repeat=2):
            shape = (LONG_ROW,) if dtypes[0] == dtypes[1] else random_shape(rng)
            x, dtype = random_type(rng, shape, dtypes[0]), dtypes[1]
            name = pick(rng, list(FUNCTIONS))
            steps = [[name, *np.sort(rng.uniform(0.1, 2, argument_count(name))).tolist()]]
            steps += [["affine", rng.normal(), rng.normal()]] * between(rng, 0, 1)
            points = dequantize_values(np.linspace(*integer_range(x.dtype), 50), x.exponent)
            values = np.abs(evaluate(steps, points, within_domains=True))
            typical = np.quantile(np.nan_to_num(values).clip(2**-4, 2**12), 0.9)
            # An output that spans few steps keeps an interpolated table, and so the case, small.
            spare_bits = between(rng, 3, 5) if dtypes == ("int16", "int16") else 0
            exponent = int(covering_exponent(typical, dtype)) + spare_bits
            layer = self.case(rng, [x], dtype, exponent, steps=steps)
            yield to_even(layer) if dtype == "uint8" else replace(layer, rounding="half_up")
        for dtypes in product(("int8", "int16"), repeat=2):
            x = random_type(rng, (between(rng, 3, 6), pick(rng, [6, 11])), dtypes[0])
            params = {"rows": rng.permutation(x.shape[1]).astype(np.uint8) % 2}
            exponent = int(covering_exponent(16, dtypes[1])) + 4 * (dtypes[1] == "int16")
            attrs = {"steps": [["hard_swish"]], "units": [*_PLAIN, [0.25, 0.5, 0.5, 1]]}
            layer = self.case(rng, [x], dtypes[1], exponent, params, **attrs)
            yield replace(layer, rounding="half_up")
        x = TensorType((37,), "int16", -12)
        yield to_even(self.case(rng, [x], "int16", -6, steps=[["hard_swish"]]))


OPERATORS = [Table()]
