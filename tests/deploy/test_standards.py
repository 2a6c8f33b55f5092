"""What `export` ships builds on Arduino core 2 (C++11, built for size) and on core 3."""

import subprocess

import numpy as np
import pytest

import edgedl
from edgedl.core.targets import CHIPS
from edgedl.deploy.export import export
from edgedl.deploy.vendoring import vendor
from edgedl.support.sources import FIRMWARE, kernels_for
from tests.importers.onnx_nets import Net

STRICT = ["-Wall", "-Wextra", "-Werror", "-fno-exceptions", "-fno-rtti"]
ARDUINO = FIRMWARE.parent / "tests" / "support" / "arduino"
PROGRAM = b"""
#include "edgedl/model.hpp"
int main() { return edgedl::Model().run().ok(); }
"""


def vendored(folder, kernels):
    for path, content in vendor({"main.cpp": PROGRAM}, kernels, "exported").items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return sorted(folder.rglob("*.cpp"))


@pytest.fixture
def sources(tmp_path):
    features = {feature for chip in CHIPS.values() for feature in chip.features}
    return vendored(tmp_path, kernels_for(features))


def test_every_kernel_builds_as_cpp11(sources, tmp_path):
    """Unoptimised, so that a static member with no definition fails to link."""
    command = ["g++", "-std=gnu++11", "-pedantic", *STRICT, *sources, "-o", tmp_path / "program"]
    subprocess.run(command, check=True)


@pytest.mark.slow
def test_every_kernel_compiles_as_cpp23(sources):
    subprocess.run(["g++", "-std=gnu++2b", "-fsyntax-only", *STRICT, *sources], check=True)


def test_a_build_for_size_still_optimises_kernels_for_speed(tmp_path):
    kernel = next(path for path in vendored(tmp_path, ["lookup"]) if path.stem == "lookup")

    def aligns_loops():
        """Which GCC does only where it optimises for speed."""
        return b".p2align" in subprocess.check_output(["g++", "-Os", "-S", "-o-", kernel])

    assert aligns_loops()
    next(tmp_path.rglob("optimize.hpp")).write_text("")
    assert not aligns_loops()


@pytest.mark.slow
@pytest.mark.parametrize("gives", ["number", "index", "name"])
def test_the_sketch_prints_a_lone_result(tmp_path, gives):
    net, bias = Net(tmp_path), np.float32([2.5] if gives == "number" else [0, 0, 2.5])
    y = net.Add(net.MatMul(net.input(1, 4), net.random(4, len(bias))), bias)
    source = net.save(y if gives == "number" else net.ArgMax(y, axis=1))
    classes = ["ant", "bee", "cat"] if gives == "name" else None
    model = edgedl.quantize_model(source, net.random(64, 4), classes=classes)
    export(model, CHIPS["esp32c3"], tmp_path / "lib", "lone", None)
    sources = [*tmp_path.glob("lib/src/**/*.cpp"), "-xc++", *tmp_path.glob("lib/examples/*/*.ino")]
    command = ["g++", "-std=gnu++11", *STRICT, f"-I{ARDUINO}", f"-I{tmp_path}/lib/src", *sources]
    subprocess.run([*command, "-o", tmp_path / "sketch"], check=True)
    printed = subprocess.check_output(tmp_path / "sketch", text=True).splitlines()[-1]
    if gives == "number":
        assert float(printed) == pytest.approx(2.5, abs=0.05)
    else:
        assert printed == ("cat" if classes else "2")


@pytest.mark.parametrize("standard", ["gnu++11", "gnu++2b"])
def test_a_sketch_and_every_header_compile_after_arduinos_macros(demo_model, tmp_path, standard):
    export(demo_model, CHIPS["esp32s3"], tmp_path, "shapes_model", None)
    headers = [*tmp_path.glob("src/*.h"), *sorted(FIRMWARE.glob("include/**/*.h*"))]
    first = [f"-include{header}" for header in (ARDUINO / "Arduino.h", *headers)]
    folders = [f"-I{folder}" for folder in (ARDUINO, tmp_path / "src", FIRMWARE / "include")]
    command = ["g++", f"-std={standard}", "-fsyntax-only", *STRICT, *folders, *first]
    subprocess.run([*command, "-xc++", tmp_path / "examples/Basic/Basic.ino"], check=True)
