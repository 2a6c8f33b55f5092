import contextlib
import shutil
import tempfile
from pathlib import Path

import click

from edgedl import demo
from edgedl.cli import options
from edgedl.cli.output import say
from edgedl.files.disk import trying_to
from edgedl.support import shell
from edgedl.support.extras import has_extra


@click.command("demo")
@click.option("--device", metavar="D", help="Where to verify.  [default: emu, if it is installed]")
@options.target
@click.option("-o", "--output", type=options.PATH, help="A new folder that keeps the demo's files.")
@click.pass_context
def command(
    context: click.Context, device: str | None, target: str | None, output: Path | None
) -> None:
    """Quantize, evaluate, verify and profile a small bundled model."""
    if device is None:
        device = "emu" if has_extra("emu") else "native"
        if device == "native":
            say('Using the native device. For the emulator, run pip install ".[emu]" in a clone.')
    model, calibration, samples = demo.MODEL.name, demo.CALIBRATION.name, demo.EVALUATION.name
    where = ["--device", device, *(["--target", target] if target else [])]
    steps = [
        ["quantize", model, "--calib", calibration, "-o", "shapes.edl"],
        ["eval", "shapes.edl", "--data", samples, "--reference", model],
        ["verify", "shapes.edl", *where, "--data", samples],
        ["profile", "shapes.edl", *where, "--data", samples],
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = _new_folder(output) if output else Path(scratch)
        for file in (demo.MODEL, demo.CALIBRATION, demo.EVALUATION):
            shutil.copyfile(file, folder / file.name)
        with contextlib.chdir(folder):
            for step in steps:
                say(f"\n$ edgedl {shell.join(step)}", bold=True)
                if code := context.find_root().command.main(step, standalone_mode=False):
                    context.exit(code)


def _new_folder(folder: Path) -> Path:
    with trying_to("make the new folder", folder):
        folder.mkdir(parents=True)
    return folder
