"""Files as each format wrote them. They are never rewritten: every later release has to pass."""

from pathlib import Path

import numpy as np
import pytest

import edgedl
from edgedl.files import container, tensor_file

FORMAT_1 = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("name", ["shapes", "two_way"])
def test_a_model_gives_its_recorded_results(name):
    model, recorded = edgedl.load(FORMAT_1 / f"{name}.edl"), np.load(FORMAT_1 / f"{name}.npz")
    results = model.run({port.name: recorded[port.name] for port in model.inputs})
    for port in model.outputs:
        result = results[port.name] if len(model.outputs) > 1 else results
        np.testing.assert_array_equal(result, recorded[port.name], strict=True)
    with edgedl.connect("native") as device:
        assert edgedl.verify(device, model).passed


def test_a_tensor_keeps_its_values():
    tensor = tensor_file.load(FORMAT_1 / "tensor.edl")
    assert (tensor.dtype, tensor.exponent) == ("int16", -7)
    assert tensor.numpy().tolist() == [[-32768, -1, 0], [1, 1234, 32767]]


def test_vectors_replay():
    with edgedl.connect("native") as device:
        assert edgedl.verify(device, vectors=FORMAT_1 / "vectors.edl").passed


def test_an_unknown_key_is_refused_by_name(tmp_path, demo_model):
    demo_model.save(tmp_path / "m.edl")
    stored = container.load(tmp_path / "m.edl")
    container.save(tmp_path / "m.edl", "model", stored.record | {"novelty": 1}, stored.arrays)
    with pytest.raises(edgedl.InputError, match="novelty"):
        edgedl.load(tmp_path / "m.edl")
