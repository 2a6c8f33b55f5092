"""ImageNet backbones: the default quantization against the float model and an all-8-bit one.

`python -m benchmarks.backbones PHOTOS MODEL.onnx...` calibrates on 48 of the folder's JPEG files,
and judges on the rest. Each result is saved beside its model. timm's models are exported by:

    model = timm.create_model("efficientnet_b0.ra_in1k", pretrained=True, exportable=True).eval()
    torch.onnx.export(model, torch.zeros(1, 3, 224, 224), "b0.onnx", opset_version=17, dynamo=False)
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
from PIL import Image

import edgedl
from edgedl.cli.output import print_table
from edgedl.compiler import compile_graph
from edgedl.core.batches import to_stored
from edgedl.core.numerics import Array, sqnr
from edgedl.core.targets import Board
from edgedl.devices.emu import EmuDevice
from edgedl.model import graph_of

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
CALIBRATION_PHOTOS = 48
CROP = 0.875  # of the shorter side, as timm evaluates
CLEAR_LEAD = 0.5  # of the float model's best logit
CHIPS = ("esp32c3", "esp32s3")
RAM = 4_000_000  # so that no layer runs in patches, which would add instructions


def load_photo(path: Path, side: int) -> Array:
    photo = Image.open(path).convert("RGB")
    x, y, reach = photo.width / 2, photo.height / 2, min(photo.size) * CROP / 2
    box = (x - reach, y - reach, x + reach, y + reach)
    return np.asarray(photo.resize((side, side), Image.Resampling.BICUBIC, box)).transpose(2, 0, 1)


def quantize(source: Path, calibration: Path, output: Path, *options: str) -> tuple[float, float]:
    """The command's CPU seconds, and its peak memory in GB."""
    mean, std = (",".join(map(str, numbers)) for numbers in (MEAN, STD))
    arguments = [source, "--calib", calibration, "--mean", mean, "--std", std, "-o", output]
    command = [sys.executable, "-m", "edgedl", "quantize", *map(str, arguments), *options]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        sys.exit(f"{source} was not quantized")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def instructions(path: Path, photo: Array, chip: str) -> int:
    graph = graph_of(edgedl.load(path))
    with EmuDevice(target=chip, ram=RAM) as device:
        device.load(compile_graph(graph, device.greeting.target.on(Board(ram=RAM))))
        return device.infer([batch[0] for batch in to_stored(graph, photo).values()]).cost


def measure(source: Path, files: list[Path], scratch: Path) -> tuple[object, ...]:
    session = onnxruntime.InferenceSession(source)
    (port,) = session.get_inputs()
    photos = np.stack([load_photo(path, port.shape[-1]) for path in files])
    calibration, unseen = scratch / "calibration.npy", photos[CALIBRATION_PHOTOS:]
    np.save(calibration, photos[:CALIBRATION_PHOTOS])
    default, narrow = source.with_suffix(".edl"), scratch / "narrow.edl"
    seconds, gigabytes = quantize(source, calibration, default)
    quantize(source, calibration, narrow, "--layer", "*=8", "--force")

    normalised = ((unseen.T - np.array(MEAN)[:, None]) / np.array(STD)[:, None]).T.astype("f4")
    expected = np.concatenate([session.run(None, {port.name: x[None]})[0] for x in normalised])
    model = edgedl.load(default)
    actual, best = model.run(unseen), np.sort(expected)
    agrees, is_clear = (
        actual.argmax(1) == expected.argmax(1),
        best[:, -1] - best[:, -2] >= CLEAR_LEAD,
    )
    weights = [node.params["weights"] for node in graph_of(model).nodes if "weights" in node.params]
    costs = [[instructions(path, unseen[:1], chip) for path in (default, narrow)] for chip in CHIPS]
    return (
        source.stem,
        sqnr(expected, actual),
        100 * agrees.mean(),
        100 * agrees[is_clear].mean(),
        8 * max(array.itemsize for array in weights),
        *(f"{own / 1e6:.1f} M, {own / least:.2f}x" for own, least in costs),
        seconds,
        gigabytes,
    )


def main(folder: str, *models: str) -> None:
    files = sorted(Path(folder).rglob("*.jpg"))
    files = [files[index] for index in np.random.default_rng(0).permutation(len(files))]
    with TemporaryDirectory() as scratch:
        rows = [measure(Path(model), files, Path(scratch)) for model in models]
    accuracy = ("SQNR dB", "agreement %", "on clear %", "weight bits")
    print_table(("model", *accuracy, *CHIPS, "CPU s", "GB"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
