"""One converter for each ONNX operator, by op_type."""

from edgedl.importers.onnx.converters import (
    attention,
    elementwise,
    layers,
    movement,
    recurrent,
    reductions,
    resize,
)
from edgedl.importers.onnx.site import Converter

CONVERTERS: dict[str, Converter] = {
    **attention.CONVERTERS,
    **elementwise.CONVERTERS,
    **layers.CONVERTERS,
    **movement.CONVERTERS,
    **recurrent.CONVERTERS,
    **reductions.CONVERTERS,
    **resize.CONVERTERS,
}


def why_unsupported(op_type: str) -> str:
    if op_type in ("Loop", "Scan", "SequenceMap"):
        return "control flow is not supported"
    if any(part in str(op_type) for part in ("uantizeLinear", "QLinear", "Integer")):
        return "the model is quantized already: give the float model that it was made from"
    return "this operator is not supported: replace it, or supply it with --plugin"
