"""Reads the names of a model's classes: a text file with one a line, or YAML or JSON."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from edgedl.errors import InputError, require
from edgedl.files import container
from edgedl.files.disk import PathLike, read_bytes

_MAX_BYTES = 1 << 24
_MOST_CLASSES = 1 << 16
_NUMBERED = re.compile(r"(\d{1,9})(?:\s*[:,;]\s*|\s+)(\S.*)")


def read_labels(path: PathLike) -> tuple[str, ...]:
    content = read_bytes(path, _MAX_BYTES)
    with container.reading(path):
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"it is not UTF-8 text, so save it as that: {error}") from error
        require(text.strip(), "it is empty")
        if (suffix := Path(path).suffix.lower()) in (".yaml", ".yml", ".json"):
            return checked_labels(_names_in(text, is_json=suffix == ".json"))
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        pairs = [found.groups() for found in map(_NUMBERED.fullmatch, lines) if found]
        # Names such as "5 cents" are not numbered, unless one of them has the number 0.
        is_numbered = len(pairs) == len(lines) and any(int(number) == 0 for number, _ in pairs)
        return checked_labels(_by_number(pairs) if is_numbered else lines)


def checked_labels(names: object) -> tuple[str, ...]:
    if isinstance(names, Mapping):
        names = _by_number([(str(number), name) for number, name in names.items()])
    if not isinstance(names, list | tuple) or {isinstance(name, str) for name in names} != {True}:
        raise InputError("the classes' names must be a list of texts")
    for name in names:
        is_text = not re.search(r"[\x00-\x1f\ud800-\udfff]", name)
        require(is_text, f"the name {name!r} holds a tab or another control character")
    return tuple(names)


def _names_in(text: str, is_json: bool) -> object:
    """Ultralytics' data.yaml has them under `names`. This loader keeps `no` and `007` as text."""
    import yaml  # late, as few commands need it

    try:
        found = json.loads(text) if is_json else yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"it is not valid {'JSON' if is_json else 'YAML'}: {error}") from error
    return found.get("names", found) if isinstance(found, dict) else found


def _by_number(pairs: Sequence[Sequence[str]]) -> list[str]:
    """A class that is left out goes by its number."""
    require(all(re.fullmatch(r"\d{1,9}", key) for key, _ in pairs), "it has no list of `names`")
    names = {int(number): name for number, name in pairs}
    require(len(names) == len(pairs), "two classes have the same number")
    require(0 in names and max(names) < _MOST_CLASSES, "the classes must be numbered from 0")
    return [names.get(number, str(number)) for number in range(max(names) + 1)]
