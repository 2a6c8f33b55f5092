from pathlib import Path

import click

from edgedl.cli import options
from edgedl.cli.output import print_json, say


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
@options.plugins
@options.as_json
def command(
    model_path: Path,
    output: Path,
    target: str | None,
    name: str | None,
    data: Path | None,
    plugins: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Write a self-contained library for PlatformIO, Arduino or ESP-IDF.

    The default target is the esp32c3. The library runs on the other chips too.
    """
    from edgedl import c_text
    from edgedl.compiler import compile_graph
    from edgedl.deploy.library import render_library, write_library
    from edgedl.files.data import read_data
    from edgedl.files.disk import check_output, write_bytes
    from edgedl.model import graph_of, plugins_of
    from edgedl.targets import chip_named
    from edgedl.verifier.inputs import stored_inputs
    from edgedl.workflow import load

    chip, model = chip_named(target), load(model_path, plugins, target=target)
    graph = graph_of(model)
    name = c_text.identifier(name or f"{model_path.stem}_model")
    image, image_only = compile_graph(graph, chip.isa), output.suffix.lower() == ".bin"
    if image_only:
        check_output(output, [model_path, data, *plugins])
        write_bytes(output, image.data)
    else:
        sample = stored_inputs(graph, read_data(data, graph.inputs).inputs if data else None, 1, 0)
        write_library(output, render_library(name, graph, image, chip, plugins_of(model), sample))

    sizes = {"image_bytes": len(image.data), "arena_bytes": image.arena_bytes}
    if as_json:
        print_json({"folder": str(output), "name": name, "target": chip.name, **sizes})
        return
    say(
        f"Wrote {output} for the {chip.name}: {len(image.data):,} bytes of flash for the image, "
        f"{image.arena_bytes:,} bytes of RAM."
    )
    if not image_only:
        say(f'Put it in lib/, components/ or libraries/, and #include "{name}.h".')
    if chip.has_simd:
        say(f"edgedl does not use the {chip.name}'s SIMD yet, so ESP-DL is faster on that chip.")
