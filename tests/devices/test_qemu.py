"""The app as GCC builds it for both instruction sets, behind a socket."""

import json

import numpy as np
import pytest

import edgedl
from benchmarks.models import load_samples, onnx_path
from edgedl.devices.emu import zig_toolchain
from edgedl.support.sources import FIRMWARE
from tests.support import qemu

pytestmark = pytest.mark.slow


def require(isa):
    if reason := qemu.missing(isa):
        pytest.skip(reason)


@pytest.fixture(params=qemu.MACHINES)
def url(request):
    require(request.param)
    with qemu.served(request.param) as url:
        yield url


def verified(cli, *arguments):
    result = cli("verify", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["checks"]


def test_the_suite_passes(url):
    with edgedl.connect(url) as device:
        report = edgedl.verify(device)
        assert report.passed
        assert report.checks > 100
        assert not device.replaced_kernels


def test_the_demo_model_passes_and_is_on_no_board(url, demo_model):
    with edgedl.connect(url) as device:
        assert edgedl.verify(device, demo_model).passed
        assert not device.is_board
        assert not device.replaced_kernels


def test_kws_passes(cli, shared, tmp_path, url):
    model = edgedl.quantize_model(onnx_path("kws"), load_samples("kws", "calib")[:16])
    model.save(tmp_path / "kws.edl")
    data = shared / "samples" / "kws_eval.npz"
    assert verified(cli, tmp_path / "kws.edl", "--device", url, "--data", data) > 10


def test_qemu_confirms_the_counter_of_emu(example):
    require("rv32")

    def costs(name):
        with edgedl.connect(name) as device:
            device.load(example.image)
            return device.infer(example.inputs), device.infer(example.inputs, digests=True)

    libc = [FIRMWARE / "ports" / "emu" / "libc.cpp"]
    same_objects = qemu.build("rv32", extra_sources=libc, toolchain=zig_toolchain())
    with qemu.served("rv32", same_objects) as url:
        assert costs(url) == costs("emu")


@pytest.mark.parametrize("isa", qemu.MACHINES)
def test_floats_are_as_on_the_host(isa, probes):
    """For Xtensa, this checks the port's own floating-point routines."""
    require(isa)
    rng = np.random.default_rng(0)
    x, gains = np.frombuffer(rng.bytes(16000), "float32").reshape(2, -1)
    offsets = rng.integers(-(2**31), 2**31, x.size) >> rng.integers(0, 48, x.size)
    with qemu.served(isa, qemu.build(isa, plugins=probes)) as url, edgedl.connect(url) as device:
        device.put("x", x)
        device.call("affine", ["x"], ["y"], gains=gains, offsets=offsets)
        with np.errstate(all="ignore"):
            expected = x * gains + offsets.astype("float32")
        np.testing.assert_array_equal(device.get("y").numpy(), expected)
        with pytest.raises(edgedl.DeviceError, match=r"(?s)panicked.*abort\(\) was called"):
            device.call("misbehave", ["x"], ["y"], deed="abort")
