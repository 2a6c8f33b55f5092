from pathlib import Path

import numpy as np
import pytest

import edgedl
from edgedl.compiler import compile_graph
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.host.plugins import load_plugins
from edgedl.model import graph_of
from edgedl.ops.reference import trace_exact
from edgedl.ops.sampling import edge_values


@pytest.fixture(params=["native", "emu"])
def device(request):
    with edgedl.connect(request.param) as device:
        yield device


@pytest.fixture(scope="session")
def probes():
    return load_plugins([Path(__file__).with_name("probes.cpp")])


class Example:
    """The demo model's image, one sample, and the reference's values for it."""

    def __init__(self, model):
        graph = graph_of(model)
        (source,), (result,) = graph.inputs, graph.outputs
        batch = edge_values(np.random.default_rng(0), graph.types[source.value], 1)
        self.values = {name: a[0] for name, a in trace_exact(graph, {source.value: batch})}
        self.image = compile_graph(graph, DEFAULT_CHIP)
        self.inputs, self.output = [batch[0]], self.values[result.value]


@pytest.fixture(scope="session")
def example(demo_model):
    return Example(demo_model)
