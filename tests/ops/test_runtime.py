"""The C++ kernels against the NumPy reference."""

import numpy as np
import pytest

from edgedl.compiler import compile_graph
from edgedl.graph import Graph
from edgedl.host import HOST_ISA, run_image
from edgedl.ops import all_operators
from edgedl.ops.sampling import edge_values
from edgedl.targets import ISAS

HOST_ISAS = [isa for isa in ISAS if isa != "avx2" or isa == HOST_ISA]


def assert_runs_exactly(layer, rng, samples=4):
    operator, graph = all_operators()[layer.node.op], Graph.of_layer(layer)
    inputs = [edge_values(rng, kind, samples) for kind in layer.inputs]
    (expected,) = operator.exact(layer, inputs)
    assert (expected.shape[1:], expected.dtype) == (layer.output.shape, layer.output.dtype)
    images = {image.data: image for image in (compile_graph(graph, isa) for isa in HOST_ISAS)}
    for image in images.values():
        (actual,) = run_image(image, graph, dict(zip(layer.node.inputs, inputs, strict=True)))
        assert actual.tobytes() == expected.tobytes(), (image.isa, layer)


@pytest.mark.parametrize(
    "seeds", [range(8), pytest.param(range(8, 50), marks=pytest.mark.slow)], ids=["few", "many"]
)
@pytest.mark.parametrize("name", all_operators())
def test_runtime_equals_reference(name, seeds):
    for rng in map(np.random.default_rng, seeds):
        for layer in all_operators()[name].cases(rng):
            assert_runs_exactly(layer, rng)
