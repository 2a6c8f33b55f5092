"""Quantized .tflite files, free axes and refusals."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

import edgedl
from benchmarks.models import load_samples
from edgedl.core.numerics import sqnr
from edgedl.errors import InputError
from edgedl.importers import import_float
from tests.formats.tflite_writer import (
    Tflite,
    quantized_network,
    random_inputs,
    run_float,
    run_litert,
)


@pytest.mark.parametrize("float_edges", [False, True])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_a_quantized_file_runs_on_real_values_without_calibration(tmp_path, dtype, float_edges):
    path = quantized_network(dtype, float_edges).save(tmp_path)
    graph = import_float(path)
    inputs = random_inputs(graph, 20)
    ((name, expected),) = run_litert(path, inputs).items()
    assert [node.op for node in graph.nodes] == ["convert", "conv", "reshape", "dense"]
    assert set(graph.statistics) >= set(graph.types)
    assert sqnr(expected, run_float(graph, inputs)[name]) > 30
    assert sqnr(expected, edgedl.quantize_model(path, None).run(inputs)) > 25


@pytest.mark.parametrize(
    ("scale", "zero", "bounds"),
    [
        (6 / 255, -128, {"min": 0, "max": 6}),
        (9 / 255, -128, {"min": 0, "max": 9}),
        (2 / 255, -1, {"min": -1, "max": 1}),
        (9 / 255, -100, {"min": -0.99, "max": 8.01}),
    ],
)
def test_a_layer_saturates_where_its_range_ends(tmp_path, scale, zero, bounds):
    m = Tflite()
    weights = m.constant(np.ones((2, 3), np.int8), scale=1.0)
    result = m.tensor((1, 2), "int8", scale, zero)
    m.op("FULLY_CONNECTED", [m.input(1, 3, dtype="int8", scale=0.1), weights], results=[result])
    assert import_float(m.save(tmp_path)).nodes[-1].attrs == pytest.approx(bounds, abs=0.01)


def test_ranges_that_start_at_zero_do_not_hide_a_layer_norm(tmp_path):
    m = Tflite()

    def op(kind, inputs, *options, zero=0, **fields):
        return m.op(kind, inputs, *options, results=[m.tensor((1,), "int8", 0.05, zero)], **fields)

    x, axis = m.input(1, 3, 8, dtype="int8", scale=0.05), m.ints([-1])
    gamma, beta = (m.constant(m.rng.integers(1, 99, 8, np.int8), scale=0.01) for _ in range(2))
    mean = op("MEAN", [x, axis], "Reducer", keepDims=True)
    squares = op("SQUARED_DIFFERENCE", [x, mean], zero=-128)
    variance = op("MEAN", [squares, axis], "Reducer", keepDims=True, zero=-128)
    variance = op("ADD", [variance, m.constant(np.array(1, np.int8), scale=1e-3)], zero=-128)
    gain = op("MUL", [op("RSQRT", [variance], zero=-128), gamma], zero=-128)
    op("ADD", [op("MUL", [x, gain]), op("SUB", [beta, op("MUL", [mean, gain])])])
    assert [node.op for node in import_float(m.save(tmp_path)).nodes] == [
        "convert",
        "layer_norm",
        "convert",
    ]


@pytest.mark.parametrize("bits", [4, 8])
def test_hybrid_weights_are_dequantized(tmp_path, bits):
    m = Tflite()
    stored, scales = m.rng.integers(-7, 8, (3, 8), np.int8), np.float32([0.5, 0.25, 2])
    packed = stored if bits == 8 else stored[:, ::2] & 15 | stored[:, 1::2] << 4
    weights = m.constant(packed, shape=(3, 8), dtype=f"int{bits}", scale=scales)
    m.op("FULLY_CONNECTED", [m.input(1, 8), weights, -1], "FullyConnected")
    graph = import_float(m.save(tmp_path))
    assert np.array_equal(graph.nodes[0].params["weights"], stored * scales[:, None])
    assert not graph.statistics


def test_weights_may_follow_the_flatbuffer(tmp_path):
    m = Tflite()
    m.op("FULLY_CONNECTED", [m.input(1, 2), m.weights(1, 2)])
    buffer = m.model.buffers[-1]
    buffer.data, buffer.offset, buffer.size = None, 4096, 8
    (tmp_path / "m.tflite").write_bytes(m.content().ljust(4096) + np.float32([3, 4]).tobytes())
    assert import_float(tmp_path / "m.tflite").nodes[0].params["weights"].tolist() == [[3, 4]]


def test_free_axes_need_a_shape(tmp_path):
    m = Tflite()
    m.op("TANH", [m.input(-1, -1, 3)])
    path = m.save(tmp_path)
    assert import_float(path, {"t0": (7, 3)}).outputs[0].shape == (1, 7, 3)
    for given, cause in (
        ({}, "t0=1,SIZE,3"),
        ({"t0": (7, 4)}, "gives"),
        ({"x": (1,)}, "names 'x'"),
    ):
        with pytest.raises(InputError, match=cause):
            import_float(path, given)


def test_all_that_cannot_run_is_listed_at_once(tmp_path):
    m = Tflite()
    x = m.op("BIDIRECTIONAL_SEQUENCE_LSTM", [m.input(1, 4, 3)], results=[m.tensor((1, 4, 3))])
    x = m.op("POW", [m.op("TANH", [x]), x])
    m.op("CUSTOM", [x])
    m.model.operatorCodes[-1].customCode = "Detect"
    with pytest.raises(InputError) as refusal:
        import_float(m.save(tmp_path))
    heading, lstm, power, custom = str(refusal.value).splitlines()
    assert "3 of its nodes" in heading
    assert "'t1' (BIDIRECTIONAL_SEQUENCE_LSTM): of the recurrent" in lstm
    assert "(POW): its exponent must be constant" in power
    assert "Detect" in custom


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "m.tflite").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="not a TensorFlow Lite model"):
        import_float(tmp_path / "m.tflite")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["float", "int8"])
@pytest.mark.parametrize("name", ["ad01", "kws", "resnet8", "vww"])
def test_mlperf_tiny_models_agree_with_litert(shared, name, kind):
    path, x = shared / "models" / f"{name}_{kind}.tflite", load_samples(name, "eval")
    actual = edgedl.quantize_model(path, load_samples(name, "calib")).run(x)
    (expected,) = run_litert(path, {"x": x}, OpResolverType.AUTO).values()
    if name == "ad01":
        assert sqnr(expected, actual) >= 28
    else:
        assert np.mean(expected.argmax(1) == actual.argmax(1)) >= 0.96


@pytest.mark.parametrize("unset", ["builtinCode", "deprecatedBuiltinCode"])
def test_an_operator_may_be_named_in_either_field(tmp_path, unset):
    m = Tflite()
    m.op("MUL", [m.input(1, 3), m.input(1, 3)])
    setattr(m.model.operatorCodes[0], unset, 0)
    assert [node.op for node in import_float(m.save(tmp_path)).nodes] == ["mul"]


def test_zero_padding_goes_into_the_convolution(tmp_path):
    m = Tflite()
    x = m.op("PAD", [m.input(1, 4, 4, 2), m.ints([[0, 0], [1, 2], [0, 1], [0, 0]])])
    m.op(
        "CONV_2D",
        [x, m.weights(3, 3, 3, 2), m.weights(3)],
        "Conv2D",
        padding=1,
        strideH=1,
        strideW=1,
    )
    (conv,) = import_float(m.save(tmp_path)).nodes
    assert conv.attrs["pads"] == [1, 0, 2, 1]


def test_a_quantized_variable_slides_without_a_clamp(tmp_path):
    m, kind = Tflite(), {"dtype": "int8", "scale": 0.1}
    x = m.input(1, 2, **kind)
    variable = m.op("VAR_HANDLE", [], "VarHandle", [m.tensor((), "resource")], sharedName="v")
    old = m.op("READ_VARIABLE", [variable], results=[m.tensor((1, 6), **kind)])
    window = m.op("CONCATENATION", [old, x], "Concatenation", [m.tensor((1, 8), **kind)], axis=1)
    new = m.op(
        "SLICE", [window, m.ints([0, 2]), m.ints([1, 6])], results=[m.tensor((1, 6), **kind)]
    )
    m.op("ASSIGN_VARIABLE", [variable, new])
    m.graph.operators[-1].outputs = []
    m.op("TANH", [window], results=[m.tensor((1, 8), "int8", 1 / 128)])
    assert [node.op for node in import_float(m.save(tmp_path)).nodes] == [
        "convert",
        "slide",
        "table",
    ]
