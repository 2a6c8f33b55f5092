"""The verifier app as Python sees it: a tensor machine that can also run a model."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Literal, NamedTuple, NoReturn, Self

import numpy as np

from edgedl._runtime import RUNTIME_ID
from edgedl.core.graph import TensorType
from edgedl.core.numerics import DTYPES, Array
from edgedl.core.targets import CHIPS
from edgedl.core.tensor import Tensor
from edgedl.debug import Alive, Report
from edgedl.devices import protocol
from edgedl.devices.link import Link, Transport
from edgedl.devices.protocol import Command, Kind, Reader, count, integer, text
from edgedl.devices.replies import Digest, Greeting, Inference, Reply
from edgedl.errors import DeviceError, InputError
from edgedl.support.text import printable

if TYPE_CHECKING:
    from edgedl.compiler import Image
    from edgedl.host.plugins import Plugin

_COUNTERS = ("instructions", "cycles", "nanoseconds")


class _Model(NamedTuple):
    inputs: list[TensorType]
    outputs: int
    layers: int
    states: list[TensorType]


class Device:
    """What it refuses raises InputError, and it carries on. A DeviceError closes it."""

    # For each cost of the last inference, the cycles that the pipeline would stall on top of it.
    # None unless the device predicts that.
    stalls: Sequence[int] | None = None
    # The kernels whose assembly differed from their twins at any load, so that the twins run.
    replaced_kernels: Sequence[str] = ()

    def __init__(self, name: str, transport: Transport) -> None:
        self.name = name
        self._open(transport)

    def _open(self, transport: Transport) -> None:
        self._link = Link(self.name, transport)
        self._model: _Model | None = None
        try:
            self.greeting = _read_greeting(self.name, self._link.greet())
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise InputError(f"a connection to {self.name} cannot be copied: call edgedl.connect again")

    def __repr__(self) -> str:
        return f"<edgedl device {self.name}: {self.greeting.chip}>"

    def close(self) -> None:
        self._link.close()

    @property
    def is_board(self) -> bool:
        return self.greeting.is_board

    @property
    def bytes_moved(self) -> int:
        """In both directions, with framing and retries."""
        return self._link.bytes_moved

    def reset(self) -> None:
        """Drops all tensors and the model."""
        self._model = None
        self._link.request(Command.RESET)

    def use_plugins(self, plugins: Sequence[Plugin]) -> None:
        """Restarts `native` or `emu` if it lacks one. A board has what it was flashed with."""

    # ---- Tensors

    def put(self, name: str, tensor: Tensor | Array) -> None:
        """Stores a copy, in place of any tensor of that name."""
        tensor = tensor if isinstance(tensor, Tensor) else Tensor(tensor)
        array = tensor.numpy()
        fields = text(name) + bytes([DTYPES.index(array.dtype.name)]) + integer(tensor.exponent)
        fields += b"".join(map(count, (array.ndim, *array.shape)))
        self._link.request(Command.PUT, fields, array.tobytes())

    def get(self, name: str) -> Tensor:
        reply = self._link.request(Command.GET, text(name))
        shape, dtype, exponent = _read_layout(reply)
        if prod(shape) and not reply:
            raise InputError(f"the tensor '{name}' has no storage")
        return Tensor(_read_elements(reply, shape, dtype), exponent)

    def digest(self, name: str) -> Digest:
        reply = self._link.request(Command.DIGEST, text(name))
        return Digest(*_read_layout(reply), reply.word() if reply else None)

    def list(self) -> builtins.list[str]:
        return _read_names(self._link.request(Command.LIST))

    def drop(self, name: str) -> None:
        self._link.request(Command.DROP, text(name))

    def operators(self) -> builtins.list[str]:
        return _read_names(self._link.request(Command.OPERATORS))

    def call(
        self,
        operator: str,
        /,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        **params: object,
    ) -> Reply:
        """Runs an operator on named tensors. docs/internals/app.md lists the operators."""
        try:
            fields = text(operator) + protocol.names(inputs) + protocol.names(outputs)
            reply = self._link.request(Command.CALL, fields + protocol.parameters(params))
        except InputError as error:
            raise type(error)(f"{operator}: {str(error).removeprefix(f'{operator}: ')}") from None
        printed, values = reply.text(), []
        read = reply.real if reply and reply.byte() == Kind.REALS else reply.integer
        while reply:
            values.append(read())
        return Reply(values, printed)

    def sweep(self) -> None:
        """Makes every tensor and buffer on the device one older."""
        self._link.request(Command.SWEEP)

    def alive(self, older_than: int = -1) -> Report:
        """The tensors and buffers that have survived more than this many sweeps."""
        reply = self._link.request(Command.ALIVE, integer(older_than))
        current_bytes, peak_bytes, entries = reply.count(), reply.count(), []
        while reply:
            kind, dtype, shape = printable(reply.text()), reply.choice(DTYPES), reply.shape()
            entries.append(Alive(kind, dtype, shape, reply.count(), reply.count()))
        return Report(tuple(entries), current_bytes, peak_bytes)

    # ---- Models

    def load(self, image: Image) -> Literal["embedded", "flash", "ram"]:
        """Uploads the image unless the firmware has it embedded, and says where it runs from."""
        self._model = None
        embedded = image.crc == self.greeting.embedded_crc
        if not embedded:
            sizes = count(len(image.data)) + count(image.arena_bytes)
            self._link.request(Command.UPLOAD, sizes, image.data)
        reply = self._link.request(Command.LOAD, bytes([embedded]))
        in_ram, outputs, inputs = reply.byte(), reply.count(), []
        self.replaced_kernels = [printable(name) for name in iter(reply.text, "")]
        while reply:
            inputs.append(TensorType(*_read_layout(reply)))
        self._model = _Model(inputs, outputs, len(image.steps), image.states)
        return "embedded" if embedded else "ram" if in_ram else "flash"

    def infer(self, inputs: Sequence[Array], digests: bool = False) -> Inference:
        """Runs one sample of stored values: whole, or with `digests`, layer by layer.

        A model with state goes on from its last step, unless the state follows the inputs.
        """
        if digests:
            return self._step(inputs, self._loaded().layers)
        self._fill(inputs)
        return Inference(self._link.request(Command.RUN).count(), [], [])

    def outputs(self) -> builtins.list[Array]:
        """Of the last inference."""
        return self._fetch(-1, self._loaded().outputs)

    def state(self) -> builtins.list[Array]:
        """What the next step will start from."""
        model = self._loaded()
        return self._fetch(-1, len(model.states), first=model.outputs)

    def layer_outputs(self, inputs: Sequence[Array], layer: int) -> builtins.list[Array]:
        """Runs up to that layer, and fetches what it wrote."""
        if layer < 0:
            raise InputError(f"the model has no layer {layer}")
        return self._fetch(layer, len(self._step(inputs, layer + 1).digests[layer]))

    def _loaded(self) -> _Model:
        if self._model is None:
            raise InputError("no model is loaded")
        return self._model

    def _fill(self, inputs: Sequence[Array]) -> None:
        wanted = self._loaded().inputs
        if len(inputs) == len(wanted + self._loaded().states):
            wanted = wanted + self._loaded().states
        if len(inputs) != len(wanted):
            raise InputError(f"the model takes {len(wanted)} inputs, but was given {len(inputs)}")
        for index, (array, kind) in enumerate(zip(inputs, wanted, strict=True)):
            if (array.dtype, array.size) != (kind.dtype, kind.size):
                raise InputError(
                    f"input {index} is {array.dtype} of shape {array.shape}, "
                    f"but must be {kind.dtype} of shape {kind.shape}"
                )
            self._link.request(Command.INPUT, integer(index), array.tobytes())

    def _step(self, inputs: Sequence[Array], layers: int) -> Inference:
        self._fill(inputs)
        reply, costs, digests = self._link.request(Command.STEP, integer(layers)), [], []
        for _ in range(layers):
            costs.append(reply.count())
            digests.append([reply.word() for _ in range(reply.count())])
        return Inference(sum(costs), costs, digests)

    def _fetch(self, layer: int, outputs: int, first: int = 0) -> builtins.list[Array]:
        arrays = []
        for index in range(first, first + outputs):
            reply = self._link.request(Command.OUTPUT, integer(layer) + integer(index))
            shape, dtype, _ = _read_layout(reply)
            arrays.append(_read_elements(reply, shape, dtype))
        return arrays


def _read_greeting(name: str, reply: Reader) -> Greeting:
    remedy = "run 'edgedl flash' again"
    if (version := reply.byte()) != protocol.VERSION:
        raise DeviceError(
            f"{name} speaks protocol version {version}, "
            f"and this edgedl version {protocol.VERSION}: {remedy}"
        )
    if (runtime := reply.word()) != RUNTIME_ID:
        raise DeviceError(
            f"{name} has runtime {runtime:08x}, and this edgedl runtime {RUNTIME_ID:08x}: {remedy}"
        )
    chip, target = printable(reply.text()), printable(reply.text())
    if target not in CHIPS:
        raise DeviceError(f"{name} is an {target}, and edgedl knows only {', '.join(CHIPS)}")
    is_board, counter = bool(reply.byte()), reply.choice(_COUNTERS)
    rate, free_bytes, crc = reply.count(), reply.count(), reply.word() if reply else None
    return Greeting(runtime, chip, CHIPS[target], is_board, counter, rate, free_bytes, crc)


def _read_layout(reply: Reader) -> tuple[tuple[int, ...], str, int]:
    dtype, exponent = reply.choice(DTYPES), reply.integer()
    return reply.shape(), dtype, exponent


def _read_elements(reply: Reader, shape: tuple[int, ...], dtype: str) -> Array:
    data = reply.take(prod(shape) * np.dtype(dtype).itemsize)
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _read_names(reply: Reader) -> list[str]:
    names = []
    while reply:
        names.append(reply.text())
    return sorted(names)
