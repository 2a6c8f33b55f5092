"""Layers that a plugin computes, in float32."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgedl._runtime import LayerError, PluginCall
from edgedl.core.graph import Layer, Node, Shape
from edgedl.core.numerics import DTYPES, Array
from edgedl.errors import InputError, require
from edgedl.ops.base import Call, Operator

_CALL_BYTES, _ITEM_BYTES = 208, 56  # of scratch, as in custom.cpp


@dataclass(frozen=True)
class CustomOperator(Operator):
    """Attrs: `operator` (its name), `attributes` (for the plugin), `output_types`."""

    name = "custom"

    operator: str
    plugin_address: int
    position: int  # among the plugin's operators
    index_inputs: int  # a bit mask
    twin: Callable[..., Any] | None = None

    @property
    def reference_name(self) -> str:
        return "its NumPy twin" if self.twin else "the host build of its plugin"

    def make_node(
        self,
        name: str,
        inputs: Sequence[str],
        input_shapes: Sequence[Shape],
        attributes: Mapping[str, Any],
        output_count: int,
    ) -> Node:
        attrs = {"operator": self.operator, "attributes": dict(attributes)}
        node = Node(self.name, name, list(inputs), [], attrs, plugin=self)
        outputs = self._call(node, input_shapes, output_count).output_types()
        node.attrs["output_types"] = dtypes = [DTYPES[kind] for kind, _ in outputs]
        require({*dtypes} <= {"float32", "int32"}, "in a model, it must give float32 or int32")
        return node

    def input_dtype(self, node: Node, index: int) -> str:
        return "int32" if self.index_inputs >> index & 1 else "float32"

    def output_dtype(self, node: Node, index: int) -> str:
        return str(node.attrs["output_types"][index])

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        dtypes = node.attrs["output_types"]
        outputs = self._call(node, inputs, len(dtypes)).output_types()
        require([DTYPES[kind] for kind, _ in outputs] == dtypes, f"it must give {dtypes}")
        return [shape for _, shape in outputs]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        call = self._call(node, [x.shape[1:] for x in inputs], len(node.outputs))
        typed = [np.ascontiguousarray(x, self.input_dtype(node, i)) for i, x in enumerate(inputs)]
        samples = len(inputs[0])
        outputs = [np.empty((samples, *shape), DTYPES[kind]) for kind, shape in call.output_types()]
        for sample in range(samples):
            try:
                call.compute([x[sample] for x in typed], [y[sample] for y in outputs])
            except LayerError as error:
                raise InputError(f"layer '{node.name}': {error.args[0]}") from None
        return outputs

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        if self.twin is None:
            return self.real(layer.node, inputs)
        try:
            attributes = layer.node.attrs["attributes"]
            results = [self.twin(*sample, **attributes) for sample in zip(*inputs, strict=True)]
            batches = zip(*results, strict=True) if len(layer.outputs) > 1 else [results]
            outputs = [
                np.stack(batch).astype(kind.dtype)
                for batch, kind in zip(batches, layer.outputs, strict=True)
            ]
        except Exception as error:
            raise InputError(f"the NumPy twin of '{self.operator}' failed: {error!r}") from error
        given, wanted = [y.shape[1:] for y in outputs], [kind.shape for kind in layer.outputs]
        require(given == wanted, f"the NumPy twin of '{self.operator}' gave {given}, not {wanted}")
        return outputs

    def lower(self, layer: Layer) -> Call:
        attributes = layer.node.attrs["attributes"]
        items = [self.operator, *(item for pair in attributes.items() for item in pair)]
        count = len(layer.inputs) + len(layer.outputs) + len(attributes)
        constants = [_terminated(item) for item in items]
        return Call("custom", (), constants, _CALL_BYTES + count * _ITEM_BYTES)

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        return iter(())  # only a model knows what its plugin may be given

    def _call(self, node: Node, shapes: Sequence[Shape], output_count: int) -> PluginCall:
        inputs = [(DTYPES.index(self.input_dtype(node, i)), s) for i, s in enumerate(shapes)]
        values = {name: _terminated(value) for name, value in node.attrs["attributes"].items()}
        attributes = [(name.encode(), DTYPES.index(v.dtype.name), v) for name, v in values.items()]
        try:
            return PluginCall(self.plugin_address, self.position, inputs, attributes, output_count)
        except LayerError as error:
            raise InputError(error.args[0]) from None


def _terminated(value: Any) -> Array:
    """A string, a number or a list of numbers, as a plugin reads it: with a zero after it."""
    if isinstance(value, str):
        return np.frombuffer(value.encode() + b"\0", np.uint8)
    numbers = np.append(value, 0) if np.size(value) else np.zeros(1, int)
    if numbers.dtype.kind == "f":
        return numbers.astype(np.float32)
    fits = numbers.dtype.kind == "i" and (numbers == numbers.astype(np.int32)).all()
    require(fits, f"a plugin takes strings, 32-bit numbers and lists of numbers, not {value!r}")
    return numbers.astype(np.int32)
