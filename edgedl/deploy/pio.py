"""Runs PlatformIO on a project, and tells what went wrong."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from edgedl.errors import DeviceError

_ERROR = re.compile(r"error|undefined reference|overflow", re.IGNORECASE)
_SHOWN_LINES = 12
_OFFLINE = "its first run downloads the platform and compiler, so it needs the internet"
# By what PlatformIO or esptool printed.
_REMEDIES = {
    "HTTPClientError": _OFFLINE,
    "InternetConnectionError": _OFFLINE,
    "whitespace character": "set EDGEDL_CACHE and PLATFORMIO_CORE_DIR to paths without spaces",
    "Failed to connect": "hold the board's BOOT button while you reset it, and try again",
    "Wrong chip argument": "name the board's chip with --target",
}


def build(project: Path, environment: str, on_line: Callable[[str], None]) -> None:
    _run(project, "build", ["--environment", environment], on_line)


def upload(project: Path, environment: str, port: str, on_line: Callable[[str], None]) -> None:
    arguments = ["--environment", environment, "--target", "upload", "--upload-port", port]
    _run(project, "upload", arguments, on_line)


def _run(project: Path, step: str, arguments: list[str], on_line: Callable[[str], None]) -> None:
    log, lines = project / f"{step}.log", []
    with (
        log.open("w", encoding="utf-8") as file,
        subprocess.Popen(
            [sys.executable, "-m", "platformio", "run", *arguments],
            cwd=project,
            env={
                "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
                **os.environ,
                "PYTHONUNBUFFERED": "1",
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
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
