"""ONNX files that onnxruntime's tools, or quantization-aware training, have been over."""

from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static

import edgedl
from edgedl.core.numerics import sqnr
from edgedl.importers import import_float
from tests.importers.judging import judge, normal
from tests.importers.onnx_nets import check_file, kinds, run_graph, run_onnxruntime

IMAGES = normal(2, 4, 4)
UNSIGNED = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
STATIC = {
    "qdq": {"per_channel": True},
    "qdq in 16 bits": {"activation_type": QuantType.QInt16},
    "qoperator": {"quant_format": QuantFormat.QOperator, **UNSIGNED},
}


@pytest.fixture
def source(net):
    x = net.Relu(net.conv(net.input(1, 2, 4, 4), 2, 4))
    y = net.conv(x, 4, 4, (1, 1))
    x = net.Concat(net.Add(x, net.Sigmoid(y)), net.Mul(x, net.LeakyRelu(y)), axis=1)
    x = net.Flatten(net.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2]))
    x = net.Gemm(x, net.random(8, 32) / 6, net.random(8), transB=1)
    model = net.model(net.MatMul(x, net.random(8, 3)))
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    net.path.write_bytes(model.SerializeToString())
    return net.path


@pytest.mark.parametrize("style", STATIC)
def test_static_quantization(source, style):
    path, feeds = source.with_stem("static"), ({"x0": x[None]} for x in IMAGES)
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantize_static(source, path, reader, **STATIC[style])
    judge(path, {"x0": IMAGES}, 25)
    expected = [run_onnxruntime(path, {"x0": x[None]})[0][0] for x in IMAGES[:9]]
    assert sqnr(np.array(expected), edgedl.quantize_model(path, None).run(IMAGES[:9])) > 20


def test_dynamic_quantization(source):
    quantize_dynamic(source, source.with_stem("dynamic"), weight_type=QuantType.QUInt8)
    judge(source.with_stem("dynamic"), {"x0": IMAGES}, 25)


def test_an_optimized_file(net):
    x = net.MatMul(net.input(1, 5, 8), net.random(8, 8))
    scores = net.Softmax(net.Div(net.MatMul(x, net.Transpose(x, perm=[0, 2, 1])), 9.0))
    y = net.LayerNormalization(net.Add(net.MatMul(scores, x), x), *net.random(2, 8))
    y = net.Relu(net.Gemm(net.Flatten(y), net.random(40, 3), net.random(3)))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path := net.path.with_stem("optimized"))
    onnxruntime.InferenceSession(net.save(y), options)
    assert b"FusedMatMul" in path.read_bytes()
    check_file(path, net.feeds)


@pytest.mark.parametrize(
    ("between", "highest", "layers"),
    [
        (lambda net, q: q, 2.55, "dense"),
        (lambda net, q: net.Cast(q, to=TensorProto.UINT8), 2.55, "dense"),
        (lambda net, q: net.Clip(q, None, np.uint8(127)), 1.27, "dense"),
        (lambda net, q: net.Clip(q, np.uint8(0), np.uint8(7)), 0.07, "dense table"),
    ],
)
def test_fake_quantization_clips_and_only_rounds_to_few_levels(net, between, highest, layers):
    x = net.MatMul(net.input(1, 1), np.float32([[-1, 0.034, 9]]))
    grid = 0.01, np.uint8(0)
    graph = import_float(
        net.save(net.DequantizeLinear(between(net, net.QuantizeLinear(x, *grid)), *grid))
    )
    assert kinds(graph) == layers
    (y,) = run_graph(graph, {"x0": np.float32(1)})
    assert y[0] == pytest.approx([0, 0.03 if "table" in layers else 0.034, highest])
