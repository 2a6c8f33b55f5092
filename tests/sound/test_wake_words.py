"""Wake words from samples to a decision: on the PC, on emulated chips and in the sketch."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import edgedl
from benchmarks import sound as benchmark
from edgedl.compiler import compile_graph
from edgedl.core.numerics import sqnr
from edgedl.core.targets import CHIPS
from edgedl.devices.device_run import run_on_device
from edgedl.importers import import_float
from edgedl.importers.ranges import note_range
from edgedl.model import graph_of
from edgedl.ops.micro_frontend import hann_window
from edgedl.ops.steps import ClosedLoop
from edgedl.quantizer.recipe import quantize_graph
from edgedl.stages.sound.stage import Listening, clip_graph
from notebooks import toy_wake_word
from tests.sound.recorded import babble
from tests.sound.sounds import write_streaming_tflite

SUPPORT = Path(__file__).parents[1] / "support"


@pytest.mark.slow
@pytest.mark.parametrize("word", benchmark.WORDS)
def test_background_alone_calibrates_a_model_that_decides_as_litert_does(word, shared):
    model = benchmark.quantized(word)
    for path in sorted(shared.glob("audio/*.wav")):
        sound = benchmark.clip(path.stem)
        theirs = benchmark.litert_scores(shared / "audio" / f"{word}.tflite", sound)
        decisions = [
            benchmark.highest_mean(s) > benchmark.CUTOFF for s in (theirs, model.run(sound))
        ]
        assert decisions == [path.stem.startswith(word)] * 2, path.stem
    with edgedl.connect("emu", target="esp32c3") as device:
        millions, arena = benchmark.cost(device, graph_of(model), benchmark.measured_sound())
    assert millions <= 9 and arena <= 24_000


@pytest.mark.slow
def test_the_s3s_vectors_give_the_same_even_where_the_fft_wraps():
    # The window makes it flat, and its signs are those of one bin, at the angles of a square.
    angles = 2 * np.pi / 16 * (np.arange(480) // 2) + np.pi / 2 * (np.arange(480) % 2) + 0.01
    flat = np.sign(np.cos(angles)) * (1020 * 4096 / hann_window(480).clip(128))
    sound = np.r_[flat, babble(960), babble(480, peak=9)].astype(np.int16)
    graph = clip_graph(Listening.parse("microwakeword").front, len(sound))
    wanted = benchmark.original_features(sound)
    assert compile_graph(graph, CHIPS["esp32s3"]).steps[0].call.kernel == "pie_bands"
    with edgedl.connect("emu", target="esp32s3") as device:
        np.testing.assert_array_equal(run_on_device(device, graph, sound)["sound"], wanted)


@pytest.mark.slow
def test_the_microphone_sketch_hears_each_word_once(cli, tmp_path):
    toy_wake_word.quantized().save(tmp_path / "word.edl")
    assert cli("export", tmp_path / "word.edl", "-o", tmp_path / "lib").exit_code == 0
    sources = [
        *tmp_path.glob("lib/src/**/*.cpp"),
        "-xc++",
        *tmp_path.glob("lib/*/*/Microphone.ino"),
    ]
    folders = f"-I{SUPPORT}/arduino", f"-I{SUPPORT}/microphone", f"-I{tmp_path}/lib/src"
    command = ["g++", "-std=c++11", "-Wall", "-Wextra", "-Werror", *folders, *sources]
    subprocess.run([*command, "-DKEEP_LOOPING", "-o", tmp_path / "sketch"], check=True)
    sound, ends = toy_wake_word.recording(2)
    slots = (sound.astype("<i4") << 14).tobytes()  # which the sketch's gain makes up for
    printed = subprocess.check_output(tmp_path / "sketch", input=slots).decode().splitlines()
    assert printed == ["heard it"] * len(ends) + ["the microphone gave no sound"]


def test_a_stream_that_brings_its_ranges_keeps_them_on_quiet_calibration(tmp_path):
    graph = import_float(write_streaming_tflite(tmp_path))
    (port,), (result,) = graph.inputs, graph.outputs
    loud = np.random.default_rng(0).uniform(0, 26, (64, *port.shape)).astype(np.float32)
    values = ClosedLoop(graph, exact=False).run({port.value: loud})
    for name, batch in values.items():
        note_range(graph, name, float(batch.min()), float(batch.max()))
    model = edgedl.Model(quantize_graph(graph, loud / 8))
    assert sqnr(values[result.value].ravel(), model.run(loud).ravel()) > 30
