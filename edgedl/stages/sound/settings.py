"""Reads what follows a front end's name, as in `librosa:sr=16000,n_mels=40`."""

import math
from collections.abc import Sequence
from typing import Any

from edgedl.errors import InputError, require

_FLAGS = {"true": True, "1": True, "false": False, "0": False}


class Settings:
    """Each method reads one, and has its default. What none has asked for is refused at the end."""

    def __init__(self, text: str) -> None:
        self.name, _, rest = (part.strip() for part in text.partition(":"))
        self._given: dict[str, str] = {}
        self._known: list[str] = []
        for entry in filter(str.strip, rest.split(",")):
            key, _, value = (part.strip() for part in entry.partition("="))
            require(value, f"the front end's setting '{key}' needs a value, as in {key}=1")
            require(key not in self._given, f"the front end's setting '{key}' is given twice")
            self._given[key] = value.strip("'\"").lower()

    def number(self, key: str, default: Any, low: float, high: float) -> Any:
        """`none` switches it off, if it may be 0."""
        if (text := self._take(key)) is None:
            return default
        if text == "none" and (low == 0 or default is None):
            return None if default is None else 0
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        require(low <= value <= high, f"{key} must be from {low:g} to {high:g}, not '{text}'")
        return value

    def whole(self, key: str, default: Any, low: int, high: int) -> Any:
        value = self.number(key, default, low, high)
        require(value is None or value == int(value), f"{key} must be a whole number, not {value}")
        return value and int(value)

    def choice(self, key: str, default: str, choices: Sequence[str]) -> str:
        text = self._take(key) or default
        require(text in choices, f"{key} must be one of {', '.join(choices)}, not '{text}'")
        return text

    def flag(self, key: str, default: bool) -> bool:
        return _FLAGS[self.choice(key, str(default).lower(), list(_FLAGS))]

    def refuse_others(self) -> None:
        if unknown := [key for key in self._given if key not in self._known]:
            known = ", ".join(self._known)
            raise InputError(f"{self.name} has no setting '{unknown[0]}' here: there are {known}")

    def _take(self, key: str) -> str | None:
        self._known.append(key)
        return self._given.get(key)
