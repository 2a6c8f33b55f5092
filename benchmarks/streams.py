"""Streaming models in closed loop against onnxruntime's float: accuracy, cost and drift."""

import sys
import time
import wave
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view

import edgedl
from benchmarks.models import DATA
from edgedl.cli.output import print_table
from edgedl.core.batches import to_stored
from edgedl.core.numerics import Array, sqnr
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.devices.emu import EmuDevice
from edgedl.model import graph_of
from edgedl.reports.inspection import describe_model
from edgedl.reports.profiling import profile

AUDIO = DATA / "audio"
RATE = 16_000
TARGETS = ("esp32c3", "esp32s3")
# Each set of clips calibrates a model that is then judged on the other.
SOUNDS = {
    "speech": ["noisy_speech", "hey_jarvis_1", "okay_nabu_1", "noise"],
    "words": ["okay_nabu_2", "yes", "silence", "okay_nabu_3", "hey_jarvis_2", "no", "hey_jarvis_3"],
}


def frames(sound: Array, length: int, hop: int) -> Array:
    return sliding_window_view(np.pad(sound, (length - hop, 0)), length)[::hop]


def _magnitudes(sound: Array) -> Array:
    return np.abs(np.fft.rfft(frames(sound, 512, 128)))[:, None]


def _spectra(sound: Array) -> Array:
    spectra = np.fft.rfft(frames(sound, 512, 256) * np.sqrt(np.hanning(513)[:-1]))
    return np.stack([spectra.real, spectra.imag], -1)[:, :, None]


@dataclass(frozen=True)
class Streaming:
    path: Path
    inputs_of: Callable[[Array], Array]  # of sound from -1 to 1
    hop: int
    state: Mapping[str, str]
    constants: Mapping[str, int] = field(default_factory=dict)
    input_shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    def steps(self, sound: str) -> Array:
        clips = []
        for name in SOUNDS[sound]:
            with wave.open(str(AUDIO / f"{name}.wav")) as clip:
                assert clip.getparams()[:3] == (1, 2, RATE)
                clips.append(np.frombuffer(clip.readframes(clip.getnframes()), "<i2"))
        return self.inputs_of(np.concatenate(clips) / 32768).astype(np.float32)

    def quantize(self, steps: Array) -> edgedl.Model:
        return edgedl.quantize_model(
            self.path,
            steps,
            state=self.state,
            constants=self.constants,
            input_shapes=self.input_shapes,
        )

    def float_outputs(self, steps: Array) -> Array:
        return self.float_stream()(steps)

    def float_stream(self) -> Callable[[Array], Array]:
        return float_stream(self.path, self.state, self.constants)


MODELS = {
    "silero": Streaming(
        AUDIO / "silero_vad.onnx",
        lambda sound: frames(sound, 576, 512),
        512,
        {"state": "stateN"},
        {"sr": RATE},
        {"input": (1, 576)},
    ),
    "dtln": Streaming(AUDIO / "dtln_1.onnx", _magnitudes, 128, {"input_3": "tf_op_layer_stack_2"}),
    "gtcrn": Streaming(
        AUDIO / "gtcrn.onnx",
        _spectra,
        256,
        {name: f"{name}_out" for name in ("conv_cache", "tra_cache", "inter_cache")},
    ),
}


def float_outputs(path: Path, steps: Array, pairs: Mapping[str, str]) -> Array:
    return float_stream(path, pairs, {})(steps)


def float_stream(
    path: Path, pairs: Mapping[str, str], constants: Mapping[str, int]
) -> Callable[[Array], Array]:
    """It gives the first output at every step of the first input, and feeds the state back."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    first, *others = session.get_inputs()
    feeds = {name: np.array(value) for name, value in constants.items()}
    for port in (port for port in others if port.name in pairs):
        feeds[port.name] = np.zeros([n if isinstance(n, int) else 1 for n in port.shape], "f4")
    names = [port.name for port in session.get_outputs()]

    def step(x: Array) -> Array:
        outputs = dict(zip(names, session.run(None, feeds | {first.name: x[None]}), strict=True))
        feeds.update({old: outputs[new] for old, new in pairs.items()})
        return np.asarray(outputs[names[0]])

    return lambda steps: np.concatenate([step(x) for x in steps])


def over_an_hour(source: Streaming, model: edgedl.Model, steps: Array) -> list[float]:
    """The sound repeats. Gives the SQNR of its first round, of the worst, and of the last."""
    stream, reference, figures = model.stream(), source.float_stream(), []
    expected, has_settled = np.zeros(()), False
    for _ in range(-(-3600 * RATE // (source.hop * len(steps)))):
        if not has_settled:  # once the float model repeats itself, it need not run again
            expected, before = reference(steps), expected
            has_settled = sqnr(expected, before) > 100
        figures.append(sqnr(expected, stream.run(steps)))
    return [figures[0], min(figures), figures[-1]]


def window_sqnr() -> float:
    """Of an LSTM with random weights over a whole window, on normal noise."""
    path = DATA / "graphs" / "lstm.onnx"
    shape = onnxruntime.InferenceSession(path).get_inputs()[0].shape[1:]
    calibration, unseen = np.random.default_rng(0).normal(size=(2, 128, *shape)).astype(np.float32)
    actual = edgedl.quantize_model(path, calibration).run(unseen)
    return sqnr(float_outputs(path, unseen, {}), actual)


def instructions(model: edgedl.Model, steps: Array, target: str) -> int:
    """Of one step on emu, which first has to equal the reference."""
    graph = graph_of(model)
    with EmuDevice(target=target) as device:
        report = edgedl.verify(device, model, steps)
        assert report.passed, report
        return int(profile(device, graph, to_stored(graph, steps))["instructions"])


def accuracy(names: Sequence[str]) -> dict[str, edgedl.Model]:
    """Returns the models that were calibrated on speech."""
    rows: list[tuple[object, ...]] = []
    models: dict[str, edgedl.Model] = {}
    for name, source in ((name, MODELS[name]) for name in names):
        for seen, unseen in (("speech", "words"), ("words", "speech")):
            start = time.process_time()
            model = source.quantize(source.steps(seen))
            seconds, steps = time.process_time() - start, source.steps(unseen)
            rows.append((name, seen, sqnr(source.float_outputs(steps), model.run(steps)), seconds))
            models.setdefault(name, model)
    rows.append(("LSTM over a window", "noise", window_sqnr(), None))
    print_table(("model", "calibrated on", "SQNR dB", "CPU s"), rows)
    return models


def cost(models: Mapping[str, edgedl.Model]) -> None:
    rows = []
    for name, model in models.items():
        steps, sizes = (
            MODELS[name].steps("words")[100:104],
            describe_model(graph_of(model), DEFAULT_CHIP),
        )
        counts = [instructions(model, steps, target) for target in TARGETS]
        rows.append(
            (name, RATE / MODELS[name].hop, *counts, sizes["image_bytes"], sizes["arena_bytes"])
        )
    print_table(("model", "steps a second", *TARGETS, "flash", "RAM"), rows)


def drift(models: Mapping[str, edgedl.Model]) -> None:
    rows = [
        (name, *over_an_hour(MODELS[name], model, MODELS[name].steps("words")))
        for name, model in models.items()
    ]
    print_table(("an hour of", "first round, dB", "worst", "last"), rows)


def main(names: Sequence[str] = tuple(MODELS)) -> None:
    models = accuracy(names)
    for part in (cost, drift):
        print()
        part(models)


if __name__ == "__main__":
    main(sys.argv[1:] or tuple(MODELS))
