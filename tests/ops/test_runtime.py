"""The C++ kernels against the NumPy reference."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from edgedl.compiler import compile_graph
from edgedl.core.graph import Graph, Layer, Node, TensorType
from edgedl.core.numerics import QUANTIZED_DTYPES, ROUNDINGS
from edgedl.core.targets import CHIPS, PORTABLE
from edgedl.host.runner import HOST, Runner
from edgedl.ops import all_operators
from edgedl.ops.recurrent import CELLS
from edgedl.ops.sampling import between, covering, edge_values, random_type

RUNNABLE = [*CHIPS.values(), PORTABLE, HOST]


def assert_runs_exactly(layer, rng, samples=4):
    assert_exact_for(layer, [edge_values(rng, kind, samples) for kind in layer.inputs])


def assert_exact_for(layer, inputs):
    operator, graph = all_operators()[layer.node.op], Graph.of_layer(layer)
    expected = operator.exact(layer, inputs)
    assert [(a.shape[1:], a.dtype) for a in expected] == [(k.shape, k.dtype) for k in layer.outputs]
    images = {image.data: image for image in (compile_graph(graph, t) for t in RUNNABLE)}
    for image in images.values():
        actual = Runner(graph, image).run(dict(zip(layer.node.inputs, inputs, strict=True)))
        assert [a.tobytes() for a in actual] == [a.tobytes() for a in expected], (
            image.target.name,
            layer,
        )


@pytest.mark.parametrize(
    "seeds", [range(8), pytest.param(range(8, 32), marks=pytest.mark.slow)], ids=["few", "many"]
)
@pytest.mark.parametrize("name", all_operators())
def test_runtime_equals_reference(name, seeds):
    for rng in map(np.random.default_rng, seeds):
        for layer in all_operators()[name].cases(rng):
            assert_runs_exactly(layer, rng)


IMAGE = (1, 40, 37, 43)
NORM = {"scale": np.linspace(-2, 2, 43), "bias": np.ones(43)}


@pytest.mark.parametrize(
    ("name", "shapes", "attrs"),
    [
        ("add", [IMAGE, IMAGE], {}),
        ("mul", [IMAGE, (1, 1, 1, 43)], {}),
        ("div", [(1, 1, 1, 1), IMAGE], {}),
        ("prelu", [IMAGE, (1, 40, 37, 1)], {}),
        ("convert", [IMAGE], {"min": -1.0}),
        ("table", [IMAGE], {"steps": [["tanh"]]}),
        ("softmax", [IMAGE], {"axis": 1}),
        ("log_softmax", [IMAGE], {"axis": 3}),
        ("layer_norm", [IMAGE], {"axis": 3, "epsilon": 1e-5, "params": NORM}),
        ("max_pool", [IMAGE], {"kernel": [3, 3], "pads": [2, 2, 2, 2], "dilations": [1, 2]}),
        ("average_pool", [(2, 9, 9, 43)], {"kernel": [3, 2], "pads": [4, 1, 4, 1]}),
        ("average_pool", [IMAGE], {"kernel": [2, 2], "strides": [2, 2], "ceil_mode": 1}),
        ("average_pool", [(1, 256, 256, 1)], {"kernel": [256, 256]}),
        ("reduce_max", [(5000, 9)], {"axes": [0]}),
        ("reduce_mean", [(1, 300, 300, 2)], {"axes": [1, 2]}),
        ("reduce_min", [(3, 2, 1500, 27)], {"axes": [0, 2]}),
        ("matmul", [(2, 600), (600, 21)], {}),
        ("pad", [(2, 3)], {"before": [7, 9], "after": [4, 8], "mode": "reflect"}),
    ],
)
def test_large_layers_in_every_pair_of_types(name, shapes, attrs):
    """These take several pieces, and their outputs overwrite their inputs."""
    rng, operator = np.random.default_rng(0), all_operators()[name]
    for from_dtype, to_dtype in product(QUANTIZED_DTYPES, repeat=2):
        inputs = [TensorType(shape, from_dtype, covering(2, from_dtype)) for shape in shapes]
        if from_dtype == to_dtype or not operator.keeps_type:
            exponent = covering(7 if name == "matmul" else 2, to_dtype)
            assert_runs_exactly(operator.case(rng, inputs, to_dtype, exponent, **attrs), rng, 1)


@pytest.mark.parametrize("name", ["max_pool", "average_pool"])
def test_pools_of_any_window_in_one_pass_or_two(name):
    operator, in_passes = all_operators()[name], []
    for rng in map(np.random.default_rng, range(90)):
        kernel, dilations = rng.integers(1, 6, 2), rng.integers(1, 3, 2)
        size = (kernel - 1) * dilations + rng.integers(2, 7, 2)
        x = random_type(
            rng, (between(rng, 1, 2), *size.tolist(), int(rng.choice([1, 3, 8, 16, 19])))
        )
        attrs = {
            "kernel": kernel.tolist(),
            "strides": [between(rng, 1, 3), max(between(rng, -2, 3), 1)],
            "dilations": dilations.tolist(),
            "pads": rng.integers(
                np.tile(kernel, 2) + 4 * (name == "average_pool") * between(rng, 0, 1)
            ).tolist(),
            "ceil_mode": between(rng, 0, 1),
        }
        output = x.dtype, x.exponent
        if name == "average_pool":
            attrs["count_pads"] = between(rng, 0, 1)
            output = str(rng.choice(QUANTIZED_DTYPES)), x.exponent + round(rng.normal(0, 5))
        layer = operator.case(rng, [x], *output, **attrs)
        in_passes.append(operator.lower(layer).scratch_bytes > 0)
        assert_runs_exactly(layer, rng)
    assert 20 < sum(in_passes) < 70


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("step", [2**-7, 2**-8, 2**-20])
def test_resize_of_int16_at_and_beside_ties(step, rounding):
    rng, x = np.random.default_rng(0), TensorType((1, 2, 2, 203), "int16", -8)
    places = [0, step, 0.5 - step, 0.5, 0.5 + step, 1 - step, 1, *(rng.random(3) // step * step)]
    places = [float(place) for place in places]
    layer = all_operators()["resize"].case(rng, [x], "int16", -8, rows=places, columns=places)
    assert_runs_exactly(replace(layer, rounding=rounding), rng)


@pytest.mark.parametrize("length", [1, 2, 3, 1024, 1025, 2048, 65535, 65536, 200_000])
def test_softmax_of_nearly_equal_values_whose_total_is_large(length):
    rng, x = np.random.default_rng(0), TensorType((1, length), "int8", -24)
    layer = all_operators()["softmax"].case(rng, [x], "int16", -13 - length.bit_length(), axis=1)
    assert_runs_exactly(layer, rng, samples=2)


@pytest.mark.parametrize("dtype", QUANTIZED_DTYPES)
@pytest.mark.parametrize("finer", [-4, 0, 3, 11])
def test_log_softmax_estimates_never_change_a_result(dtype, finer):
    rng, exponent = np.random.default_rng(0), -13 if finer < 11 else -4
    operator = all_operators()["log_softmax"]
    for length, spread in product((2, 40), (0.1, 1)):
        x = TensorType((20_000 // length, length), dtype, exponent - finer)
        layer = operator.case(rng, [x], "int16", exponent, axis=1)
        lines = (rng.random((1, *x.shape)) * np.iinfo(dtype).max * spread).astype(dtype)
        assert_exact_for(replace(layer, rounding="half_up"), [lines])


@pytest.mark.parametrize("dtype", QUANTIZED_DTYPES)
def test_resize_of_rows_that_take_turns_in_the_scratch(dtype):
    for rng in map(np.random.default_rng, range(12)):
        x = TensorType((2, 3, between(rng, 1, 40), int(rng.choice([1, 7, 50, 130]))), dtype, -5)
        columns = rng.uniform(0, x.shape[2] - 1, 60)
        columns = [*np.sort(columns[:50]).tolist(), *columns[50:].tolist(), x.shape[2] - 1]
        places = {"rows": [0.77, 2, 1 - 2**-30], "columns": columns}
        assert_runs_exactly(all_operators()["resize"].case(rng, [x], dtype, -5, **places), rng)


def test_means_of_every_sum_near_the_ends_of_32_bits():
    """A reciprocal serves only the lower sums of a large window."""
    rng, mean = np.random.default_rng(0), all_operators()["reduce_mean"]
    for taps, shift, rounding in product((255, 257, 2047), (-3, 0, 3), ROUNDINGS):
        x = TensorType((taps, 200), "int16", 0)
        layer = replace(mean.case(rng, [x], "int16", shift, axes=[0]), rounding=rounding)
        values = np.linspace(-32768, 32766, 200) + (rng.random((1, *x.shape)) < 0.5)
        assert_exact_for(layer, [values.astype(np.int16)])


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("cell", CELLS)
def test_recurrences_of_several_blocks_and_long_rows(cell, dtype):
    operator = all_operators()["recurrent"]
    for units, size in [(21, 0.2), (21, 3e4), (531, 0.05), (531, 1e-5)]:
        rng, rows = np.random.default_rng(units), len(CELLS[cell]) * units
        weights, bias = rng.choice([-size, size], (rows, units)), rng.normal(0, size, rows)
        weights[:5] = size
        inputs = [TensorType((1, 2, rows), "int16", -12), TensorType((1, units), "int16", -15)]
        params = {"weights": np.float32(weights), "bias": np.float32(bias)}
        attrs = {"cell": cell, "activation": "tanh", "reverse": 0}
        node = Node("recurrent", "", ["x", "h"], ["y"], attrs, params)
        layer = Layer(node, inputs, [TensorType((1, 2, units), "int16", -15)], "half_up")
        assert_runs_exactly(replace(layer, node=operator.quantize(layer, dtype)), rng, 2)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_32_bit_totals_at_every_shift(rounding):
    rng, added = np.random.default_rng(0), TensorType((200,), "int16", 0)
    for shift in range(-34, 66):
        total = TensorType((200,), "int32", -shift)
        for name, inputs in [("accumulate", [total, added, added]), ("convert", [total])]:
            layer = all_operators()[name].case(rng, inputs, "int32", 0)
            assert_runs_exactly(replace(layer, rounding=rounding), rng, 1)


def test_float_inputs_that_are_not_numbers_convert_alike():
    rng, odd = np.random.default_rng(0), np.float32([[np.nan, np.inf, -np.inf, -0.0, 1e-45, 3e38]])
    layer = all_operators()["convert"].case(rng, [TensorType((6,))], "int8", -3)
    graph = Graph.of_layer(layer)
    (actual,) = Runner(graph, compile_graph(graph, PORTABLE)).run({"x0": odd})
    (expected,) = all_operators()["convert"].exact(layer, [odd])
    assert actual.tolist() == expected.tolist() == [[0, 127, -128, 0, 0, 127]]


@pytest.mark.parametrize("depth, shift", [(2, 15), (2, 17), (3, 0), (32767, 31), (32768, 33)])
def test_wide_matmul_tiles_at_the_ends_of_their_range(depth, shift):
    operator, ends = all_operators()["matmul"], np.array([-32768, 32767, -1, 1], np.int16)
    a, b = TensorType((4, depth), "int16", -20), TensorType((depth, 4), "int16", -20)
    layer = operator.case(np.random.default_rng(0), [a, b], "int16", shift - 40)
    layer = replace(layer, rounding="half_up")
    inputs = [np.repeat(ends[None, :, None], depth, 2), np.repeat(ends[None, None], depth, 1)]
    graph = Graph.of_layer(layer)
    image = compile_graph(graph, PORTABLE)
    assert image.steps[0].call.kernel == "matmul_tile_wide"
    (actual,) = Runner(graph, image).run(dict(zip(layer.node.inputs, inputs, strict=True)))
    assert np.array_equal(actual, operator.exact(layer, inputs)[0])
