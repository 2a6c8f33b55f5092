"""Files as each format wrote them. They are never rewritten: every later release has to pass."""

from pathlib import Path

import numpy as np
import pytest

import edgedl
from edgedl.files import container, tensor_file

FORMAT_1, FORMAT_2 = (Path(__file__).with_name(f"format_{number}") for number in (1, 2))
RECORDINGS = sorted(Path(__file__).parent.glob("format_*/*.npz"))


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_model_gives_its_recorded_results(path):
    model, recorded = edgedl.load(path.with_suffix(".edl")), np.load(path)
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


def test_names_of_columns_and_classes_are_kept():
    assert edgedl.load(FORMAT_2 / "sensors_with_state.edl").inputs[0].columns == ("Pa", "g", "T °C")
    assert list(edgedl.load(FORMAT_2 / "detector.edl").classes) == ["zebra", "ant", 'Émile "x"']


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=lambda folder: folder.name)
def test_vectors_replay(folder):
    with edgedl.connect("native") as device:
        assert edgedl.verify(device, vectors=folder / "vectors.edl").passed


def test_an_unknown_key_is_refused_by_name(tmp_path, demo_model):
    demo_model.save(tmp_path / "m.edl")
    stored = container.load(tmp_path / "m.edl")
    container.save(tmp_path / "m.edl", "model", stored.record | {"novelty": 1}, stored.arrays)
    with pytest.raises(edgedl.InputError, match="novelty"):
        edgedl.load(tmp_path / "m.edl")
