"""Tells users how an image uses its target's memory, or why it does not fit and what would."""

from collections import Counter
from collections.abc import Iterator

from edgedl.compiler import Image
from edgedl.core.targets import CHIPS
from edgedl.errors import InputError

_BEFORE_THE_APP = 0x10000  # the bootloader and the partition table
_LEAST_CODE = 192 << 10  # of an ESP-IDF program with the runtime


def shortage(image: Image, code_bytes: int = _LEAST_CODE) -> str | None:
    """`code_bytes` is the flash that the program around the image takes."""
    problems = filter(None, [_ram_shortage(image), _flash_shortage(image, code_bytes)])
    return "\nAlso, ".join(problems) or None


def require_room(image: Image, code_bytes: int = _LEAST_CODE) -> None:
    if problem := shortage(image, code_bytes):
        raise InputError(problem)


def require_stated_ram(image: Image) -> None:
    """What is verified or measured for a --ram has to keep to it."""
    if image.target.board.ram and (problem := _ram_shortage(image)):
        raise InputError(problem)


def describe_plan(image: Image) -> Iterator[str]:
    """Nothing for a model that fits as it is."""
    calls = Counter(id(step.source) for step in image.steps if not step.is_second)
    if patched := sum(count > 1 for count in calls.values()):
        yield f"{patched:,} layers run in patches, to fit {image.target.ram_bytes:,} bytes of RAM."
    if image.psram_bytes:
        yield f"{image.psram_bytes:,} more bytes are in PSRAM."
    if split := {id(step.source) for step in image.steps if step.is_second}:
        yield f"{len(split):,} of {len(calls):,} layers are split between two cores."
    if problem := shortage(image):
        yield f"It does not fit: {problem}"


def _ram_shortage(image: Image) -> str | None:
    chip, least = image.target, image.least_arena_bytes
    if image.psram_bytes > chip.psram_bytes:
        return (
            f"the model needs {image.psram_bytes:,} bytes of PSRAM, but the {chip.name} can "
            f"address {chip.psram_bytes:,}: give the model a smaller input"
        )
    if image.arena_bytes <= chip.ram_bytes:
        return None
    how = "with --psram" if chip.board.psram else "in patches"
    how = f", even {how}" if chip.board.psram or least < image.arena_bytes else ""
    room = "--ram allows" if chip.board.ram else f"the {chip.name} has room for"
    remedies = [f"--ram {least}, if your program leaves that much free in one block"]
    if not chip.board.psram:
        which = "" if chip.psram_bytes else "--target esp32s3 and "
        remedies.append(f"{which}--psram, on a board that has it")
    if larger := [name for name, other in CHIPS.items() if other.ram_bytes >= least]:
        remedies += [] if chip.board.ram else [f"--target {' or '.join(larger)}"]
    remedies.append("a smaller input, or fewer 16-bit layers (edgedl inspect shows the largest)")
    return (
        f"the model needs {least:,} bytes of RAM{how}, but {room} {chip.ram_bytes:,}. "
        "It would fit with:" + "".join(f"\n  {remedy}" for remedy in remedies)
    )


def _flash_shortage(image: Image, code_bytes: int) -> str | None:
    flash, others = image.target.flash_bytes, _BEFORE_THE_APP + code_bytes
    if len(image.data) > (most := image.target.mapped_flash_bytes):
        return (
            f"the model needs {len(image.data):,} bytes of flash, but the {image.target.name} can "
            f"read {most:,} in place: it needs fewer weights, or a chip that can read more"
        )
    if len(image.data) + others <= flash:
        return None
    megabytes = 1 << ((len(image.data) + others - 1) >> 20).bit_length()
    return (
        f"the model needs {len(image.data):,} bytes of flash, but a flash of {flash:,} bytes has "
        f"room for {max(flash - others, 0):,} beside the program. It would fit with:\n"
        f"  --flash {megabytes}MB, on a board that has as much\n"
        "  fewer weights, or fewer of 16 bits (edgedl inspect shows the largest layers)"
    )
