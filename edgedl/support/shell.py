"""Command lines as this system's shell writes them. Windows has no single quotes or escapes."""

import shlex
import subprocess
import sys
from collections.abc import Iterable


def join(words: Iterable[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def split(line: str) -> list[str]:
    return shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)
