"""Recordings and networks to put front ends before."""

import copy

import numpy as np
import soundfile
from onnx import helper

from tests.formats.tflite_writer import Tflite
from tests.sound.recorded import babble
from tests.support.onnx_files import normal, write_onnx


def write_recordings(folder, names, samples=24_000):
    folder.mkdir(parents=True)
    for seed, name in enumerate(names):
        soundfile.write(folder / f"{name}.wav", babble(samples, seed), 16_000)
    return folder


def write_streaming_tflite(folder):
    """Shaped like a wake word: three frames a step, joined to those that a variable keeps."""
    m = Tflite()

    def handle():
        result = [m.tensor((), "resource")]
        return m.op("VAR_HANDLE", [], "VarHandle", result, container="", sharedName="history")

    def assign(variable, value):
        m.op("ASSIGN_VARIABLE", [variable, value])
        m.graph.operators[-1].outputs = m.graph.outputs = []

    assign(handle(), m.constant(np.zeros((1, 2, 40), np.float32)))
    m.model.subgraphs.append(copy.copy(m.graph))
    m.graph.tensors, m.graph.operators, m.graph.inputs = [], [], []
    x = m.input(1, 3, 40)
    m.op("CALL_ONCE", [], "CallOnce", initSubgraphIndex=1)
    m.graph.operators[-1].outputs = []
    variable = handle()
    old = m.op("READ_VARIABLE", [variable], results=[m.tensor((1, 2, 40))])
    window = m.op("CONCATENATION", [old, x], "Concatenation", [m.tensor((1, 5, 40))], axis=1)
    kept = [window, m.ints([0, 3, 0]), m.ints([1, 2, 40])]
    assign(variable, m.op("SLICE", kept, results=[m.tensor((1, 2, 40))]))
    flat = m.op("RESHAPE", [window, m.ints([1, 200])], results=[m.tensor((1, 200))])
    weights = m.constant(normal(0, 1, 200) / 100)
    logit = m.op("FULLY_CONNECTED", [flat, weights, -1], "FullyConnected", [m.tensor((1, 1))])
    m.op("LOGISTIC", [logit], results=[m.tensor((1, 1))])
    return m.save(folder)


def write_echo(path, shape):
    """A network that gives its input back. With three axes or four, it is a convolution."""
    example = {"x": np.zeros(shape, np.float32)}
    if len(shape) == 2:
        return write_onnx(
            path,
            [helper.make_node("Neg", ["x"], ["n"]), helper.make_node("Neg", ["n"], ["y"])],
            example,
            ["y"],
        )
    weights = np.eye(shape[1], dtype=np.float32).reshape(shape[1], shape[1], *[1] * len(shape[2:]))
    return write_onnx(
        path, [helper.make_node("Conv", ["x", "w"], ["y"])], example, ["y"], w=weights
    )
