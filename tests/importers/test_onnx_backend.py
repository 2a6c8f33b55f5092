"""The float reference against ONNX's own node tests. Inputs that must be constant become so."""

import pkgutil
import re
import warnings
from importlib import import_module

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import node as node_tests
from onnx.reference import ReferenceEvaluator

from edgedl import InputError
from edgedl.importers import import_float
from edgedl.importers.onnx.converters import CONVERTERS
from tests.importers.onnx_nets import run_graph

# The inputs that are computed at run time here. For other operators, only the first one is.
NO_WEIGHTS = {"Add", "Sub", "Mul", "Div", "Min", "Max", "Sum", "Mean", "Concat", "MatMul", "PRelu"}
LOGIC = {"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "And", "Or", "Xor", "Mod"}
COMPUTED = {"Attention": slice(3), "Einsum": slice(None), "Where": slice(None)}
COMPUTED |= dict.fromkeys(("ScatterND", "ScatterElements"), slice(0, 3, 2))
COMPUTED |= dict.fromkeys(("NonMaxSuppression", "GatherElements"), slice(2))
COMPUTED |= dict.fromkeys(NO_WEIGHTS | LOGIC, slice(None))

# Their other outputs (statistics, masks, indices and scores) are refused if read.
ONLY_FIRST_OUTPUT = {"LayerNormalization", "Dropout", "MaxPool", "Attention"}

# By pattern of the test's name. Each of these must be refused: none may give a wrong result.
EXCLUDED = {
    r"^test_maxpool_.*int\d": "a pool of integers",
    r"^test_mod.*float": "a remainder of real numbers",
    r"quantizelinear_(e4m3|e5m2|float4)|dequantizelinear_u?int[24]$": "ports below 8-bit integers",
    r"^test_dynamicquantizelinear": "an output whose scale changes with each sample",
    r"^test_not_": "opset 1",
    r"^test_cast.*(FLOAT8|FLOAT4|INT4|INT2)": "floats below 16 bits, and integers below 8",
    r"equal_string|identity_(sequence|opt)": "text, sequences and optionals",
    r"^test_(averagepool|maxpool|convtranspose)_3d": "3-D windows",
    r"^test_attention.*(past|nonpad|padded_kv|ext_cache)": "a cache of keys and values",
    r"^test_attention.*(fullymasked|nan_robust|mode3_softmax|gqa_rank4)": "a query with no key",
    r"^test_einsum_(transpose|sum|batch_diagonal|scalar)": "other than two operands with axes",
    r"^test_scatter.*_(add|multiply|max$|min$|mean|duplicate|reduction)": "a place named twice",
    r"^test_nonmaxsuppression_two_batches": "a batch of pictures",
    r"^test_top_k.*(int64|same_values)": "the highest of integers",
    r"training": "training mode",
    r"empty(?!_axes)|zero_size|start_out_of_bounds|allowzero": "tensors without elements",
    r"^test_constant_pad_negative_pads$": "it crops the whole input away",
    r"^test_pow($|_example|_bcast_array|_types)": "an exponent for each element",
    r"^test_resize.*(cubic|antialias|extrapolation)": "cubic, antialiased or extrapolating resizes",
}


@pytest.fixture(scope="module")
def cases():
    """By op_type. ONNX makes a module's cases on import, and all of them would take long."""
    wanted = {op_type.lower() for op_type in CONVERTERS}
    with warnings.catch_warnings(action="ignore"):
        for module in pkgutil.iter_modules(node_tests.__path__):
            if module.name.replace("_", "") in wanted:
                import_module(f"{node_tests.__name__}.{module.name}")
    found = {}
    for case in node_tests._NodeTestCases:
        if "_expanded" not in case.name:  # those test the operator's definition by other ones
            found.setdefault(case.model.graph.node[0].op_type, []).append(case)
    return found


def as_array(data):
    return numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else np.asarray(data)


def check(case, path):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    ((inputs, outputs),) = case.data_sets
    names = [info.name for info in model.graph.input]
    computed = names[COMPUTED.get(model.graph.node[0].op_type, slice(1))]
    arrays = dict(zip(names, map(as_array, inputs), strict=True))
    for name in arrays.keys() - computed:
        model.graph.initializer.append(numpy_helper.from_array(arrays[name], name))
    if re.match("test_attention.*bf16", case.name):  # its results were rounded at every step
        exact = {name: array.astype(np.float32) for name, array in arrays.items()}
        outputs = ReferenceEvaluator(case.model).run(None, exact)
    if model.graph.node[0].op_type in ONLY_FIRST_OUTPUT:
        del model.graph.output[1:]
        outputs = outputs[:1]
    path.write_bytes(model.SerializeToString())
    graph = import_float(path)
    feeds = {p.name: arrays[p.name].astype(graph.types[p.value].dtype) for p in graph.inputs}
    results = run_graph(graph, feeds)
    if model.graph.node[0].op_type == "NonMaxSuppression":
        rows, (count,) = results
        results = [rows[:count]]
    for actual, expected in zip(results, map(as_array, outputs), strict=True):
        assert actual.shape == (expected.shape or (1,)), case.name
        # Every float type is float32 here, so results that ONNX rounds further differ by that.
        rtol = max(case.rtol, 2.0**-7 if expected.dtype.name == "bfloat16" else 0)
        np.testing.assert_allclose(
            actual, np.atleast_1d(expected).astype(float), rtol, atol=1e-5, err_msg=case.name
        )


@pytest.mark.parametrize("op_type", sorted(CONVERTERS))
def test_node_tests(cases, tmp_path, op_type):
    for case in cases[op_type]:
        if any(re.search(pattern, case.name) for pattern in EXCLUDED):
            with pytest.raises(InputError):
                check(case, tmp_path / f"{case.name}.onnx")
        else:
            check(case, tmp_path / f"{case.name}.onnx")
