"""One converter for each ONNX operator, by op_type."""

from edgedl.importers.onnx.converters import (
    attention,
    classical,
    contrib,
    elementwise,
    layers,
    movement,
    quantized,
    recurrent,
    reductions,
    resize,
    selection,
)
from edgedl.importers.onnx.file import STANDARD_DOMAINS
from edgedl.importers.onnx.site import Converter

CONVERTERS: dict[str, Converter] = {
    **attention.CONVERTERS,
    **elementwise.CONVERTERS,
    **layers.CONVERTERS,
    **movement.CONVERTERS,
    **quantized.CONVERTERS,
    **recurrent.CONVERTERS,
    **reductions.CONVERTERS,
    **resize.CONVERTERS,
    **selection.CONVERTERS,
}
BY_DOMAIN = {
    **dict.fromkeys(STANDARD_DOMAINS, CONVERTERS),
    "ai.onnx.ml": classical.CONVERTERS,
    "com.microsoft": contrib.CONVERTERS,
}


def why_unsupported(op_type: str) -> str:
    if op_type in ("Loop", "Scan", "SequenceMap"):
        return "control flow is not supported"
    if op_type == "NonZero":
        return "shapes cannot depend on data: for a YOLO export, give --detect yolo"
    if str(op_type).startswith("TreeEnsemble"):
        return "trees are not supported: linear models and MLPs are"
    return "this operator is not supported: replace it, or supply it with --plugin"
