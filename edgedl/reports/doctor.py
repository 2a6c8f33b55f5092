"""Looks at what is installed and plugged in."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

from edgedl import __version__
from edgedl.devices.serial_ports import candidates, check_access
from edgedl.errors import DeviceError, Error
from edgedl.host.plugins import host_compiler
from edgedl.host.runner import HOST
from edgedl.support import shell
from edgedl.support.cache import cache_folder
from edgedl.support.extras import require_extra


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


def examine() -> Iterator[Finding]:
    machine = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    yield Finding("edgedl", True, f"{__version__}, {machine}, {HOST.name} kernels")
    yield _attempt("cache", lambda: str(cache_folder()))
    yield _attempt("C compiler", lambda: shell.join(host_compiler(".c")))
    yield _attempt("C++ compiler", lambda: shell.join(host_compiler(".cpp")))
    for extra, purpose in (("emu", "the emulator"), ("plot", "plotting in the notebooks")):
        yield _attempt(f"{extra} extra", require_extra, extra, purpose)
    yield _attempt("PlatformIO", _platformio)
    ports = candidates()
    for port in ports:
        yield _attempt(f"port {port.device} ({port.description})", check_access, port.device)
    if not ports:
        yield Finding("ports", False, "no board is plugged in, or its cable carries no data")


def _attempt(subject: str, look: Callable[..., str | None], *arguments: str) -> Finding:
    try:
        return Finding(subject, True, look(*arguments) or "ready")
    except Error as error:
        return Finding(subject, False, str(error))


def _platformio() -> str:
    try:
        return version("platformio")
    except PackageNotFoundError:
        raise DeviceError("flash needs it: run pip install platformio") from None
