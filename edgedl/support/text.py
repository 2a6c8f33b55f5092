"""Keeps text from files and devices harmless where it is shown."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """The text with control characters, other than newlines, spelled out as escapes."""
    return "".join(
        char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
        for char in text
    )


def listed(items: Sequence[object], most: int = 12) -> str:
    """Quoted and joined by commas. A long list is cut short."""
    shown = ", ".join(map(repr, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
