from dataclasses import asdict
from pathlib import Path

import click

from edgedl.cli import options, output


@click.command()
@click.argument("actual", type=options.PATH)
@click.argument("expected", type=options.PATH)
@click.option("--bias", default=0, metavar="N", help="Allow N steps of the stored values.")
@click.option("--atol", default=0.0, metavar="A", help="Allow A between the real values.")
@click.option("--rtol", default=0.0, metavar="R", help="Allow R times the expected value.")
@click.option("--name", metavar="TEXT", help="In a log with several tensors, the message of one.")
@options.as_json
def command(
    actual: Path,
    expected: Path,
    bias: int,
    atol: float,
    rtol: float,
    name: str | None,
    as_json: bool,
) -> None:
    """Compare two tensors: exactly by default, shapes and exponents too.

    Each is an .edl, .npy or CSV file, or a serial log that holds what print_all wrote. Beside an
    .edl file, an array of integers counts as stored values, and one of floats as real values.
    """
    from edgedl.core.comparison import compare
    from edgedl.files.operands import read_operand

    result = compare(read_operand(actual, name), read_operand(expected, name), bias, atol, rtol)
    if as_json:
        output.print_json(asdict(result))
    else:
        output.say(str(result))
    click.get_current_context().exit(0 if result.passed else 1)
