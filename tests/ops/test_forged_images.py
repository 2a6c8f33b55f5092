"""Whatever image passes a kernel's check, the kernel stays in bounds and its arithmetic defined."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edgedl.compiler import compile_graph
from edgedl.core.graph import Graph
from edgedl.core.targets import TARGETS
from edgedl.ops import all_operators
from edgedl.support.sources import FIRMWARE

FLAGS = ["-std=c++17", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
WARNINGS = ["-Wall", "-Wextra", "-Werror"]


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    program = tmp_path_factory.mktemp("forge") / "forge"
    sources = [Path(__file__).with_name("forge.cpp"), *FIRMWARE.glob("src/**/*.cpp")]
    includes = [f"-I{FIRMWARE / folder}" for folder in ("include", "src")]
    subprocess.run(["g++", *FLAGS, *WARNINGS, *includes, *sources, "-o", program], check=True)
    return program


@pytest.mark.slow
@pytest.mark.parametrize("name", all_operators())
def test_forged_images_are_refused_or_harmless(name, forge, tmp_path):
    images = {
        compile_graph(Graph.of_layer(layer), TARGETS[name]).data
        for layer in all_operators()[name].cases(np.random.default_rng(0))
        for name in ("portable", "esp32c3", "esp32")
    }
    paths = [tmp_path / f"{number}.bin" for number in range(len(images))]
    for path, image in zip(paths, sorted(images), strict=True):
        path.write_bytes(image)
    result = subprocess.run([forge, *paths], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    ran, refused = map(int, result.stdout.split())
    assert ran and refused
