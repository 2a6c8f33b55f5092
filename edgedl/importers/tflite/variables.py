"""Resource variables, which are how a .tflite file keeps state."""

import numpy as np

from edgedl.core.graph import State
from edgedl.errors import InputError, require
from edgedl.importers.tflite.parser import Operation, Tensor
from edgedl.importers.tflite.site import Operand
from edgedl.passes.builder import Builder, unused_name

VARIABLE_KINDS = ("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")
Key = tuple[bytes, bytes]  # a variable's container and name


class Variables:
    """One subgraph's view of them. A variable that is read before it is assigned is a state."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._handles: dict[int, Key] = {}  # by tensor index
        self._first_reads: dict[Key, str] = {}
        self.initial: dict[Key, Operand] = {}
        self.values: dict[Key, Operand] = {}

    def declare(self, operation: Operation) -> None:
        options = operation.options("VarHandleOptions")
        key = options.Container() or b"", options.SharedName() or b""
        self._handles[operation.outputs[0]] = key

    def read(self, operation: Operation, result: Tensor) -> Operand:
        key = self._key(operation)
        if key not in self.values:
            require(result.is_real, "a variable of integers is not supported")
            shape = np.shape(self.initial[key]) if key in self.initial else result.shape
            value = self._builder.value(result.name, shape or (1,))
            self.values[key] = self._first_reads[key] = value
        return self.values[key]

    def assign(self, operation: Operation, value: Operand) -> None:
        self.values[self._key(operation)] = value

    def add_states(self) -> None:
        builder, graph = self._builder, self._builder.graph
        for key, old in self._first_reads.items():
            name, new = key[1].decode(errors="replace") or "variable", self.values[key]
            new = new if isinstance(new, str) else builder.constant(f"{name}/next", new)
            kind, initial = graph.types[old], self.initial.get(key, np.zeros(builder.shape(old)))
            require(graph.types[new].size == kind.size, f"the variable '{name}' changes its size")
            initial = np.asarray(initial, np.float32).reshape(kind.shape)
            require(np.isfinite(initial).all(), f"the variable '{name}' starts as NaN or infinity")
            name = unused_name(name, [state.name for state in graph.states])
            graph.states.append(State(name, old, new, initial))

    def _key(self, operation: Operation) -> Key:
        if operation.inputs[0] not in self._handles:
            raise InputError("its variable comes from no VAR_HANDLE")
        return self._handles[operation.inputs[0]]
