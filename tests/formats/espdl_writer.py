"""Builds small .espdl files. A table is a dict by slot number."""

import struct

import flatbuffers
import numpy as np

TYPES = {"float32": 1, "int8": 3, "int16": 5, "int32": 6, "int64": 7}


class Blocks(bytes):
    """A vector whose length counts 16 bytes at a time."""


def _write(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, Blocks):
        padded = value + bytes(-len(value) % 16)
        builder.StartVector(16, len(padded) // 16, 16)
        for byte in reversed(padded):
            builder.PrependUint8(byte)
        return builder.EndVector()
    if isinstance(value, list):
        entries = [_write(builder, entry) for entry in value]
        builder.StartVector(4, len(entries), 4)
        for entry in reversed(entries):
            builder.PrependUOffsetTRelative(entry)
        return builder.EndVector()
    scalars = {slot: field for slot, field in value.items() if isinstance(field, np.generic)}
    parts = {slot: _write(builder, field) for slot, field in value.items() if slot not in scalars}
    builder.StartObject(max(value) + 1)
    for slot, scalar in scalars.items():
        getattr(builder, f"Prepend{scalar.dtype.name.title()}Slot")(slot, scalar.item(), None)
    for slot, part in parts.items():
        builder.PrependUOffsetTRelativeSlot(slot, part, 0)
    return builder.EndObject()


def _attribute(name, value):
    if isinstance(value, str):
        return {0: name, 3: np.int32(3), 6: np.frombuffer(value.encode(), np.uint8)}
    if isinstance(value, list):
        return {0: name, 3: np.int32(7), 11: np.array(value, np.int64)}
    if isinstance(value, float):
        return {0: name, 3: np.int32(1), 4: np.float32(value)}
    return {0: name, 3: np.int32(2), 5: np.int64(value)}


def packed(weights, target, is_depthwise=False):
    """The elements of [channels, taps] in ESP-DL's order, and the note on that."""
    block = 16 // weights.itemsize
    blocked = len(weights) // block * block if target in ("esp32s3", "esp32p4") else 0
    runs = [weights[first : first + block].T for first in range(0, blocked, block)]
    runs.append(weights[blocked:].T if is_depthwise else weights[blocked:])
    plain = "HWCN" if is_depthwise else "NHWC"
    layout = f"(N/{block})HWC{block}" if target in ("esp32s3", "esp32p4") else plain
    return np.concatenate([run.ravel() for run in runs]), layout


class Espdl:
    """Methods return tensor names. Each computed tensor comes with its test values."""

    def __init__(self, version=2):
        self.version, self.rng = version, np.random.default_rng(0)
        self.nodes, self.constants, self.values, self.metadata = [], [], {}, []
        self.inputs, self.outputs, self.has_test_values = [], [], True

    def random(self, shape, dtype="int8", shrink=0):
        limit = (np.iinfo(dtype).max + 1) >> shrink
        return self.rng.integers(-limit, limit, shape, dtype)

    def value(self, array, exponent):
        name = f"v{len(self.values)}"
        self.values[name] = array, exponent
        return name

    def input(self, array, exponent):
        self.inputs.append(self.value(array, exponent))
        return self.inputs[-1]

    def constant(self, array, exponents=0, layout="UNK"):
        self.constants.append(self._tensor(f"c{len(self.constants)}", array, exponents))
        self.constants[-1][7] = f"layout ==> {layout}"
        return self.constants[-1][6]

    def op(self, kind, inputs, results, exponent, **attrs):
        """A list among the inputs is a constant of int64."""
        inputs = [self.constant(np.int64(x)) if isinstance(x, list) else x for x in inputs]
        results = results if isinstance(results, list) else [results]
        self.outputs = [self.value(result, exponent) for result in results]
        attributes = [_attribute(*item) for item in attrs.items()]
        name = f"/{kind}_{len(self.nodes)}"
        self.nodes.append({0: inputs, 1: self.outputs, 2: name, 3: kind, 5: attributes})
        return self.outputs[0]

    def content(self):
        graph = {0: self.nodes, 2: self.constants}
        for slot, names in ((4, self.inputs), (5, self.outputs), (6, self.values)):
            graph[slot] = [self._info(name) for name in names]
        if self.has_test_values:
            for slot, names in ((8, self.inputs), (9, self.outputs)):
                graph[slot] = [self._tensor(name, *self.values[name]) for name in names]
        builder = flatbuffers.Builder()
        builder.Finish(_write(builder, {7: graph, 8: self.metadata}))
        payload = bytes(builder.Output())
        header = f"EDL{self.version}".encode() + struct.pack("<II", 0, len(payload))
        return header + bytes(4 if self.version == 2 else 0) + payload

    def save(self, folder):
        (folder / "model.espdl").write_bytes(self.content())
        return folder / "model.espdl"

    def _tensor(self, name, array, exponents):
        raw = array.tobytes()
        tensor = {0: np.array(array.shape, np.int64), 1: np.int32(TYPES[array.dtype.name]), 6: name}
        if self.version == 1 and array.size == 1 and array.dtype.name in ("int8", "int16"):
            tensor[3] = array.astype(np.int32).ravel()
        else:
            tensor[8] = Blocks(raw) if self.version == 2 else np.frombuffer(raw, np.uint8)
        return tensor | {13: np.array(exponents, np.int64).ravel()}

    def _info(self, name):
        array, exponent = self.values[name]
        shape = {0: [{0: {0: np.int8(1), 1: np.int64(size)}} for size in array.shape]}
        kind = {0: np.uint8(1), 1: {0: np.int32(TYPES[array.dtype.name]), 1: shape}}
        return {0: name, 1: kind, 3: np.array([exponent], np.int64)}


def stored(real, exponent, dtype, target="esp32s3"):
    """ESP-DL's quantization of exact real values."""
    scaled = np.asarray(real, np.float64) / 2.0**exponent
    whole = np.rint(scaled) if target == "esp32p4" else np.floor(scaled + 0.5)
    return whole.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def convolution(target, dtype="int8", is_depthwise=False, per_channel=False, version=2):
    """A 2 x 3 Conv with Relu, whose 21 channels make whole blocks and a remainder."""
    m, bits = Espdl(version), 8 * np.dtype(dtype).itemsize
    x = m.random((1, 6, 7, 21 if is_depthwise else 3), dtype)
    weights = m.random((21, 2, 3, 1 if is_depthwise else 3), dtype, bits - 4)
    bias = m.rng.integers(-99, 99, 21, f"int{4 * bits}")
    exponents = m.rng.integers(-4, -2, 21) if per_channel else np.array([-3])
    padded = np.pad(x[0].astype(np.int64), ((1, 0), (2, 1), (0, 0)))
    sums = np.zeros((1, 3, 8, 21))
    for row, column in np.ndindex(3, 8):
        patch = padded[2 * row : 2 * row + 2, column : column + 3]
        patch = patch.transpose(2, 0, 1)[..., None] if is_depthwise else patch
        sums[0, row, column] = (patch * weights).sum((1, 2, 3)) + bias
    y = stored(sums.clip(0) * 2.0 ** (exponents - 5), -4, dtype, target)
    flat, layout = packed(weights.reshape(21, -1), target, is_depthwise)
    dims = (2, 3, 21, 1) if is_depthwise else (2, 3, 3, 21)
    filters = m.constant(flat.reshape(dims), exponents, layout)
    inputs = [m.input(x, -5), filters, m.constant(bias, exponents - 5)]
    window = {"strides": [2, 1], "pads": [1, 2, 0, 1], "group": 21 if is_depthwise else 1}
    m.op("Conv", inputs, y, -4, activation="Relu", **window)
    return m
