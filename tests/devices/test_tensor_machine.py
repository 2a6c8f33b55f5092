"""Named tensors and operators. `verify` holds each operator's results against the reference."""

import re
import zlib

import numpy as np
import pytest

import edgedl
from edgedl import InputError, Tensor
from edgedl.devices import Device, OutOfMemory
from edgedl.devices.native import NativeTransport
from edgedl.support.sources import FIRMWARE


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32", "float32"])
@pytest.mark.parametrize("shape", [(1,), (2, 0), (3, 1, 2, 1, 5), (31, 67)])
def test_tensors_come_back_as_they_went(dtype, shape):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    array = np.frombuffer(np.random.default_rng(0).bytes(size), dtype).reshape(shape)
    with edgedl.connect() as device:
        device.put("größe", Tensor(array, -7))
        back = device.get("größe")
        assert (tuple(back.shape), back.exponent) == (shape, -7)
        assert back.numpy().tobytes() == array.tobytes()
        assert device.digest("größe") == (shape, dtype, -7, zlib.crc32(array.tobytes()))


def test_the_table_lists_replaces_and_drops(device):
    names = [f"tensor number {index:02}" for index in range(40)]
    for name in names:
        device.put(name, np.zeros(3, "int8"))
    device.put(names[1], np.ones(2, "float32"))
    device.drop(names[0])
    assert device.list() == names[1:]
    assert device.get(names[1]).numpy().tolist() == [1, 1]
    device.reset()
    assert device.list() == []


def test_operators_take_each_kind_of_parameter(device):
    device.call("empty", outputs=["x"], shape=(20, 30), dtype=np.float32)
    device.call("linspace_", ["x"])
    device.call("set_value_range", ["x"], range=np.array([0, 1, 0, 1]), value=2.5)
    expected = [2.5, *range(1, 600)]
    assert device.call("check_element", ["x"], gt=expected, bias=0, info=False) == ([1], "")
    assert device.call("get_element_value", ["x"], index=[0, 0]).values == [2.5]
    text = device.call("print_all", ["x"], message="hi").text
    assert text == f"\nhi | shape = (20, 30)\n{' '.join(map(str, expected))} \n"
    device.call("quantize", ["x"], ["x"], dtype="int8", exponent=0, rounding="half_even")
    assert device.get("x").numpy().ravel().tolist() == [2, *np.minimum(expected[1:], 127)]


REFUSALS = [
    ("nothing", ["x"], [], {}, "nothing: there is no such operator"),
    ("flatten", ["y"], [], {}, "no tensor named 'y'"),
    ("flatten", [], [], {}, "takes 1 inputs and 0 outputs, but was given 0 and 0"),
    ("reshape", ["x"], [], {}, "'shape' is missing"),
    ("reshape", ["x"], [], {"shap": [6]}, "no parameter 'shap': it takes shape"),
    ("reshape", ["x"], [], {"shape": "6"}, "is a string, but must be a list of ints"),
    ("reshape", ["x"], [], {"shape": [[6]]}, "flat list"),
    ("reshape", ["x"], [], {"shape": [1] * 500}, "has 500 entries"),
    ("reshape", ["x"], [], {"shape": [2**31]}, "not a 32-bit integer"),
    ("reshape", ["x"], [], {"shape": [4]}, "^reshape: (?!reshape).*4"),
    ("set_value", ["x"], [], {"value": 128}, "128 does not fit in int8"),
    ("set_value", ["x"], [], {"value": 0.5}, "takes ints"),
    ("set_value", ["x"], [], {"value": [10**400, 0.5]}, "too large"),
    ("assign", ["x", "real"], [], {}, "'real' is float32, but the first input is int8"),
    ("slice", ["x"], ["x"], {"range": [0, 0, 0, 1]}, "empty"),
    ("quantize", ["x"], ["x"], {"dtype": "int8"}, "must be float32"),
    ("empty", [], ["x"], {"shape": [1], "dtype": "int4"}, "'int4'"),
    ("empty", [], ["x"], {"shape": [-1]}, "-1"),
    ("empty", [], ["n" * 32], {"shape": [1]}, "1 to 31 bytes"),
    ("empty", [], ["a\0b"], {"shape": [1]}, "NUL"),
    ("empty", [], ["x"], {"shape": [1 << 14, 1 << 14]}, "out of memory"),
]


def test_a_refusal_names_its_cause_and_changes_nothing(device):
    device.put("x", np.arange(6, dtype="int8").reshape(2, 3))
    device.put("real", np.zeros(1, "float32"))
    before = device.digest("x"), device.alive().alive
    for operator, inputs, outputs, params, cause in REFUSALS:
        with pytest.raises(InputError, match=cause):
            device.call(operator, inputs, outputs, **params)
        assert (device.digest("x"), device.alive().alive) == before


def test_a_tensor_without_storage_has_no_digest_or_elements(device):
    device.call("empty", outputs=["x"], shape=[2], storage=False)
    assert device.digest("x").crc is None
    with pytest.raises(InputError, match="no storage"):
        device.get("x")


def test_a_shallow_copy_outlives_its_source(device):
    device.call("arange", outputs=["x"], size=4)
    device.call("copy_construct", ["x"], ["y"], deep=False)
    device.call("empty", outputs=["x"], shape=[4])
    device.call("empty", outputs=["z"], shape=[4])
    assert device.get("y").numpy().tolist() == [0, 1, 2, 3]


def test_a_heap_that_is_full_to_the_last_byte_is_an_error():
    with edgedl.connect("emu") as device:
        size, names = 1 << 18, []
        while size:
            try:
                device.call("empty", outputs=[str(len(names))], shape=[size, 1], dtype="uint8")
                names.append(str(len(names)))
            except OutOfMemory:
                size //= 2
        with pytest.raises(OutOfMemory):
            device.call("transpose", [names[0]])
        with pytest.raises(OutOfMemory):
            for name in "xy":  # the app's spare memory lets one command finish
                device.put(name, np.zeros(100, "int8"))
        device.drop(names[0])
        device.put("x", np.ones(1000, "int8"))
        assert device.get("x").numpy().sum() == 1000


def test_a_leak_is_reported_with_shape_and_age(device):
    device.put("leak", np.zeros((4, 5), "int16"))
    for _ in range(3):
        device.put("fresh", np.zeros(100, "int8"))
        device.sweep()
    report = device.alive(older_than=1)
    assert list(map(str, report.alive)) == ["tensor int16 (4, 5), 40 bytes, age 3"]
    assert (report.current_bytes, report.peak_bytes) == (140, 240)


def test_memory_stays_flat_through_calls_that_fail_or_work():
    with edgedl.connect("emu") as device:

        def room():
            """The largest tensor that fits, which also shrinks if untracked memory leaks."""
            with pytest.raises(OutOfMemory) as refusal:
                device.call("empty", outputs=["x"], shape=[1 << 20])
            return re.search(r"(\d+) bytes are free", str(refusal.value))[1]

        before = room()
        for _ in range(5):
            test_operators_take_each_kind_of_parameter(device)
            test_a_refusal_names_its_cause_and_changes_nothing(device)
            device.reset()
        assert room() == before


def test_two_native_devices_share_nothing():
    with edgedl.connect() as first, Device("small", NativeTransport(heap_bytes=20_000)) as second:
        first.put("x", np.zeros(30_000, "int8"))
        second.put("y", np.zeros(3, "int8"))
        first.sweep()
        assert (first.list(), second.list()) == (["x"], ["y"])
        assert [entry.age for entry in second.alive().alive] == [0]
        with pytest.raises(OutOfMemory):
            second.put("x", np.zeros(30_000, "int8"))


def test_a_plugin_s_operators_can_be_called(device, probes):
    assert "affine" not in device.operators()
    device.use_plugins(probes)
    device.put("x", np.float32([1, 2]))
    device.use_plugins(probes)  # has them, so it keeps its tensors
    assert "affine" in device.operators()
    device.call("affine", ["x"], ["x"], gains=[0.5, 2], offsets=[-10, 10], shift=1)
    device.call("misbehave", ["x"], ["y", "z"])
    assert device.get("z").numpy().tolist() == [-8.5, 15]
    for params, cause in [({"deed": "refuse"}, "no refuse today"), ({"dead": 1}, "'dead'")]:
        with pytest.raises(InputError, match=cause):
            device.call("misbehave", ["x"], ["new"], **params)
    assert device.list() == ["x", "y", "z"]


def test_the_manual_lists_every_operator():
    manual = (FIRMWARE.parent / "docs/internals/app.md").read_text("utf-8")
    with edgedl.connect() as device:
        assert [name for name in device.operators() if f"`{name}`" not in manual] == []
