import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edgedl.core.targets import CHIPS, Board
from edgedl.deploy.project import project_folder
from edgedl.model import Model
from tests.deploy.test_export import FILTER, assert_equals_run
from tests.memory.networks import Network, mobile_net
from tests.support.onnx_files import normal

SDK = Path(__file__).parents[1] / "support" / "platform" / "sdk"
HEAP = "void* heap_caps_aligned_alloc(size_t a, size_t n, uint32_t) { return aligned_alloc(a, n); }"


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "net.edl"
    Model(mobile_net()).save(path)
    return path


@pytest.mark.parametrize("ram, size", [("30000", 30_000), ("30,000", 30_000), ("30 KB", 30_720)])
def test_inspect_keeps_to_the_stated_ram(cli, model_file, ram, size):
    report = json.loads(cli("inspect", model_file, "--ram", ram, "--json").stdout)
    assert report["fits"] and report["arena_bytes"] <= size
    assert f"in patches, to fit {size:,} bytes" in report["notes"][0]
    assert max(layer["parts"] for layer in report["layers"]) > 1


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--ram", "1.5MB"], "no size"),
        (["--ram", "0"], "no size"),
        (["--psram"], "esp32c3 has no PSRAM"),
        (["--cores", "2"], "esp32c3 has one core"),
    ],
)
def test_what_no_board_has_is_refused(cli, model_file, options, cause):
    result = cli("inspect", model_file, *options)
    assert result.exit_code == 2 and cause in result.stderr


def test_a_refusal_names_what_would_fit(cli, model_file, tmp_path):
    export = ("export", model_file, "-o", tmp_path / "net.bin")
    result = cli(*export, "--ram", 5000)
    assert result.exit_code == 2 and not (tmp_path / "net.bin").exists()
    assert "--psram" in result.stderr
    assert cli("verify", model_file, "--ram", 5000).stderr == result.stderr
    assert "does not fit" in cli("inspect", model_file, "--ram", 5000).stdout
    assert cli(*export, "--ram", re.search(r"--ram (\d+)", result.stderr)[1]).exit_code == 0
    assert cli(*export, "--ram", 5000, "--psram", "--target", "esp32").exit_code == 0


def test_weights_beyond_the_flash_are_refused(cli, tmp_path):
    net = Network(0, (1, 2000))
    Model(net.finish(net.dense(net.input, 1000))).save(tmp_path / "heavy.edl")
    export = ("export", tmp_path / "heavy.edl", "-o", tmp_path / "heavy.bin")
    assert "--flash 4MB" in cli(*export, "--flash", "2MB").stderr
    assert cli(*export).exit_code == 0


def test_the_firmware_is_built_for_the_stated_flash():
    with project_folder(CHIPS["esp32s3"].on(Board(flash=8 << 20)), None, (), ()) as project:
        assert "flash_size = 8MB" in (project / "platformio.ini").read_text()
        assert "FLASHSIZE_8MB=y" in (project / "sdkconfig.defaults").read_text()
        assert "0x10000, 0x7f0000" in (project / "partitions.csv").read_text()


def test_profile_has_a_row_for_each_layer(cli, model_file, tmp_path):
    np.save(tmp_path / "x.npy", normal(0, 2, 64, 64, 3))
    options = ("--data", tmp_path / "x.npy", "--target", "esp32p4", "--ram", 40_000, "--cores", 2)
    report = json.loads(cli("profile", model_file, *options, "--json").stdout)
    assert [layer["name"] for layer in report["layers"]] == [n.name for n in mobile_net().nodes]
    assert report["arena_bytes"] <= 40_000 and report["at_once"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--ram", "45000"], ["--ram", "30000", "--psram"]])
def test_two_real_threads_have_no_race(cli, model_file, tmp_path, options):
    library = tmp_path / "net"
    result = cli("export", model_file, "-o", library, "--target", "esp32s3", "--cores", 2, *options)
    assert "split between two cores" in result.stdout
    main = FILTER.replace("NAME", "net_model").rstrip().removesuffix("}")
    (tmp_path / "main.cpp").write_text(
        f'#include "mock.h"\n{HEAP}\n{main} return semaphores_given() < 20; }}'
    )
    for header in (SDK / "headers.txt").read_text().split():
        (tmp_path / header).parent.mkdir(exist_ok=True)
        (tmp_path / header).write_text('#include "mock.h"\n')
    flags = [
        "-std=c++11",
        "-fsanitize=thread",
        "-DESP_PLATFORM",
        f"-I{SDK}",
        "-I.",
        f"-I{library / 'src'}",
    ]
    sources = ["main.cpp", *library.glob("src/**/*.cpp")]
    subprocess.run(["clang++", *flags, *sources], cwd=tmp_path, check=True)
    # ThreadSanitizer cannot start under some kernels' address randomisation.
    program = ["setarch", "-R", tmp_path / "a.out"]
    assert_equals_run(program, Model(mobile_net()), normal(0, 3, 64, 64, 3))
