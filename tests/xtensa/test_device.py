"""`emu` as an ESP32 or an ESP32-S3."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import edgedl
from edgedl import DeviceError, InputError, demo
from edgedl.compiler import compile_graph
from edgedl.devices.emu import EmuDevice
from edgedl.devices.xtensa import toolchain
from edgedl.model import graph_of
from edgedl.support.sources import FIRMWARE
from tests.support.xtensa import needs_assembler

pytestmark = needs_assembler


@pytest.fixture(autouse=True)
def packages(tmp_path, monkeypatch):
    """PlatformIO's, which start out empty."""
    monkeypatch.setenv("PLATFORMIO_PACKAGES_DIR", str(tmp_path / "packages"))
    return tmp_path / "packages"


def infer(device, model):
    graph = graph_of(model)
    device.load(compile_graph(graph, device.greeting.target))
    kind = graph.types[graph.inputs[0].value]
    return device.infer([np.ones(kind.shape, kind.dtype)])


@pytest.mark.parametrize("target", ["esp32", "esp32s3", "esp32c6"])
@pytest.mark.parametrize("name", ["native", "emu"])
def test_it_stands_in_for_the_chip(name, target, demo_model):
    with edgedl.connect(name, target=target) as device:
        assert device.greeting.target.name == target
        assert device.greeting.free_bytes > device.greeting.target.ram_bytes
        assert edgedl.verify(device, demo_model, samples=2).passed


def test_an_unknown_chip_is_refused():
    with pytest.raises(InputError, match="unknown target 'esp8266'"):
        edgedl.connect("emu", target="esp8266")


def test_the_commands_take_the_target(cli, tmp_path, demo_model):
    model, out = tmp_path / "shapes.edl", tmp_path / "out.npy"
    demo_model.save(model)
    where = "--device", "emu", "--target", "esp32s3"
    report = json.loads(cli("profile", model, "--data", demo.EVALUATION, *where, "--json").stdout)
    assert "LX7" in report["chip"]
    assert 0 < report["stalls"] < report["instructions"]
    assert sum(layer["stalls"] for layer in report["layers"]) == pytest.approx(
        report["stalls"], 0.05
    )
    assert "would stall" in cli("profile", model, "--data", demo.EVALUATION, *where).output
    assert "stall for" not in cli("profile", model, "--data", demo.EVALUATION).output

    np.save(tmp_path / "x.npy", samples := np.load(demo.EVALUATION)["x"][:3])
    assert cli("run", model, tmp_path / "x.npy", "-o", out, *where).exit_code == 0
    np.testing.assert_array_equal(np.load(out), demo_model.run(samples))


@pytest.fixture(scope="module")
def reading_firmware(tmp_path_factory):
    """Makes a firmware whose every inference first reads one byte."""
    folder = tmp_path_factory.mktemp("reading") / "firmware"
    shutil.copytree(FIRMWARE, folder, ignore=shutil.ignore_patterns(".*"))
    text, opening = (FIRMWARE / "src" / "model.cpp").read_text(), "Status Model::run() {"
    assert opening in text

    def reading(address):
        planted = f"{opening} *(const volatile uint8_t*)({address});"
        (folder / "src" / "model.cpp").write_text(text.replace(opening, planted))
        return folder

    return reading


@pytest.mark.parametrize(
    "address",
    [
        "context_.places[0] - 1",
        "context_.places[0] + image_->arena_bytes",
        "(const char*)image_ - 1",
        "(const char*)image_ + 100000",
    ],
)
def test_a_read_outside_the_arena_and_the_image_is_a_fault(reading_firmware, demo_model, address):
    with (
        EmuDevice(target="esp32s3", firmware=reading_firmware(address)) as device,
        pytest.raises(DeviceError, match=r"outside the arena and the image.* in \w*Model3run"),
    ):
        infer(device, demo_model)


def test_the_arenas_last_byte_may_be_read(reading_firmware, demo_model):
    firmware = reading_firmware("context_.places[0] + image_->arena_bytes - 1")
    with EmuDevice(target="esp32s3", firmware=firmware) as device:
        assert infer(device, demo_model).cost > 0
        assert 0 < device.stack_bytes < 4096


def test_a_plugin_runs_and_its_faults_are_named():
    probes = Path(__file__).parents[1] / "devices" / "probes.cpp"
    for deed, cause in [
        ("wild", "invalid memory write at 0x00000040, in .*misbehave"),
        ("misalign", "misaligned access"),
        ("assert", r"assert\(!is.* failed on line"),
        ("trap", "trap"),
        ("recurse", "stack overflowed"),
    ]:
        with edgedl.connect("emu", [probes], target="esp32s3") as device:
            device.put("x", np.float32([1.5, -2]))
            device.call("affine", ["x"], ["y"], gains=[2.0, 0.25], offsets=[1, 0])
            assert device.get("y").numpy().tolist() == [4, -0.5]
            with pytest.raises(DeviceError, match=cause):
                device.call("misbehave", ["x"], ["y"], deed=deed)


def test_without_a_compiler_the_message_says_how_to_get_one(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = cli("verify", "--device", "emu", "--target", "esp32s3")
    assert result.exit_code == 3
    assert "pio pkg install" in result.output
    assert "apt install gcc-xtensa-lx106" in result.output


@pytest.mark.slow
@pytest.mark.parametrize("target", ["esp32", "esp32s3"])
def test_the_suite_passes(target):
    with edgedl.connect("emu", target=target) as device:
        assert edgedl.verify(device).passed
        assert not device.replaced_kernels


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
def test_a_compiler_that_platformio_installed_comes_first(packages, demo_model):
    """Debian's GCC stands in for Espressif's, and like it makes windowed code."""
    debian = toolchain.debian_toolchain()
    gcc = packages / "toolchain-xtensa-esp-elf" / "bin" / "xtensa-esp32s3-elf-gcc"
    gcc.parent.mkdir(parents=True)
    arithmetic = debian._compile(FIRMWARE, FIRMWARE / "ports" / "lx106" / "arithmetic.cpp")
    (gcc.parent / "libstdc++.a").write_text(f"INPUT({arithmetic})")
    options = f"-mabi=windowed -Wa,{debian.assembler_flags[1]} -L{gcc.parent}"
    gcc.write_text(f'#!/bin/sh\nexec {" ".join(debian.compiler)} {options} "$@"\n')
    gcc.chmod(0o755)

    with edgedl.connect("emu", target="esp32s3") as device:
        assert edgedl.verify(device, demo_model).passed
        assert edgedl.verify(device).passed
        assert str(gcc) in toolchain.xtensa_toolchain("esp32s3", FIRMWARE)[0].compiler
