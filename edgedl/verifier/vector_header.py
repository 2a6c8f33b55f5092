"""Cases as one C header, for users' own unit tests."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from edgedl.core.graph import Port
from edgedl.core.numerics import Array
from edgedl.files.c_text import C_TYPES, array_literal, identifier, string_literal
from edgedl.passes.state import opened
from edgedl.verifier.cases import Case, GraphCase, MethodCase, Stored
from edgedl.verifier.vector_file import with_expected

_TYPES = """\
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#ifndef EDGEDL_VECTOR_TYPES_1
#define EDGEDL_VECTOR_TYPES_1
/* Each element stands for element * 2^exponent. Row-major, in the chip's layout. */
typedef struct {
  const char* name;
  const char* type; /* "uint8", "int8", "int16", "int32", "int64" or "float32" */
  int exponent;
  int rank;
  int shape[8];
  size_t bytes;
  const void* data; /* NULL for a tensor without storage or elements */
} edgedl_vector_tensor;

typedef struct {
  const char* name;
  const char* operation; /* a tensor method, an operator, or "model" */
  const char* details;   /* JSON: its parameters, and any other results */
  int input_count;       /* an operator's weights and tables follow its inputs */
  const edgedl_vector_tensor* inputs;
  int output_count;
  const edgedl_vector_tensor* outputs;
} edgedl_vector_case;
#endif
"""


@dataclass(frozen=True)
class _Row:
    name: str
    operation: str
    inputs: Mapping[str, Stored]
    outputs: Mapping[str, Stored]
    details: Mapping[str, object] = field(default_factory=dict)


def c_header(name: str, cases: Sequence[Case]) -> str:
    """It defines `<name>_cases` and `<name>_case_count`. Each sample is a case of its own."""
    prefix, entries = identifier(name), []
    definitions: list[str] = []
    rows = (row for case in cases for row in _rows(case))
    for number, row in enumerate(rows):
        fields = [*map(string_literal, (row.name, row.operation, json.dumps(row.details)))]
        for role, tensors in (("input", row.inputs), ("output", row.outputs)):
            symbol = f"{prefix}_{number}_{role}"
            definitions += _define(symbol, tensors)
            fields += [str(len(tensors)), f"{symbol}s" if tensors else "NULL"]
        entries.append(f"    {{{', '.join(fields)}}},")
    lines = [
        "/* Test vectors from edgedl's NumPy reference, written by `edgedl vectors`. */",
        "#pragma once\n",
        _TYPES,
        *definitions,
        f"\nenum {{ {prefix}_case_count = {len(entries)} }};",
        f"static const edgedl_vector_case {prefix}_cases[] = {{",
        *entries,
        "};\n",
    ]
    return "\n".join(lines)


def _rows(case: Case) -> Iterator[_Row]:
    if isinstance(case, MethodCase):
        results = {key: item for key, item in vars(case.expected).items() if key != "tensor"}
        inputs = dict(zip(("subject", "other"), case.inputs, strict=False))
        outputs = {"result": case.expected.tensor} if case.expected.tensor else {}
        yield _Row(case.name, case.method, inputs, outputs, {"params": case.params, **results})
    else:
        yield from _graph_rows(with_expected(case))


def _graph_rows(case: GraphCase) -> Iterator[_Row]:
    graph = opened(case.graph)

    def tensors(ports: Sequence[Port], sample: int) -> dict[str, Stored]:
        batches: dict[str, Array] = {**case.inputs, **case.expected}
        values = {**graph.constants, **{name: batch[sample] for name, batch in batches.items()}}
        return {p.name: Stored(values[p.value], graph.types[p.value].exponent) for p in ports}

    for sample in range(case.samples):
        inputs, outputs = tensors(graph.inputs, sample), tensors(graph.outputs, sample)
        label = f"{case.name}/{sample}"
        if case.is_model:
            yield _Row(label, "model", inputs, outputs)
        else:
            (node,) = graph.nodes
            inputs |= {name: Stored(array) for name, array in node.params.items()}
            details = {"params": node.attrs, "rounding": graph.rounding}
            yield _Row(label, node.op, inputs, outputs, details)


def _define(symbol: str, tensors: Mapping[str, Stored]) -> Iterator[str]:
    entries = []
    for index, (name, tensor) in enumerate(tensors.items()):
        array, data = tensor.array, "NULL"
        if tensor.has_storage and array.size:
            data = f"{symbol}_{index}"
            yield f"static const {C_TYPES[array.dtype.name]} {data}[] = {array_literal(array)};"
        shape = f"{array.ndim}, {{{', '.join(map(str, array.shape or [0]))}}}"
        kind = f'"{array.dtype.name}", {tensor.exponent}'
        entries.append(
            f"    {{{string_literal(name)}, {kind}, {shape}, {array.nbytes}, {data}}},\n"
        )
    if entries:
        yield f"static const edgedl_vector_tensor {symbol}s[] = {{\n{''.join(entries)}}};"
