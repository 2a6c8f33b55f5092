"""Small quantized networks of the layers that pictures pass through."""

from dataclasses import replace

import numpy as np

from edgedl.core.graph import TensorType
from edgedl.core.numerics import covering_exponent, quantize_values
from edgedl.ops import operator_of
from edgedl.passes.builder import Builder


class Network:
    def __init__(self, seed, shape, dtypes=("int8",)):
        self.rng, self._dtypes, self._builder = np.random.default_rng(seed), dtypes, Builder()
        self._real = {}
        self.input = self._builder.input("x", shape)
        self._settle(self.input, self.rng.normal(size=(1, *shape)).astype(np.float32))

    def shape(self, value):
        return self._builder.shape(value)

    def add(self, op, inputs, params=None, **attrs):
        value = self._builder.add(op, op, inputs, params, **attrs)
        graph = self._builder.graph
        node, operator = graph.nodes[-1], operator_of(graph.nodes[-1])
        (real,) = operator.real(node, [self._real[name] for name in inputs])
        self._settle(value, real)
        if operator.keeps_type:
            graph.types[value] = replace(graph.types[inputs[0]], shape=self.shape(value))
        graph.nodes[-1] = operator.quantize(graph.layer(node))
        return value

    def constant(self, shape):
        graph, real = self._builder.graph, self.rng.normal(size=shape).astype(np.float32)
        value = self._builder.constant("constant", real)
        kind = self._settle(value, real[None])
        graph.constants[value] = quantize_values(real, kind.dtype, kind.exponent)
        return value

    def conv(self, x, channels, taps=1, stride=1, dilation=1, pads=None, groups=1, residual=()):
        shape = (channels, taps, taps, self.shape(x)[3] // groups)
        pads = pads or [taps // 2 * dilation] * 4
        attrs = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": pads}
        return self.add("conv", [x, *residual], self._weights(shape), groups=groups, **attrs)

    def dense(self, x, channels):
        return self.add("dense", [x], self._weights((channels, self.shape(x)[-1])))

    def inverted(self, x, channels, stride=1, growth=6):
        """MobileNetV2's block."""
        wide = self.shape(x)[3] * growth
        y = self.conv(self.conv(x, wide), wide, 3, stride, groups=wide)
        keeps = stride == 1 and channels == self.shape(x)[3]
        return self.conv(y, channels, residual=[x] * keeps)

    def finish(self, *outputs):
        for value in outputs:
            self._builder.output(value, value)
        return self._builder.graph

    def _weights(self, shape):
        weights = self.rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        return {
            "weights": weights.astype("f4"),
            "bias": self.rng.normal(size=shape[0]).astype("f4"),
        }

    def _settle(self, value, real):
        dtype = str(self.rng.choice(self._dtypes))
        exponent = int(covering_exponent(np.abs(real).max(), dtype))
        self._real[value] = real
        kind = self._builder.graph.types[value] = TensorType(self.shape(value), dtype, exponent)
        return kind


def mobile_net(side=64, seed=0):
    net = Network(seed, (1, side, side, 3))
    y = net.conv(net.conv(net.input, 16, 3, 2), 8)
    for channels, stride in ((16, 2), (16, 1), (24, 2), (24, 1)):
        y = net.inverted(y, channels, stride)
    return net.finish(net.dense(net.add("reduce_mean", [y], axes=[1, 2]), 10))


def tangled_net(seed):
    """Odd sizes, branches, every element type, and an early output."""
    rng = np.random.default_rng(seed)
    shape = (1, int(rng.integers(33, 70)), int(rng.integers(9, 24)), int(rng.integers(1, 5)))
    net = Network(seed, shape, ("int8", "int8", "uint8", "int16"))

    def window(y):
        taps, dilation = int(rng.integers(1, 5)), int(rng.integers(1, 3))
        return net.conv(y, int(rng.integers(9, 40)), taps, 1, dilation, pads(taps))

    def pads(taps):
        return rng.integers(max(taps - 2, 0), taps, 4).tolist()

    def pool(y):
        op, attrs = [("max_pool", {}), ("average_pool", {"count_pads": 1})][rng.integers(2)]
        strides, ceil_mode = [int(rng.integers(1, 3)), 1], int(rng.integers(2))
        return net.add(
            op, [y], kernel=[3, 3], strides=strides, pads=pads(3), ceil_mode=ceil_mode, **attrs
        )

    def branches(y):
        kept = [*net.shape(y)[:3], net.shape(y)[3] - 2]
        side = net.add("slice", [y], starts=[0, 0, 0, 1], steps=[1] * 4, shape=kept)
        return net.add("concat", [y, net.conv(side, 13, 3), side], axis=3)

    def scaled(y):
        shape = net.shape(y) if rng.integers(2) else (1, 1, 1, net.shape(y)[3])
        return net.add("mul", [y, net.constant(shape)])

    def block(y):
        return net.inverted(y, net.shape(y)[3], int(rng.integers(1, 3)), growth=2)

    values = [net.conv(net.input, 24, 3)]
    for index in rng.integers(5, size=5):
        values.append((window, pool, branches, scaled, block)[index](values[-1]))
        if rng.random() < 0.4:
            values.append(net.conv(values[-1], int(rng.integers(3, 6))))
    early = [value for value in values[:-1] if net.shape(value)[3] < 6][:1]
    return net.finish(net.conv(values[-1], 3, 3, 2), *early)
