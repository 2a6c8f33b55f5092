from pathlib import Path

import click

from edgedl.cli import options
from edgedl.cli.board_options import board_options
from edgedl.cli.output import print_json, say
from edgedl.core.targets import Board
from edgedl.errors import require


@click.command("export")
@click.argument("model_path", metavar="MODEL", type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    required=True,
    help="The library's folder, or a .bin file for the image alone.",
)
@options.target
@click.option("--name", help="Of the header and the namespace.  [default: MODEL's name + _model]")
@click.option("--data", type=options.PATH, help="Its first sample becomes the self-test.")
@options.table_roles
@board_options
@options.plugins
@options.as_json
def command(
    model_path: Path,
    output: Path,
    target: str | None,
    name: str | None,
    data: Path | None,
    columns: list[str] | None,
    label: str | None,
    board: Board,
    plugins: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Write a self-contained library for PlatformIO, Arduino or ESP-IDF.

    The default target is the esp32c3. The library runs on the other chips too.
    """
    from edgedl.compiler.room import describe_plan
    from edgedl.core.targets import chip_named
    from edgedl.deploy.export import export, is_image_file
    from edgedl.files import c_text
    from edgedl.files.disk import check_output
    from edgedl.workflow import load, read_data

    require(data or not (columns or label), "--columns and --label are for --data")
    chip, model = chip_named(target).on(board), load(model_path, plugins, target=target)
    name = c_text.identifier(name or f"{model_path.stem}_model")
    if is_image_file(output):
        check_output(output, [model_path, data, *plugins])
    samples = read_data(data, model, columns=columns, label=label).inputs if data else None
    image = export(model, chip, output, name, samples)

    sizes = {
        "image_bytes": len(image.data),
        "arena_bytes": image.arena_bytes,
        "psram_bytes": image.psram_bytes,
    }
    if as_json:
        print_json({"folder": str(output), "name": name, "target": chip.name, **sizes})
        return
    say(
        f"Wrote {output} for the {chip.name}: {len(image.data):,} bytes of flash for the image, "
        f"{image.arena_bytes:,} bytes of RAM."
    )
    for note in describe_plan(image):
        say(note)
    if not is_image_file(output):
        say(f'Put it in lib/, components/ or libraries/, and #include "{name}.h".')
