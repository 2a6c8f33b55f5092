"""Runs PlatformIO on a project, and tells what went wrong."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from platformio.project.options import get_default_core_dir

from edgedl.deploy.places import core_folder
from edgedl.errors import DeviceError

_ERROR = re.compile(r"error|undefined reference|overflow", re.IGNORECASE)
_SHOWN_LINES = 12
_OFFLINE = "its first run downloads the platform and compiler, so it needs the internet"
# By what PlatformIO or esptool printed.
_REMEDIES = {
    "HTTPClientError": _OFFLINE,
    "InternetConnectionError": _OFFLINE,
    "whitespace character": "set PLATFORMIO_CORE_DIR to a path without spaces, or unset it",
    "Failed to connect": "hold the board's BOOT button while you reset it, and try again",
    "Wrong chip argument": "name the board's chip with --target",
}


def build(project: Path, environment: str, on_line: Callable[[str], None]) -> None:
    _run_target(project, environment, "build", [], on_line)


def upload(project: Path, environment: str, port: str, on_line: Callable[[str], None]) -> None:
    arguments = ["--target", "upload", "--upload-port", port]
    _run_target(project, environment, "upload", arguments, on_line)


def _run_target(
    project: Path, environment: str, step: str, arguments: list[str], on_line: Callable[[str], None]
) -> None:
    shared = Path(os.environ.get("PLATFORMIO_CORE_DIR") or get_default_core_dir())
    core = core_folder(_platform_of(project, environment), shared)
    _run(project, step, ["run", "--environment", environment, *arguments], core, on_line)


def _platform_of(project: Path, environment: str) -> str:
    """As PlatformIO reads the settings, which include the user's."""
    lines: list[str] = []
    arguments = ["project", "config", "--json-output"]
    _run(project, "configuration", arguments, project / ".pio" / "core", lines.append)
    sections = dict(json.loads(next(line for line in lines if line.startswith("[["))))
    return dict(sections[f"env:{environment}"])["platform"]


def _run(
    project: Path, step: str, arguments: list[str], core: Path, on_line: Callable[[str], None]
) -> None:
    log, lines = project / f"{step}.log", []
    with (
        log.open("w", encoding="utf-8") as file,
        subprocess.Popen(
            [sys.executable, "-m", "platformio", *arguments],
            cwd=project,
            env={
                "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
                **os.environ,
                "PLATFORMIO_CORE_DIR": str(core),
                "PYTHONIOENCODING": "utf-8",
                "PYTHONUNBUFFERED": "1",
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        for line in process.stdout or ():
            file.write(line)
            if line := line.rstrip():
                lines.append(line)
                on_line(line)
    if process.returncode:
        shown = [line for line in lines if _ERROR.search(line)][:_SHOWN_LINES]
        remedy = next((f" ({r})" for sign, r in _REMEDIES.items() if sign in "".join(lines)), "")
        detail = "\n".join(shown or lines[-_SHOWN_LINES:])
        raise DeviceError(f"PlatformIO's {step} failed{remedy}:\n{detail}\nThe whole log is {log}")
