"""Cases with their expected values in one file. It holds graphs, which outlast any image."""

from collections.abc import Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np

from edgedl.compiler import compile_graph
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.core.numerics import Array
from edgedl.core.targets import PORTABLE
from edgedl.errors import require
from edgedl.files import container, model_file
from edgedl.files.disk import PathLike
from edgedl.host.plugins import Plugin
from edgedl.ops.reference import trace_exact
from edgedl.ops.sampling import MOVABLE_DTYPES
from edgedl.verifier.cases import Case, GraphCase, MethodCase, Outcome, Stored
from edgedl.verifier.tensor_reference import METHODS
from edgedl.workflow import adopt

Record = dict[str, Any]
_MAX_VALUE_BYTES = MAX_MODEL_BYTES // 2  # so that the file, with its graph, can be read again


def with_expected(case: GraphCase) -> GraphCase:
    """The case with every layer's values, from the reference."""
    graph = case.graph
    size = case.samples * sum(kind.nbytes for kind in graph.types.values())
    require(
        size <= _MAX_VALUE_BYTES, f"{case.samples:,} samples take {size:,} bytes: ask for fewer"
    )
    traces = [dict(trace_exact(graph, case.part(n, n + 1).inputs)) for n in range(case.samples)]
    computed = (value for node in graph.nodes for value in node.outputs)
    return replace(case, expected={v: np.concatenate([t[v] for t in traces]) for v in computed})


def save(path: PathLike, cases: Sequence[Case]) -> None:
    writer = _Writer()
    records = [writer.case(case) for case in cases]
    container.save(path, "vectors", {"cases": records}, writer.arrays)


def load(path: PathLike, plugins: Sequence[Plugin] = ()) -> list[Case]:
    file = container.load(path, "vectors")
    with container.reading(path):
        reader = _Reader(file, plugins)
        cases = [reader.case(record) for record in file.record["cases"]]
        require(cases, "it holds no cases")
    return cases


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def case(self, case: Case) -> Record:
        if isinstance(case, MethodCase):
            return self._method_case(case)
        return self._graph_case(with_expected(case))

    def _graph_case(self, case: GraphCase) -> Record:
        graph, arrays = model_file.encode(case.graph, f"{case.name}/")
        self.arrays.update(arrays)
        record: Record = {"name": case.name, "graph": graph}
        for role, batches in (("inputs", case.inputs), ("expected", case.expected)):
            record[role] = {v: self._key(f"{case.name}/{role}/{v}", a) for v, a in batches.items()}
        return record

    def _method_case(self, case: MethodCase) -> Record:
        name, tensor = case.name, case.expected.tensor
        return {
            "name": name,
            "method": case.method,
            "inputs": [self._tensor(f"{name}/inputs/{i}", t) for i, t in enumerate(case.inputs)],
            "params": case.params,
            "expected": {
                **vars(case.expected),
                "tensor": tensor and self._tensor(f"{name}/expected", tensor),
            },
        }

    def _tensor(self, key: str, tensor: Stored) -> Record:
        return {**vars(tensor), "array": self._key(key, tensor.array)}

    def _key(self, key: str, array: Array) -> str:
        self.arrays[key] = array
        return key


class _Reader:
    def __init__(self, file: container.Container, plugins: Sequence[Plugin]) -> None:
        self._arrays, self._plugins = file.arrays, plugins
        self._version = file.version

    def case(self, record: Record) -> Case:
        require(isinstance(record["name"], str), "a case's name is not text")
        return self._graph_case(record) if "graph" in record else self._method_case(record)

    def _graph_case(self, record: Record) -> GraphCase:
        graph = model_file.decode(record["graph"], self._arrays, self._version)
        adopt(graph, self._plugins)
        compile_graph(graph, PORTABLE)  # some faults of a layer show only when it is lowered
        inputs = {value: self._arrays[record["inputs"][value]] for value in graph.sources}
        computed = (value for node in graph.nodes for value in node.outputs)
        expected = {value: self._arrays[record["expected"][value]] for value in computed}
        case = GraphCase(record["name"], graph, inputs, expected)
        require(case.samples, f"the case {case.name} has no samples")
        require(case.fits(graph), f"the values of the case {case.name} do not fit its layers")
        return case

    def _method_case(self, record: Record) -> MethodCase:
        name, method, params = record["name"], record["method"], record["params"]
        tensor, values = record["expected"]["tensor"], record["expected"]["values"]
        expected = Outcome(**{**record["expected"], "tensor": tensor and self._tensor(tensor)})
        inputs = [self._tensor(entry) for entry in record["inputs"]]
        require(method in METHODS, f"the case {name} has the unknown method '{method}'")
        signature(METHODS[method]).bind(*inputs, **params)
        plain = all(isinstance(v, int | float | str) or _is_numbers(v) for v in params.values())
        checkable = expected.tensor or expected.refused
        require(plain and _is_numbers(values) and checkable, f"the case {name} is malformed")
        return MethodCase(name, method, inputs, params, expected)

    def _tensor(self, record: Record) -> Stored:
        tensor = Stored(**{**record, "array": self._arrays[record["array"]]})
        array = tensor.array
        valid = array.ndim and array.dtype.name in MOVABLE_DTYPES and type(tensor.exponent) is int
        require(valid, f"'{record['array']}' is no tensor")
        return tensor


def _is_numbers(value: object) -> bool:
    return isinstance(value, list) and np.ndim(value) == 1 and np.array(value).dtype.kind in "if"
