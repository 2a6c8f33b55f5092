"""Loading and running images."""

import zlib
from dataclasses import replace

import numpy as np
import pytest

from edgedl import InputError
from edgedl.compiler.regions import Layout
from edgedl.devices import OutOfMemory


def test_a_model_runs_whole_and_layer_by_layer(device, example):
    assert device.load(example.image) == {"native": "ram", "emu": "flash"}[device.name]
    assert device.infer(example.inputs).cost > 0
    np.testing.assert_array_equal(device.outputs()[0], example.output, strict=True)

    layers = [example.values[step.layer.node.outputs[0]] for step in example.image.steps]
    inference = device.infer(example.inputs, digests=True)
    assert inference.digests == [[zlib.crc32(array.tobytes())] for array in layers]
    assert len(inference.layer_costs) == len(layers)
    np.testing.assert_array_equal(device.layer_outputs(example.inputs, 1)[0], layers[1])


def test_wrong_inputs_are_refused(device, example):
    (sample,) = example.inputs
    with pytest.raises(InputError, match="no model is loaded"):
        device.infer([sample])
    device.load(example.image)
    for inputs in ([], [sample, sample], [sample.astype("float64")], [sample.ravel()[1:]]):
        with pytest.raises(InputError, match="input"):
            device.infer(inputs)
    for layer in (-1, len(example.image.steps)):
        with pytest.raises(InputError, match=f"no layer {layer}"):
            device.layer_outputs([sample], layer)


def test_a_failed_load_leaves_nothing_behind(device, example):
    data = example.image.data
    device.load(example.image)
    with pytest.raises(InputError, match=r"CRC|damaged"):
        device.load(replace(example.image, data=data[:-1] + bytes([data[-1] ^ 1])))
    assert device.alive().alive == ()

    moved = device.bytes_moved
    with pytest.raises(OutOfMemory, match=r"arena needs \d+ bytes, and \d+ are free"):
        device.load(replace(example.image, layout=Layout([], 1 << 30)))
    assert device.bytes_moved - moved < 512
    assert device.alive().alive == ()
