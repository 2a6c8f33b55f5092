from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from edgedl.cli import options, stage_options
from edgedl.files.suffixes import TRAINED_MODEL

_FOR_BOTH = ("source", "output", "bits", "rounding", "as_json")
_FOR_ARRAYS = ("dtype", "exponent")


class Named(click.ParamType):
    """`NAME=VALUE`, as a pair. Where the name may be left out, it is None."""

    name = "text"

    def __init__(self, parse: Callable[[str], Any], example: str, needs_name: bool = False) -> None:
        self._parse, self._example, self._needs_name = parse, example, needs_name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        name, _, text = value.rpartition("=")
        try:
            if name or not self._needs_name:
                return name or None, self._parse(text)
        except ValueError:
            pass
        self.fail(f"{value!r} should look like {self._example}", param, ctx)


def _sizes(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in text.replace("x", ",").split(","))


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


_PER_CHANNEL: dict[str, Any] = {
    "type": Named(_numbers, "127.5 or 123.7,116.3,103.5"),
    "multiple": True,
    "metavar": "[INPUT=]A,B,C",
}


@click.command("quantize")
@click.argument("source", type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    required=True,
    help="An .edl file, or for an array also a .h.",
)
@click.option("--calib", type=options.PATH, metavar="DATA", help="Real inputs, 100 or more.")
@options.table_roles
@click.option("--bits", type=click.Choice([8, 16]), default=8, show_default=True)
@click.option("--io-bits", type=click.Choice([8, 16]), help="Fix the inputs' and outputs' width.")
@click.option("--min-sqnr", type=float, metavar="DB", help="Widen layers until the SQNR is DB.")
@click.option("--plain-io", is_flag=True, help="Give no input or output a scale and an offset.")
@click.option("--keep-outliers", is_flag=True, help="Calibrate on samples far from the rest too.")
@click.option("--force", is_flag=True, help="Write the model even if it is not sound.")
@click.option(
    "--layer",
    "layers",
    type=Named(int, "conv1=16", needs_name=True),
    multiple=True,
    metavar="NAME=BITS",
    help="Fix the width of a layer or an input. NAME may be a glob. May be repeated.",
)
@click.option("--mean", help="Fold (raw - mean) / std into the model.", **_PER_CHANNEL)
@click.option("--std", help="With either, all data is raw, calibration too.", **_PER_CHANNEL)
@click.option(
    "--input-shape",
    "input_shapes",
    type=Named(_sizes, "x=1,3,96,96", needs_name=True),
    multiple=True,
    metavar="INPUT=1,3,96,96",
    help="Sizes for an input's free axes. May be repeated.",
)
@click.option(
    "--state",
    type=Named(str, "h=h_out", needs_name=True),
    multiple=True,
    metavar="INPUT=OUTPUT",
    help="The input takes what the output was one step before. May be repeated.",
)
@click.option(
    "--constant",
    "constants",
    type=Named(_numbers, "sr=16000", needs_name=True),
    multiple=True,
    metavar="INPUT=VALUE",
    help="An input that never changes. May be repeated.",
)
@click.option(
    "--rounding",
    type=click.Choice(["half_up", "half_even"]),
    default="half_up",
    show_default=True,
    help="Where ties go.",
)
@stage_options.stages
@click.option("--dtype", type=click.Choice(["uint8", "int8", "int16"]), help="For an array.")
@click.option("--exponent", type=int, help="For an array.  [default: chosen from the data]")
@options.plugins
@options.as_json
@click.pass_context
def command(context: click.Context, **given: Any) -> None:
    """Quantize an .onnx or .tflite model, or an array file into a tensor or a C header."""
    source: Path = given["source"]
    is_model = source.suffix.lower() in TRAINED_MODEL
    for param in context.command.params:
        name = str(param.name)
        if name not in _FOR_BOTH and (name in _FOR_ARRAYS) == is_model:
            if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
                kind = "an array file" if is_model else "an .onnx or .tflite model"
                raise click.UsageError(f"{param.opts[0]} is for {kind}, and {source} is not one")
            del given[name]
    dtype, bits = given.get("dtype"), given["bits"]
    has_bits = context.get_parameter_source("bits") is ParameterSource.COMMANDLINE
    if dtype and has_bits and not dtype.endswith(str(bits)):
        raise click.UsageError(f"--dtype {dtype} does not have --bits {bits}: give only one")
    if is_model:
        from edgedl.cli.quantize_network import quantize_network

        quantize_network(**given)
    else:
        from edgedl.cli.quantize_tensor import quantize_tensor

        quantize_tensor(**given)
