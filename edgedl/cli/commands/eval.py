from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgedl.cli import options
from edgedl.cli.output import print_json, print_table, say
from edgedl.core.targets import chip_named
from edgedl.errors import InputError

if TYPE_CHECKING:
    from edgedl.reports.evaluation import Evaluation

_MOST_CLASSES = 24  # whose confusion matrix fits a terminal


@click.command("eval")
@click.argument("model_path", metavar="MODEL", type=options.PATH)
@click.option("--data", type=options.PATH, required=True, help="Samples, with or without labels.")
@click.option(
    "--reference",
    type=options.PATH,
    metavar="FLOAT_MODEL",
    help="The .onnx or .tflite file to compare with, layer by layer.",
)
@click.option("--report", type=options.PATH, metavar="FILE.html", help="Write a page with plots.")
@click.option("--saturate", is_flag=True, help="Run data that is far outside the calibrated range.")
@options.target
@options.table_roles
@options.plugins
@options.as_json
def command(
    model_path: Path,
    data: Path,
    reference: Path | None,
    report: Path | None,
    saturate: bool,
    target: str | None,
    columns: list[str] | None,
    label: str | None,
    plugins: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Measure a quantized model's accuracy, and show where it is lost."""
    from edgedl.cli.progress import progress_bar
    from edgedl.files.disk import check_output, write_bytes
    from edgedl.host.plugins import operators_by_name
    from edgedl.model import graph_of, plugins_of
    from edgedl.reports.evaluation import evaluate, import_reference
    from edgedl.reports.evaluation.report import render
    from edgedl.workflow import load, read_data

    if report:
        check_output(report, [model_path, data, reference, *plugins], [".html", ".htm"])
    with progress_bar() as progress:
        model = load(model_path, plugins, target=target)
        graph, custom = graph_of(model), operators_by_name(plugins_of(model))
        source = import_reference(reference, graph, custom) if reference else None
        dataset = read_data(data, model, columns=columns, label=label)
        result = evaluate(graph, dataset, source, progress, saturate)
    if result.top1 is None and result.map is None and not reference and not report:
        raise InputError(
            f"there is nothing to measure: {data} has no class labels for this model, "
            "so give --reference FLOAT_MODEL, or name a CSV file's column with --label. "
            "Boxes are scored on a folder in YOLO's format, for a model made with --detect"
        )
    if report:
        write_bytes(report, render(model_path.name, graph, result, chip_named(target)).encode())
    if as_json:
        print_json(asdict(result))
    else:
        _print(result)
        if report:
            say(f"\nwrote {report}")


def _print(result: Evaluation) -> None:
    if result.layers:
        print_table(
            ("layer", "operator", "type", "weights", "SQNR dB", "alone dB", "saturated"),
            (
                (r.name, r.op, r.dtype, r.weights, r.sqnr_db, r.own_sqnr_db, f"{r.saturated:8.3%}")
                for r in result.layers
            ),
        )
        say()
    if result.worst:
        say("Worst layers:")
        for advice in result.worst:
            say(f"  {advice.layer}: {advice.problem}\n    try: {advice.remedy}")
        say()
    if result.precisions:
        print_table(
            ("class", "objects", "AP50", "AP50-95"),
            ((p.name, p.objects, f"{p.ap50:7.2%}", f"{p.ap:7.2%}") for p in result.precisions),
        )
        say()
    if result.confusion and result.classes and len(result.classes) <= _MOST_CLASSES:
        say("Confusion matrix, with a row for each label and a column for each prediction:")
        rows = enumerate(zip(result.classes, result.confusion, strict=True))
        print_table(
            ("", *map(str, range(len(result.classes)))),
            ((name if name == str(i) else f"{i} {name}", *counts) for i, (name, counts) in rows),
        )
        say()
    elif result.confusion:
        say("The confusion matrix is too large for a terminal: --json has it.\n")
    for name, figure in result.headlines():
        say(f"{name}: {figure}")
