import json
import shlex
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from onnx import helper

import edgedl
from edgedl.deploy import board, project
from edgedl.devices import serial_ports
from edgedl.support.sources import FIRMWARE
from tests.support.onnx_files import normal, write_onnx

ADD = FIRMWARE / "examples" / "plugins" / "custom_add.c"
SLIP_START = b"\xc0"


@pytest.fixture
def model_file(demo_model, tmp_path):
    demo_model.save(tmp_path / "my model.edl")
    return tmp_path / "my model.edl"


@contextmanager
def mock_bootloader(chip):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = Path(sys.executable).with_name("esp32-mock-bootloader")
    if not program.exists():
        pytest.skip("needs esp32-mock-bootloader from the dev extra")
    command = [program, "run", "--chip", chip, "--bind", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "--timeout", "600"], stdout=subprocess.DEVNULL) as process:
        try:
            yield port
        finally:
            process.kill()


def relay(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@contextmanager
def mock_board(chip, firmware, wire="uart"):
    """A port at which esptool meets the mock bootloader, and anyone else the program firmware()."""

    def serve(connection, bootloader):
        with connection:
            first = connection.recv(1, socket.MSG_PEEK)
            if first == SLIP_START:
                with socket.create_connection(("127.0.0.1", bootloader)) as other:
                    threading.Thread(target=relay, args=(other, connection), daemon=True).start()
                    relay(connection, other)
            elif first:
                subprocess.run([firmware(), wire], stdin=connection, stdout=connection)

    def accept(server, bootloader):
        with suppress(OSError):
            while True:
                arguments = (server.accept()[0], bootloader)
                threading.Thread(target=serve, args=arguments, daemon=True).start()

    with mock_bootloader(chip) as bootloader, socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, args=(server, bootloader), daemon=True).start()
        yield f"socket://127.0.0.1:{server.getsockname()[1]}"
        server.shutdown(socket.SHUT_RDWR)


def newest_program(home):
    return max(home.glob("cache/*/.pio/build/*/program"), key=lambda path: path.stat().st_mtime)


@pytest.mark.slow
def test_flash_uploads_greets_and_names_the_next_step(cli, platformio, platformio_home, model_file):
    with mock_board("esp32c3", lambda: newest_program(platformio_home)) as url:
        result = cli("flash", model_file, "--target", "esp32c3", "--device", url)
        assert result.exit_code == 0, result.output
        log = (newest_program(platformio_home).parents[3] / "upload.log").read_text()
        assert "Hash of data verified" in log
        next_step = shlex.split(result.stdout.splitlines()[-1])
        assert next_step[:2] == ["edgedl", "verify"]
        verdict = cli(*next_step[1:])
        assert verdict.exit_code == 0, verdict.output
        assert "embedded" in verdict.stdout

    # The same firmware on its other wire. It stays in place when another one is uploaded.
    old = newest_program(platformio_home).rename(platformio_home / "old")
    with mock_board("esp32c3", lambda: old, wire="usb") as url:
        assert cli("verify", "--device", url).exit_code == 0
        result = cli("flash", "--target", "esp32c3", "--device", url)
        assert result.exit_code == 3
        assert "not as an esp32c3 with no model" in result.stderr

    with mock_board("esp32s3", lambda: old) as url:
        result = cli("flash", "--target", "esp32c3", "--device", url)
        assert result.exit_code == 3
        assert "--target" in result.stderr


@pytest.mark.slow
def test_plugins_are_embedded(cli, platformio, platformio_home, tmp_path):
    nodes = [helper.make_node("custom", ["x", "x"], ["y"], domain="mine")]
    path = write_onnx(tmp_path / "m.onnx", nodes, {"x": normal(0, 1, 6)}, ["y"])
    edgedl.quantize_model(path, normal(1, 64, 6), plugins=[ADD]).save(tmp_path / "m.edl")
    with mock_board("esp32c3", lambda: newest_program(platformio_home)) as url:
        options = ["--target", "esp32c3", "--device", url, "--plugin", ADD]
        result = cli("flash", tmp_path / "m.edl", *options)
        assert result.exit_code == 0, result.output
        assert cli(*shlex.split(result.stdout.splitlines()[-1])[1:]).exit_code == 0


@pytest.mark.slow
def test_a_failed_build_shows_the_error_and_the_log(cli, platformio, tmp_path):
    (tmp_path / "mine.ini").write_text("[env]\nbuild_flags = -Dcount=+\n", "utf-8-sig")
    result = cli("flash", "--target", "esp32c3", "--build-only", "--config", tmp_path / "mine.ini")
    assert result.exit_code == 3
    log = Path(result.stderr.split("The whole log is ")[1].strip())
    first_error = next(line for line in log.read_text().splitlines() if "error:" in line)
    assert first_error in result.stderr


def test_a_model_that_is_too_large_is_refused_first(cli, model_file, tmp_path, monkeypatch):
    nodes = [helper.make_node("Tanh", ["x"], ["y"])]
    path = write_onnx(tmp_path / "m.onnx", nodes, {"x": normal(0, 1, 400_000)}, ["y"])
    edgedl.quantize_model(path, normal(1, 16, 400_000), io_bits=8).save(tmp_path / "big.edl")
    result = cli("flash", tmp_path / "big.edl", "--target", "esp32c3")
    assert result.exit_code == 2
    assert "400,000 bytes of RAM" in result.stderr and "245,760" in result.stderr
    monkeypatch.setattr(project, "APP_CODE_BYTES", 0x3F0000 - 1000)
    assert "bytes of flash" in cli("flash", model_file, "--target", "esp32").stderr


def test_the_port_is_found_or_the_candidates_are_listed(cli, monkeypatch):
    ports = [serial_ports.Candidate(f"/nowhere/tty{n}", f"bridge {n}") for n in range(2)]
    monkeypatch.setattr(serial_ports, "candidates", lambda: ports)
    result = cli("flash", "--target", "esp32")
    assert result.exit_code == 3
    assert "/nowhere/tty0  bridge 0" in result.stderr and "/nowhere/tty1" in result.stderr
    ports.pop()
    assert board.find_port(None) == "/nowhere/tty0"
    assert "no such port" in cli("flash", "--target", "esp32").stderr
    ports.pop()
    assert "no board was found" in cli("flash", "--target", "esp32").stderr


def test_doctor_names_what_is_missing(cli, monkeypatch):
    monkeypatch.setattr(
        "edgedl.reports.doctor.candidates", lambda: [serial_ports.Candidate("/gone", "x")]
    )
    monkeypatch.setattr("edgedl.support.extras.find_spec", lambda name: None)
    monkeypatch.setenv("CC", "no-such-compiler")
    findings = {f["subject"]: f for f in json.loads(cli("doctor", "--json").stdout)["findings"]}
    assert findings["PlatformIO"]["ok"]
    for subject, remedy in [
        ("emu extra", 'pip install ".[emu]"'),
        ("C compiler", "install 'no-such-compiler'"),
        ("port /gone (x)", "no such port"),
    ]:
        assert not findings[subject]["ok"]
        assert remedy in findings[subject]["detail"]
