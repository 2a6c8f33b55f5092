import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from edgedl.cli import options
from edgedl.cli.output import print_json, say
from edgedl.errors import InputError, require


@click.command("run")
@click.argument("model_path", metavar="MODEL", type=options.PATH)
@click.argument("data", type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    help="An .npy file, or an .npz file with an array for each output.",
)
@click.option(
    "--draw", type=options.PATH, metavar="FOLDER", help="Write each picture with its boxes."
)
@click.option("--device", metavar="D", help="native, emu, a serial port or a pyserial URL.")
@click.option("--saturate", is_flag=True, help="Run data that is far outside the calibrated range.")
@options.target
@options.table_roles
@options.plugins
@options.as_json
def command(
    model_path: Path,
    data: Path,
    output: Path | None,
    draw: Path | None,
    device: str | None,
    saturate: bool,
    target: str | None,
    columns: list[str] | None,
    label: str | None,
    plugins: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Run a model on every sample of DATA, on this machine or on a device."""
    from edgedl.cli.connection import open_device
    from edgedl.core.batches import to_chip
    from edgedl.devices.device_run import run_on_device
    from edgedl.files.disk import check_output, trying_to, write_bytes
    from edgedl.model import graph_of
    from edgedl.quantizer import check_range
    from edgedl.reports.boxes import drawings
    from edgedl.stages.detection import boxes_port
    from edgedl.workflow import load, read_data

    if output:
        check_output(output, [model_path, data, *plugins], [".npy", ".npz"])
    elif not draw:
        raise click.UsageError("Missing option '-o' / '--output', or '--draw'.")
    model = load(model_path, plugins, target=target)
    graph, suffix = graph_of(model), output and output.suffix.lower()
    names = [port.name for port in graph.outputs]
    if suffix == ".npy" and len(names) > 1:
        raise InputError(f"the model has the outputs {names}, so {output} must end in .npz")
    if draw:
        require(boxes_port(graph), "--draw needs boxes: quantize the model with --detect")
        is_apart = not draw.resolve().is_relative_to(data.resolve())
        require(is_apart, f"drawings in {draw} would join the data: choose another folder")
        with trying_to("make the folder", draw):
            draw.mkdir(parents=True, exist_ok=True)
    dataset = read_data(data, model, columns=columns, label=label)
    check_range(graph, to_chip(graph, dataset.inputs), saturate)
    if device is None:
        found = model.run(dataset.inputs)
        results, where = found if len(names) > 1 else {names[0]: found}, "this machine"
    else:
        with open_device(device, plugins, target) as link:
            results = run_on_device(link, graph, dataset.inputs)
            where = link.name if link.is_board else f"{link.name}, which is no board"
    if draw:
        for name, content in drawings(graph, dataset, results):
            write_bytes(draw / name, content)
    if output:
        write_bytes(output, _npz(results) if suffix == ".npz" else _npy(results[names[0]]))
    shapes = {name: list(array.shape) for name, array in results.items()}
    if as_json:
        summary = {"device": device, "samples": len(dataset), "output": output and str(output)}
        print_json({**summary, "shapes": shapes})
    else:
        arrays = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        written = f" Wrote {output}: {arrays}." if output else ""
        drawn = f" Drew {results['count'].sum():,} boxes in {draw}." if draw else ""
        say(f"Ran {len(dataset):,} samples on {where}.{written}{drawn}")


def _npy(array: Any) -> bytes:
    import numpy as np

    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def _npz(arrays: Mapping[str, Any]) -> bytes:
    """Not np.savez, which cannot take an array named 'file'."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), _npy(array))
    return content.getvalue()
