"""How `verify` and `vectors` choose their cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgedl.cli.options import PATH, together
from edgedl.errors import require

if TYPE_CHECKING:
    from edgedl.verifier.plan import Plan

case_options = together(
    click.option("--data", type=PATH, help="A model's inputs. Without it, they are invented."),
    click.option(
        "--samples",
        type=click.IntRange(min=1),
        metavar="N",
        help="How many inputs a model gets.  [default: 8]",
    ),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        help="Draws other cases and inputs.  [default: 0]",
    ),
    click.option("--only", metavar="NAME", help="One layer, or cases: conv, op/conv/int8/3."),
)


def plan_from_files(
    model_path: Path | None,
    data_path: Path | None,
    columns: list[str] | None,
    label: str | None,
    plugins: Sequence[Path],
    target: str | None,
    **choices: Any,
) -> "Plan":
    from edgedl.host.plugins import load_plugins
    from edgedl.model import plugins_of
    from edgedl.verifier.plan import make_plan
    from edgedl.workflow import load, read_data

    require(data_path or not (columns or label), "--columns and --label are for --data")
    if model_path is None:
        require(not data_path, "--data is for a model: name one")
        return make_plan(None, None, load_plugins(plugins), **choices)
    model = load(model_path, plugins, target=target)
    data = read_data(data_path, model, columns=columns, label=label).inputs if data_path else None
    return make_plan(model, data, plugins_of(model), **choices)
