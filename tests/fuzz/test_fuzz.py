"""A short, seeded run of each libFuzzer target under ASan and UBSan.

For a longer one, set EDGEDL_FUZZ to libFuzzer's options, such as "-runs=-1 -max_total_time=600".
"""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edgedl import InputError
from edgedl.compiler import compile_graph
from edgedl.core.graph import Graph
from edgedl.core.targets import CHIPS
from edgedl.devices import Device
from edgedl.devices.framing import Decoder
from edgedl.devices.toolchain import Toolchain, app_sources, plugin_sources
from edgedl.host.plugins import load_plugins
from edgedl.ops import all_operators
from edgedl.support.sources import FIRMWARE
from tests.support.wires import Wire

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang, with libFuzzer"),
]

PARAMETERS = {
    "shape": [3, 2],
    "size": 4,
    "range": [0, 1, 1, 3],
    "axis": 0,
    "index": [1, 1],
    "value": 1,
    "gt": [0] * 6,
    "dtype": "int8",
    "exponent": -1,
}


def images():
    rng = np.random.default_rng(0)
    layers = [layer for operator in all_operators().values() for layer in operator.cases(rng)]
    graphs = [Graph.of_layer(layer) for layer in layers]
    return [compile_graph(graph, CHIPS[name]) for graph in graphs for name in ("esp32c3", "esp32")]


def sessions():
    """What the host sends to call each operator, with whichever parameters it asks for."""
    for operator in [*Device("probe", Wire()).operators(), "custom"]:
        device = Device("recorded", wire := Wire())
        device.put("kept", np.zeros(300, "int16"))
        device.put("a", np.arange(6, dtype="int8").reshape(2, 3))
        device.put("b", np.ones((2, 3), "float32"))
        for inputs, outputs in [("", "c"), ("a", ""), ("b", "c"), ("aa", ""), ("bb", "c")]:
            params = {}
            while True:
                try:
                    device.call(operator, list(inputs), list(outputs), **params)
                    break
                except InputError as refusal:
                    if not str(refusal).endswith("is missing"):
                        break
                    name = str(refusal).split("'")[1]
                    params[name] = PARAMETERS[name]
        device.get("kept"), device.digest("b"), device.alive(), device.list()
        yield wire.sent

    device = Device("recorded", wire := Wire())
    image = min((image for image in images() if image.steps), key=lambda image: len(image.data))
    device.load(image)
    inputs = [np.zeros(kind.shape, kind.dtype) for kind in image.steps[0].layer.inputs]
    device.infer(inputs), device.outputs(), device.layer_outputs(inputs, 0)
    yield wire.sent


def requests(sent):
    frames = Decoder().feed(b"".join(sent))
    return b"".join(bytes([len(frame.payload), frame.kind]) + frame.payload for frame in frames)


TARGETS = {
    "frames": (lambda: map(b"".join, sessions()), 20_000),
    "commands": (lambda: map(requests, sessions()), 5_000),
    "images": (lambda: {image.data for image in images() if len(image.data) < 4096}, 10_000),
}


def build(target):
    flags = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", "-g1"]
    version = subprocess.check_output(["clang", "--version"], text=True)
    clang = Toolchain(version, ["clang", *flags], ["clang++", *flags], app_level="-O0", level="-O0")
    plugins = plugin_sources(load_plugins([FIRMWARE / "examples" / "plugins" / "custom_add.c"]))
    return clang.build(
        FIRMWARE, [Path(__file__).with_name(f"{target}.cpp"), *app_sources(FIRMWARE), *plugins]
    )


@pytest.mark.parametrize("target", TARGETS)
def test_fuzz(target, tmp_path):
    seeds, runs = TARGETS[target]
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for index, seed in enumerate(sorted(seeds())):
        (corpus / f"{index:04}").write_bytes(seed)
    options = ["-seed=1", f"-runs={runs}", "-timeout=60", *os.getenv("EDGEDL_FUZZ", "").split()]
    result = subprocess.run(
        [build(target), *options, corpus], cwd=tmp_path, capture_output=True, errors="replace"
    )
    assert result.returncode == 0, f"in {tmp_path}:\n{result.stderr[-4000:]}"
