import numpy as np
import pytest

import edgedl
from edgedl.model import Model
from edgedl.passes.builder import Builder
from edgedl.quantizer import quantize_graph

WINDOW = {"strides": [1, 1], "dilations": [1, 1], "pads": [1, 1, 1, 1], "groups": 1}


def weighted(rng, *shape):
    weights, bias = rng.normal(0, 0.3, shape), rng.normal(0, 0.1, shape[0])
    return {"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}


@pytest.fixture(scope="session")
def data():
    return np.random.default_rng(1).normal(size=(20, 6, 6, 3)).astype(np.float32)


@pytest.fixture(scope="session")
def make_model(data):
    """The layers first, second, flat, scores and chances, and with `index` a second output."""

    def make(index=False, name="second"):
        rng, builder = np.random.default_rng(0), Builder()
        x = builder.input("x", (1, 6, 6, 3))
        x = builder.add("conv", "first", [x], weighted(rng, 16, 3, 3, 3), min=0.0, **WINDOW)
        x = builder.add("conv", name, [x], weighted(rng, 16, 3, 3, 16), **WINDOW)
        x = builder.add("reshape", "flat", [x], shape=[1, 576])
        params = weighted(rng, 5, 576)
        x = builder.add("dense", "scores", [x], {**params, "weights": params["weights"] / 30})
        builder.output("y", builder.add("softmax", "chances", [x], axis=1))
        if index:
            builder.output("file", builder.add("argmax", "best", [x], axis=1, last=0))
        return Model(quantize_graph(builder.graph, data))

    return make


@pytest.fixture(scope="session")
def model(make_model):
    return make_model()


@pytest.fixture
def files(model, data, tmp_path, monkeypatch):
    """Works in a folder that has m.edl and x.npy."""
    monkeypatch.chdir(tmp_path)
    model.save("m.edl")
    np.save("x.npy", data)
    return tmp_path


@pytest.fixture
def native():
    with edgedl.connect("native") as device:
        yield device


@pytest.fixture(scope="session")
def needs_emu():
    pytest.importorskip("unicorn")
    pytest.importorskip("ziglang")
