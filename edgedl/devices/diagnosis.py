"""Says why a device does not answer, from what it printed instead."""

import re

from edgedl.errors import DeviceError
from edgedl.support.text import printable

_PANIC = re.compile(
    r"Guru Meditation|panic|abort\(\) was called|assert failed|stack overflow|Stack smashing"
    r"|CORRUPT HEAP|watchdog got triggered|Brownout"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_SHOWN_LINES = 12
FLASH = "run 'edgedl flash --target CHIP' to install the verifier app"


def _lines(noise: bytes) -> list[str]:
    text = _COLOUR.sub("", noise.decode("ascii", errors="replace"))
    return [line.strip() for line in text.splitlines() if line.strip()]


def _quoted(lines: list[str]) -> str:
    return "".join(f"\n    {printable(line[:160])}" for line in lines)


def panic(name: str, noise: bytes) -> DeviceError | None:
    lines = _lines(noise)
    for number, line in enumerate(lines):
        if _PANIC.search(line):
            remedy = (
                "use a better cable or power supply"
                if "Brownout" in line
                else "look up its addresses in the firmware's ELF file, and suspect plugins first"
            )
            shown = _quoted(lines[number : number + _SHOWN_LINES])
            return DeviceError(f"the firmware on {name} panicked: {remedy}. It printed:{shown}")
    return None


def restart(name: str, noise: bytes) -> DeviceError:
    return panic(name, noise) or DeviceError(
        f"{name} restarted during the run: check its power supply and cable, and try again"
    )


def no_greeting(name: str, noise: bytes, echoes: bool) -> DeviceError:
    if b"waiting for download" in noise:
        return DeviceError(
            f"{name} is in download mode: press its reset (EN) button without holding BOOT"
        )
    if noise or echoes:
        legible = [line for line in _lines(noise) if line.isascii() and line.isprintable()]
        shown = f". It printed:{_quoted(legible[-_SHOWN_LINES:])}" if legible else ""
        return panic(name, noise) or DeviceError(f"{name} runs other firmware: {FLASH}{shown}")
    return DeviceError(
        f"{name} is silent: check that it is the board's port, press its reset button, or {FLASH}"
    )


def no_answer(name: str, noise: bytes, seconds: float) -> DeviceError:
    cause = (
        "sent nothing intact: the link is too noisy, so try another cable or USB socket"
        if noise
        else "stopped answering: check the cable, reset it and try again"
    )
    return panic(name, noise) or DeviceError(f"for {seconds:g} s, {name} {cause}")
