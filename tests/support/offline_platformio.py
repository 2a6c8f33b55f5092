"""A PlatformIO that needs no registry: SCons from PyPI, and the stand-in platform beside this."""

import json
import os
import shutil
from pathlib import Path

import pytest

BOARDS = {"esp32-c3-devkitm-1": "esp32c3", "esp32-s3-devkitc-1": "esp32s3"}
# Every Python that PlatformIO starts refuses, and records, any host but this one.
GUARD = """
import os, sys

def guard(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        address = arguments[1] if event == "socket.connect" else arguments
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "localhost"):
            with open(os.environ["OTHER_HOSTS"], "a") as record:
                print(address[0], file=record)
            raise SystemExit(f"tried to reach {address[0]}")

sys.addaudithook(guard)
"""


def install(folder, kind, name, version):
    """Makes the folder look as if it came from the registry."""
    spec = {"owner": "platformio", "id": None, "name": name, "requirements": None, "uri": None}
    record = {"type": kind, "name": name, "version": version, "spec": spec}
    (folder / ".piopm").write_text(json.dumps(record))


@pytest.fixture(scope="session")
def platformio_home(tmp_path_factory):
    pytest.importorskip("SCons", reason="needs SCons from the dev extra")
    if not shutil.which("cmake"):
        pytest.skip("needs cmake")
    home = tmp_path_factory.mktemp("platformio")
    (home / "sitecustomize.py").write_text(GUARD)

    scons = home / "packages" / "tool-scons"
    scons.mkdir(parents=True)
    (scons / "scons.py").write_text("from SCons.Script.Main import main\nmain()\n")
    (scons / "package.json").write_text('{"name": "tool-scons", "version": "4.41101.0"}')
    install(scons, "tool", "tool-scons", "4.41101.0")

    platform = home / "platforms" / "espressif32"
    shutil.copytree(Path(__file__).with_name("platform"), platform)
    install(platform, "platform", "espressif32", "6.13.0")
    (platform / "boards").mkdir()
    for name, chip in BOARDS.items():
        board = {"name": name, "url": "", "vendor": "", "frameworks": ["espidf"]}
        board |= {"build": {"mcu": chip}, "upload": {"maximum_ram_size": 0, "maximum_size": 0}}
        (platform / "boards" / f"{name}.json").write_text(json.dumps(board))
    return home


@pytest.fixture
def platformio(platformio_home, monkeypatch):
    """Sets up the environment, and fails the test if PlatformIO tried another host."""
    record = platformio_home / "other_hosts"
    monkeypatch.setenv("OTHER_HOSTS", str(record))
    monkeypatch.setenv("PYTHONPATH", str(platformio_home), prepend=os.pathsep)
    monkeypatch.setenv("PLATFORMIO_CORE_DIR", str(platformio_home))
    monkeypatch.setenv("PLATFORMIO_BUILD_CACHE_DIR", str(platformio_home / "objects"))
    monkeypatch.setenv("PLATFORMIO_SETTING_ENABLE_TELEMETRY", "no")
    monkeypatch.setenv("PLATFORMIO_DISABLE_UPGRADE_CHECK", "true")
    monkeypatch.setenv("EDGEDL_CACHE", str(platformio_home / "cache"))
    yield
    assert not record.exists(), record.read_text()
