"""Finds what `print_all` and `print` wrote among the other lines of a serial log."""

import math
import re
from dataclasses import dataclass

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import InputError

FLOAT_DIGITS = 6  # C's %g

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# As the monitors of Arduino, PlatformIO and ESP-IDF, and terminal programs, put them before a line.
_TIMESTAMP = re.compile(r"^\[?(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d([.:]\d+)?\]?( -?>)? ?")
_OTHER_TASK = re.compile(r"[EWIDV] \([\d:.]+\) \S+: ")  # an ESP-IDF log line, perhaps in mid-row
_HEADER = re.compile(r"\|\s+shape = \((\d{1,10}(?:, ?\d{1,10})*)\)")
_REGION = re.compile(r"\[((?:\d{1,10}:\d{1,10}(?:, )?)+)\] \| exponent:(-?\d{1,3})\s*$")
_INTEGER = re.compile(r"-?\d{1,10}")
_NUMBER = re.compile(r"-?(\d{1,10}(\.\d+)?(e[-+]\d+)?|nan|inf)", re.IGNORECASE)


@dataclass(frozen=True)
class Printed:
    values: Array  # int64 or float64
    exponent: int | None  # only `print` shows it


def has_tensor(content: bytes) -> bool:
    return any(map(_HEADER.search, _lines(content)))


def parse_log(content: bytes, name: str | None = None) -> Printed:
    """Of a log that `has_tensor`: its only one, or the one whose message is `name`."""
    lines = _lines(content)
    headers = {at: found for at, line in enumerate(lines) if (found := _HEADER.search(line))}
    titles = {at: lines[at][: found.start()] for at, found in headers.items()}
    names = {at: _REGION.sub("", title).strip() for at, title in titles.items()}
    chosen = [at for at in names if name in (None, names[at])]
    if len(chosen) != 1:
        listed = ", ".join(f"'{names[at]}' (line {at + 1})" for at in (chosen or list(names))[:10])
        if not chosen:
            raise InputError(f"it has no tensor named '{name}', but {listed}")
        fix = "keep one" if len({names[at] for at in chosen}) == 1 else "choose one with --name"
        raise InputError(f"it holds {len(chosen)} tensors, so {fix}: {listed}")

    (at,) = chosen
    shape, exponent = [int(size) for size in headers[at][1].split(",")], None
    if region := _REGION.search(titles[at]):
        bounds = re.findall(r"(\d+):(\d+)", region[1])
        shape, exponent = [int(end) - int(start) for start, end in bounds], int(region[2])
    following = [lines[at][headers[at].end() :], *lines[at + 1 :]]
    words = _read_numbers(following, at + 1, math.prod(shape))
    kind = int if all(map(_INTEGER.fullmatch, words)) else float
    return Printed(np.array([kind(word) for word in words]).reshape(shape), exponent)


def _lines(content: bytes) -> list[str]:
    text = _COLOUR.sub("", content.decode("utf-8-sig", errors="backslashreplace"))
    text = text.replace("\u00a0", " ")  # as pasted from a web page or a chat
    return [_TIMESTAMP.sub("", line) for line in re.split(r"\r*\n|\r", text)]


def _read_numbers(lines: list[str], first_line: int, count: int) -> list[str]:
    """From as many lines as hold `count` of them."""
    words: list[str] = []
    interrupted = ""
    for number, line in enumerate(lines, first_line):
        if other := _OTHER_TASK.search(line):
            interrupted += line[: other.start()]
            continue
        found, interrupted = re.findall(r"[^\s\[\]]+", interrupted + line), ""
        for word in found:
            if not _NUMBER.fullmatch(word):
                raise InputError(
                    f"line {number}: '{word[:40]}' is not a number, and comes after only "
                    f"{len(words):,} of the tensor's {count:,} values"
                )
            words.append(word)
        if len(words) >= count:
            break
    if len(words) != count:
        raise InputError(
            f"the tensor on line {first_line} has {count:,} elements, but {len(words):,} values "
            "follow: copy it whole, and without a line break inside a number"
        )
    return words
