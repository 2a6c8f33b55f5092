"""The real `pio`, on the firmware project and on exported libraries."""

import json
import shutil
import subprocess
import sys

import pytest

import edgedl
from edgedl.core.targets import CHIPS
from edgedl.support.sources import FIRMWARE

RUN_ON_THIS_PC = "[env]\ntest_testing_command = ${platformio.build_dir}/esp32c3/program\n"
BOARD = "[env:board]\nplatform = espressif32@6.13.0\nboard = esp32-c3-devkitm-1\n"


def pio(folder, *arguments):
    command = [sys.executable, "-m", "platformio", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=400)


def build_and_run(folder):
    built = pio(folder, "run")
    assert built.returncode == 0, built.stdout + built.stderr
    return subprocess.check_output(folder / ".pio/build/board/program", text=True)


@pytest.fixture
def export_to(cli, demo_model, tmp_path):
    demo_model.save(tmp_path / "shapes.edl")
    return lambda folder: cli("export", tmp_path / "shapes.edl", "-o", folder)


def test_the_project_has_a_valid_environment_for_each_chip(platformio):
    assert "free from linting errors" in pio(FIRMWARE, "project", "config", "--lint").stdout
    sections = dict(json.loads(pio(FIRMWARE, "project", "config", "--json-output").stdout))
    assert {name[4:] for name in sections if name.startswith("env:")} == set(CHIPS)
    assert json.loads((FIRMWARE / "library.json").read_text())["version"] == edgedl.__version__


@pytest.mark.slow
def test_pio_test_passes_and_can_fail(platformio, tmp_path):
    folder = shutil.copytree(FIRMWARE, tmp_path / "firmware")
    (folder / "local.ini").write_text(RUN_ON_THIS_PC)
    result = pio(folder, "test", "--without-uploading")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "6 test cases: 6 succeeded" in result.stdout
    header = folder / "include/edgedl/detail/crc32.hpp"
    header.write_text(header.read_text().replace("return ~crc", "return crc"))
    result = pio(folder, "test", "--without-uploading")
    assert (result.returncode, "1 failed" in result.stderr) == (1, True)


@pytest.mark.slow
def test_an_export_and_its_sketch_build_as_a_library(platformio, export_to, tmp_path):
    export_to(tmp_path / "lib" / "shapes")
    (tmp_path / "src").mkdir()
    shutil.copy(tmp_path / "lib/shapes/examples/Basic/Basic.ino", tmp_path / "src/Basic.cpp")
    shutil.copy(FIRMWARE.parent / "tests/support/arduino/Arduino.h", tmp_path / "src")
    (tmp_path / "platformio.ini").write_text(BOARD)
    verdict, best = build_and_run(tmp_path).splitlines()
    assert verdict == "self-test passed"
    assert int(best) == edgedl.load(tmp_path / "shapes.edl").run([[[0] * 16] * 16]).argmax()


@pytest.mark.slow
def test_an_export_builds_as_a_component(platformio, export_to, tmp_path):
    export_to(tmp_path / "components" / "shapes")
    (tmp_path / "src").mkdir()
    (tmp_path / "src/CMakeLists.txt").write_text("idf_component_register(SRCS main.cpp)")
    (tmp_path / "src/main.cpp").write_text("""
        #include <cstdio>
        #include "shapes_model.h"
        using namespace shapes_model;
        extern "C" void app_main() { std::puts(begin() && self_test() ? "passed" : error()); }
    """)
    (tmp_path / "platformio.ini").write_text(BOARD + "framework = espidf\n")
    assert build_and_run(tmp_path) == "passed\n"


@pytest.mark.slow
def test_the_firmware_folder_is_a_library(platformio, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.cpp").write_text("""
        #include <cstdio>
        #include "dl_variable.hpp"
        #include "edgedl/model.hpp"
        int main() {
          dl::Tensor<int8_t>::arange(3).print_shape();
          std::puts(edgedl::Model().run().message);
        }
    """)
    (tmp_path / "platformio.ini").write_text(BOARD + f"lib_deps = file://{FIRMWARE}\n")
    assert build_and_run(tmp_path) == "shape = (3)\nno model is loaded\n"
