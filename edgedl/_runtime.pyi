from collections.abc import Iterable

from edgedl.numerics import Array

RUNTIME_ID: int
HAS_AVX2: bool

class LayerError(Exception): ...

class Program:
    def __init__(self, image: bytes, plugin_addresses: Iterable[int] = ()) -> None: ...
    def run(self, inputs: list[Array], outputs: list[Array]) -> None: ...

class PluginCall:
    def __init__(
        self,
        plugin: int,
        index: int,
        inputs: list[tuple[int, tuple[int, ...]]],
        attributes: list[tuple[bytes, int, Array]],
        outputs: int,
    ) -> None: ...
    def output_types(self) -> list[tuple[int, tuple[int, ...]]]: ...
    def compute(self, inputs: list[Array], outputs: list[Array]) -> None: ...

def plugin_operators(address: int) -> list[tuple[str, int]]: ...
