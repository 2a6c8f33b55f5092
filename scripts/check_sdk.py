"""Builds edgedl's firmware, exports and their examples against a checkout of ESP-IDF 5.5.

    python -m scripts.check_sdk ~/esp-idf [--target CHIP]... [--include FOLDER]... [MODEL.edl]...

The SDK's own CMake and Kconfig give the flags, headers and linker scripts, and Debian's GCC stands
in for Espressif's. Only edgedl's sources are compiled. Calls into the SDK stay open, so the images
are well formed but do not boot. Every example of every export is built, sketches with a stand-in
for Arduino.h. Of the SDK's submodules, only components/heap/tlsf is needed.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

import edgedl
from edgedl import demo
from edgedl.compiler import compile_graph
from edgedl.core.targets import CHIPS, DEFAULT_CHIP, Target
from edgedl.deploy.export import export
from edgedl.deploy.project import project_folder
from edgedl.devices.xtensa.toolchain import borrowed_headers
from edgedl.files import c_text
from edgedl.model import graph_of
from edgedl.support.cache import fingerprint

ARDUINO = Path(__file__).parents[1] / "tests" / "support" / "arduino"
DEBIAN_GCC = {"rv32": "riscv64-unknown-elf", "xtensa": "xtensa-lx106-elf"}
FLAGS = {
    "rv32": ["-march=rv32imac_zicsr_zifencei", "-mabi=ilp32"],
    "xtensa": ["-D__IEEE_LITTLE_ENDIAN"],  # Debian's newlib does not know Xtensa
}
NEWLIB = Path("/usr/include/newlib")  # Debian has its headers for Arm only, but they serve
NEWLIB_ALONE = (
    f"-nostdinc -iwithprefix include -iwithprefix include-fixed -idirafter{NEWLIB}".split()
)
# Espressif's libraries have threads, and Arm's do not.
THREADS = "_GLIBCXX_HAS_GTHREADS _POSIX_THREADS _POSIX_TIMEOUTS _UNIX98_THREAD_MUTEX_ATTRIBUTES"
HEADER_PATCHES = {
    "bits/gthr-default.h": "#include <bits/gthr-posix.h>\n",
    # The SDK declares this for newlib 4.3, and Debian has 3.3.
    "sys/reent.h": (
        "#define _global_impure_ptr older\n#include_next <sys/reent.h>\n#undef _global_impure_ptr\n"
    ),
}
# What the firmware and the examples include. These bring in the components that they need.
COMPONENTS = ["main", "driver", "esp_psram", "esptool_py"]
UNUSED_SUBMODULES = ["mbedtls", "mqtt"]  # without which CMake would stop
# Debian's GCC knows neither the P4's extensions nor Espressif's options, and has no C library.
COMPILER = """#!/bin/sh
for word; do
  shift
  case $word in
    -march=*|-mabi=*|--specs=*|-mfix-esp32*|-mdisable-hardware-*) ;;
    *) set -- "$@" "$word" ;;
  esac
done
exec {command} "$@"
"""
NOT_THE_SDKS = re.compile(r"^app_main$|edgedl|^(?!std::)\w+::")
# The little of the SDK that a link and esptool cannot do without.
APP_DESCRIPTION = """
__attribute__((section(".rodata_desc"), used)) const unsigned esp_app_desc[64] = {0xabcd5432};
void call_start_cpu0(void) {}
void* __dso_handle;
"""


def run(command: Sequence[str | Path] | str, folder: Path) -> str:
    shell = isinstance(command, str)
    done = subprocess.run(command, shell=shell, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        shown = command if shell else shlex.join(map(str, command))
        raise click.ClickException(f"{shown[:200]}... failed:\n{done.stderr or done.stdout}")
    return done.stdout


class Build:
    """One configured project: the firmware as `flash` prepares it, with exports as components."""

    def __init__(self, sdk: Path, chip: Target, project: Path, components: Sequence[Path]) -> None:
        self.chip, self.project, self.folder = chip, project, project / "sdk-check"
        # Debian's Xtensa GCC is the ESP8266's, whose assembler lacks these chips' instructions.
        self.links = chip.isa == "rv32"
        self._put_compilers_on_path()
        stubs = [self.folder / "stubs" / name for name in UNUSED_SUBMODULES]
        for stub in stubs:
            stub.mkdir(parents=True, exist_ok=True)
            (stub / "CMakeLists.txt").write_text("idf_component_register()\n")
        os.environ.update(
            IDF_PATH=str(sdk),
            IDF_COMPONENT_MANAGER="0",
            IDF_SKIP_CHECK_SUBMODULES="1",
            IDF_MAINTAINER="1",  # allows another compiler
        )
        settings = {
            "IDF_TARGET": chip.name,
            "SDKCONFIG": self.folder / "sdkconfig",
            "COMPONENTS": ";".join([*COMPONENTS, *(path.name for path in components)]),
            "EXTRA_COMPONENT_DIRS": ";".join(map(str, [*stubs, *components])),
            "PYTHON": sys.executable,
            "PYTHON_DEPS_CHECKED": 1,
            "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
            "CMAKE_EXPORT_COMPILE_COMMANDS": 1,
        }
        run(
            ["cmake", project, "-GNinja", *(f"-D{k}={v}" for k, v in settings.items())], self.folder
        )
        entries = json.loads((self.folder / "compile_commands.json").read_text())
        self.commands = {Path(entry["file"]): shlex.split(entry["command"]) for entry in entries}

    def _put_compilers_on_path(self) -> None:
        tools, debian = self.folder / "tools", DEBIAN_GCC[self.chip.isa]
        self.prefix = "riscv32-esp-elf" if self.links else f"xtensa-{self.chip.name}-elf"
        flags = [*FLAGS[self.chip.isa], *NEWLIB_ALONE, f"-isystem{tools}", "-fmax-errors=5"]
        commands = {
            name: [f"{debian}-{name}"] for name in ("ar", "ranlib", "objdump", "nm", "size")
        }
        commands["gcc"] = [f"{debian}-gcc", *flags]
        commands["g++"] = [*commands["gcc"], *borrowed_headers()]
        commands["g++"] += [f"-D{name}" for name in THREADS.split()]
        for name, text in HEADER_PATCHES.items():
            (tools / name).parent.mkdir(parents=True, exist_ok=True)
            (tools / name).write_text(text)
        for name, command in commands.items():
            path = tools / f"{self.prefix}-{name}"
            path.write_text(COMPILER.format(command=shlex.join(command)))
            path.chmod(0o755)
        os.environ["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"

    def check_settings(self) -> int:
        """Kconfig ignores a default that it does not know, or cannot apply."""
        names = ("sdkconfig.defaults", f"sdkconfig.defaults.{self.chip.name}")
        texts = [path.read_text() for name in names if (path := self.project / name).exists()]
        wanted = set(re.findall(r"^CONFIG_.*", "\n".join(texts), re.MULTILINE))
        if ignored := wanted - set((self.folder / "sdkconfig").read_text().splitlines()):
            raise click.ClickException(f"Kconfig did not take {sorted(ignored)}")
        return len(wanted)

    def compile_all(self, home: Path) -> list[Path]:
        """The sources that the project's components have registered from this folder."""
        sources = [
            source
            for source in self.commands
            if source.is_relative_to(home) and not source.is_relative_to(self.folder)
            if self.links or source.suffix != ".S"
        ]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda s: self._compile(self.commands[s], s), sources))

    def compile_example(self, source: Path, includes: Iterable[Path]) -> Path:
        """With the flags of the main component, which sees every other."""
        command = self.commands[self.project / "main" / "embedded_image.cpp"]
        extra = ["-xc++", *(f"-I{folder}" for folder in (ARDUINO, *includes))]
        return self._compile([command[0], *extra, *command[1:]], source)

    def _compile(self, command: list[str], source: Path) -> Path:
        command = [*command[: command.index("-o")], source]
        text = run([*command, "-E"], self.folder)
        output = self.folder / f"{source.stem}-{fingerprint([text, *map(str, command)])}.o"
        if not output.exists():
            run([*command, "-c" if self.links else "-S", "-o", output], self.folder)
        return output

    def make_linker_scripts(self) -> None:
        """As the SDK does, but with none of its libraries to place."""
        (self.folder / "ldgen_libraries").write_text("")
        steps = run(["ninja", "-t", "commands", "edgedl.elf"], self.folder).splitlines()
        for step in steps:
            if "linker_script_generator" in step or "ldgen.py" in step:
                run(step, self.folder)
        words = shlex.split(steps[-1].split("&&")[1])
        self.link_flags = [
            word for word in words if word.startswith(("-L", "-Wl,")) or word.endswith(".ld")
        ]

    def make_image(self, name: str, objects: Sequence[Path]) -> str:
        program, image = self.folder / f"{name}.elf", self.folder / f"{name}.bin"
        (self.folder / "description.c").write_text(APP_DESCRIPTION)
        flags = [f"-T{word}" if word.endswith(".ld") else word for word in self.link_flags]
        flags += ["-uapp_main", "-uesp_app_desc", "-Wl,--unresolved-symbols=ignore-all"]
        link = [f"{self.prefix}-gcc", "-nostdlib", "description.c", *objects, *flags, "-o", program]
        run([*link, "-Wl,--emit-relocs"], self.folder)
        left_open = run([f"{self.prefix}-nm", "-uC", "-fjust-symbols", program], self.folder)
        calls = left_open.splitlines()
        if ours := [call for call in calls if NOT_THE_SDKS.search(call)]:
            raise click.ClickException(f"{name} lacks {ours}")
        esptool = [sys.executable, "-m", "esptool", "--chip", self.chip.name]
        options = ["--flash-size", "4MB", "--elf-sha256-offset", "0xb0"]
        run([*esptool, "elf2image", *options, "-o", image, program], self.folder)
        if run([*esptool, "image-info", image], self.folder).count("(valid)") != 2:
            raise click.ClickException(f"esptool finds a wrong checksum or hash in {image}")
        size = image.stat().st_size
        return f"linked with {len(calls)} SDK calls left open; esptool accepts its {size:,} bytes"


def check(sdk: Path, chip: Target, models: dict[str, edgedl.Model], includes: list[Path]) -> None:
    image = compile_graph(graph_of(next(iter(models.values()))), chip)
    with project_folder(chip, image, (), ()) as project:
        libraries = [project.with_name(f"{project.name}-exports") / name for name in models]
        for library, model in zip(libraries, models.values(), strict=True):
            export(model, chip, library, library.name, None)
        build = Build(sdk, chip, project, libraries)
        click.echo(f"{chip.name}: Kconfig took all {build.check_settings()} settings")
        programs = {"firmware": build.compile_all(project)}
        for library in libraries:
            objects = build.compile_all(library)
            for source in sorted(library.glob("examples/**/*")):
                if source.suffix in (".ino", ".cpp"):
                    name = f"{library.name}-{source.relative_to(library).parts[1]}"
                    programs.setdefault(name, [*objects])
                    programs[name].append(build.compile_example(source, includes))
        if build.links:
            build.make_linker_scripts()
        for name, objects in programs.items():
            end = build.make_image(name, objects) if build.links else "not assembled or linked"
            click.echo(f"{chip.name}: {name}: {len(objects)} sources compiled; {end}")


@click.command(help=__doc__)
@click.argument("sdk", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--target", "targets", multiple=True, type=click.Choice(list(CHIPS)))
@click.option(
    "--include",
    "includes",
    multiple=True,
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="Headers from outside the SDK that examples need.",
)
def main(sdk: Path, paths: list[Path], targets: list[str], includes: list[Path]) -> None:
    if not (NEWLIB / "string.h").exists():
        raise click.ClickException("install the Debian packages that .ci/run lists")
    models = {"shapes_model": edgedl.quantize_model(demo.MODEL, demo.CALIBRATION)}
    models |= {c_text.identifier(f"{path.stem}_model"): edgedl.load(path) for path in paths}
    for target in targets or [DEFAULT_CHIP.name]:
        check(sdk, CHIPS[target], models, includes)


if __name__ == "__main__":
    main()
