"""Each operator's float graph against LiteRT."""

from itertools import product

import numpy as np
import pytest

from edgedl.importers import import_float
from edgedl.importers.tflite.converters import CONVERTERS
from tests.formats.tflite_writer import Tflite, random_inputs, run_float, run_litert

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3
CASES = {}


def case(build):
    CASES[build.__name__] = build
    return build


def single(kind, options=None, *constants, shape=(1, 5, 6, 4), outputs=1, at=0, **fields):
    """One operator on one input, at position `at`. A tuple is the shape of random weights."""

    def build(m):
        inputs = [m.weights(*c) if isinstance(c, tuple) else m.ints(c) for c in constants]
        inputs.insert(at, m.input(*shape))
        m.op(kind, inputs, options, [m.tensor() for _ in range(outputs)], **fields)

    CASES[f"{kind}-{len(CASES)}"] = build


for padding, (down, across) in product((SAME, VALID), ((1, 1), (2, 3))):
    window = {"padding": padding, "strideH": down, "strideW": across}
    single("CONV_2D", "Conv2D", (6, 2, 3, 4), (6,), fusedActivationFunction=RELU6, **window)
    single("CONV_2D", "Conv2D", (6, 3, 2, 2), (6,), dilationHFactor=2, **window)
    single("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 2, 8), (8,), dilationWFactor=2, **window)
    for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        single(kind, "Pool2D", filterHeight=2, filterWidth=3, **window)
        single(kind, "Pool2D", filterHeight=5, filterWidth=6, fusedActivationFunction=1, **window)
    size = [5 * down, 6 * across] if padding == SAME else [4 * down + 4, 5 * across + 3]
    single("TRANSPOSE_CONV", "TransposeConv", [1, *size, 2], (2, 4, 3, 4), (2,), at=2, **window)
single("FULLY_CONNECTED", "FullyConnected", (3, 120), (3,), fusedActivationFunction=RELU_N1_TO_1)
single("FULLY_CONNECTED", "FullyConnected", (3, 4), keepNumDims=True)
single("FULLY_CONNECTED", "FullyConnected", (3, 24))
single("FULLY_CONNECTED", "FullyConnected", (2, 4), (5,), shape=(5, 4), at=1)
single("DYNAMIC_UPDATE_SLICE", None, (1, 2, 3, 4), [0, 1, 5, 0])
single("SCATTER_ND", None, [[0, 4], [0, 1]], [1, 6, 3], shape=(2, 3), at=1)
single("BATCH_MATMUL", "BatchMatMul", (3, 4), adjY=True)
single("BATCH_MATMUL", "BatchMatMul", (5, 6, 2), adjX=True)
single("BATCH_MATMUL", "BatchMatMul", (2, 6), at=1)
for kind, keep in product(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), (False, True)):
    single(kind, "Reducer", [1, -2] if keep else [-1, 1], keepDims=keep)
single("MEAN", "Reducer", [0, 1, 2, 3])
for kind in ("ADD", "SUB", "MUL", "DIV"):
    single(kind, kind.title(), (6, 1), fusedActivationFunction=RELU)
    single(kind, None, (), at=1)
for kind in ("MINIMUM", "MAXIMUM", "PRELU", "SQUARED_DIFFERENCE"):
    single(kind, None, (1, 1, 4))
single("ADD_N", None, (1, 5, 6, 4), (1, 5, 6, 4))
for kind in ("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "ABS", "EXP", "HARD_SWISH", "NEG"):
    single(kind)
for kind in ("SQUARE", "TANH", "LOGISTIC", "ELU", "GELU", "LOG_SOFTMAX"):
    single(kind)
for kind in ("SIN", "COS", "FLOOR", "CEIL", "ROUND", "SIGN"):
    single(kind)
single("L2_NORMALIZATION", "L2Norm")
single("FAKE_QUANT", "FakeQuant", min=-1.3, max=2.0, numBits=3)
single("FLOOR_DIV", None, (4,))
single("GATHER_ND", None, [[3], [0]], shape=(5, 4))
single("GELU", "Gelu", approximate=True)
single("LEAKY_RELU", "LeakyRelu", alpha=0.3)
single("SOFTMAX", "Softmax", beta=1.0)
single("SOFTMAX", "Softmax", beta=0.5)
single("RESHAPE", None, [1, -1, 8])
single("RESHAPE", "Reshape", newShape=[30, 4])
single("SQUEEZE", "Squeeze", shape=(1, 5, 1, 4), squeezeDims=[-2])
single("SQUEEZE", "Squeeze", shape=(1, 5, 1, 4))
single("EXPAND_DIMS", None, -2)
single("TRANSPOSE", None, [0, 3, 1, 2])
single("CONCATENATION", "Concatenation", (1, 5, 2, 4), axis=-2)
single("PACK", "Pack", (1, 5, 6, 4), axis=-1, valuesCount=2)
single("UNPACK", "Unpack", axis=3, num=4, outputs=4)
single("SPLIT", "Split", 2, at=1, numSplits=3, outputs=3)
single("SPLIT_V", "SplitV", [1, -1], -1, numSplits=2, outputs=2)
for starts, ends, steps, masks in [
    ([0, -1, 0, 1], [0, 0, 9, 3], [1, 1, 2, 1], {"endMask": 1, "shrinkAxisMask": 2}),
    ([0, 0, 4, 0], [1, 0, 1, 0], [1, -1, -2, 1], {"beginMask": 10, "endMask": 10}),
    ([0, 1], [0, 3], [1, 1], {"ellipsisMask": 1}),
    ([0, 0, 2], [1, 0, 4], [1, 1, 1], {"newAxisMask": 2}),
    ([0, 1, 2, 1], [1, 2, 3, 2], [1, 1, 1, 1], {"offset": True}),
]:
    single("STRIDED_SLICE", "StridedSlice", starts, ends, steps, **masks)
single("REVERSE_V2", None, [2])
single("GATHER", "Gather", [[3, 0], [1, 1]], axis=-1)
single("GATHER", "Gather", 4, axis=1)
single("TILE", None, [1, 2, 1, 3])
single("BROADCAST_TO", None, [1, 3, 5, 4], shape=(1, 1, 4))
PADS = [[0, 0], [1, 2], [3, 0], [0, 1]]
single("PAD", None, PADS)
single("PADV2", None, PADS, ())
for mode in (0, 1):
    single("MIRROR_PAD", "MirrorPad", PADS, mode=mode)
for size, grid in product(
    ([10, 12], [7, 4], [9, 1]), ({}, {"alignCorners": True}, {"halfPixelCenters": True})
):
    single("RESIZE_BILINEAR", "ResizeBilinear", size, **grid)
    single("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", size, **grid)
single("DEPTH_TO_SPACE", "DepthToSpace", shape=(1, 2, 3, 8), blockSize=2)
single("SPACE_TO_DEPTH", "SpaceToDepth", shape=(1, 4, 6, 3), blockSize=2)
single("SPACE_TO_BATCH_ND", None, [3], [[1, 0]], shape=(1, 5, 4))
single("BATCH_TO_SPACE_ND", None, [3], [[1, 0]], shape=(3, 5, 4))

UNIT = {"strideH": 1, "strideW": 1}


def integers(m, *shape):
    return [m.tensor(shape, "int32")]


@case
def functions_of_positive_values(m):
    x = m.op("EXP", [m.input(1, 9)])
    cube = m.constant(np.array(3, np.float32))
    m.graph.outputs = [m.op(k, [x]) for k in ("LOG", "SQRT", "RSQRT")] + [m.op("POW", [x, cube])]


@case
def plain_slice(m):
    bounds = [m.ints([0, 1, 2]), m.ints([1, -1, 3])]
    m.op("SLICE", [m.input(1, 5, 6), *bounds], results=[m.tensor((1, 4, 3))])


@case
def top_k(m):
    results = [m.tensor((1, 3, 2)), *integers(m, 1, 3, 2)]
    m.op("TOPK_V2", [m.input(1, 3, 7), m.constant(np.int32(2))], results=results)


@case
def argmax(m):
    m.op("ARG_MAX", [m.input(1, 3, 7), m.ints(-1)], "ArgMax", integers(m, 1, 3), outputType=2)


@case
def two_activations(m):
    m.op("BATCH_MATMUL", [m.input(1, 3, 4), m.input(1, 5, 4)], "BatchMatMul", adjY=True)


@case
def keras_flatten_with_a_free_batch(m):
    x = m.input(-1, 3, 4)
    shape = m.op("SHAPE", [x], "Shape", integers(m, 3), outType=2)
    bounds = [m.ints([0]), m.ints([1]), m.ints([1])]
    batch = m.op("STRIDED_SLICE", [shape, *bounds], "StridedSlice", integers(m), shrinkAxisMask=1)
    rest = m.op("GATHER", [shape, m.ints([1, 2])], "Gather", integers(m, 2))
    size = m.op("REDUCE_PROD", [rest, m.ints([0])], "Reducer", integers(m))
    half = m.op("FLOOR_DIV", [size, m.ints(2)], None, integers(m))
    two = m.op("FLOOR_MOD", [size, m.ints(5)], None, integers(m))
    sizes = m.op("PACK", [batch, half, two], "Pack", integers(m, 3), valuesCount=3)
    filled = m.op("FILL", [sizes, m.weights()])
    m.op("ADD", [m.op("RESHAPE", [x, sizes]), filled])


@case
def keras_conv1d(m):
    x = m.op("EXPAND_DIMS", [m.input(1, 12, 3), m.ints(-3)])
    y = m.op("CONV_2D", [x, m.weights(5, 1, 3, 3), m.weights(5)], "Conv2D", **UNIT)
    m.op("RELU", [m.op("ADD", [m.op("RESHAPE", [y, m.ints([1, 12, 5])]), m.weights(5)])])


@case
def dilation_through_the_batch(m):
    block = m.ints([2, 3])
    x = m.op("SPACE_TO_BATCH_ND", [m.input(1, 7, 6, 2), block, m.ints([[2, 3], [3, 3]])])
    y = m.op("CONV_2D", [x, m.weights(3, 3, 3, 2), m.weights(3)], "Conv2D", padding=VALID, **UNIT)
    m.op("BATCH_TO_SPACE_ND", [y, block, m.ints([[0, 1], [0, 0]])])


@case
def keras_layer_norm(m):
    x, axis = m.input(1, 3, 8), m.ints([-1])
    mean = m.op("MEAN", [x, axis], "Reducer", keepDims=True)
    variance = m.op("MEAN", [m.op("SQUARED_DIFFERENCE", [x, mean]), axis], "Reducer", keepDims=True)
    epsilon = m.constant(np.array(1e-3, np.float32))
    gain = m.op("MUL", [m.op("RSQRT", [m.op("ADD", [variance, epsilon])]), m.weights(8)])
    m.op("ADD", [m.op("MUL", [x, gain]), m.op("SUB", [m.weights(8), m.op("MUL", [mean, gain])])])


@case
def float16_weights(m):
    halves = m.constant(m.rng.normal(size=(3, 8)).astype(np.float16))
    weights = m.op("DEQUANTIZE", [halves], results=[m.tensor((3, 8))])
    m.op("FULLY_CONNECTED", [m.input(1, 8), weights, -1], "FullyConnected")


@case
def bytes_that_are_cast(m):
    m.op("MUL", [m.op("CAST", [m.input(1, 8, dtype="uint8")]), m.weights(8)])


def truth(m, kind, *inputs):
    return m.op(kind, list(inputs), results=[m.tensor(dtype="bool")])


@case
def comparisons_and_logic(m):
    a, b = m.input(1, 4, 6), m.op("ROUND", [m.input(1, 1, 6)])
    kinds = ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL")
    found = [truth(m, kind, m.op("ROUND", [a]), b) for kind in kinds]
    found += [truth(m, kind, found[1], found[3]) for kind in ("LOGICAL_AND", "LOGICAL_OR")]
    found.append(truth(m, "LOGICAL_NOT", found[0]))
    found += [truth(m, kind, found[5], m.ints([1])) for kind in ("REDUCE_ANY", "REDUCE_ALL")]
    m.graph.outputs = [m.op("CAST", [x]) for x in found]


@case
def selects(m):
    x = m.input(1, 4, 6)
    above = truth(m, "GREATER", x, m.weights(6))
    cleared = m.op("SELECT", [above, x, m.op("ZEROS_LIKE", [x])])
    m.graph.outputs = [cleared, m.op("SELECT_V2", [above, m.weights(6), m.input(1, 4, 1)])]


@case
def tokens(m):
    ids = m.input(1, 5, dtype="int32")
    flat = m.op("RESHAPE", [ids, m.ints([5])], results=integers(m, 5))
    wrapped = m.op("FLOOR_MOD", [ids, m.ints(3)], results=integers(m, 1, 5))
    m.graph.outputs = [
        m.op("GATHER", [m.weights(300, 4), ids], "Gather"),
        m.op("EMBEDDING_LOOKUP", [flat, m.weights(300, 4)]),
        m.op("ONE_HOT", [wrapped, m.ints(3), m.weights(), m.weights()], "OneHot", axis=-1),
    ]


def built(name):
    model = Tflite()
    CASES[name](model)
    return model


@pytest.mark.parametrize("name", CASES)
def test_the_float_graph_agrees_with_litert(tmp_path, name):
    path = built(name).save(tmp_path)
    graph = import_float(path)
    inputs = random_inputs(graph, 3)
    if name in ("bytes_that_are_cast", "tokens"):
        inputs = {port: np.abs(x * 20).round() for port, x in inputs.items()}
    expected, actual = run_litert(path, inputs), run_float(graph, inputs)
    assert list(actual) == list(expected)
    for port, y in actual.items():
        np.testing.assert_allclose(y, expected[port], rtol=1e-4, atol=2e-5)
        assert y.shape == expected[port].shape


def test_every_converter_has_a_case():
    used = {kind for name in CASES for kind in built(name).kinds}
    tested_elsewhere = {"QUANTIZE", "UNIDIRECTIONAL_SEQUENCE_LSTM"}
    tested_elsewhere.add("custom operator TFLite_Detection_PostProcess")
    assert set(CONVERTERS) - used == tested_elsewhere


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("keras_conv1d", ["conv"]),
        ("keras_layer_norm", ["layer_norm"]),
        ("float16_weights", ["dense"]),
    ],
)
def test_keras_habits_cost_no_extra_layers(tmp_path, name, layers):
    graph = import_float(built(name).save(tmp_path))
    assert [node.op for node in graph.nodes if node.op != "reshape"] == layers
