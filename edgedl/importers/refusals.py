"""Gathers why nodes cannot run, so that one error lists them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from edgedl.errors import InputError, require


class Refusals:
    def __init__(self) -> None:
        self._reasons: list[str] = []

    def note(self, name: str, kind: str, reason: str) -> None:
        self._reasons.append(f"'{name}' ({kind}): {reason}")

    @contextmanager
    def noting(self, name: str, kind: str) -> Iterator[None]:
        """Notes what goes wrong with one node, and carries on."""
        try:
            yield
        except InputError as error:
            self.note(name, kind, str(error))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            self.note(name, kind, f"it is malformed ({error})")

    def raise_any(self) -> None:
        count = f"{len(self._reasons)} of its nodes cannot run:"
        require(not self._reasons, "\n  ".join([count, *self._reasons]))
