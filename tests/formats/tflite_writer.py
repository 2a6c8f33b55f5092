"""Builds small .tflite files, and runs them in LiteRT."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgedl.core.batches import from_chip, to_chip
from edgedl.ops.reference import trace_real


class Tflite:
    """Methods return tensor indices. LiteRT works out the shapes that are not given."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.kinds = []
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def tensor(self, shape=(1,), dtype="float32", scale=None, zero=0, axis=0):
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", [abs(size) for size in shape]
        tensor.shapeSignature, tensor.type = list(shape), getattr(schema.TensorType, dtype.upper())
        if scale is not None:
            tensor.quantization = parameters = schema.QuantizationParametersT()
            parameters.scale, parameters.quantizedDimension = np.ravel(scale).tolist(), axis
            parameters.zeroPoint = [zero] * np.size(scale)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *shape, **kind):
        self.graph.inputs.append(self.tensor(shape, **kind))
        return self.graph.inputs[-1]

    def constant(self, array, **kind):
        index = self.tensor(**{"shape": array.shape, "dtype": array.dtype.name} | kind)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return index

    def ints(self, numbers):
        return self.constant(np.array(numbers, np.int32))

    def weights(self, *shape):
        return self.constant(self.rng.normal(0, 0.5, shape).astype(np.float32))

    def op(self, kind, inputs, options=None, results=None, **fields):
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if kind == "BROADCAST_TO" else 1
        operator.opcodeIndex, operator.inputs = len(self.model.operatorCodes), inputs
        operator.outputs = self.graph.outputs = results or [self.tensor()]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
            for field, value in fields.items():
                assert hasattr(operator.builtinOptions, field)
                setattr(operator.builtinOptions, field, value)
        self.kinds.append(kind)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return operator.outputs[0]

    def content(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder):
        (folder / "model.tflite").write_bytes(self.content())
        return folder / "model.tflite"


def quantized_network(dtype="int8", float_edges=False):
    """A convolution with Relu, and a dense layer."""
    m = Tflite()
    is_wide, middle = dtype == "int16", 128 if dtype == "uint8" else 0

    def activation(shape, low, high):
        if is_wide:
            return m.tensor(shape, dtype, max(-low, high) / 32767)
        scale = (high - low) / 255
        return m.tensor(shape, dtype, scale, round(-low / scale) + middle - 128)

    def parameters(x, *shape):
        scales = m.rng.uniform(0.001, 0.003, 1 if middle or len(shape) == 2 else shape[0])
        stored = (m.rng.integers(-127, 128, shape) + middle).astype("uint8" if middle else "int8")
        steps = scales * m.graph.tensors[x].quantization.scale[0]
        bias = (m.rng.normal(size=shape[0]) / steps).astype("int64" if is_wide else "int32")
        return [x, m.constant(stored, scale=scales, zero=middle), m.constant(bias, scale=steps)]

    x = activation((1, 5, 5, 2), -7.5, 8)
    if float_edges:
        m.op("QUANTIZE", [m.input(1, 5, 5, 2)], results=[x])
    else:
        m.graph.inputs.append(x)
    # In 8 bits, the range alone stands for the Relu.
    window = {"strideH": 2, "strideW": 2, "fusedActivationFunction": int(is_wide)}
    x = m.op(
        "CONV_2D", parameters(x, 4, 3, 3, 2), "Conv2D", [activation((1, 3, 3, 4), 0, 7)], **window
    )
    x = m.op("RESHAPE", [x, m.ints([1, 36])], results=[activation((1, 36), 0, 7)])
    x = m.op("FULLY_CONNECTED", parameters(x, 5, 36), "FullyConnected", [activation((1, 5), -6, 7)])
    if float_edges:
        m.op("DEQUANTIZE", [x])
    return m


def run_litert(path, inputs, resolver=OpResolverType.BUILTIN_REF):
    """Real outputs by name, for real inputs by name that are shaped (samples, *shape)."""
    interpreter = Interpreter(str(path), experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    outputs = {}
    for sample in zip(*inputs.values(), strict=True):
        for port, x in zip(interpreter.get_input_details(), sample, strict=True):
            scale, zero = port["quantization"]
            if scale:
                limits = np.iinfo(port["dtype"])
                x = np.clip(np.round(x / scale) + zero, limits.min, limits.max)
            interpreter.set_tensor(port["index"], x.reshape(port["shape"]).astype(port["dtype"]))
        interpreter.invoke()
        for port in interpreter.get_output_details():
            scale, zero = port["quantization"]
            y = np.atleast_1d(interpreter.get_tensor(port["index"])).astype(np.float32)
            outputs.setdefault(port["name"], []).append((y - zero) * (scale or 1))
    return {name: np.concatenate(parts) for name, parts in outputs.items()}


def run_float(graph, inputs):
    values = dict(trace_real(graph, to_chip(graph, inputs)))
    return {port.name: from_chip(port, values[port.value]) for port in graph.outputs}


def random_inputs(graph, samples):
    rng = np.random.default_rng(1)
    return {p.name: rng.normal(0, 2, (samples, *p.shape)).astype(np.float32) for p in graph.inputs}
