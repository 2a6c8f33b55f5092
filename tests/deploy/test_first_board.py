"""What the real platforms, linker scripts and reset circuits demand of a first flash."""

import csv
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from edgedl.core.targets import CHIPS
from edgedl.deploy import pio, places
from edgedl.devices import serial_ports
from edgedl.support.sources import FIRMWARE


def test_every_image_claims_the_flash_of_the_smallest_board(platformio):
    command = [sys.executable, "-m", "platformio", "project", "config", "--json-output"]
    sections = dict(json.loads(subprocess.check_output(command, cwd=FIRMWARE)))
    *_, offset, size = list(csv.reader((FIRMWARE / "partitions.csv").read_text().splitlines()))[-1]
    for chip in CHIPS.values():
        claimed = dict(sections[f"env:{chip.name}"])["board_upload.flash_size"]
        assert claimed == f"{chip.flash_bytes >> 20}MB"
        assert f"FLASHSIZE_{claimed}=y" in (FIRMWARE / "sdkconfig.defaults").read_text()
        assert int(offset, 16) + int(size, 16) <= chip.flash_bytes


@pytest.mark.parametrize(
    ("target", "settings", "shares"),
    [
        ("esp32c3", "", True),
        ("esp32p4", "", False),
        ("esp32c3", "[env:esp32c3]\nplatform = ${env:esp32p4.platform}", False),
    ],
)
def test_only_the_official_platform_shares_the_users_core_folder(
    cli, platformio, platformio_home, tmp_path, monkeypatch, target, settings, shares
):
    cores, run = [], pio._run

    def note_builds(project, step, arguments, core, on_line):
        cores.append(core) if step == "build" else run(project, step, arguments, core, on_line)

    monkeypatch.setattr(pio, "_run", note_builds)
    (tmp_path / "mine.ini").write_text(settings)
    result = cli("flash", "--target", target, "--build-only", "--config", tmp_path / "mine.ini")
    assert result.exit_code == 0, result.output
    assert cores == [platformio_home if shares else platformio_home / "cache" / "pio-other"]


@pytest.mark.parametrize("name", ["Jo Smith", "Zoë"])
def test_builds_leave_a_home_folder_that_esp_idf_cannot_use(tmp_path, monkeypatch, name):
    monkeypatch.setenv("EDGEDL_CACHE", str(tmp_path / name / "cache"))
    monkeypatch.delenv("PLATFORMIO_CORE_DIR", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    core = places.core_folder("espressif32@6.13.0", tmp_path / name / ".platformio")
    assert core.parent == places.build_root() and core.parent.is_dir()
    assert re.fullmatch(r"[!-~]+", str(core))
    assert places.core_folder("espressif32@6.13.0", Path("/plain")) == Path("/plain")


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs pseudo-terminals")
def test_opening_a_port_does_not_reset_the_board(monkeypatch):
    import fcntl
    import termios

    states, ioctl = [termios.TIOCM_DTR | termios.TIOCM_RTS], fcntl.ioctl

    def with_modem_lines(file, request, *arguments):
        if request not in (termios.TIOCMBIS, termios.TIOCMBIC):
            return ioctl(file, request, *arguments)
        (lines,) = struct.unpack("I", arguments[0])
        states.append(states[-1] | lines if request == termios.TIOCMBIS else states[-1] & ~lines)

    monkeypatch.setattr(fcntl, "ioctl", with_modem_lines)
    ends = os.openpty()
    serial_ports.check_access(os.ttyname(ends[1]))
    for end in ends:
        os.close(end)
    assert termios.TIOCM_RTS not in states  # alone, it pulls the chip's EN pin low
    assert states[-1] == 0
