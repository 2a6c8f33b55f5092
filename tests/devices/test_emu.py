"""The emulator: its counter, its limits, its faults and its build."""

import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest

import edgedl
from edgedl import DeviceError
from edgedl.devices import OutOfMemory, machine, toolchain
from edgedl.devices.emu import EmuDevice
from edgedl.devices.framing import Decoder
from edgedl.devices.protocol import Answer
from edgedl.support.sources import FIRMWARE


@pytest.fixture
def firmware(tmp_path):
    return shutil.copytree(FIRMWARE, tmp_path / "firmware", ignore=shutil.ignore_patterns(".*"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def cost_of(device, example):
    device.load(example.image)
    cost = device.infer(example.inputs).cost
    np.testing.assert_array_equal(device.outputs()[0], example.output)
    return cost


def test_pauses_do_not_change_the_count(example, monkeypatch):
    with edgedl.connect("emu") as device:
        cost = cost_of(device, example)
        monkeypatch.setattr(machine, "_SLICE", 997)
        assert cost_of(device, example) == cost


def test_planted_instructions_and_stack_are_measured(example, firmware):
    def measured(instructions):
        model = firmware / "src" / "model.cpp"
        shutil.copy(FIRMWARE / "src" / "model.cpp", model)
        opening = "Status Model::run() {"
        edit(model, opening, f'{opening} asm volatile("{instructions}");')
        with EmuDevice(firmware=firmware) as device:
            return cost_of(device, example), device.stack_bytes

    cost, stack = measured("nop")
    assert 0 < stack < 2000
    deeper = "nop; addi sp, sp, -2000; sw zero, -1000(sp); addi sp, sp, 2000; c.nop"
    deeper_cost, deeper_stack = measured(deeper)
    assert deeper_cost == cost + 4
    assert 3000 <= deeper_stack < 3000 + stack


def test_it_has_the_memory_of_an_esp32c3(example):
    with edgedl.connect("emu") as device:
        assert 280 << 10 < device.greeting.free_bytes < 320 << 10
        with pytest.raises(OutOfMemory, match="image"):
            device.load(replace(example.image, data=example.image.data + bytes(16 << 20)))


@pytest.mark.parametrize(
    ("deed", "cause"),
    [
        ("wild", "invalid memory write at 0x00000040, in .*misbehave"),
        ("flash", "write-protected"),
        ("misalign", "misaligned access"),
        ("abort", r"abort\(\) was called"),
        ("assert", r"assert\(!is.* failed on line"),
        ("trap", "trap"),
        ("recurse", "stack overflowed"),
        ("spin", "no end after 1,000,000 instructions"),
    ],
)
def test_a_fault_is_an_error(probes, monkeypatch, deed, cause):
    monkeypatch.setattr(machine, "_RUNAWAY", 1_000_000)
    with EmuDevice(probes, check_alignment=True) as device:
        device.put("x", np.zeros(4, "float32"))
        with pytest.raises(DeviceError, match=cause):
            device.call("misbehave", ["x"], ["y"], deed=deed)
        with pytest.raises(DeviceError, match="closed"):
            device.list()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_ctrl_c_ends_a_run(probes):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with EmuDevice(probes) as device, pytest.raises(KeyboardInterrupt):
            device.put("x", np.zeros(4, "float32"))
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            device.call("misbehave", ["x"], ["y"], deed="spin")
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_only_what_an_edit_touches_is_compiled_again(firmware, tmp_path, monkeypatch):
    EmuDevice().close()
    steps, run = [], toolchain.Toolchain._run
    monkeypatch.setattr(toolchain.Toolchain, "_run", lambda *a: steps.append(a[1]) or run(*a))
    edit(firmware / "src" / "kernels" / "pad.cpp", "#include", f"// {tmp_path}\n#include")
    EmuDevice(firmware=firmware).close()
    assert steps == [f"compile {firmware / 'src' / 'kernels' / 'pad.cpp'}", "link the firmware"]

    edit(firmware / "ports" / "bare_metal" / "bare_metal.hpp", "#pragma once", "#error planted")
    with pytest.raises(DeviceError, match=r"(?s)could not compile .*planted"):
        EmuDevice(firmware=firmware)


def test_a_port_with_a_clock_and_an_embedded_image(example, firmware, monkeypatch):
    """As on a board: the image is not sent, and signs of life do not count as cost."""
    identity = firmware / "ports" / "bare_metal" / "bare_metal.hpp"
    image = f"alignas(16) inline const uint8_t image[] = {{{str(list(example.image.data))[1:-1]}}};"
    edit(identity, "namespace edgedl::bare_metal {", f"{image}\nnamespace edgedl::bare_metal {{")
    edit(identity, "instructions, 0, nullptr, 0,", "instructions, 20000, image, sizeof image,")
    with edgedl.connect("emu") as plain:
        undisturbed = cost_of(plain, example)

    heard, receive = [], machine.Machine.receive
    monkeypatch.setattr(machine.Machine, "receive", lambda m: heard.append(receive(m)) or heard[-1])
    with EmuDevice(firmware=firmware) as device:
        assert device.load(example.image) == "embedded"
        assert device.bytes_moved < 200
        cost = cost_of(device, example)
    signs = [frame for frame in Decoder().feed(b"".join(heard)) if frame.kind == Answer.BUSY]
    assert len(signs) >= 5
    assert 0 <= cost - undisturbed < 0.05 * undisturbed, (cost, undisturbed, len(signs))


@pytest.mark.slow
def test_no_operator_makes_a_misaligned_access(demo_model):
    with EmuDevice(check_alignment=True) as device:
        assert edgedl.verify(device).passed
        assert edgedl.verify(device, demo_model, samples=1).passed
