"""Each operator keeps to its buffers, and its overlap rules hold."""

import numpy as np
import pytest

from edgedl.compiler import compile_graph
from edgedl.compiler.kernels import best_calls
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import Graph, Layer, Node, TensorType
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.host.runner import Runner
from edgedl.ops import all_operators
from edgedl.ops.sampling import edge_values
from tests.kernels.guarded import assert_exact_and_contained
from tests.kernels.layers import CONV, draw_values


@pytest.mark.parametrize("name", all_operators())
def test_an_operator_stays_between_guard_bytes(name):
    operator = all_operators()[name]
    for rng in map(np.random.default_rng, range(2)):
        for layer in operator.cases(rng):
            if call := best_calls([layer], Hints(DEFAULT_CHIP))[0]:
                inputs = [edge_values(rng, kind, 1) for kind in layer.inputs]
                assert_exact_and_contained(layer, call, inputs)


@pytest.mark.parametrize("taps, in_place", [(1, True), (3, False)])
def test_an_input_that_is_also_the_residual(taps, in_place):
    rng, kind = np.random.default_rng(0), TensorType((1, 9, 9, 48), "uint8")
    params = {
        "weights": rng.integers(-128, 128, (48, taps, taps, 48), np.int8),
        "bias": np.zeros(48, np.int32),
        "exponents": np.full(48, -11, np.int32),
    }
    attrs = {"strides": [1, 1], "dilations": [1, 1], "pads": [taps // 2] * 4, "groups": 1}
    layer = Layer(Node("conv", "conv", ["x", "x"], ["y"], attrs, params), [kind, kind], [kind])
    graph, x = Graph.of_layer(layer), draw_values(rng, "uint8", (1, *kind.shape))
    image = compile_graph(graph, DEFAULT_CHIP)
    assert (image.arena_bytes < 2 * kind.nbytes) == in_place
    assert np.array_equal(Runner(graph, image).run({"x": x}), CONV.exact(layer, [x, x]))
