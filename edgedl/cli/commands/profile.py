from pathlib import Path
from typing import Any

import click

from edgedl.cli import options
from edgedl.cli.board_options import board_options
from edgedl.cli.output import print_json, print_table, say, say_bound
from edgedl.core.targets import Board

_CAVEATS = {
    "instructions": "These are instructions, not cycles: caches, flash and stalls add to them.",
    "nanoseconds": "These are this machine's times, and say nothing of a chip's.",
}


@click.command("profile")
@click.argument("model_path", metavar="MODEL", type=options.PATH)
@click.option("--data", type=options.PATH, required=True, help="Real inputs: costs depend on them.")
@options.device
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    default=8,
    metavar="N",
    help="How many of the data's first samples to run.  [default: 8]",
)
@options.target
@options.table_roles
@board_options
@options.plugins
@options.as_json
def command(
    model_path: Path,
    data: Path,
    device: str,
    samples: int,
    target: str | None,
    columns: list[str] | None,
    label: str | None,
    board: Board,
    plugins: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Measure what each layer costs: instructions on emu, cycles on a board."""
    from edgedl.cli.connection import open_device
    from edgedl.core.batches import to_stored
    from edgedl.model import graph_of
    from edgedl.reports.profiling import profile
    from edgedl.workflow import load, read_data

    model = load(model_path, plugins, target=target)
    graph = graph_of(model)
    dataset = read_data(data, model, columns=columns, label=label)
    inputs = to_stored(graph, dataset.head(samples).inputs)
    with open_device(device, plugins, target, board) as link:
        report = profile(link, graph, inputs, board)
    if as_json:
        print_json(report)
    else:
        _print(report)


def _print(report: dict[str, Any]) -> None:
    counter, layers = report["counter"], report["layers"]
    total = sum(layer[counter] for layer in layers) or 1
    predicted = ["stalls"] if report["stalls"] is not None else []
    rows = []
    for layer in layers:
        cost, multiplies = layer[counter], layer["multiplies"]
        each = cost / multiplies if multiplies else None
        name = (layer["name"], layer["kernel"], list(layer["shape"]))
        stalls = [layer[key] for key in predicted]
        rows.append((*name, cost, *stalls, 100 * cost / total, multiplies or None, each))
    headings = ("layer", "kernel", "output", counter, *predicted, "%", "multiplies", "per multiply")
    print_table(headings, rows)
    say(
        f"\nOne inference on {report['device']}: {report[counter]:,} {counter} (the mean of "
        f"{report['samples']:,} samples, from {report['lowest']:,} to {report['highest']:,}).\n"
        f"RAM: {report['arena_bytes']:,} bytes. Flash for the image: {report['image_bytes']:,}."
    )
    say_bound(report["most_instructions"])
    for note in report["notes"]:
        say(note)
    if report["at_once"] and not report["is_board"]:
        say(f"Both halves are counted. A second core would take over {report['at_once']:,}.")
    if predicted:
        say(f"The pipeline in Espressif's manual would stall for {report['stalls']:,} more cycles.")
    if counter in _CAVEATS:
        say(_CAVEATS[counter])
    if not report["is_board"]:
        say("No board was measured.")
    elif report["placement"] == "ram":
        say("The image was in RAM. From flash, as edgedl flash MODEL embeds it, it may be slower.")
    _print_advice(report)


def _print_advice(report: dict[str, Any]) -> None:
    if not report["advice"]:
        say("\nNo layer costs much more for its work than the rest.")
        return
    usual = f"{report['advice'][0]['usual']:.2f} {report['counter']}"
    say(f"\nThese layers cost most for their work. Half of the work takes at most {usual} each.")
    for item in report["advice"]:
        each, ratio = f"{item['each']:.2f} for each {item['unit']}", item["cost_ratio"]
        then = f" It would then cost about {ratio:.0%} of what it does now." if ratio else ""
        say(f"  {item['name']}, {each}: {item['change']}.{then}")
