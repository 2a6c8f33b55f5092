"""The `edgedl` command: finds the subcommands, and reports errors and warnings once, at the top."""

import pkgutil
import warnings
from importlib import import_module

import click

from edgedl import __version__
from edgedl.cli import commands
from edgedl.cli.output import complain
from edgedl.errors import Error, InputError

INTERRUPTED = 130  # not click's 1, which here means that results differ


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> object:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: complain("warning", message)
                return super().invoke(ctx)
        except Error as error:
            complain("error", error)
            ctx.exit(error.exit_code)
        except (OSError, MemoryError) as error:  # a full disk, say, wherever it strikes
            complain("error", str(error) or "out of memory")
            ctx.exit(InputError.exit_code)
        except KeyboardInterrupt:
            complain("error", "interrupted")
            ctx.exit(INTERRUPTED)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="edgedl")
def main() -> None:
    """Quantize a network, run it on an ESP32, and prove that the chip equals the PC.

    Exit codes: 0 fine, 1 results differ, 2 bad input or usage, 3 the device or a tool could
    not be reached.
    """
