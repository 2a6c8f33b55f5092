from pathlib import Path

import click

from edgedl.cli import options
from edgedl.cli.board_options import as_words, board_options
from edgedl.cli.case_options import case_options, plan_from_files
from edgedl.cli.output import print_json, say
from edgedl.core.targets import Board
from edgedl.support.text import printable


@click.command("verify")
@click.argument("model_path", metavar="[MODEL]", type=options.PATH, required=False)
@options.device
@case_options
@click.option("--vectors", type=options.PATH, metavar="FILE", help="Replay this vector file.")
@click.option("--junit", type=options.PATH, metavar="FILE.xml", help="Also write JUnit XML.")
@options.target
@options.table_roles
@board_options
@options.plugins
@options.as_json
def command(
    model_path: Path | None,
    device: str,
    data: Path | None,
    samples: int | None,
    seed: int,
    only: str | None,
    vectors: Path | None,
    junit: Path | None,
    target: str | None,
    columns: list[str] | None,
    label: str | None,
    board: Board,
    plugins: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Prove that a device computes exactly what the NumPy reference does.

    With a model, it compares each layer's output. Without one, it runs cases for every tensor
    method and operator.
    """
    from rich.console import Console
    from rich.text import Text

    from edgedl.cli.connection import open_device
    from edgedl.core.targets import chip_named
    from edgedl.files.disk import check_output, write_bytes
    from edgedl.verifier.junit import junit_xml
    from edgedl.verifier.session import run_plan

    if junit:
        check_output(junit, [model_path, data, vectors, *plugins], [".xml"])
    plan = plan_from_files(
        model_path,
        data,
        columns,
        label,
        plugins,
        target,
        samples=samples,
        seed=seed,
        only=only,
        vectors=vectors,
    )
    with (
        open_device(device, plugins, target, board) as link,
        Console(stderr=True).status("") as status,
    ):
        chip = chip_named(target) if target and not link.is_board else link.greeting.target
        report = run_plan(
            link, plan, chip.on(board), lambda name: status.update(Text(printable(name)))
        )
    report.arguments = [str(model_path)] if model_path else []
    report.arguments += [word for path in plugins for word in ("--plugin", str(path))]
    report.arguments += as_words(board)
    names = columns and options.as_row(columns)
    report.options |= {"--data": data, "--columns": names, "--label": label, "--target": target}
    if as_json:
        print_json(report.as_json())
    else:
        say(str(report))
    if junit:
        write_bytes(junit, junit_xml(report))
    click.get_current_context().exit(0 if report.passed else 1)
