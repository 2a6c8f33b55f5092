"""A quantized model: what users run, save and verify."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np

from edgedl._runtime import Program
from edgedl.core.batches import by_name, from_chip, to_chip
from edgedl.core.elements import integer
from edgedl.core.graph import Graph, Port, Shape
from edgedl.core.numerics import Array
from edgedl.core.tensor import Tensor
from edgedl.errors import InputError
from edgedl.files import model_file
from edgedl.files.disk import PathLike
from edgedl.host.plugins import Plugin
from edgedl.host.runner import Runner


@dataclass(frozen=True)
class PortInfo:
    """An input or an output. `shape` is one sample's, in the source model's layout.

    An element stands for `element * 2^exponent`. Where features have unlike units, that is then
    multiplied by the feature's `scale`, and its `offset` is added.
    """

    name: str
    shape: Shape
    dtype: np.dtype[Any]
    exponent: int
    scale: tuple[float, ...] | None = None
    offset: tuple[float, ...] | None = None
    columns: tuple[str, ...] | None = None  # as the calibration named them


class Model:
    """Made by `edgedl.quantize_model` and `edgedl.load`. Threads may share one."""

    def __init__(self, graph: Graph, plugins: Sequence[Plugin] = ()) -> None:
        self._graph = graph
        self._plugins = tuple(plugins)
        self._runner = Runner(graph)

    @property
    def inputs(self) -> list[PortInfo]:
        return [self._describe(port) for port in self._graph.inputs]

    @property
    def outputs(self) -> list[PortInfo]:
        return [self._describe(port) for port in self._graph.outputs]

    @property
    def classes(self) -> tuple[str, ...] | None:
        """Their names, by index, if the model was given any."""
        return self._graph.classes

    def run(self, x: Any, threads: int = 1) -> Any:
        """Runs a batch, with the very arithmetic of the chip.

        `x` is an array of real values, or a dict of them by input name. The result is float32
        (indices are int32), or a dict if the model has several outputs. Given the stored
        integers as `Tensor`s, it returns `Tensor`s.

        A model with state takes the batch as consecutive steps from its initial state.
        """
        if (threads := integer(threads, "threads")) < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        return self._run(x, threads)

    def stream(self) -> "Stream":
        """Runs the model piece by piece, and keeps its state in between."""
        return Stream(self)

    def _run(self, x: Any, threads: int = 1, arena: Program | None = None) -> Any:
        results = self._runner.run_usual(x, arena) if threads == 1 else None
        results = results or self._run_any(x, threads, arena)
        return results if len(results) > 1 else results.popitem()[1]

    def _run_any(self, x: Any, threads: int, arena: Program | None) -> dict[str, Any]:
        graph = self._graph
        given = x.values() if isinstance(x, Mapping) else [x]
        as_tensors = any(isinstance(data, Tensor) for data in given)
        batches = self._unwrap(x) if as_tensors else to_chip(graph, x)
        outputs = self._runner.run(batches, threads, not as_tensors, arena)
        results: dict[str, Any] = {}
        for port, batch in zip(graph.outputs, outputs, strict=True):
            array, exponent = from_chip(port, batch), graph.types[port.value].exponent
            results[port.name] = Tensor(array, exponent) if as_tensors else array
        return results

    def save(self, path: PathLike) -> None:
        """Writes an `.edl` file, which serves every chip."""
        model_file.save(path, self._graph)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._plugins:
            raise InputError("plugins' code cannot be copied: save the model, and load it again")
        return Model, (self._graph,)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name!r}: {port.dtype}{list(port.shape)}" for port in side)
            for side in (self.inputs, self.outputs)
        )
        return f"<edgedl.Model ({inputs}) -> ({outputs}), {len(self._graph.nodes)} layers>"

    def _describe(self, port: Port) -> PortInfo:
        kind = self._graph.types[port.value]
        features = port.scale, port.offset, port.columns
        return PortInfo(port.name, port.shape, np.dtype(kind.dtype), kind.exponent, *features)

    def _unwrap(self, x: object) -> dict[str, Array]:
        if scaled := [port.name for port in self.inputs + self.outputs if port.scale]:
            raise InputError(
                f"'{scaled[0]}' has a scale and an offset for each feature, which a Tensor cannot "
                "hold: give real values as an array, or quantize with plain_io=True"
            )
        given, arrays = by_name(self._graph.inputs, x), {}
        for port in self.inputs:
            tensor = given[port.name]
            wanted = f"'{port.name}' takes {port.dtype} with exponent {port.exponent}"
            if not isinstance(tensor, Tensor):
                raise InputError(f"give every input as a Tensor, or none: {wanted}")
            if (tensor.dtype, tensor.exponent) != (port.dtype, port.exponent):
                raise InputError(
                    f"{wanted}, not {tensor.dtype} with exponent {tensor.exponent}: "
                    "edgedl.requantize converts it"
                )
            arrays[port.name] = tensor.numpy()
        return to_chip(self._graph, arrays)


class Stream:
    """Made by `Model.stream`. Each has a state of its own, which a copy starts from."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._arena = model._runner.new_arena()
        self._lock = Lock()

    def run(self, x: Any) -> Any:
        """As `Model.run`, but the steps go on from the last piece. Any cut gives the same bits."""
        pieces = x.values() if isinstance(x, Mapping) else [x]
        if pieces and all(isinstance(p, np.ndarray) and p.shape[:1] == (0,) for p in pieces):
            return self._no_steps()
        with self._lock:
            return self._model._run(x, arena=self._arena)

    def reset(self) -> None:
        """Goes back to the initial state."""
        with self._lock:
            self._arena.reset()

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return Stream, (self._model,), self._arena.state()

    def __setstate__(self, state: list[bytes]) -> None:
        self._arena.set_state(state)

    def _no_steps(self) -> Any:
        results = {
            port.name: np.empty((0, *port.shape[1:]), "i4" if port.dtype == "int32" else "f4")
            for port in self._model.outputs
        }
        return results if len(results) > 1 else next(iter(results.values()))


def graph_of(model: Model) -> Graph:
    return model._graph


def plugins_of(model: Model) -> tuple[Plugin, ...]:
    return model._plugins
