"""A YOLO export's mAP, quantized and in onnxruntime: python -m benchmarks.detector --help"""

import tempfile
from pathlib import Path

import click
import numpy as np
import onnxruntime

import edgedl
from edgedl.core.frames import canvas_size, place
from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.files.data.yolo_folders import pictures_folder, read_objects
from edgedl.model import graph_of
from edgedl.reports.boxes import Boxes, boxes_in, photo_in
from edgedl.reports.evaluation.detection import average_precisions
from edgedl.stages.joining import pass_through, split

CALIBRATION_PHOTOS = 48
MOST_LOST = 0.02  # of the float model's mAP


def suppressed(table: Array, min_score: float) -> Boxes:
    """Of an export's table [boxes, 4 + classes], with none of edgedl's operators."""
    table = table[np.argsort(-table[:, 4:].max(1), kind="stable")]
    scores, classes = table[:, 4:].max(1), table[:, 4:].argmax(1)
    low, high = table[:, :2] - table[:, 2:4] / 2, table[:, :2] + table[:, 2:4] / 2
    areas, kept = table[:, 2] * table[:, 3], list[int]()
    for box in np.flatnonzero(scores > min_score):
        common = (
            (np.minimum(high[kept], high[box]) - np.maximum(low[kept], low[box])).clip(0).prod(1)
        )
        overlaps = common > 0.7 * (areas[kept] + areas[box] - common)
        if len(kept) < 100 and not np.any(overlaps & (classes[kept] == classes[box])):
            kept.append(box)
    return Boxes(np.c_[low, high][kept], scores[kept], classes[kept])


def float_boxes(path: Path, graph: Graph, frames: Array, min_score: float) -> list[Boxes]:
    """On the very pictures that the quantized network gets, in the frames' pixels."""
    (port,), (stage, network) = graph.inputs, split(graph)
    assert stage and port.feeds
    back = place(canvas_size(port), canvas_size(port.feeds), "letterbox").reversed()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, found = onnxruntime.InferenceSession(path, options), []
    for picture in pass_through(stage, network, frames)[port.name]:
        (table,) = session.run(None, {port.name: picture.astype("f4") / 255})
        boxes = suppressed(table[0].T, min_score)
        found.append(Boxes(back.move(boxes.corners), boxes.scores, boxes.classes))
    return found


@click.command()
@click.argument("export", type=Path)
@click.argument("folder", type=Path)
@click.option("--camera", default="rgb565:240x240", show_default=True)
@click.option("--min-score", default=0.25, show_default=True)
@click.option("--min-sqnr", type=float)
@click.option("--seed", default=0, help="Picks the photos that calibrate. The others are scored.")
@click.option("--chip", "chips", multiple=True, help="Verify on this chip's emu. May be repeated.")
@click.option("--keep", type=Path, help="Save the quantized model here.")
def main(
    export: Path,
    folder: Path,
    camera: str,
    min_score: float,
    min_sqnr: float | None,
    seed: int,
    chips: tuple[str, ...],
    keep: Path | None,
) -> None:
    """EXPORT is Ultralytics' stock ONNX export, and FOLDER a data set in YOLO's format."""
    files = sorted(pictures_folder(folder).glob("*.jpg"))
    picked = np.random.default_rng(seed).permutation(len(files))[:CALIBRATION_PHOTOS]
    with tempfile.TemporaryDirectory() as calibration:
        for index in picked:
            (Path(calibration) / files[index].name).write_bytes(files[index].read_bytes())
        options = {"detect": "yolo", "camera": camera, "min_score": min_score, "min_sqnr": min_sqnr}
        model = edgedl.quantize_model(export, calibration, **options)
    if keep:
        model.save(keep)
    graph, unseen = graph_of(model), [file for at, file in enumerate(files) if at not in picked]
    (port,) = graph.inputs
    frames = np.concatenate([edgedl.read_data(file, model).inputs[port.name] for file in unseen])
    sizes = [photo.size for photo in map(photo_in, unseen) if photo]
    truth = [
        Boxes(rows[:, 1:] * np.tile(size, 2), np.ones(len(rows)), rows[:, 0].astype(int))
        for rows, size in zip(read_objects(unseen) or (), sizes, strict=True)
    ]
    sides = {"float": float_boxes(export, graph, frames, min_score)}
    sides["edgedl"] = boxes_in(model.run(frames))
    print(f"{export.name}, {camera}, {len(unseen)} unseen photos, scores above {min_score}")
    means = {}
    for name, found in sides.items():
        moved = [boxes.on_photo(port, size) for boxes, size in zip(found, sizes, strict=True)]
        means[name] = np.mean(list(average_precisions(moved, truth).values()), 0)
        print(f"{name}: mAP50 {means[name][0]:.4f}, mAP50-95 {means[name].mean():.4f}")
    for chip in chips:
        with edgedl.connect("emu", target=chip) as device:
            print(verification := edgedl.verify(device, model, frames, samples=1))
            if not verification:
                raise click.ClickException(f"it is not exact on the {chip}")
    if means["edgedl"].mean() < (1 - MOST_LOST) * means["float"].mean():
        raise click.ClickException(f"it loses over {MOST_LOST:.0%} of the float model's mAP")


if __name__ == "__main__":
    main()
