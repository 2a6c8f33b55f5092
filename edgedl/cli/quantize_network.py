"""What `edgedl quantize` does with a model file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgedl.cli.output import print_json, say
from edgedl.cli.progress import progress_bar
from edgedl.core.graph import Shape
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.errors import require
from edgedl.files.data import Stated
from edgedl.files.disk import check_output
from edgedl.quantizer import Options
from edgedl.quantizer.accuracy import Accuracy
from edgedl.quantizer.options import PerInput
from edgedl.quantizer.recipe import Quantized
from edgedl.reports.inspection import describe_model
from edgedl.stages import Stages
from edgedl.support.text import listed
from edgedl.workflow import quantize_file

_SAFE_FOR_BOXES = 20  # dB: YOLO11n loses 4% of its mAP at about 18
_Numbers = Sequence[tuple[str | None, list[float]]]  # for the named input, or for the only one


def quantize_network(
    source: Path,
    output: Path,
    *,
    calib: Path | None,
    columns: list[str] | None,
    label: str | None,
    layers: Sequence[tuple[str, int]],
    mean: _Numbers,
    std: _Numbers,
    input_shapes: Sequence[tuple[str, Shape]],
    state: Sequence[tuple[str, str]],
    constants: Sequence[tuple[str, list[float]]],
    plugins: Sequence[Path],
    as_json: bool,
    **settings: Any,
) -> None:
    """Writes an `.edl` model, and reports its SQNR, flash and RAM."""
    labels, stages = settings["classes"], Stages.taken_from(settings)
    options = Options(layers=dict(layers), mean=_per_input(mean), std=_per_input(std), **settings)
    check_output(output, [source, calib, labels, *plugins], [".edl"])
    with progress_bar() as progress:
        model, result = quantize_file(
            source,
            calib,
            options,
            plugins,
            progress=progress,
            stated=Stated(columns, label),
            input_shapes=dict(input_shapes),
            state=dict(state),
            constants=dict(constants),
            stages=stages,
        )
    report = {"output": str(output), "samples": result.samples, **_describe(result)}
    model.save(output)
    if as_json:
        print_json(report)
    else:
        _print(report, result.accuracy)


def _per_input(given: _Numbers) -> PerInput:
    named = {name: numbers for name, numbers in given if name}
    if len(named) == len(given):
        return named
    require(len(given) == 1, "give channels as --mean A,B,C, and several inputs as --mean INPUT=A")
    return given[0][1]


def _describe(result: Quantized) -> dict[str, Any]:
    model = describe_model(result.graph, DEFAULT_CHIP)
    report = {
        key: model[key] for key in ("inputs", "outputs", "classes", "image_bytes", "arena_bytes")
    }
    accuracy = result.accuracy
    report["left_out"] = result.left_out
    report["held_out"] = accuracy.samples if accuracy else 0
    report["sqnr_db"] = accuracy and accuracy.sqnr
    report["worst"] = accuracy and accuracy.worst
    report["agreement"] = accuracy.agreement if accuracy and accuracy.classifies else None
    if result.unwidened and result.widened:
        before = describe_model(result.unwidened, DEFAULT_CHIP)
        report["widening"] = {
            "layers": result.widened,
            "extra_image_bytes": model["image_bytes"] - before["image_bytes"],
            "extra_arena_bytes": model["arena_bytes"] - before["arena_bytes"],
        }
    return report


def _print(report: dict[str, Any], accuracy: Accuracy | None) -> None:
    sizes = f"{report['image_bytes']:,} bytes of flash, {report['arena_bytes']:,} bytes of RAM"
    say(f"wrote {report['output']}: {sizes}")
    for side in ("input", "output"):
        for port in report[f"{side}s"]:
            kind = f"{port['dtype']} {list(port['shape'])}, exponent {port['exponent']}"
            say(f"{side} {port['name']}: {kind}{', raw' if port['std'] else ''}")
            if port["scale"]:
                say("  with a scale and an offset for each feature: in C++, use set() and get()")
            if port["columns"]:
                say(f"  columns: {listed(port['columns'])}")
    stage = report["outputs"][0]["stage"]
    if detects := stage and stage["kind"] == "yolo":
        say(
            f"up to {stage['max_boxes']} boxes with a score above {stage['min_score']:g}, "
            "as left, top, right and bottom in the input's pixels"
        )
    if classes := report["classes"]:
        say(f"classes: {listed(classes)}")
    if widening := report.get("widening"):
        say(
            f"accuracy took 16 bits in {len(widening['layers'])} more of the layers, for "
            f"{widening['extra_image_bytes']:+,} bytes of flash and "
            f"{widening['extra_arena_bytes']:+,} bytes of RAM"
        )
        say(f"  {', '.join(widening['layers'])}")
    if accuracy:
        say(f"SQNR on {accuracy.samples} held-out samples: {accuracy}")
        if detects and accuracy.sqnr < _SAFE_FOR_BOXES:
            say("that may cost some mAP: check with eval, and try --min-sqnr 25")
    elif report["samples"]:
        say("SQNR not measured: there are too few samples to hold any out")
    else:
        say("quantized from the file's own ranges: --calib gives a more accurate model")
