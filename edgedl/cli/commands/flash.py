from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from edgedl.cli import options
from edgedl.cli.board_options import as_words, board_options
from edgedl.cli.output import say
from edgedl.core.targets import CHIPS, Board
from edgedl.support import shell
from edgedl.support.text import printable


@click.command("flash")
@click.argument("model_path", metavar="[MODEL]", type=options.PATH, required=False)
@click.option("--target", type=click.Choice(list(CHIPS), case_sensitive=False), required=True)
@click.option("--device", metavar="PORT", help="The board's port.  [default: the one plugged in]")
@click.option("--build-only", is_flag=True, help="Stop before the upload.")
@click.option(
    "--config",
    "settings",
    type=options.PATH,
    multiple=True,
    metavar="FILE",
    help="Overrides: an .ini file for platformio.ini, any other for sdkconfig. May be repeated.",
)
@board_options
@options.plugins
def command(
    model_path: Path | None,
    target: str,
    device: str | None,
    build_only: bool,
    settings: tuple[Path, ...],
    board: Board,
    plugins: tuple[Path, ...],
) -> None:
    """Build the verifier app with PlatformIO, with MODEL embedded, and upload it."""
    from edgedl.compiler import compile_graph
    from edgedl.compiler.room import require_room
    from edgedl.deploy import pio
    from edgedl.deploy.board import confirm, find_port
    from edgedl.deploy.project import APP_CODE_BYTES, project_folder
    from edgedl.devices.serial_ports import check_access
    from edgedl.host.plugins import load_plugins
    from edgedl.model import graph_of
    from edgedl.workflow import load

    chip, image = CHIPS[target].on(board), None
    if model_path:
        image = compile_graph(graph_of(load(model_path, plugins, target=target)), chip)
        require_room(image, APP_CODE_BYTES)
    port = None if build_only else find_port(device)
    if port:
        check_access(port)  # before the build, which takes minutes
    with project_folder(chip, image, load_plugins(plugins), settings) as project:
        with _progress(f"Building for the {target} in {project}") as show:
            pio.build(project, target, show)
        if not port:
            say(f"Built in {project / '.pio' / 'build' / target}. Nothing was uploaded.")
            return
        with _progress(f"Uploading to {port}") as show:
            pio.upload(project, target, port, show)
    confirm(port, chip, image)

    verify = ["edgedl", "verify", *([str(model_path)] if model_path else []), "--device", port]
    if model_path and model_path.suffix.lower() == ".espdl":
        verify += ["--target", target]
    verify += [word for plugin in plugins for word in ("--plugin", str(plugin))]
    verify += as_words(board) if image else []
    holding = f", and holds the model {image.crc:08x}" if image else ""
    say(f"The new firmware answers{holding}. Now run:\n  {shell.join(verify)}")


@contextmanager
def _progress(title: str) -> Iterator[Callable[[str], None]]:
    """On a terminal, PlatformIO's latest line stands under the title."""
    from rich.console import Console
    from rich.text import Text

    say(title)
    with Console(stderr=True).status("") as status:
        yield lambda line: status.update(Text(printable(line), overflow="ellipsis", no_wrap=True))
