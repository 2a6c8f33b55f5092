"""Each of ESP-DL's operations, against test values that are worked out here from real numbers."""

import math

import numpy as np
import pytest

import edgedl
from edgedl.core.numerics import dequantize_values
from edgedl.model import graph_of
from tests.formats.espdl_writer import Espdl, convolution, packed, stored

TARGETS = ["esp32c3", "esp32s3", "esp32p4"]
WIDTHS = ["int8", "int16"]


@pytest.fixture
def check(tmp_path):
    """Runs the file on its test inputs. The tolerance is in last bits, or real for float32."""

    def run(m, target="esp32s3", tolerance=0):
        model = edgedl.load(m.save(tmp_path), target=target)
        assert len(graph_of(model).examples) == len(m.inputs + m.outputs)
        results = model.run({name: dequantize_values(*m.values[name]) for name in m.inputs})
        for name in m.outputs:
            actual = results[name] if len(m.outputs) > 1 else results
            expected, exponent = m.values[name]
            assert actual.shape == expected.shape
            assert np.abs(actual / 2.0**exponent - expected).max() <= tolerance

    return run


@pytest.mark.parametrize("is_depthwise", [False, True])
@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("target", TARGETS)
def test_convolutions_in_each_layout(check, target, dtype, is_depthwise):
    check(convolution(target, dtype, is_depthwise, per_channel=target == "esp32p4"), target)


def test_the_first_container(check):
    check(convolution("esp32s3", version=1))
    m = Espdl(version=1)
    x = m.random((1, 9))
    m.op("Clip", [m.input(x, -4), "", m.constant(np.int8([5]), -3)], x.clip(max=10), -4)
    check(m)


def test_one_dimensional_layers(check):
    m = Espdl()
    x, weights = m.random((1, 9, 2)), m.random((3, 2, 2), shrink=4)
    sums = x[:, :-2].astype(int) @ weights[:, 0].T + x[:, 2:].astype(int) @ weights[:, 1].T
    y = stored(sums, 4, "int8")
    filters = m.constant(weights.reshape(2, 2, 3), 0, "NWC")
    v = m.op("Conv", [m.input(x, 0), filters], y, 4, dilations=[2])
    m.op("MaxPool", [v], y[:, :6].reshape(1, 3, 2, 3).max(2), 4, kernel_shape=[2], strides=[2])
    check(m, "esp32")


@pytest.mark.parametrize("form", ["Gemm", "constant", "stack", "computed"])
@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("target", TARGETS)
def test_matrix_products(check, target, dtype, form):
    m = Espdl()
    stack = (2,) if form in ("stack", "computed") else ()
    a, b = m.random((1, *stack, 3, 5), dtype), m.random((*stack, 5, 19), dtype)
    exponent = 8 * a.itemsize - 9
    y = stored((a.astype(float) @ b).clip(0) * 2.0**-9, exponent, dtype, target)
    flats, layouts = zip(
        *(packed(matrix.T, target) for matrix in b.reshape(-1, 5, 19)), strict=True
    )
    b = np.stack(flats).reshape((1, 1, 5, 19) if form == "Gemm" else b.shape)
    second = m.input(b, -4) if form == "computed" else m.constant(b, -4, layouts[0])
    kind = "Gemm" if form == "Gemm" else "MatMul"
    m.op(kind, [m.input(a, -5), second], y, exponent, activation="Relu")
    check(m, target)


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _pooled(x):
    return np.pad(x, ((0, 0), (1, 1), (0, 0), (0, 0))).reshape(1, 3, 2, 3, 2, 4).mean((2, 4))


def _spread(x):
    spread = np.zeros((1, 8, 16, 4))
    spread[:, :7:2, ::3] = x
    return spread


def _normalised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def _halved(x):
    return x.reshape(1, 2, 2, 3, 2, 4)


NEAREST = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
SLOPES = np.int8([-3, 1, 5, 16])
erf = np.vectorize(math.erf)
# The inputs after the first, which is [1, 4, 6, 4]; the attributes; the real result.
# An array among the inputs is a constant at exponent -4.
EXACT = [
    ("Add", [SLOPES], {}, lambda x: x + SLOPES / 16),
    ("Sub", [SLOPES], {}, lambda x: x - SLOPES / 16),
    ("Mul", [SLOPES], {}, lambda x: x * SLOPES / 16),
    ("Div", [SLOPES], {}, lambda x: x * 16 / SLOPES),
    ("Min", [SLOPES], {}, lambda x: np.minimum(x, SLOPES / 16)),
    ("Max", [SLOPES], {}, lambda x: np.maximum(x, SLOPES / 16)),
    ("PRelu", [SLOPES.reshape(4, 1, 1)], {}, lambda x: np.where(x < 0, x * SLOPES / 16, x)),
    ("Relu", [], {}, lambda x: x.clip(0)),
    ("Clip", [np.int8([-8]), np.int8([24])], {}, lambda x: x.clip(-0.5, 1.5)),
    ("RequantizeLinear", [], {}, lambda x: x),
    ("AveragePool", [], {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}, _pooled),
    ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 2]}, lambda x: _halved(x).max((2, 4))),
    ("GlobalAveragePool", [], {}, lambda x: x.mean((1, 2), keepdims=True)),
    ("GlobalMaxPool", [], {}, lambda x: x.max((1, 2), keepdims=True)),
    ("ReduceMean", [[1]], {"keepdims": 0}, lambda x: x.mean(1)),
    ("ReduceSum", [[-1]], {}, lambda x: x.sum(-1, keepdims=True)),
    ("ReduceMax", [], {"axes": [2]}, lambda x: x.max(2, keepdims=True)),
    ("ReduceMin", [], {}, lambda x: x.min(keepdims=True)),
    ("Reshape", [[0, -1, 8]], {}, lambda x: x.reshape(1, 12, 8)),
    ("Flatten", [], {"axis": -1}, lambda x: x.reshape(24, 4)),
    ("Squeeze", [], {}, lambda x: x[0]),
    ("Unsqueeze", [[-1, 1]], {}, lambda x: x[:, None, ..., None]),
    ("Transpose", [], {"perm": [0, 1, -1, -2]}, lambda x: x.swapaxes(2, 3)),
    ("Slice", [[-1, 1], [-99, 99], [2, 1], [-2, 1]], {}, lambda x: x[:, 1:, ::-2]),
    ("Split", [[1, 5]], {"axis": 2}, lambda x: [x[:, :, :1], x[:, :, 1:]]),
    ("Split", [], {"axis": -1}, lambda x: [x[..., :2], x[..., 2:]]),
    ("Concat", ["v0"], {"axis": -2}, lambda x: np.concatenate([x, x], 2)),
    ("Gather", [[3, -4]], {"axis": 1}, lambda x: x[:, [3, 0]]),
    ("Pad", [[0, 1, 0, 0, 0, 0, 2, 0], np.int8([8])], {},
     lambda x: np.pad(x, ((0, 0), (1, 0), (0, 2), (0, 0)), constant_values=0.5)),
    ("Pad", [[0, 1, 0, 0, 0, 0, 2, 0]], {"mode": "reflect"},
     lambda x: np.pad(x, ((0, 0), (1, 0), (0, 2), (0, 0)), "reflect")),
    ("Resize", ["", np.float32([1, 1, 2, 3])], NEAREST, lambda x: x.repeat(2, 1).repeat(3, 2)),
    ("InsertZeros", [], {"stride": [2, 3], "output_padding": [1, 0]}, _spread),
    ("SpaceToDepth", [], {"blocksize": 2},
     lambda x: _halved(x).swapaxes(2, 3).reshape(1, 2, 3, 16)),
    ("DepthToSpace", [], {"blocksize": 2, "mode": "CRD"},
     lambda x: x.reshape(1, 4, 6, 2, 2).swapaxes(2, 3).reshape(1, 8, 12, 1)),
]  # fmt: skip
# ESP-DL computes these in float32, unless it has a table.
WITHIN_ONE = [
    ("Sigmoid", [], {}, _sigmoid),
    ("Tanh", [], {}, np.tanh),
    ("Swish", [], {}, lambda x: x * _sigmoid(x)),
    ("HardSigmoid", [], {"alpha": 0.25}, lambda x: (x / 4 + 0.5).clip(0, 1)),
    ("LeakyRelu", [], {"alpha": 0.25}, lambda x: np.maximum(x, x / 4)),
    ("Elu", [], {}, lambda x: np.where(x < 0, np.expm1(x), x)),
    ("Gelu", [], {}, lambda x: x * (1 + erf(x / math.sqrt(2))) / 2),
    ("Pow", [np.int8([32])], {}, np.square),
    ("LayerNormalization", [SLOPES, SLOPES], {}, lambda x: (_normalised(x) + 1) * SLOPES / 16),
    ("Resize", ["", "", [1, 4, 2, 3]], {"mode": "linear"}, lambda x: _halved(x).mean((2, 4))),
]


def is_exact(case):
    return any(case is exact for exact in EXACT)


def built(case, target, dtype):
    kind, others, attrs, compute = case
    m, exponent = Espdl(), -5 if dtype == "int8" else -13
    x = m.random((1, 4, 6, 4), dtype)
    inputs = [m.input(x, exponent)]
    inputs += [m.constant(c, -4) if isinstance(c, np.ndarray) else c for c in others]
    real = compute(x * 2.0**exponent)
    exponent += is_exact(case)  # so that there are ties
    results = [stored(y, exponent, dtype, target) for y in (real if kind == "Split" else [real])]
    m.op(kind, inputs, results, exponent, **attrs)
    return m


@pytest.mark.parametrize(("target", "dtype"), [("esp32s3", "int8"), ("esp32p4", "int16")])
@pytest.mark.parametrize("case", EXACT + WITHIN_ONE, ids=lambda case: case[0])
def test_operations_without_weights(check, case, target, dtype):
    check(built(case, target, dtype), target, tolerance=0 if is_exact(case) else 1)


@pytest.mark.parametrize("kind", ["Sigmoid", "Relu", "Clip", "PRelu", "Gelu", "LUT"])
def test_int8_tables_are_used_as_they_are(check, kind):
    m = Espdl()
    x, table = m.random((1, 300)), m.random(256)
    m.op(kind, [m.input(x, -4)], table[x.astype(int) + 128], -7, lut=m.constant(table, -7))
    check(m)


@pytest.mark.parametrize("step", [1, 32, 256])
@pytest.mark.parametrize("target", ["esp32s3", "esp32p4"])
def test_int16_tables_give_the_nearest_entry(check, target, step):
    m = Espdl()
    x, table = (
        np.int16([[*range(-32768, 32768, 16), 32767]]),
        m.random(65536 // step + 1, "int16", 1),
    )
    y = table[stored(x + 32768.0, math.log2(step), "int32", target)]
    m.op("LUT", [m.input(x, -9)], y, -9, lut=m.constant(table, -9))
    check(m, target)


def test_an_int16_relu_ignores_its_table(check):
    m = Espdl()
    x = m.random((1, 99), "int16")
    m.op("Relu", [m.input(x, -9)], x.clip(0), -9, lut=m.constant(m.random(257, "int16"), -9))
    check(m)


def _softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


@pytest.mark.parametrize("is_log", [False, True])
def test_softmax_stands_in_for_float32(check, is_log):
    m = Espdl()
    x = m.random((1, 7, 3))
    y = (np.log if is_log else np.asarray)(_softmax(x / 16, 1)).astype(np.float32)
    v = m.op("LogSoftmax" if is_log else "Softmax", [m.input(x, -4)], y, 0, axis=1)
    m.op("Flatten", [v], y.reshape(1, -1), 0)
    check(m, tolerance=0.001)


def test_float_edges(check):
    m = Espdl()
    real = m.rng.normal(size=(1, 50)).astype(np.float32)
    x = stored(real, -5, "int8")
    v = m.op("QuantizeLinear", [m.input(real, 0)], x, -5)
    v = m.op("Softmax", [v], _softmax(x / 32, 1).astype(np.float32), 0)
    y = stored(_softmax(x / 32, 1), -9, "int8")
    v = m.op("QuantizeLinear", [v], y, -9)
    m.op("DequantizeLinear", [v], dequantize_values(y, -9), 0)
    check(m)
