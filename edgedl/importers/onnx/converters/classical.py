"""The operators that scikit-learn's models are exported with, in the domain ai.onnx.ml."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import emit, integers, logic
from edgedl.importers.onnx.site import Converter, Result, Site, Value


def _features(site: Site, index: int = 0) -> str:
    return integers.to_real(site, site.moved(index))


def _rows(site: Site, index: int = 0) -> str:
    """The features as a matrix. A vector is one sample."""
    shape = site.shape(index)
    rows = shape[0] if len(shape) > 1 else 1
    return site.result(_features(site, index), (rows, math.prod(shape) // rows)).name


def _scaler(site: Site) -> str:
    centred = site.with_constant("sub", _features(site), np.array(site.attrs.get("offset", 0)))
    return site.with_constant("mul", centred, np.array(site.attrs.get("scale", 1)))


def _normalizer(site: Site) -> str:
    x, norm, axis = _features(site), site.attrs.get("norm", "MAX"), len(site.shape()) - 1
    source = site.builder.graph.producer(x)
    if norm == "L1" and source and source.op == "softmax" and source.attrs["axis"] == axis:
        return x
    if norm == "L1" and source and source.attrs.get("steps") == [["sigmoid"]]:
        return site.add("div", x, site.add("reduce_sum", x, axes=[axis]))  # positive, so shares
    return emit.unit_length(
        site.builder, site.name, x, axis, {"L1": 1, "L2": 2, "MAX": math.inf}[norm]
    )


def _binarizer(site: Site) -> str:
    return site.add("table", _features(site), steps=[["greater", site.attrs.get("threshold", 0.0)]])


def _imputer(site: Site) -> str:
    """Data that holds NaN is refused, so only another marker can be replaced."""
    kind = "float" if "imputed_value_floats" in site.attrs else "int64"
    marker, x = site.attrs.get(f"replaced_value_{kind}", 0), site.operand()
    if math.isnan(marker):
        return site.moved()
    missing = logic.compare("equal", replace(site, inputs=[x, np.array(marker)]))
    imputed = np.array(site.attrs[f"imputed_value_{kind}s"])
    return logic.where(replace(site, inputs=[site.value(missing), imputed, x]))


def _one_hot_encoder(site: Site) -> str:
    require("cats_int64s" in site.attrs, "its categories are text: encode them as integers")
    return logic.one_hot(site, np.array(site.attrs["cats_int64s"]), len(site.shape()), 0, 1)


def _vectorizer(site: Site) -> str:
    parts = [_rows(site, index) for index in range(len(site.inputs))]
    widths = [site.builder.shape(part)[1] for part in parts]
    require(widths == site.attrs["inputdimensions"], "its inputs do not have the stated sizes")
    return site.add("concat", *parts, axis=1)


def _extractor(site: Site) -> Value:
    """Picks along the last axis. A vector gives one row."""
    shape, count = site.shape(), math.prod(site.shape(1))
    if site.is_constant(1):
        indices = site.constant(1, "indices").ravel()
        y = emit.gather(site.builder, site.name, site.moved(), len(shape) - 1, indices)
    elif site.is_constant(0) and len(shape) == 1:
        y = _labelled(site, site.constant(0, "labels"), site.moved(1))
    else:
        y = integers.take(site, 0, site.moved(1), len(shape) - 1)
    return site.result(y, (*(shape[:-1] or [1]), count))


def _labelled(site: Site, labels: Array, classes: str) -> str:
    """Each class's label. The chip has no text, so names stay class indices."""
    if labels.dtype.kind in "OU":
        names = ", ".join(f"{index} is {name!r}" for index, name in enumerate(labels.tolist()))
        warnings.warn(f"the model's labels are given as numbers: {names}", stacklevel=2)
    elif not np.array_equal(labels, np.arange(len(labels))):
        return integers.take(replace(site, inputs=[labels]), 0, classes, 0)
    return classes


def _linear(site: Site, outputs: int, bias: Sequence[float] | None) -> str:
    weights = np.reshape(site.attrs["coefficients"], (outputs, -1))
    return emit.dense(
        site.builder, site.name, _rows(site), weights, np.array(bias or [0] * outputs)
    )


def _transformed(site: Site, scores: str) -> str:
    transform = site.attrs.get("post_transform", "NONE")
    if transform == "SOFTMAX":
        return site.add("softmax", scores, axis=1)
    if transform == "LOGISTIC":
        return site.add("table", scores, steps=[["sigmoid"]])
    require(transform == "NONE", f"its post_transform {transform} is not supported")
    return scores


def _linear_regressor(site: Site) -> str:
    scores = _linear(site, site.attrs.get("targets", 1), site.attrs.get("intercepts"))
    return _transformed(site, scores)


def _labels(site: Site) -> Array:
    return np.array(site.attrs.get("classlabels_strings") or site.attrs["classlabels_ints"])


def _linear_classifier(site: Site) -> list[Result]:
    labels = _labels(site)
    rows = len(site.attrs["coefficients"]) // site.builder.shape(_rows(site))[1]
    require(rows == len(labels), f"it has {rows} rows of coefficients for {len(labels)} classes")
    scores = _linear(site, rows, site.attrs.get("intercepts"))
    label = _labelled(site, labels, site.add("argmax", scores, axis=1, last=0))
    return [site.result(label, site.builder.shape(scores)[:1]), _transformed(site, scores)]


def _svm_classifier(site: Site) -> list[Result]:
    """A linear one. Each pair of classes has a score, and the class that wins most pairs wins."""
    is_linear = site.attrs.get("kernel_type", "LINEAR") == "LINEAR"
    require(is_linear, "only a linear kernel is supported")
    require("prob_a" not in site.attrs, "its probabilities are not supported: train it without")
    labels, counts = _labels(site), site.attrs["vectors_per_class"]
    require(len(site.attrs["rho"]) == math.comb(len(labels), 2), "it lacks a score for each pair")
    vectors = np.reshape(site.attrs["support_vectors"], (sum(counts), -1))
    coefficients = np.reshape(site.attrs["coefficients"], (len(labels) - 1, sum(counts)))
    owners = np.repeat(np.arange(len(labels)), counts)
    pairs = np.transpose(np.triu_indices(len(labels), 1))
    weights = [
        (coefficients[b - 1] * (owners == a) + coefficients[a] * (owners == b)) @ vectors
        for a, b in pairs
    ]
    bias = np.array(site.attrs["rho"])
    scores = emit.dense(site.builder, site.name, _rows(site), np.array(weights), bias)
    won = site.add("table", scores, steps=[["greater", 0.0]])
    outcomes = site.add("concat", won, logic.negation(site, won), axis=1)
    by_class = np.argsort(pairs.T.ravel()).reshape(len(labels), -1)
    votes = site.add(
        "reduce_sum", emit.gather(site.builder, site.name, outcomes, 1, by_class), axes=[2]
    )
    label = _labelled(site, labels, site.add("argmax", votes, axis=1, last=0))
    if len(labels) == 2:
        scores = site.add("concat", site.add("table", scores, steps=[["neg"]]), scores, axis=1)
    return [site.result(label, site.builder.shape(scores)[:1]), _transformed(site, scores)]


def _svm_regressor(site: Site) -> str:
    """A linear one, as LinearSVR and SVR(kernel="linear") are."""
    kernel, count = site.attrs.get("kernel_type", "LINEAR"), site.attrs.get("n_supports", 0)
    require(
        kernel == "LINEAR" and not site.attrs.get("one_class"), "only a linear one is supported"
    )
    weights = np.array([site.attrs["coefficients"]])
    if count:
        weights = weights @ np.reshape(site.attrs["support_vectors"], (count, -1))
    bias = np.array(site.attrs["rho"])
    return _transformed(site, emit.dense(site.builder, site.name, _rows(site), weights, bias))


CONVERTERS: dict[str, Converter] = {
    "ArrayFeatureExtractor": _extractor,
    "Binarizer": _binarizer,
    "FeatureVectorizer": _vectorizer,
    "Imputer": _imputer,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    "Normalizer": _normalizer,
    "OneHotEncoder": _one_hot_encoder,
    "Scaler": _scaler,
    "SVMClassifier": _svm_classifier,
    "SVMRegressor": _svm_regressor,
    "ZipMap": _features,  # the map from class to score is one row, in class order
}
