"""Converts a .tflite file operation by operation, and computes at once what is constant."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.graph import Graph, Shape
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.core.numerics import Array
from edgedl.errors import InputError, require
from edgedl.importers import ranges
from edgedl.importers.input_shapes import check_names, settle_shape, settle_value
from edgedl.importers.refusals import Refusals
from edgedl.importers.tflite.converters import CONVERTERS, why_unsupported
from edgedl.importers.tflite.parser import OMITTED, Operation, Tensor, TfliteFile
from edgedl.importers.tflite.site import Operand, Site
from edgedl.importers.tflite.variables import VARIABLE_KINDS, Variables
from edgedl.ops.reference import trace_real
from edgedl.passes.builder import Builder


def convert(
    file: TfliteFile, input_shapes: Mapping[str, Shape], constants: Mapping[str, ArrayLike]
) -> Graph:
    walk = _Walk(file)
    walk.add_inputs(input_shapes, constants)
    walk.visit_all()
    walk.variables.add_states()
    walk.add_outputs()
    ranges.spread_ranges_back(walk.builder.graph)
    return walk.builder.graph


class _Walk:
    def __init__(self, file: TfliteFile) -> None:
        self.file, self.builder = file, Builder()
        self.operands: dict[int, Operand] = {}  # by tensor index
        self.lost: set[int] = set()  # results of refused operations, of unknown shape
        self.constant_bytes = 0
        self.variables = Variables(self.builder)

    def visit_all(self) -> None:
        refusals = Refusals()
        for number, operation in enumerate(self.file.operations):
            name = self.file.tensor(operation.outputs[0]).name if operation.outputs else str(number)
            with refusals.noting(name, operation.kind):
                self.visit(operation, f"{operation.kind.lower()}_{number}")
            self.stand_in_for_missing(operation)
        refusals.raise_any()

    def add_inputs(self, given: Mapping[str, Shape], constants: Mapping[str, ArrayLike]) -> None:
        require(self.file.inputs and OMITTED not in self.file.inputs, "the model has no inputs")
        tensors = {index: self.file.tensor(index) for index in self.file.inputs}
        names = [tensor.name for tensor in tensors.values()]
        require(len(set(names)) == len(names), f"the model's inputs have repeated names: {names}")
        check_names(names, given, constants)
        others = [op for op in self.file.operations if not self.casts_to_real(op)]
        cast = tensors.keys() - {index for op in others for index in op.inputs}
        for index, tensor in tensors.items():
            # An integer input that is cast at once, as images often are, is taken as it is.
            if index in cast:
                tensor = replace(tensor, range=None)
            is_real = tensor.is_real or tensor.dtype == "bool" or index in cast
            dtype = "float32" if is_real else "int32"
            free = tensor.free_axes
            sizes: list[int | str] = ["?" if at in free else n for at, n in enumerate(tensor.shape)]
            shape = settle_shape(tensor.name, sizes, given.get(tensor.name))
            if tensor.name in constants:
                self.operands[index] = settle_value(
                    tensor.name, shape, dtype, constants[tensor.name]
                )
            else:
                self.define(index, self.builder.input(tensor.name, shape or (1,), dtype), tensor)

    def casts_to_real(self, operation: Operation) -> bool:
        return operation.kind == "CAST" and self.file.tensor(operation.outputs[0]).is_real

    def add_outputs(self) -> None:
        require(self.file.outputs, "the model has no outputs")
        for name, index in {self.file.tensor(i).name: i for i in self.file.outputs}.items():
            operand = self.operand(index)
            value = operand if isinstance(operand, str) else self.builder.constant(name, operand)
            self.builder.output(name, value)

    def visit(self, operation: Operation, name: str) -> None:
        if operation.kind in VARIABLE_KINDS:
            return self.visit_variable(operation)
        require(operation.kind in CONVERTERS, why_unsupported(operation.kind))
        if self.lost.intersection(operation.inputs):
            self.lost.update(operation.outputs)
            return
        inputs = [
            None if index == OMITTED or self.file.is_variable(index) else self.operand(index)
            for index in operation.inputs
        ]
        self.count([operand for operand in inputs if isinstance(operand, np.ndarray)])
        tensors = [self.file.tensor(index) for index in operation.outputs]
        is_constant = not any(isinstance(operand, str) for operand in inputs)
        builder = Builder() if is_constant else self.builder
        first = len(builder.graph.nodes)
        made = CONVERTERS[operation.kind](Site(builder, name, inputs, operation, tensors[0]))
        results = [made] if isinstance(made, str | np.ndarray) else list(made)
        if is_constant:
            results = _computed(builder.graph, results, tensors)
            self.count([result for result in results if isinstance(result, np.ndarray)])
        for index, result, tensor in zip(operation.outputs, results, tensors, strict=True):
            self.define(index, result, tensor)
        if tensors[0].range and not is_constant:
            ranges.note_ranges(builder.graph, builder.graph.nodes[first:], tensors[0].range)

    def visit_variable(self, operation: Operation) -> None:
        if operation.kind == "CALL_ONCE":
            start = _Walk(
                self.file.subgraph(operation.options("CallOnceOptions").InitSubgraphIndex())
            )
            calls_on = any(inner.kind == "CALL_ONCE" for inner in start.file.operations)
            require(not calls_on, "the subgraph that it calls has a CALL_ONCE of its own")
            start.visit_all()
            known = all(isinstance(value, np.ndarray) for value in start.variables.values.values())
            require(known, "it sets a variable to what is not constant")
            self.variables.initial |= start.variables.values
        elif operation.kind == "VAR_HANDLE":
            self.variables.declare(operation)
            self.operands[operation.outputs[0]] = np.empty(0)
        elif operation.kind == "READ_VARIABLE":
            result = self.file.tensor(operation.outputs[0])
            # It saturated when it was assigned.
            held = self.operands[operation.outputs[0]] = self.variables.read(operation, result)
            if result.range and isinstance(held, str):
                ranges.note_range(self.builder.graph, held, *result.range)
        elif operation.inputs[1] not in self.lost:
            self.variables.assign(operation, self.operand(operation.inputs[1]))

    def define(self, index: int, operand: Operand, tensor: Tensor) -> None:
        if tensor.range and isinstance(operand, str):
            operand = ranges.saturate(self.builder, operand, operand, tensor.range)
            ranges.note_range(self.builder.graph, operand, *tensor.range)
        self.operands[index] = operand

    def operand(self, index: int) -> Operand:
        if index not in self.operands:
            constant = self.file.constant(index)
            if constant is None:
                raise InputError(f"nothing computes '{self.file.tensor(index).name}' in time")
            self.operands[index] = constant
        return self.operands[index]

    def count(self, constants: list[Array]) -> None:
        """Tensors may share a buffer, so the file's size does not bound them."""
        self.constant_bytes += sum(array.nbytes for array in constants)
        require(self.constant_bytes <= MAX_MODEL_BYTES, "the model's weights are too large")

    def stand_in_for_missing(self, operation: Operation) -> None:
        """With the declared shapes of a refused operation's results, later ones can be checked."""
        for index in set(operation.outputs) - self.operands.keys() - self.lost:
            tensor = self.file.tensor(index)
            self.lost.add(index)
            is_computed = any(isinstance(self.operands.get(i), str) for i in operation.inputs)
            if tensor.is_real and is_computed and set(tensor.free_axes) <= {0}:
                with suppress(InputError):
                    self.operands[index] = self.builder.value(f"lost_{index}", tensor.shape)
                    self.lost.remove(index)


def _computed(graph: Graph, results: list[Operand], tensors: list[Tensor]) -> list[Operand]:
    """The results of a graph of constants alone. Its float32 holds any size exactly."""
    one_sample = {"": np.empty(1)}
    values = graph.constants | {name: batch[0] for name, batch in trace_real(graph, one_sample)}
    computed: list[Operand] = []
    for result, tensor in zip(results, tensors, strict=True):
        if isinstance(result, str):
            array = values[result].astype(np.float32 if tensor.is_real else np.int64)
            result = array.reshape(()) if array.size == 1 and not tensor.shape else array
        computed.append(result)
    return computed
