"""Keeps text from files and devices harmless where it is shown."""


def printable(text: str) -> str:
    """The text with control characters, other than newlines, spelled out as escapes."""
    return "".join(
        char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
        for char in text
    )
