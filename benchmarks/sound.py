"""Wake words against LiteRT behind their own front end, and costs: python -m benchmarks.sound"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from ai_edge_litert.interpreter import Interpreter
from pymicro_features import MicroFrontend

import edgedl
from benchmarks.models import DATA
from edgedl.cli.output import print_table
from edgedl.compiler import compile_graph
from edgedl.core.batches import to_stored
from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.devices import Device
from edgedl.devices.device_run import samples_of
from edgedl.model import graph_of
from edgedl.stages.sound.stage import Listening, clip_graph

AUDIO = DATA / "audio"
RATE, STEP = 16_000, 480
WORDS = ("okay_nabu", "hey_jarvis")
CALIBRATION = ("noisy_speech", "noise", "silence")  # none has a wake word
CUTOFF, AVERAGED = 0.97, 5
FRONT_ENDS = ("microwakeword", "micro_speech", "mlperf_kws", "kaldi", "torchaudio:n_mels=40")
CHIPS = ("esp32c3", "esp32s3")


def clip(name: str) -> Array:
    """With half a second of silence before it, and as much after it as fills the last step."""
    sound = np.pad(soundfile.read(AUDIO / f"{name}.wav", dtype="int16")[0], RATE // 2)
    return sound[: len(sound) // STEP * STEP]


def measured_sound() -> Array:
    """Speech throughout, since kernels that skip zeros are quicker on silence."""
    return clip("okay_nabu_2")[RATE:][: 32 * STEP]


def original_features(sound: Array) -> Array:
    front_end, chunks = MicroFrontend(), sound[: len(sound) // 160 * 160].reshape(-1, 160)
    frames = (front_end.process_samples(chunk.tobytes()).features for chunk in chunks)
    return np.array([frame for frame in frames if frame], np.float32)


def litert_scores(path: Path, sound: Array) -> Array:
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    (given,), (found,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero = given["quantization"]
    stored = np.rint(original_features(sound) / scale + zero).clip(-128, 127).astype(np.int8)
    scores = []
    for frames in stored[: len(stored) // 3 * 3].reshape(-1, *given["shape"]):
        interpreter.set_tensor(given["index"], frames)
        interpreter.invoke()
        scores.append(interpreter.get_tensor(found["index"]).item())
    scale, zero = found["quantization"]
    return (np.array(scores) - zero) * scale


def highest_mean(scores: Array) -> float:
    """What is held against the cutoff."""
    return float(np.convolve(scores.ravel(), np.ones(AVERAGED) / AVERAGED, "valid").max())


def quantized(word: str, calibration: tuple[str, ...] = CALIBRATION) -> edgedl.Model:
    sound = np.concatenate([clip(name) for name in calibration]) if calibration else None
    return edgedl.quantize_model(AUDIO / f"{word}.tflite", sound, frontend="microwakeword")


def cost(device: Device, graph: Graph, sound: Array) -> tuple[float, int]:
    """Millions of instructions for each second of the sound, and bytes of arena."""
    image = compile_graph(graph, device.greeting.target)
    device.load(image)
    steps = samples_of(graph, to_stored(graph, sound))
    return sum(device.infer(step).cost for step in steps) / len(
        sound
    ) * RATE / 1e6, image.arena_bytes


def decisions(models: dict[tuple[str, bool], edgedl.Model]) -> Iterator[tuple[object, ...]]:
    for word in WORDS:
        for name in sorted(path.stem for path in AUDIO.glob("*.wav")):
            sound = clip(name)
            ours = [
                highest_mean(models[word, calibrated].run(sound)) for calibrated in (True, False)
            ]
            means = [highest_mean(litert_scores(AUDIO / f"{word}.tflite", sound)), *ours]
            agree = len({mean > CUTOFF for mean in means}) == 1
            yield word, name, name in CALIBRATION, *(f"{mean:.3f}" for mean in means), agree


def main() -> None:
    models = {(word, True): quantized(word) for word in WORDS}
    models |= {(word, False): quantized(word, ()) for word in WORDS}
    headings = ("model", "clip", "calibrated on it", "LiteRT", "--calib", "no --calib", "agree")
    print_table(headings, decisions(models))
    sound, rows = measured_sound(), []
    graphs = {f"{w}{', --calib' * c}": graph_of(model) for (w, c), model in models.items()}
    graphs |= {name: clip_graph(Listening.parse(name).front, len(sound)) for name in FRONT_ENDS}
    for chip in CHIPS:
        with edgedl.connect("emu", target=chip) as device:
            for name, graph in graphs.items():
                millions, arena = cost(device, graph, sound)
                rows.append((name, chip, f"{millions:.2f}", arena if graph.states else None))
    print_table(("model or front end", "chip", "M instructions a second", "arena"), rows)


if __name__ == "__main__":
    main()
