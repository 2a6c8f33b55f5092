"""The table of TFLite's operators."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from edgedl.importers import emit, logic
from edgedl.importers.tflite import detection, layers, movement, recurrent
from edgedl.importers.tflite.site import CLAMPS, Operand, Site

_FUNCTIONS = (
    *("ABS", "CEIL", "COS", "EXP", "FLOOR", "HARD_SWISH", "LOG", "NEG", "ROUND", "RSQRT", "SIGN"),
    *("SIN", "SQRT", "SQUARE", "TANH"),
)

CONVERTERS: dict[str, Callable[[Site], Operand | Sequence[Operand]]] = {
    "CONV_2D": layers.conv,
    "DEPTHWISE_CONV_2D": layers.conv,
    "TRANSPOSE_CONV": layers.transpose_conv,
    "FULLY_CONNECTED": layers.fully_connected,
    "BATCH_MATMUL": layers.batch_matmul,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": recurrent.sequence_lstm,
    "MAX_POOL_2D": partial(layers.pool, "max_pool"),
    "AVERAGE_POOL_2D": partial(layers.pool, "average_pool"),
    "MEAN": partial(layers.reduction, "reduce_mean"),
    "SUM": partial(layers.reduction, "reduce_sum"),
    "REDUCE_MAX": partial(layers.reduction, "reduce_max"),
    "REDUCE_MIN": partial(layers.reduction, "reduce_min"),
    "REDUCE_ANY": partial(layers.reduction, "reduce_max"),
    "REDUCE_ALL": partial(layers.reduction, "reduce_min"),
    "L2_NORMALIZATION": layers.unit_length,
    "ARG_MAX": layers.argmax,
    **{kind: partial(layers.arithmetic, kind.lower()) for kind in ("ADD", "SUB", "MUL", "DIV")},
    "MINIMUM": partial(layers.binary, "min"),
    "MAXIMUM": partial(layers.binary, "max"),
    "PRELU": partial(layers.binary, "prelu"),
    "ADD_N": layers.add_all,
    "SQUARED_DIFFERENCE": layers.squared_difference,
    "SOFTMAX": layers.softmax,
    "LOG_SOFTMAX": layers.log_softmax,
    **dict.fromkeys(CLAMPS, layers.clamp),
    **{kind: partial(layers.function, kind.lower()) for kind in _FUNCTIONS},
    "LOGISTIC": partial(layers.function, "sigmoid"),
    "ELU": layers.elu,
    "LEAKY_RELU": layers.leaky_relu,
    "GELU": layers.gelu,
    "POW": layers.power,
    "FLOOR_DIV": movement.floor_div,
    "FLOOR_MOD": movement.floor_mod,
    **{kind: partial(logic.compare, kind.lower()) for kind in ("LESS", "GREATER", "EQUAL")},
    "LESS_EQUAL": partial(logic.compare, "greater", negated=True),
    "GREATER_EQUAL": partial(logic.compare, "less", negated=True),
    "NOT_EQUAL": partial(logic.compare, "equal", negated=True),
    "LOGICAL_AND": partial(logic.connect, "min"),
    "LOGICAL_OR": partial(logic.connect, "max"),
    "LOGICAL_NOT": lambda site: logic.negation(site, site.moved()),
    "SELECT": layers.select,
    "SELECT_V2": logic.where,
    "ONE_HOT": layers.one_hot,
    "FAKE_QUANT": layers.fake_quant,
    # Every value is real here, so these only tell a range.
    "QUANTIZE": Site.operand,
    "DEQUANTIZE": Site.operand,
    "CAST": movement.cast,
    "RESHAPE": movement.reshape,
    "SQUEEZE": movement.squeeze,
    "EXPAND_DIMS": movement.expand_dims,
    "TRANSPOSE": movement.transpose,
    "CONCATENATION": movement.concatenation,
    "PACK": movement.pack,
    "UNPACK": movement.unpack,
    "SPLIT": movement.split,
    "SPLIT_V": movement.split_v,
    "SLICE": movement.plain_slice,
    "STRIDED_SLICE": movement.strided_slice,
    "REVERSE_V2": movement.reverse,
    "GATHER": movement.gather,
    "GATHER_ND": movement.gather_nd,
    "TOPK_V2": detection.top_k,
    "custom operator TFLite_Detection_PostProcess": detection.post_process,
    "EMBEDDING_LOOKUP": movement.embedding_lookup,
    "DYNAMIC_UPDATE_SLICE": movement.update_slice,
    "SCATTER_ND": movement.scatter_nd,
    "TILE": movement.tile,
    "BROADCAST_TO": movement.broadcast_to,
    "PAD": movement.pad,
    "PADV2": movement.pad,
    "MIRROR_PAD": movement.mirror_pad,
    "RESIZE_BILINEAR": movement.resize,
    "RESIZE_NEAREST_NEIGHBOR": movement.resize,
    "DEPTH_TO_SPACE": partial(movement.blocks, emit.depth_to_space, "DepthToSpace"),
    "SPACE_TO_DEPTH": partial(movement.blocks, emit.space_to_depth, "SpaceToDepth"),
    "SPACE_TO_BATCH_ND": movement.space_to_batch,
    "BATCH_TO_SPACE_ND": movement.batch_to_space,
    # These give constants, for the subgraphs in which Keras works out shapes.
    "SHAPE": movement.shape_of,
    "FILL": movement.fill,
    "REDUCE_PROD": movement.reduce_prod,
    "ZEROS_LIKE": lambda site: np.zeros(site.shape(), site.result.dtype),
}


def why_unsupported(kind: str) -> str:
    if any(part in kind for part in ("LSTM", "RNN", "SVDF")):
        return "of the recurrent operators, only UNIDIRECTIONAL_SEQUENCE_LSTM is supported"
    if kind in ("WHILE", "IF"):
        return "control flow is not supported: give a Keras recurrent layer unroll=True"
    return "this operator is not supported"
