"""Frames, and commands that run exactly once over a bad wire."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgedl
from edgedl import DeviceError, InputError
from edgedl.devices import Device
from edgedl.devices.framing import Decoder, Frame, encode
from edgedl.devices.link import Link
from edgedl.devices.native import NativeTransport
from edgedl.devices.protocol import MAX_PAYLOAD, Answer, Command
from tests.support.wires import FaultyWire, Wire

bytes_ = st.integers(0, 255)


@given(st.binary(), st.builds(Frame, bytes_, bytes_, st.binary(max_size=MAX_PAYLOAD)), bytes_)
def test_a_frame_is_found_after_any_noise(noise, frame, cut):
    stream, decoder = noise + encode(frame), Decoder()
    assert (decoder.feed(stream[:cut]) + decoder.feed(stream[cut:]))[-1] == frame


def test_neither_end_takes_a_frame_with_a_flipped_bit():
    wire, app = encode(Frame(1, Command.HELLO, b"\1\0\0\2")), NativeTransport()
    for bit in range(8 * len(wire)):
        damaged = (int.from_bytes(wire) ^ 1 << bit).to_bytes(len(wire)) + b"\0"
        app.send(damaged)
        assert not any(Decoder().feed(damaged)) and not app.receive()
    app.send(wire)
    assert Decoder().feed(app.receive())[0].kind == Answer.DONE


@given(st.lists(st.tuples(st.sampled_from([0, 1, 0xA7]), st.integers(1, 600)), min_size=1))
def test_runs_of_bytes_arrive_in_frames_that_fit_the_receive_buffer(runs):
    array, wire = np.repeat(*zip(*runs, strict=True)).astype("uint8"), Wire()
    device = Device("wire", wire)
    device.put("x", array)
    np.testing.assert_array_equal(device.get("x").numpy(), array)
    assert max(map(len, wire.sent)) <= 256


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("rate", [0.05, 0.3])
def test_every_command_runs_exactly_once(example, seed, rate):
    device = Device("wire", FaultyWire(seed, rate))
    array = np.random.default_rng(seed).integers(-999, 999, (9, 40), "int16")
    device.put("x", array)
    for _ in range(101):
        device.sweep()
        device.call("reverse", ["x"])
    flipped = array[::-1, ::-1]
    assert device.call("check_element", ["x"], gt=flipped.ravel(), bias=0).values == [1]
    np.testing.assert_array_equal(device.get("x").numpy(), flipped)
    assert device.alive().alive[0].age == 101
    device.load(example.image)
    device.infer(example.inputs)
    np.testing.assert_array_equal(device.outputs()[0], example.output)


def test_verify_passes_over_a_faulty_link(demo_model):
    device = Device("wire", FaultyWire(0, 0.1))
    assert edgedl.verify(device).passed
    assert edgedl.verify(device, demo_model).passed


def test_a_hopeless_link_is_an_error():
    wire = FaultyWire(0, 0)
    device = Device("wire", wire)
    wire.receive = lambda: bytes(byte ^ 1 for byte in FaultyWire.receive(wire))
    with pytest.raises(DeviceError, match="too noisy"):
        device.list()


def test_a_new_host_starts_afresh_and_ignores_what_the_last_one_left():
    wire = Wire()
    first = Device("wire", wire)
    first.put("x", np.zeros(1, "int8"))
    wire.app.send(encode(Frame(1, Command.HELLO, b"else")))  # its answer stays unread
    second = Device("wire", wire)
    assert second.list() == []


def test_a_repeated_hello_does_not_reset_the_device():
    wire = Wire()
    device = Device("wire", wire)
    device.put("x", np.zeros(1, "int8"))
    for _ in range(300):
        wire.app.send(wire.sent[0])
        assert device.list() == ["x"]


@pytest.mark.parametrize("delivered", [False, True])
def test_the_device_is_usable_after_ctrl_c(delivered):
    def interrupt(data):
        if delivered:
            Wire.send(wire, data)
        raise KeyboardInterrupt

    wire = Wire()
    device = Device("wire", wire)
    device.call("arange", outputs=["x"], size=300)
    wire.send = interrupt
    with pytest.raises(KeyboardInterrupt):
        device.call("check_element", ["x"], gt=range(300))
    del wire.send
    assert device.call("check_element", ["x"], gt=range(300)).values == [1]


@pytest.mark.parametrize(("seconds", "outcome"), [(60, None), (1e9, "one command for 600 s")])
def test_signs_of_life_keep_the_host_waiting_but_not_forever(seconds, outcome):
    wire = Wire()
    device = Device("wire", wire)

    def busy():
        wire.clock += 0.1
        return encode(Frame(2, Answer.BUSY, b"")) if wire.clock < seconds else wire.app.receive()

    wire.receive = busy
    if outcome:
        with pytest.raises(DeviceError, match=outcome):
            device.list()
    else:
        assert device.list() == []
    assert len(wire.sent) == 2


@given(st.integers(Command.PART, 30), st.binary(max_size=40))
def test_the_app_survives_any_request(command, payload):
    link = Link("wire", Wire(NativeTransport(heap_bytes=1 << 16)))
    link.greet()
    try:
        link.request(command, payload)
    except InputError as refusal:
        assert str(refusal)
    assert link.request(Command.OPERATORS).text() == "empty"
