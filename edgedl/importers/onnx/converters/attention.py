"""The operators that exporters write attention with. They become transposes and matrix products."""

import math

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import emit
from edgedl.importers.onnx.site import Converter, Site, Value


def _heads(site: Site, index: int, count_key: str) -> str:
    """An operand as [batch, heads, positions, depth]."""
    x, shape = site.real(index), site.shape(index)
    if len(shape) == 4:
        return x
    (batch, length, width), count = shape, site.attrs[count_key]
    x = emit.reshape(site.builder, site.name, x, (batch, length, count, width // count))
    return emit.transpose(site.builder, site.name, x, (0, 2, 1, 3))


def _mask(site: Site, queries: int, keys: int) -> Array:
    """What is added to the scores."""
    mask = site.constant(3, "mask") if site.has(3) else np.zeros(keys)
    mask = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask.astype(np.float32)
    require(mask.shape[-1] == keys, f"its mask must cover all {keys} keys")
    ahead = np.arange(keys) - np.arange(queries)[:, None]
    left, right = (site.attrs.get(f"{side}_window_size", -1) for side in ("left", "right"))
    right = 0 if site.attrs.get("is_causal") else right
    outside = ((left >= 0) & (ahead < -left)) | ((right >= 0) & (ahead > right))
    mask = np.where(outside, -np.inf, mask)
    require(np.isfinite(mask).any(-1).all(), "its mask hides every key from a query")
    return mask


def _attention(site: Site) -> str:
    require(not any(map(site.has, (4, 5, 6))), "a cache of keys and values is not supported")
    builder, name = site.builder, site.name
    q = _heads(site, 0, "q_num_heads")
    batch, heads, queries, depth = builder.shape(q)
    k, v = (_heads(site, index, "kv_num_heads") for index in (1, 2))
    _, groups, keys, _ = builder.shape(k)
    if groups not in (1, heads):
        emit.check_positions(heads)
        k, v = (
            emit.gather(builder, name, x, 1, np.arange(heads) * groups // heads) for x in (k, v)
        )

    scores = emit.matmul(builder, name, q, emit.transpose_matrices(builder, name, k))
    scores = site.with_constant("mul", scores, site.attrs.get("scale", depth**-0.5))
    if (cap := site.attrs.get("softcap", 0)) > 0:
        steps = [["affine", 1 / cap, 0.0], ["tanh"], ["affine", cap, 0.0]]
        scores = site.add("table", scores, steps=steps)
    if (mask := _mask(site, queries, keys)).any():
        scores = emit.broadcast(builder, "add", name, scores, site.mask_value(mask))
    y = emit.matmul(builder, name, site.add("softmax", scores, axis=3), v)
    if len(site.shape()) == 4:
        return y
    _, _, _, width = builder.shape(y)
    y = emit.transpose(builder, name, y, (0, 2, 1, 3))
    return emit.reshape(builder, name, y, (batch, queries, heads * width))


def _labels(site: Site) -> tuple[list[str], str]:
    """A character for each axis of each operand, and of the result. Digits stand for '...'."""
    sources, arrow, result = site.attrs["equation"].replace(" ", "").partition("->")
    terms = sources.split(",")
    counts = [
        len(site.shape(index)) - len(term.replace("...", "")) for index, term in enumerate(terms)
    ]
    unnamed = "0123456789"[: max(counts)]
    if not arrow:
        result = "..." + "".join(
            sorted(c for c in sources if c.isalpha() and sources.count(c) == 1)
        )
    terms = [
        t.replace("...", unnamed[len(unnamed) - n :]) for t, n in zip(terms, counts, strict=True)
    ]
    return terms, result.replace("...", unnamed)


def _einsum(site: Site) -> Value:
    require(len(site.inputs) == 2, "only a product of two operands is supported")
    (left, right), result = _labels(site)
    sizes = dict(zip(left + right, site.shape(0) + site.shape(1), strict=True))
    for index, (own, other) in enumerate([(left, right), (right, left)]):
        is_plain = len(set(own)) == len(own) and set(own) <= set(other + result)
        require(is_plain, "diagonals, and sums within one operand, are not supported")
        require(tuple(map(sizes.get, own)) == site.shape(index), "its operands' sizes differ")
    stacked = [label for label in result if label in left and label in right]
    rows, columns = ([label for label in result if label not in term] for term in (right, left))
    summed = [label for label in left if label not in result]

    def matrices(index: int, term: str, *groups: list[str]) -> str:
        order = [term.index(label) for group in groups for label in group]
        shape = [math.prod(sizes[label] for label in group) for group in groups]
        if site.is_constant(index):
            return site.constant_value(site.weights(index).transpose(order).reshape(shape))
        moved = emit.transpose(site.builder, site.name, site.real(index), order or [0])
        return site.result(moved, shape).name

    a, b = matrices(0, left, stacked, rows, summed), matrices(1, right, stacked, summed, columns)
    labels = stacked + rows + columns
    y = site.result(emit.matmul(site.builder, site.name, a, b), [sizes[label] for label in labels])
    order = [labels.index(label) for label in result] or [0]
    moved = emit.transpose(site.builder, site.name, y.name, order)
    return Value(moved, tuple(sizes[label] for label in result))


CONVERTERS: dict[str, Converter] = {"Attention": _attention, "Einsum": _einsum}
