"""A fault in a chip's assembly costs speed, changes no result, and is reported."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import edgedl
from edgedl.compiler import compile_graph
from edgedl.core.targets import CHIPS
from edgedl.devices import machine
from edgedl.devices.emu import EmuDevice
from edgedl.devices.toolchain import generated
from edgedl.devices.xtensa.processor import Xtensa
from edgedl.devices.xtensa.toolchain import debian_toolchain
from edgedl.model import graph_of
from edgedl.support.sources import FIRMWARE, kernel_table
from tests.support.xtensa import needs_assembler

pytestmark = [needs_assembler, pytest.mark.slow]

S3 = CHIPS["esp32s3"]
# By file: an instruction, and what it is mistaken for.
FAULTS = {
    "pie_sweep_loops.S": ("ee.vmax.", "ee.vmin."),
    "pie_map_loops.S": ("ee.vunzip.8 q2, q3", "ee.vzip.8 q2, q3"),
    "pie_mean_loops.S": ("ee.vadds.s32 q3", "ee.vsubs.s32 q3"),
    "pie_bands_loops.S": (r"ee.vmulas.s16.qacc \x, q6", r"ee.vmulas.s16.qacc \x, q7"),
    "pie_recurrent_loops.S": ("ee.vcmp.lt.s8", "ee.vcmp.gt.s8"),
}


def plant(folder, name, right, wrong):
    (path,) = folder.rglob(name)
    assert right in path.read_text()
    path.write_text(path.read_text().replace(right, wrong))


@pytest.fixture
def firmware(tmp_path):
    return shutil.copytree(FIRMWARE, tmp_path / "firmware", ignore=shutil.ignore_patterns(".*"))


def test_the_suite_passes_with_every_kernel_wrong_and_names_them(firmware):
    for name, fault in FAULTS.items():
        plant(firmware, name, *fault)
    with EmuDevice(target="esp32s3", firmware=firmware) as device:
        report = edgedl.verify(device, only="op")
    assert report.passed, str(report)
    for kernel in (name for name, row in kernel_table().items() if row.feature == "pie"):
        assert f"The kernel {kernel} differed from its twin" in str(report)


def test_a_wrong_copy_that_the_model_does_not_use_is_noticed(firmware, demo_model):
    plant(firmware, "pie_copy_loops.S", "    ee.zero.q q0\n", "")
    graph = graph_of(demo_model)
    x = np.ones(graph.types[graph.inputs[0].value].shape, graph.types[graph.inputs[0].value].dtype)
    costs = []
    for folder in (FIRMWARE, firmware):
        with EmuDevice(target="esp32s3", firmware=folder) as device:
            assert edgedl.verify(device, demo_model, samples=2).passed
            assert ("pie_conv" in device.replaced_kernels) == (folder == firmware)
            device.load(compile_graph(graph, S3))
            costs.append(device.infer([x]).cost)
    assert costs[1] > 5 * costs[0]


# It talks to `emu`'s machine: service 1 writes, and 0 waits.
PROGRAM = b"""
#include <string.h>
#include "shapes_model.h"
extern "C" void host_call(int service, const void* bytes, size_t count);
static void say(const char* text) { host_call(1, text, strlen(text)); }
extern "C" void start() {
  using namespace shapes_model;
  say(begin() && self_test() ? "exact" : error());
  for (int index = 0; replaced_kernel(index); ++index) say(" "), say(replaced_kernel(index));
  for (;;) host_call(0, nullptr, 0);
}
"""


def said_on(chip, library):
    """Builds every source of the library as it stands, and runs the program on that chip's core."""
    configuration = generated("sdkconfig.h", f"#define CONFIG_IDF_TARGET_{chip.upper()} 1".encode())
    toolchain = replace(debian_toolchain(), header_folders=[configuration.parent, library / "src"])
    ports = FIRMWARE / "ports"
    sources = [*library.glob("src/**/*.cpp"), *library.glob("src/**/*.S")]
    sources += [
        generated("main.cpp", PROGRAM),
        ports / "emu/xtensa.S",
        ports / "lx106/arithmetic.cpp",
    ]
    memory = generated("memory.ld", machine.linker_script(S3).encode())
    path = toolchain.build(library, sources, [memory, ports / "bare_metal/sections.ld"])
    program = machine.Program.read(path, S3)
    board = machine.Machine(program, Xtensa(program, chip), heap_is_open=True)
    board.send(b"")
    return board.receive().decode()


def test_an_exported_library_says_so_and_other_chips_ignore_its_assembly(cli, demo_model, tmp_path):
    model, library = tmp_path / "shapes.edl", tmp_path / "shapes"
    demo_model.save(model)
    assert cli("export", model, "-o", library, "--target", "esp32s3").exit_code == 0
    assert said_on("esp32s3", library) == "exact"
    plant(library, "pie_sweep_loops.S", *FAULTS["pie_sweep_loops.S"])
    assert said_on("esp32s3", library).startswith("exact pie_conv")
    assert said_on("esp32", library) == "exact"


def test_an_export_for_the_esp32_does_the_same(cli, demo_model, tmp_path):
    model, library = tmp_path / "shapes.edl", tmp_path / "shapes"
    demo_model.save(model)
    assert cli("export", model, "-o", library, "--target", "esp32").exit_code == 0
    assert said_on("esp32", library) == "exact"
    plant(library, "mac16_sums.inc", "wsr.acclo bias", "wsr.acclo head")
    assert said_on("esp32", library) == "exact mac16_depthwise mac16_conv"
    assert said_on("esp32s3", library) == "exact"
