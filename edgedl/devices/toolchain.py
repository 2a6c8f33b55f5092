"""Builds firmware file by file, through the cache."""

import os
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from edgedl.errors import DeviceError
from edgedl.host.plugins import Plugin, linked_sources
from edgedl.support.cache import cached, fingerprint
from edgedl.support.sources import INCLUDE, find_header, kernels_for, runtime_sources
from edgedl.support.text import printable

_FLAGS = ("-ffp-contract=off", "-ffunction-sections", "-fdata-sections", "-DEDGEDL_TRACKER=1")
_CPP_FLAGS = ("-std=c++17", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")
_SHOWN_LINES = 30


def app_sources(firmware: Path, features: Collection[str] = ()) -> list[Path]:
    """All but the port. The app comes first, since it takes longest to compile."""
    runtime = runtime_sources(kernels_for(features, firmware), firmware)
    return [*sorted(firmware.glob("app/*.cpp")), *runtime]


def generated(name: str, text: bytes) -> Path:
    """A file of that name and text, alone in a folder of the cache."""

    def write(folder: Path) -> None:
        folder.mkdir()
        (folder / name).write_bytes(text)

    return cached(f"source-{fingerprint([name, text])}", write) / name


def plugin_sources(plugins: Sequence[Plugin]) -> list[Path]:
    return [generated(name, text) for name, text in linked_sources(plugins).items()]


def _with_headers(source: Path, folders: Sequence[Path]) -> list[bytes]:
    """The contents of a source, and of all that it includes from beside it or from the folders."""
    paths, contents = [source.resolve()], []
    for path in paths:
        contents.append(path.read_bytes())
        for _, name in INCLUDE.findall(contents[-1]):
            if (header := find_header(name, (path.parent, *folders))) and header not in paths:
                paths.append(header)
    return contents


@dataclass(frozen=True)
class Toolchain:
    version: str
    compiler: Sequence[str]  # a command that tells C from C++ by the file's suffix
    linker: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    app_level: str = "-Os"  # its own speed is never measured
    level: str = "-O2"
    assembler_flags: Sequence[str] = ()
    libraries: Sequence[str] = ()
    header_folders: Sequence[Path] = ()  # only the sources that use one of these depend on it

    def build_bare_metal(
        self,
        firmware: Path,
        sources: Iterable[Path],
        memory: Path,
        plugins: Sequence[Plugin] = (),
        features: Collection[str] = (),
    ) -> Path:
        """The app for a machine whose port is in `sources`, and whose linker script is `memory`."""
        support = firmware / "ports" / "bare_metal"
        common = app_sources(firmware, features) + sorted(support.glob("*.cpp"))
        common += plugin_sources(plugins)
        return self.build(firmware, [*common, *sources], [memory, support / "sections.ld"])

    def build(self, firmware: Path, sources: Iterable[Path], scripts: Sequence[Path] = ()) -> Path:
        """The linked program. `scripts` are its linker scripts."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(lambda source: self._compile(firmware, source), sources))
        layout = b"".join(script.read_bytes() for script in scripts)

        def link(program: Path) -> None:
            script = program.with_suffix(".ld")
            script.write_bytes(layout)
            options = ["-T", str(script)] if scripts else []
            inputs = [*objects, *self.libraries]
            self._run(
                "link the firmware", [*self.linker, *options, *map(str, inputs), "-o", program]
            )

        key = fingerprint([*self.linker, *self.libraries, layout, *(path.name for path in objects)])
        return cached(f"firmware-{key}.elf", link)

    def _compile(self, firmware: Path, source: Path) -> Path:
        folders = [firmware / "include", firmware / "src", *self.header_folders]
        level = self.app_level if source.parent == firmware / "app" else self.level
        language = {".c": (), ".S": self.assembler_flags}.get(source.suffix, _CPP_FLAGS)
        command = [*self.compiler, level, *_FLAGS, *language]
        key = fingerprint([self.version, *command, *_with_headers(source, folders)])
        command += [f"-I{folder}" for folder in folders]
        return cached(
            f"object-{key}.o",
            lambda path: self._run(f"compile {source}", [*command, "-c", source, "-o", path]),
        )

    def _run(self, purpose: str, command: Sequence[str | Path]) -> None:
        result = subprocess.run(
            command, capture_output=True, env={**os.environ, **self.environment}
        )
        if result.returncode:
            lines = (result.stderr + result.stdout).decode(errors="replace").splitlines()
            shown = printable("\n".join(lines[:_SHOWN_LINES]))
            raise DeviceError(f"could not {purpose}:\n{shown}")
