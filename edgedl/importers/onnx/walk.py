"""Converts a model node by node, and gathers every reason why it cannot run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import AttributeProto, NodeProto

from edgedl.core.graph import Graph, Shape
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.errors import InputError, require
from edgedl.importers import ranges
from edgedl.importers.onnx import folding
from edgedl.importers.onnx.absent_rows import check_number_unused, settle_absent_rows
from edgedl.importers.onnx.converters import BY_DOMAIN, why_unsupported
from edgedl.importers.onnx.converters.custom import convert_custom
from edgedl.importers.onnx.converters.quantized import keeping_grid
from edgedl.importers.onnx.file import STANDARD_DOMAINS, ModelFile
from edgedl.importers.onnx.functions import plain_nodes
from edgedl.importers.onnx.grid import DYNAMIC
from edgedl.importers.onnx.inputs import add_inputs
from edgedl.importers.onnx.order import in_running_order, reads
from edgedl.importers.onnx.site import Operand, Result, Site, Value
from edgedl.importers.refusals import Refusals
from edgedl.ops.custom import CustomOperator
from edgedl.passes.builder import Builder

# What ONNX's library, NumPy and the converters raise on a node that breaks ONNX's rules.
_MALFORMED = (
    *(ArithmeticError, AssertionError, LookupError, RuntimeError, TypeError, ValueError),
    *(onnx.checker.ValidationError, onnx.defs.SchemaError, onnx.shape_inference.InferenceError),
)


def convert(
    file: ModelFile,
    input_shapes: Mapping[str, Shape],
    custom: Mapping[str, CustomOperator],
    constants: Mapping[str, ArrayLike],
) -> Graph:
    try:
        with np.errstate(all="ignore"):  # what is not finite is refused where it is used
            return _Walk(file, custom).run(input_shapes, constants)
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from error
    except _MALFORMED as error:
        raise InputError(f"{file.path} is damaged: {error}") from error


class _Walk:
    def __init__(self, file: ModelFile, custom: Mapping[str, CustomOperator]) -> None:
        self.file, self.custom = file, custom
        self.builder = Builder()
        self.operands: dict[str, Operand] = {}
        self.lost: set[str] = set()  # results of refused nodes, of unknown shape
        self.refusals = Refusals()
        self.bytes_held = self.constants_seen = self.nodes_seen = 0

    def run(self, input_shapes: Mapping[str, Shape], constants: Mapping[str, ArrayLike]) -> Graph:
        graph = self.file.model.graph
        outputs = list(dict.fromkeys(info.name for info in graph.output))
        require(all(isinstance(name, str) for name in outputs), "an output's name is damaged")
        self.operands.update(add_inputs(self.builder, graph, input_shapes, constants))
        self.operands.update((t.name, self.file.array(t)) for t in graph.initializer)
        self.visit_all(plain_nodes(self.file.model, self.custom), outputs)
        self.refusals.raise_any()
        for name in outputs:
            require(name in self.operands, f"nothing computes the output '{name}'")
            site = Site(self.builder, name, [self.operands[name]], self.file.opset, {}, 1)
            is_dynamic = getattr(self.operands[name], "grid", None) is DYNAMIC
            require(not is_dynamic, f"the output '{name}' is quantized by each sample's own range")
            self.builder.output(name, site.moved())
        settle_absent_rows(self.builder.graph)
        ranges.spread_ranges_back(self.builder.graph)
        return self.builder.graph

    def visit_all(self, nodes: Sequence[NodeProto], outputs: list[str]) -> None:
        needed, read = _needed(in_running_order(nodes), outputs)
        check_number_unused(needed, outputs)
        for node in needed:
            try:
                self.visit(node, read)
            except _MALFORMED as error:
                self.refuse(node, error)
            self.weigh()

    def branch(self, node: NodeProto) -> None:
        """An `If` is the branch that it takes."""
        (condition,) = self.inputs(node)
        if not isinstance(condition, np.ndarray):
            raise InputError(
                "its condition depends on the model's input, and only constants and shapes may "
                "decide it: give an input that never changes with --constant"
            )
        taken = "then_branch" if condition.item() else "else_branch"
        (body,) = (attribute.g for attribute in node.attribute if attribute.name == taken)
        self.operands.update((t.name, self.file.array(t)) for t in body.initializer)
        self.visit_all(body.node, [info.name for info in body.output])
        for name, info in zip(node.output, body.output, strict=True):
            if info.name in self.operands:
                self.operands[name] = self.operands[info.name]
            else:
                self.lost.add(name)

    def weigh(self) -> None:
        """Any number of nodes may read one large constant, and each makes a copy of its own."""
        graph = self.builder.graph
        for name in islice(reversed(graph.constants), len(graph.constants) - self.constants_seen):
            self.bytes_held += graph.constants[name].nbytes
        for node in graph.nodes[self.nodes_seen :]:
            self.bytes_held += sum(array.nbytes for array in node.params.values())
            self.bytes_held += sum(32 * len(x) for x in node.attrs.values() if isinstance(x, list))
        self.constants_seen, self.nodes_seen = len(graph.constants), len(graph.nodes)
        # A matrix is held twice: as a constant and as weights.
        fits = self.bytes_held <= 2 * MAX_MODEL_BYTES
        require(fits, f"its layers take over {MAX_MODEL_BYTES:,} bytes")

    def visit(self, node: NodeProto, read: set[str]) -> None:
        op = node.op_type
        if op not in self.custom:
            needs_no_converter = op == "If" or op in folding.ALWAYS_CONSTANT or op in folding.FOLDED
            known = needs_no_converter and node.domain in STANDARD_DOMAINS
            require(known or op in BY_DOMAIN.get(node.domain, ()), why_unsupported(op))
        if self.lost.intersection(node.input):
            self.lost.update(filter(None, node.output))
            return
        if op == "If":
            return self.branch(node)
        results = self.results(node, self.inputs(node), read)
        for index, name in enumerate(node.output[len(results) :], len(results)):
            require(name not in read, f"its output {index} ('{name}') is not supported")
        for name, result in zip(node.output, results, strict=False):
            if isinstance(result, str):
                result = Value(result, self.builder.shape(result))
            self.operands[name] = result

    def inputs(self, node: NodeProto) -> list[Operand | None]:
        for name in filter(None, node.input):
            require(name in self.operands, f"nothing computes its input '{name}'")
        return [self.operands[name] if name else None for name in node.input]

    def results(
        self, node: NodeProto, inputs: list[Operand | None], read: set[str]
    ) -> Sequence[Result]:
        op = node.op_type
        attrs = {attribute.name: self.attribute(attribute) for attribute in node.attribute}
        name = str(node.output[0] or op)
        used = [index for index, output in enumerate(node.output) if output in read]
        site = Site(self.builder, name, inputs, self.file.opset, attrs, len(node.output), used)
        if op in self.custom:
            return convert_custom(site, self.custom[op])
        if node.domain in STANDARD_DOMAINS:
            self.check(node)
        if op in folding.ALWAYS_CONSTANT:
            return [folding.ALWAYS_CONSTANT[op](site)]
        if op == "CastLike" and isinstance(inputs[1], Value):  # only its type is read
            inputs[1] = np.zeros(1, self.builder.graph.types[inputs[1].name].dtype)
        if op in folding.FOLDED and not any(isinstance(operand, Value) for operand in inputs):
            return folding.fold(self.file, node, inputs)
        require(op in BY_DOMAIN[node.domain], why_unsupported(op))
        results = keeping_grid(op, BY_DOMAIN[node.domain][op], site)
        for constant in (result for result in results if isinstance(result, np.ndarray)):
            self.file.reserve(constant.shape, constant.itemsize)
        return results

    def check(self, node: NodeProto) -> None:
        """The number of inputs and the names and types of attributes."""
        schema = onnx.defs.get_schema(node.op_type, self.file.opset)
        fits = schema.min_input <= len(node.input) <= schema.max_input
        require(fits, f"it cannot have {len(node.input)} inputs")
        for attribute in node.attribute:
            rule = schema.attributes.get(attribute.name)
            known = rule and rule.type.value == attribute.type  # type: ignore[attr-defined]
            require(known, f"opset {self.file.opset} has no such attribute '{attribute.name}'")

    def attribute(self, attribute: AttributeProto) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        match attribute.type:
            case AttributeProto.TENSOR:
                return self.file.array(value)
            case AttributeProto.STRING:
                return value.decode()
            case AttributeProto.STRINGS:
                return [text.decode() for text in value]
            case AttributeProto.INT | AttributeProto.INTS:
                return value
            case AttributeProto.FLOAT | AttributeProto.FLOATS:
                is_marker = attribute.name == "replaced_value_float"  # of what an Imputer fills in
                usable = is_marker or not np.isnan(value).any()
                require(usable, f"its attribute '{attribute.name}' is NaN")
                return value
        raise InputError(f"its attribute '{attribute.name}' is not numbers or text")

    def refuse(self, node: NodeProto, error: Exception) -> None:
        reason = str(error).partition("\n")[0]
        if not isinstance(error, InputError):
            reason = f"it is malformed ({reason})"
        self.refusals.note(node.name or node.output[0], node.op_type, reason)
        self.lost.update(filter(None, node.output))
        # With stand-ins for its results, the nodes after it can be checked too.
        with suppress(*_MALFORMED):
            types = folding.output_types(self.file, node, self.inputs(node))
            for name, (shape, _) in zip(node.output, types, strict=True):
                if shape is not None and any(isinstance(x, Value) for x in self.inputs(node)):
                    self.operands[name] = Value(self.builder.value(name, shape or (1,)), shape)
                    self.lost.discard(name)


def _needed(nodes: list[NodeProto], outputs: list[str]) -> tuple[list[NodeProto], set[str]]:
    """The nodes that the outputs depend on, and the values that are read."""
    read, needed = set(outputs), []
    for node in reversed(nodes):
        if read.intersection(node.output):
            read.update(filter(None, reads(node)))
            needed.append(node)
    return needed[::-1], read
