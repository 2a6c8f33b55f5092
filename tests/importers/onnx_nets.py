"""Builds small ONNX models, and holds their imports against onnxruntime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from edgedl.core.batches import from_chip, to_chip
from edgedl.importers import import_float
from edgedl.ops import reference


class Net:
    """`net.Conv(x, weights, pads=...)` adds a node. Arrays and numbers become initializers."""

    def __init__(self, folder, opset=17, seed=0):
        self.path, self.opset, self.rng = folder / "net.onnx", opset, np.random.default_rng(seed)
        self.nodes, self.inputs, self.initializers, self.functions = [], [], [], []
        self.feeds = {}

    def random(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def ints(self, low, high, count):
        return self.rng.integers(low, high + 1, count).tolist()

    def input(self, *shape, declared=None, dtype=np.float32):
        name = f"x{len(self.inputs)}"
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, declared or shape))
        data = (
            self.rng.integers(0, 4, shape) if np.dtype(dtype).kind in "iu" else self.random(*shape)
        )
        self.feeds[name] = np.asarray(data, dtype)
        return name

    def operand(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        array = np.asarray(operand)
        if not isinstance(operand, np.ndarray | np.generic) and array.dtype.kind == "f":
            array = array.astype(np.float32)
        self.initializers.append(numpy_helper.from_array(array, f"w{len(self.initializers)}"))
        return self.initializers[-1].name

    def __getattr__(self, op_type):
        def add(*inputs, outputs=1, **attrs):
            name = f"{op_type.lower()}{len(self.nodes)}"
            results = [f"{name}:{index}" for index in range(outputs)]
            operands = [self.operand(operand) for operand in inputs]
            self.nodes.append(helper.make_node(op_type, operands, results, name, **attrs))
            return results[0] if outputs == 1 else results

        return add

    def conv(self, x, inputs, outputs, kernel=(3, 3), **attrs):
        """A convolution that keeps the size, unless told otherwise."""
        attrs.setdefault("pads", [size // 2 for size in kernel] * 2)
        weights = (
            self.random(outputs, inputs, *kernel) / np.float32(inputs * np.prod(kernel)) ** 0.5
        )
        return self.Conv(x, weights, self.random(outputs), **attrs)

    def batch_norm(self, x, channels):
        scale, bias, mean, spread = self.random(4, channels)
        return self.BatchNormalization(x, scale, bias, mean, spread**2 + np.float32(0.1))

    def model(self, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.inputs, results, self.initializers)
        domains = sorted({"local", *(node.domain for node in self.nodes)} - {""})
        opsets = [
            helper.make_opsetid("", self.opset),
            *(helper.make_opsetid(d, 1) for d in domains),
        ]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=10, functions=self.functions
        )

    def save(self, *outputs):
        self.path.write_bytes(self.model(*outputs).SerializeToString())
        return self.path

    def check(self, *outputs, tolerance=1e-4, **options):
        """Imports the model, compares its results with onnxruntime's, and returns the graph."""
        return check_file(self.save(*outputs), self.feeds, tolerance, **options)

    def layers(self, *outputs, **options):
        """Checks the model, and returns its layers' kinds. Reshapes cost nothing."""
        return kinds(self.check(*outputs, **options))


def kinds(graph):
    return " ".join(node.name.rpartition("_")[0] for node in graph.nodes if node.op != "reshape")


def run_graph(graph, feeds):
    data = {port.name: np.reshape(feeds[port.name], (1, *port.shape)) for port in graph.inputs}
    with np.errstate(all="ignore"):
        values = dict(reference.trace_real(graph, to_chip(graph, data)))
    for name, batch in values.items():
        assert batch.shape[1:] == graph.types[name].shape, name
    return [from_chip(port, values[port.value]) for port in graph.outputs]


def run_onnxruntime(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


def check_file(path, feeds, tolerance=1e-4, **options):
    graph = import_float(path, **options)
    for actual, expected in zip(run_graph(graph, feeds), run_onnxruntime(path, feeds), strict=True):
        assert actual.shape == (expected.shape or (1,))
        atol = tolerance * np.abs(expected).max()
        np.testing.assert_allclose(actual, np.atleast_1d(expected), rtol=0, atol=atol)
    return graph
