import json
import subprocess

import numpy as np
import pytest
from onnx import helper

import edgedl
from benchmarks.models import load_samples, onnx_path
from edgedl import demo
from edgedl.compiler import compile_graph
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.model import graph_of
from edgedl.support.sources import FIRMWARE
from tests.support.onnx_files import normal, two_way_model, write_onnx

STRICT = ["-Wall", "-Wextra", "-Werror"]
# Reads samples from standard input, and writes the results to standard output.
FILTER = """
#include <stdio.h>
#include "NAME.h"
int main() {
  if (NAME::run() || NAME::self_test()) return 2;
  if (!NAME::begin() || !NAME::self_test()) return fputs(NAME::error(), stderr), 1;
  static float x[NAME::input::size], y[NAME::output::size];
  while (fread(x, sizeof x, 1, stdin)) {
    NAME::input::set(x);
    if (!NAME::run()) return 1;
    NAME::output::get(y);
    fwrite(y, sizeof y, 1, stdout);
  }
}
"""


@pytest.fixture
def export(cli, tmp_path):
    def run(model, name, *options):
        model.save(tmp_path / f"{name}.edl")
        result = cli("export", tmp_path / f"{name}.edl", "-o", tmp_path / name, *options)
        assert result.exit_code == 0, result.output
        return tmp_path / name

    return run


def build(folder, program, *libraries):
    """All is compiled as C++11, and the libraries with no include path at all."""
    (folder / "main.cpp").write_text(program)
    includes = [f"-I{library / 'src'}" for library in libraries]
    compile_main = ["g++", "-std=c++11", *STRICT, *includes, "-c", "main.cpp"]
    subprocess.run(compile_main, cwd=folder, check=True)
    sources = [file for library in libraries for file in (library / "src").rglob("*.c*")]
    subprocess.run(["g++", "-std=c++11", *STRICT, "main.o", *sources], cwd=folder, check=True)
    return folder / "a.out"


def assert_equals_run(program, model, x):
    done = subprocess.run(program, input=x.astype(np.float32).tobytes(), capture_output=True)
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.frombuffer(done.stdout, np.float32), model.run(x).ravel())


def test_an_export_equals_run(export, demo_model, demo_samples, tmp_path):
    library = export(demo_model, "shapes", "--target", "esp32s3")
    program = build(tmp_path, FILTER.replace("NAME", "shapes_model"), library)
    assert_equals_run(program, demo_model, demo_samples + normal(0, *demo_samples.shape))
    assert not list(library.rglob("matmul.cpp"))
    assert "pie_sweep_loops.S" in (library / "CMakeLists.txt").read_text()
    assert json.loads((library / "library.json").read_text())["name"] == "shapes_model"


@pytest.mark.slow
def test_an_exported_kws_equals_run(export, shared, tmp_path):
    model = edgedl.quantize_model(onnx_path("kws"), load_samples("kws", "calib"))
    program = build(tmp_path, FILTER.replace("NAME", "kws_model"), export(model, "kws"))
    assert_equals_run(program, model, load_samples("kws", "eval")[:32])


def test_the_self_test_notices_a_wrong_kernel(export, demo_model, tmp_path):
    library = export(demo_model, "shapes")
    kernel = next(library.rglob("conv_output.hpp"))
    kernel.write_text(kernel.read_text().replace("low_ = p.low;", "low_ = p.low + 1;"))
    done = subprocess.run(
        build(tmp_path, FILTER.replace("NAME", "shapes_model"), library), capture_output=True
    )
    assert (done.returncode, b"differs" in done.stderr) == (1, True)


def test_two_exports_with_hostile_names_and_a_plugin_share_a_program(export, tmp_path):
    names = ('a"*/ \\', "b\n#error", "c??/", "int main")
    first = export(edgedl.quantize_model(*two_way_model(tmp_path / "a.onnx", names)), "1 class")
    plugin = FIRMWARE / "examples" / "plugins" / "custom_add.c"
    nodes = [helper.make_node("custom", ["x", "x"], ["y"], domain="mine")]
    path = write_onnx(tmp_path / "b.onnx", nodes, {"x": normal(0, 1, 6)}, ["y"])
    model = edgedl.quantize_model(path, normal(1, 64, 6), plugins=[plugin])
    second = export(model, "b", "--plugin", plugin, "--name", "twice")
    program = """
        #include "n_1_class_model.h"
        #include "twice.h"
        namespace one = n_1_class_model;
        static_assert(one::input0::shape[3] == 3 && one::output1::size == 4, "channels come last");
        int main() {
          return !(one::begin() && twice::begin() && one::self_test() && twice::self_test());
        }
    """
    subprocess.run(build(tmp_path, program, first, second), check=True)


def test_an_image_alone_is_the_one_that_verify_runs(cli, demo_model, tmp_path):
    demo_model.save(tmp_path / "m.edl")
    assert cli("export", tmp_path / "m.edl", "-o", tmp_path / "m.bin").exit_code == 0
    assert (tmp_path / "m.bin").read_bytes() == compile_graph(
        graph_of(demo_model), DEFAULT_CHIP
    ).data


@pytest.mark.parametrize("source", ["shapes_model.cpp", "shapes_model_self_test.cpp"])
def test_a_header_from_another_export_does_not_compile(export, demo_model, demo_samples, source):
    library = export(demo_model, "shapes")
    header = library / "src" / "shapes_model.h"
    earlier = header.read_bytes()
    export(edgedl.quantize_model(demo.MODEL, demo_samples / 2), "shapes")
    command = ["g++", "-fsyntax-only", library / "src" / source]
    subprocess.run(command, check=True)
    header.write_bytes(earlier)
    assert b"from another export" in subprocess.run(command, capture_output=True).stderr


def test_a_large_arena_is_not_static_data(export, tmp_path):
    """The classic ESP32 links 176 KB of it at most, whichever target the export was for."""
    nodes = [helper.make_node("Relu", ["x"], ["y"])]
    path = write_onnx(tmp_path / "m.onnx", nodes, {"x": normal(0, 1, 200_000)}, ["y"])
    library = export(edgedl.quantize_model(path, normal(1, 16, 200_000), io_bits=8), "big")
    program = """
        #include "big_model.h"
        using namespace big_model;
        static_assert(arena_bytes >= 200000, "");
        int main() {
          const void* first = begin() ? input::data() : nullptr;
          return !(first && begin() && input::data() == first && self_test());
        }
    """
    subprocess.run(built := build(tmp_path, program, library), check=True)
    _, data, bss, *_ = subprocess.check_output(["size", built], text=True).splitlines()[1].split()
    assert int(data) + int(bss) < 10_000


def test_only_an_earlier_export_is_replaced(cli, export, demo_model, tmp_path):
    library = export(demo_model, "shapes")
    (library / "notes.txt").write_text("mine")
    export(demo_model, "shapes", "--name", "renamed")
    assert [header.name for header in library.glob("src/*.h")] == ["renamed.h"]
    assert (library / "notes.txt").read_text() == "mine"
    result = cli("export", tmp_path / "shapes.edl", "-o", tmp_path)
    assert (result.exit_code, "holds other files" in result.stderr) == (2, True)
