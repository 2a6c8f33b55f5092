"""Small float graphs, and the two ways to run them."""

import numpy as np

from edgedl.core.batches import to_chip, to_real, to_stored
from edgedl.core.numerics import sqnr
from edgedl.host.runner import Runner
from edgedl.ops.reference import trace_real
from edgedl.passes.builder import Builder
from edgedl.passes.validation import check_graph
from edgedl.quantizer import Options, quantize_graph


class Net(Builder):
    """Starts with the input `x`, and draws weights that keep values near 1."""

    def __init__(self, *shape, seed=0):
        super().__init__()
        self.rng = np.random.default_rng(seed)
        self.x = self.input("x", (1, *shape))

    def _params(self, shape, gains):
        weights = self.rng.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape)
        bias = self.rng.normal(0, 0.2, shape[0])
        return {"weights": (weights.T * gains).T.astype("f4"), "bias": (bias * gains).astype("f4")}

    def conv(self, x, channels, *residual, taps=3, groups=1, gains=1, **clamps):
        params = self._params((channels, taps, taps, self.shape(x)[-1] // groups), gains)
        window = {"strides": [1, 1], "dilations": [1, 1], "pads": [taps // 2] * 4, "groups": groups}
        return self.add("conv", "conv", [x, *residual], params, **window, **clamps)

    def dense(self, x, channels, gains=1, bias=1, **clamps):
        params = self._params((channels, self.shape(x)[-1]), gains)
        params["bias"] *= bias
        return self.add("dense", "dense", [x], params, **clamps)

    def flatten(self, x):
        return self.add("reshape", "flatten", [x], shape=[1, self.graph.types[x].size])

    def head(self, x, channels=4):
        return self.dense(self.dense(self.flatten(x), 16, min=0.0), channels)

    def table(self, x, function):
        return self.add("table", function, [x], steps=[[function]])

    def affine(self, x, scale, offset):
        for op, numbers in (("mul", scale), ("add", offset)):
            array = np.reshape(numbers, (*[1] * (len(self.shape(x)) - 1), -1))
            x = self.add(op, op, [x, self.constant("constant", array)])
        return x

    def moments(self, x):
        """The mean and the deviation along the last axis but one."""
        axes = [len(self.shape(x)) - 2]
        mean = self.add("reduce_mean", "mean", [x], axes=axes)
        squares = self.table(self.add("sub", "centred", [x, mean]), "square")
        return mean, self.table(self.add("reduce_mean", "variance", [squares], axes=axes), "sqrt")

    def finish(self, *values):
        for index, value in enumerate(values):
            self.output(f"y{index}", value)
        return self.graph


def small_cnn():
    net = Net(16, 16, 3)
    x = net.conv(net.conv(net.conv(net.x, 16, min=0.0), 16, groups=16, min=0.0), 16, min=0.0)
    return net.finish(net.dense(net.flatten(net.add("reduce_mean", "pool", [x], axes=[1, 2])), 5))


def draw(graph, samples, seed):
    shape = (samples, *graph.inputs[0].shape[1:])
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def quantized(graph, calibration=None, **options):
    calibration = draw(graph, 64, 1) if calibration is None else calibration
    result = quantize_graph(graph, calibration, Options(**options))
    check_graph(result)
    return result


def run_float(graph, x):
    values = dict(trace_real(graph, to_chip(graph, x.astype(np.float32))))
    return [values[port.value] for port in graph.outputs]


def run_quantized(graph, x):
    stored = zip(graph.outputs, Runner(graph).run(to_stored(graph, x)), strict=True)
    return [to_real(graph, port, batch) for port, batch in stored]


def unseen_sqnr(source, graph):
    x = draw(source, 64, 2)
    return min(map(sqnr, run_float(source, x), run_quantized(graph, x)))


def worst_column(source, graph, x):
    """In dB, about each column's mean."""
    (wanted,), (found,) = run_float(source, x), run_quantized(graph, x)
    wanted, found = (a.reshape(len(x), -1).astype(np.float64).T for a in (wanted, found))
    return min(sqnr(a - a.mean(), b - a.mean()) for a, b in zip(wanted, found, strict=True))


def dtypes(graph):
    """Of each layer's output, and of its weights."""
    outputs = {node.name: graph.types[node.outputs[0]].dtype for node in graph.nodes}
    weights = {n.name: n.params["weights"].dtype.name for n in graph.nodes if "weights" in n.params}
    return outputs, weights
