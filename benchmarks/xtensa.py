"""Instructions, stalls and memory of the default quantized models on the ESP32-S3 and the ESP32.

Run it as `python -m benchmarks.xtensa`. Instructions are not cycles, and no board is involved.
"""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from statistics import mean

import numpy as np

from benchmarks.chip import SAMPLES, Subject, print_table
from edgedl.compiler import compile_graph
from edgedl.devices.emu import EmuDevice

MODELS = ("kws", "resnet8", "vww", "ad01")
# Instructions and stalls of ESP-NN 1.2.3 in the same simulator. docs/figures.md has the method.
ESP_NN = {
    "by default": (
        (3_730_812, 13_512_195, 11_817_747, 1_277_361),
        (283_121, 1_721_935, 1_001_561, 50_080),
    ),
    "at its best": (
        (3_422_263, 13_078_498, 10_952_801, 216_937),
        (257_967, 1_676_704, 954_466, 51_611),
    ),
}


@dataclass(frozen=True)
class Figures:
    instructions: int
    stalls: int
    hostile_instructions: int
    arena_bytes: int
    image_bytes: int


_LABELS = (
    f"mean of {SAMPLES} samples",
    "stalls",
    "worst of 6 extreme inputs",
    "arena bytes",
    "image bytes",
)


def measure(subject: Subject, emu: EmuDevice) -> Figures:
    image = compile_graph(subject.graph, emu.greeting.target)
    worst = max(subject.hostile().costs(emu))  # which leaves the model loaded
    costs, stalls = [], []
    for sample, expected in zip(subject.inputs, subject.outputs, strict=True):
        costs.append(emu.infer([sample]).cost)
        stalls += emu.stalls
        np.testing.assert_array_equal(emu.outputs()[0], expected)
    return Figures(
        round(mean(costs)), round(mean(stalls)), worst, image.arena_bytes, len(image.data)
    )


def _rows() -> Iterator[tuple[str, tuple[int, ...]]]:
    for how, (instructions, stalls) in ESP_NN.items():
        yield f"esp32s3, ESP-NN {how} (recorded)", instructions
        yield "  and its stalls", stalls
    subjects = [Subject.named(model) for model in MODELS]
    for chip in ("esp32s3", "esp32"):
        with EmuDevice(target=chip) as emu:
            columns = [astuple(measure(subject, emu)) for subject in subjects]
        for label, numbers in zip(_LABELS, zip(*columns, strict=True), strict=True):
            yield f"{chip}, {label}", numbers


def main() -> None:
    print_table(MODELS, _rows())


if __name__ == "__main__":
    main()
