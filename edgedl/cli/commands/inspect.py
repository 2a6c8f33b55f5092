from pathlib import Path
from typing import Any

import click

from edgedl.cli import options
from edgedl.cli.board_options import board_options
from edgedl.cli.output import print_json, print_table, say, say_bound
from edgedl.core.targets import Board

_COLUMNS = {
    "name": "layer",
    "op": "operator",
    "kernel": "kernel",
    "shape": "output",
    "dtype": "type",
    "exponent": "exponent",
    "multiplies": "multiplies",
    "flash_bytes": "flash",
    "value": "output's name in the source",
}


@click.command("inspect")
@click.argument("file", type=options.PATH)
@options.target
@board_options
@options.plugins
@options.as_json
def command(
    file: Path, target: str | None, board: Board, plugins: tuple[Path, ...], as_json: bool
) -> None:
    """Show a model's layers, exponents, flash and RAM, without a device.

    FILE may also be a tensor or a vector file.
    """
    report = _describe(file, target, board, plugins)
    if as_json:
        print_json(report)
    elif report["kind"] == "model":
        _print_model(report)
    else:
        say(", ".join(f"{key}: {value}" for key, value in report.items()))


def _describe(
    file: Path, target: str | None, board: Board, plugins: tuple[Path, ...]
) -> dict[str, Any]:
    from edgedl.core.limits import MAX_MODEL_BYTES
    from edgedl.core.targets import chip_named
    from edgedl.files import container, tensor_file
    from edgedl.files.disk import read_bytes
    from edgedl.model import graph_of
    from edgedl.reports.inspection import describe_model
    from edgedl.workflow import load

    is_container = container.is_container(read_bytes(file, MAX_MODEL_BYTES))
    stored = container.load(file) if is_container else None
    if stored and stored.kind == "tensor":
        tensor = tensor_file.load(file)
        layout = {"shape": tensor.shape, "dtype": tensor.dtype.name, "exponent": tensor.exponent}
        return {"kind": "tensor", **layout}
    if stored and stored.kind == "vectors":
        with container.reading(file):
            return {"kind": "vectors", "cases": len(stored.record["cases"])}
    return describe_model(
        graph_of(load(file, plugins, target=target)), chip_named(target).on(board)
    )


def _print_model(report: dict[str, Any]) -> None:
    for side in ("input", "output"):
        for port in report[f"{side}s"]:
            line = f"{side} {port['name']}: {port['dtype']} {list(port['shape'])}"
            line += f", exponent {port['exponent']}"
            if port["chip_shape"] != port["shape"]:
                line += f", stored on the chip as {list(port['chip_shape'])}"
            if port["mean"] or port["std"]:
                line += f", raw (mean {port['mean']} and std {port['std']} are folded in)"
            say(line)
            if stage := port["stage"]:
                settings = [f"{k} {v}" for k, v in stage.items() if k not in ("kind", "heads")]
                say(f"  {stage['kind']}: {', '.join(settings)}")
            if port["columns"]:
                say(f"  columns: {', '.join(map(repr, port['columns']))}")
            for key in ("scale", "offset") if port["scale"] else ():
                numbers = ", ".join(f"{number:.8g}" for number in port[key])
                say(f"  {key} along the chip's axis {port['feature_axis']}: {numbers}")
    if report["classes"]:
        say(f"classes: {', '.join(map(repr, report['classes']))}")
    for state in report["states"]:
        kind = f"{state['dtype']} {list(state['shape'])}, exponent {state['exponent']}"
        say(f"state {state['name']}: {kind}")
    say()
    print_table(
        list(_COLUMNS.values()), ([layer[key] for key in _COLUMNS] for layer in report["layers"])
    )
    say(
        f"\nOn the {report['target']}: {report['image_bytes']:,} bytes of flash for the image, "
        f"{report['arena_bytes']:,} bytes of RAM, {report['multiplies']:,} multiplies."
    )
    say_bound(report["most_instructions"])
    for note in report["notes"]:
        say(note)
