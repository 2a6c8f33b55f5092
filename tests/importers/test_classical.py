"""Models as skl2onnx writes them."""

import numpy as np
import pytest
from onnx import TensorProto

import edgedl
from edgedl.importers import import_float
from tests.importers.judging import judge, normal

ML = {"domain": "ai.onnx.ml"}


def numbers(net, count):
    return net.random(count).tolist()


def linear_classifier(net, x, **attrs):
    weights = {"coefficients": numbers(net, 12), "intercepts": numbers(net, 3)}
    return net.LinearClassifier(x, outputs=2, **weights, **attrs, **ML)


def linear_svm(net, x, classes, kernel="LINEAR"):
    return net.SVMClassifier(
        x,
        outputs=2,
        classlabels_ints=list(range(classes)),
        vectors_per_class=[2] * classes,
        support_vectors=numbers(net, 8 * classes),
        coefficients=numbers(net, 2 * classes * (classes - 1)),
        rho=numbers(net, classes * (classes - 1) // 2),
        kernel_type=kernel,
        kernel_params=[1.0, 0.0, 3.0],
        **ML,
    )


def logistic_regression(net, x):
    x = net.Scaler(x, offset=numbers(net, 4), scale=numbers(net, 4), **ML)
    label, scores = linear_classifier(
        net, x, classlabels_ints=[-7, 3, 90000], post_transform="SOFTMAX"
    )
    shares = net.Normalizer(scores, norm="L1", **ML)
    return label, net.ZipMap(shares, classlabels_int64s=[-7, 3, 90000], **ML)


def one_against_the_rest(net, x):
    """Often no class claims the sample, and all sigmoids are tiny."""
    weights = {"coefficients": numbers(net, 12), "intercepts": [-12.0] * 3}
    attrs = {"classlabels_ints": [0, 1, 2], "post_transform": "LOGISTIC", **weights, **ML}
    label, scores = net.LinearClassifier(x, outputs=2, **attrs)
    return label, net.Normalizer(scores, norm="L1", **ML)


def perceptrons(net, x):
    hidden = net.Relu(net.MatMul(x, net.random(4, 8)))
    shares = net.Softmax(net.MatMul(hidden, net.random(8, 3) / 2))
    label = net.ArrayFeatureExtractor(np.int32([2, 4, 8]), net.ArgMax(shares, axis=1), **ML)
    return net.Cast(net.Reshape(label, [-1]), to=TensorProto.INT64), shares


def regression(net, x):
    x = net.Imputer(x, imputed_value_floats=[0.5] * 4, replaced_value_float=float("nan"), **ML)
    x = net.ArrayFeatureExtractor(net.Normalizer(x, norm="L2", **ML), [3, 0, 1], **ML)
    weights = {"coefficients": numbers(net, 6), "intercepts": numbers(net, 2)}
    return [net.LinearRegressor(x, targets=2, **weights, **ML)]


MODELS = {
    "logistic regression": logistic_regression,
    "one against the rest": one_against_the_rest,
    "perceptrons": perceptrons,
    "regression": regression,
    "svm of two": lambda net, x: linear_svm(net, x, 2),
    "svm of four": lambda net, x: linear_svm(net, x, 4),
}


@pytest.mark.parametrize("name", MODELS)
def test_an_export_is_quantized(net, name):
    judge(net.save(*MODELS[name](net, net.input(1, 4))), {"x0": normal(4)}, 30)


def test_a_category_beside_measurements(net):
    hot = net.OneHotEncoder(net.input(1, 1, dtype=np.int64), cats_int64s=[10, 20, 70], **ML)
    x = net.Concat(net.Reshape(hot, [-1, 3]), net.input(1, 1), axis=1)
    path = net.save(*linear_classifier(net, x, classlabels_ints=[0, 1, 2]))
    measured = normal(1)
    judge(path, {"x0": net.rng.choice([10, 20, 70], measured.shape), "x1": measured}, 30)


def test_text_labels_become_numbers_that_are_named(net):
    path = net.save(*linear_classifier(net, net.input(1, 4), classlabels_strings=["a", "b", "c"]))
    with pytest.warns(UserWarning, match="0 is 'a', 1 is 'b', 2 is 'c'"):
        graph = import_float(path)
    assert graph.types[graph.outputs[0].value].dtype == "int32"


def test_a_kernel_machine_is_refused(net):
    with pytest.raises(edgedl.InputError, match="only a linear kernel"):
        import_float(net.save(*linear_svm(net, net.input(1, 4), 2, "RBF")))
