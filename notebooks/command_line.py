"""Runs edgedl's commands from a notebook. Unlike `!edgedl`, a command that fails raises."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from typing import Any

from edgedl import demo

_scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # deleted with the kernel


def enter_scratch_folder() -> None:
    """Moves to a temporary folder that holds the demo's float model and samples."""
    for file in (demo.MODEL, demo.CALIBRATION, demo.EVALUATION):
        shutil.copy(file, _scratch.name)
    os.chdir(_scratch.name)


def run(line: str, exit_code: int = 0) -> None:
    print(_output(line, exit_code), end="")


def run_json(line: str) -> Any:
    return json.loads(_output(f"{line} --json", 0))


def _output(line: str, exit_code: int) -> str:
    command = [sys.executable, "-m", *shlex.split(line)]
    plain = {**os.environ, "FORCE_COLOR": "", "COLUMNS": "120"}  # Jupyter poses as a terminal
    result = subprocess.run(command, capture_output=True, text=True, env=plain)
    if result.returncode != exit_code:
        raise RuntimeError(f"{line} returned {result.returncode}:\n{result.stdout}{result.stderr}")
    print(result.stderr, end="", file=sys.stderr)
    return result.stdout
