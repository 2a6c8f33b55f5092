"""Counts the ESP32-C3's instructions for each pixel of a frame: python -m benchmarks.frames"""

import numpy as np

from edgedl.compiler import compile_graph
from edgedl.core.frames import PIXEL_BYTES, Camera, encode
from edgedl.core.graph import Graph, Port
from edgedl.devices import Device, OutOfMemory, connect
from edgedl.stages import Stages

# The frame, the fit, and the side and the channels of the network's picture.
CASES = [
    ("96x96", "crop", 96, 1),
    ("96x96", "crop", 96, 3),
    ("160x120", "crop", 96, 3),
    ("240x240", "crop", 96, 1),
    ("240x240", "crop", 96, 3),
    ("240x240", "crop", 112, 3),
    ("240x240", "crop", 128, 3),
    ("240x240", "crop", 160, 3),
    ("240x240", "crop", 192, 3),
    ("240x240", "crop", 224, 3),
    ("320x240", "crop", 224, 3),
    ("320x240", "letterbox", 224, 3),
]


def instructions_per_pixel(device: Device, stages: Stages, side: int, channels: int) -> str:
    camera = Camera.parse(stages.camera)
    stage = stages.front(Graph([Port("x", "x", (1, side, side, channels))]), "half_up")
    assert stage
    photo = np.random.default_rng(0).integers(256, size=(*camera.shape[:2], 3), dtype=np.uint8)
    try:
        device.load(compile_graph(stage, device.greeting.target))
    except OutOfMemory:
        return "no room"
    return f"{device.infer([encode(photo // 2 + 64, camera.format)]).cost / photo[..., 0].size:.1f}"


def main() -> None:
    print(f"| Frame | Picture | {' | '.join(PIXEL_BYTES)} |\n|---|---|{'--:|' * len(PIXEL_BYTES)}")
    with connect("emu") as device:
        for size, fit, side, channels in CASES:
            each = [Stages(f"{format}:{size}", fit) for format in PIXEL_BYTES]
            counts = [instructions_per_pixel(device, stages, side, channels) for stages in each]
            print(f"| {size} | {side}x{side}x{channels}, {fit} | {' | '.join(counts)} |")


if __name__ == "__main__":
    main()
