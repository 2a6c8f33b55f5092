"""The exact references against the float ones, and against arithmetic on fractions."""

import math
import operator
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from edgedl.core.graph import TensorType
from edgedl.core.numerics import QUANTIZED_DTYPES, ROUNDINGS, dequantize_values, integer_range
from edgedl.ops import all_operators
from edgedl.ops.base import stored_bounds
from edgedl.ops.sampling import between, edge_values, pick

OPERATORS = all_operators()
# In the output's last bits, for operators that approximate. The others only round.
TOLERANCES = {
    "table": 1.0,
    "resize": 0.65,
    "layer_norm": 0.55,
    "recurrent": 4,
    "accumulate": 1,
    "frame": 2.1,
    "log_sum": 0.53,
    "log_mel": 0.6,
    "micro_bands": 500,  # of 2^20: its FFT has 16 bits, and the gains multiply their errors
}


def float_node(layer):
    """The node whose real parameters are just what the stored ones stand for."""
    params, x = dict(layer.node.params), layer.input
    if "scales" in params:
        weights = params["weights"] * params["scales"][:, None].astype(np.int64)
        weights = dequantize_values(weights, params["exponents"][0])
        return replace(layer.node, params={"weights": weights, "bias": params["bias"] / 2**16})
    if "weights" in params:
        exponents = params.pop("exponents")
        params["weights"] = dequantize_values(params["weights"].T, exponents).T
        params["bias"] = dequantize_values(params["bias"], exponents + x.exponent)
    if "factors" in params:
        params["factors"] = dequantize_values(params["factors"].T, params.pop("exponents")).T
    if "fill" in params:
        params["fill"] = dequantize_values(params["fill"], x.exponent)
    if "exponent" in params:
        exponent = params.pop("exponent")
        params = {name: dequantize_values(array, exponent) for name, array in params.items()}
    return replace(layer.node, params=params)


def error_of(layer, stored):
    """How far the exact results are from the float ones, in last bits, where those are numbers."""
    chosen = OPERATORS[layer.node.op]
    real = [dequantize_values(x, k.exponent) for x, k in zip(stored, layer.inputs, strict=True)]
    real = stored if layer.node.op == "integer" else real  # float32 would round them
    wanted, exact = chosen.real(float_node(layer), real), chosen.exact(layer, stored)
    assert wanted[0].dtype == (chosen.output_dtype(layer.node, 0) or "float32")
    return max(distance(*output) for output in zip(wanted, exact, layer.outputs, strict=True))


def distance(wanted, exact, y):
    assert wanted.shape == exact.shape == (len(exact), *y.shape)
    wanted = np.ldexp(wanted.astype(np.float64), -y.exponent)
    if y.dtype != "float32":
        wanted = wanted.clip(*integer_range(y.dtype))
    # float32 itself is good for 24 bits.
    return np.max(
        np.abs(exact - wanted) - np.abs(wanted) * 2**-22, where=wanted == wanted, initial=0
    )


@pytest.mark.parametrize("name", OPERATORS)
def test_exact_is_real_rounded(name):
    for rng in map(np.random.default_rng, range(8)):
        for layer in OPERATORS[name].cases(rng):
            stored = [edge_values(rng, kind, 8) for kind in layer.inputs]
            tolerance = 0 if layer.output.dtype == "float32" else TOLERANCES.get(name, 0.52)
            assert error_of(layer, stored) <= tolerance, layer


@pytest.mark.parametrize("name", OPERATORS)
def test_never_negative_holds(name):
    for rng in map(np.random.default_rng, range(4)):
        for layer in OPERATORS[name].cases(rng):
            signs = [bool(rng.random() < 0.6) for _ in layer.inputs]
            if OPERATORS[name].never_negative(layer.node, signs):
                values = [rng.normal(0, 3, (4, *kind.shape)).astype("f4") for kind in layer.inputs]
                values = [abs(x) if sign else x for x, sign in zip(values, signs, strict=True)]
                assert not (OPERATORS[name].real(float_node(layer), values)[0] < 0).any(), layer


def nearest(value, layer):
    value /= Fraction(2) ** layer.output.exponent
    rounded = math.floor(value + Fraction(1, 2)) if layer.rounding == "half_up" else round(value)
    low, high = stored_bounds(layer)
    return min(max(rounded, low), high)


def fractions(stored, kind):
    return [value * Fraction(2) ** kind.exponent for value in stored.ravel().tolist()]


def any_type(rng, spread, shape):
    return TensorType(shape, pick(rng, QUANTIZED_DTYPES), between(rng, -spread, spread))


ON_FRACTIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "min": min,
    "max": max,
    "div": lambda a, b: a / b if b else a * 2**500,
    "prelu": lambda a, b: a if a >= 0 else a * b,
}


@pytest.mark.parametrize("spread", [2, 20, 120])
@pytest.mark.parametrize("name", ON_FRACTIONS)
def test_arithmetic_rounds_the_true_result_once(name, spread):
    rng = np.random.default_rng(spread)
    for _ in range(60):
        a, b, y = (any_type(rng, spread, (40,)) for _ in range(3))
        # At one bit above an input, half of its values are ties for the other input to break.
        exponent = pick(rng, [y.exponent, a.exponent + 1])
        layer = OPERATORS[name].case(rng, [a, b], y.dtype, exponent)
        layer = replace(layer, rounding=pick(rng, ROUNDINGS))
        stored = [edge_values(rng, kind, 1) for kind in (a, b)]
        true = map(ON_FRACTIONS[name], *map(fractions, stored, (a, b)))
        (exact,) = OPERATORS[name].exact(layer, stored)
        assert exact[0].tolist() == [nearest(value, layer) for value in true], layer


@pytest.mark.parametrize("spread", [2, 20, 120])
def test_a_mean_rounds_the_true_result_once(spread):
    rng = np.random.default_rng(spread)
    for _ in range(100):
        x, y = (any_type(rng, spread, (between(rng, 1, 12),)) for _ in range(2))
        layer = OPERATORS["reduce_mean"].case(rng, [x], y.dtype, y.exponent, axes=[0])
        stored = edge_values(rng, x, 10)
        (exact,) = OPERATORS["reduce_mean"].exact(layer, [stored])
        true = [sum(fractions(row, x)) / x.size for row in stored]
        assert exact.ravel().tolist() == [nearest(value, layer) for value in true], layer


@pytest.mark.parametrize("exponent", [-120, -20, -12, -9, -4, 0, 20])
@pytest.mark.parametrize(
    ("name", "length", "output_exponent"),
    [("softmax", 10, -15), ("softmax", 1000, -21), ("log_softmax", 1000, -11)],
)
def test_softmax_keeps_16_bits_at_any_exponent(name, length, output_exponent, exponent):
    rng = np.random.default_rng(length)
    x = TensorType((length,), "int16", exponent)
    layer = OPERATORS[name].case(rng, [x], "int16", output_exponent, axis=0)
    assert error_of(layer, [edge_values(rng, x, 20)]) < 0.52
    assert sum(array.nbytes for array in layer.node.params.values()) <= 256


@pytest.mark.parametrize("length", [2, 768, 1 << 16])
@pytest.mark.parametrize("spread", [2, 30_000])
def test_layer_norm_keeps_16_bits_on_flat_and_long_rows(length, spread):
    rng = np.random.default_rng(length)
    params = {"scale": np.ones(length, "f4"), "bias": np.zeros(length, "f4")}
    x = TensorType((length,), "int16", -10)
    layer = OPERATORS["layer_norm"].case(rng, [x], "int16", -13, params, axis=0, epsilon=1e-6)
    stored = 32_000 - rng.integers(0, 2 * spread, (3, length))
    assert error_of(layer, [stored.astype(np.int16)]) < 0.52


EVERY_INT16 = np.arange(-32768, 32768, dtype=np.int16)[None]


def table_layer(steps, exponent, output_exponent):
    x = TensorType((65536,), "int16", exponent)
    return OPERATORS["table"].case(
        np.random.default_rng(0), [x], "int16", output_exponent, steps=steps
    )


@pytest.mark.parametrize(
    ("step", "exponent", "output_exponent", "most_bytes"),
    [
        (["sigmoid"], -12, -15, 1200),
        (["tanh"], -8, -15, 3200),
        (["gelu"], -12, -12, 900),
        (["hard_swish"], -11, -11, 400),
        (["leaky_relu", 0.1], -11, -11, 64),
        (["clip", -0.123, 4.567], -12, -12, 2000),
        (["exp"], -12, -6, 2000),
        (["log"], -10, -12, 2600),
        (["sqrt"], -10, -12, 2600),
        (["rsqrt"], -12, -9, 2600),
        (["reciprocal"], -12, -8, 4000),
    ],
)
def test_int16_tables_are_close_and_small(step, exponent, output_exponent, most_bytes):
    layer = table_layer([step], exponent, output_exponent)
    assert error_of(layer, [EVERY_INT16]) <= TOLERANCES["table"]
    assert layer.node.params["table"].nbytes + 4 * layer.node.params["shifts"].size <= most_bytes


@pytest.mark.parametrize(
    ("step", "at_zero", "below_zero"),
    [(["log"], -32768, -32768), (["sqrt"], 0, 0), (["rsqrt"], 32767, 32767), (["pow", 1.5], 0, 0)],
)
def test_tables_are_defined_outside_a_domain(step, at_zero, below_zero):
    (y,) = OPERATORS["table"].exact(table_layer([step], -10, -10), [EVERY_INT16])[0]
    assert y[32768] == at_zero
    assert (y[:32768] == below_zero).all()


def test_a_ready_made_table_is_evenly_spaced():
    layer = table_layer([], 0, 0)
    node = replace(layer.node, params={"table": np.array([-100, 0, 32767], np.int16)})
    (y,) = OPERATORS["table"].exact(replace(layer, node=node, rounding="half_up"), [EVERY_INT16])[0]
    assert y[[0, 16384, 32768, 49152]].tolist() == [-100, -50, 0, 16384]


def test_a_table_too_steep_for_its_tolerance_stays_within_8_kb():
    layer = table_layer([["pow", 2.0], ["log"], ["abs"], ["log"], ["abs"], ["log"]], -13, -14)
    assert 4096 < layer.node.params["table"].nbytes <= 8192
    assert error_of(layer, [EVERY_INT16]) > TOLERANCES["table"]
