"""Optional dependencies."""

from importlib.util import find_spec

from edgedl.errors import DeviceError

EXTRAS = {"emu": ("ziglang", "unicorn", "elftools"), "plot": ("matplotlib",)}


def has_extra(extra: str) -> bool:
    return all(find_spec(module) for module in EXTRAS[extra])


def require_extra(extra: str, purpose: str) -> None:
    if not has_extra(extra):
        raise DeviceError(
            f"{purpose} needs the '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of edgedl'
        )
