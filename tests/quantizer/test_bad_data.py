"""Nonsense is refused or warned about, and sound data passes in silence."""

import numpy as np
import pytest

from edgedl import AccuracyWarning, InputError
from edgedl.core.batches import to_chip
from edgedl.quantizer import Options, check_range, quantize_graph
from edgedl.quantizer.outliers import find_outliers
from tests.quantizer.nets import Net, draw, quantized, run_float, unseen_sqnr

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def source():
    net = Net(10)
    return net.finish(net.dense(net.dense(net.x, 16, min=0.0), 4))


@pytest.mark.parametrize(
    ("value", "words"), [(np.nan, "NaN"), (-np.inf, "an infinite"), (1e300, "the huge")]
)
def test_a_value_that_is_no_number_is_refused_with_its_sample(source, value, words):
    x = draw(source, 30_000, 0).astype(np.float64)
    x[29_001, 3] = value
    with pytest.raises(InputError, match=f"sample 29001 has {words}"):
        quantized(source, x)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (np.zeros((0, 10)), "empty"),
        (np.full((20, 10), 3), "constant.*is 3"),
        (np.tile(np.arange(10), (20, 1)), "constant.*equal sample 0"),
    ],
)
def test_empty_and_constant_data_are_refused(source, x, words):
    with pytest.raises(InputError, match=words):
        quantized(source, x)


@pytest.mark.parametrize("spreads", [False, True], ids=["in one column", "in all"])
def test_a_function_outside_its_domain_is_named(spreads):
    net = Net(10)
    y = net.add("table", "logarithm", [net.x], steps=[["log"]])
    source = net.finish(net.dense(y, 3) if spreads else y)
    x = np.abs(draw(source, 20, 0)) + 0.1
    x[7, 2] = -1
    with pytest.raises(InputError, match=r"sample 7.*'logarithm'"):
        quantized(source, x)


@pytest.mark.parametrize("samples", [1, 2, 15])
def test_few_samples_warn_and_still_give_a_model(source, samples):
    with pytest.warns(AccuracyWarning, match="too few"):
        quantized(source, draw(source, samples, 0))


def test_labels_that_the_float_model_misses_warn_with_the_cause(source):
    x = draw(source, 200, 0)
    labels = run_float(source, x)[0].argmax(2).ravel()
    quantize_graph(source, x, labels=labels)
    with pytest.warns(AccuracyWarning, match="near chance.*prepared as in training\\?$"):
        quantize_graph(source, x, labels=np.roll(labels, 1))
    with pytest.warns(AccuracyWarning, match="near chance.*number them otherwise$"):
        quantize_graph(source, x, labels=(labels + 1) % 4)
    with pytest.raises(InputError, match="199 labels"):
        quantize_graph(source, x, labels=labels[1:])


def test_dividing_by_255_is_advised_where_it_helps():
    net = Net(10)
    source = net.finish(net.dense(net.table(net.affine(net.x, 4, -2), "tanh"), 4, bias=0))
    x = np.random.default_rng(0).integers(0, 256, (200, 10))
    labels = run_float(source, x / 255)[0].argmax(2).ravel()
    for options in (Options(), Options(std=1)):
        with pytest.warns(AccuracyWarning, match="scores 100% if 'x' is divided.*--std 255"):
            quantize_graph(source, x, options, labels)
    quantize_graph(source, x, Options(std=255), labels)


def test_labels_that_are_no_classes_pass_in_silence():
    net = Net(10)
    autoencoder = net.finish(net.dense(net.dense(net.x, 4), 10))
    x = draw(autoencoder, 200, 0)
    quantize_graph(autoencoder, x, labels=np.arange(200) % 2)
    net = Net(10)
    quantize_graph(net.finish(net.dense(net.x, 1)), x, labels=np.linspace(0, 1, 200))


def test_logits_with_offsets_of_their_own_are_read_in_real_units():
    net = Net(10)
    source = net.finish(net.affine(net.dense(net.x, 2), [1, 1000], [5000, 5000]))
    x = draw(source, 200, 0)
    labels = run_float(source, x)[0].argmax(2).ravel()
    assert quantize_graph(source, x, labels=labels).outputs[0].scale


def test_a_model_that_is_not_sound_is_refused_unless_forced():
    net = Net(10)
    source = net.finish(net.add("sub", "sub", [net.x, net.constant("offset", [[1000.0]])]))
    x, options = draw(source, 32, 0) + 1000, {"io_bits": 8, "plain_io": True}
    with pytest.raises(InputError, match=r"not sound.*lost at input 'x'.*--force"):
        quantized(source, x, **options)
    with pytest.warns(AccuracyWarning, match="not sound"):
        quantized(source, x, force=True, **options)


@pytest.mark.parametrize("bits", [8, 16])
def test_data_on_another_scale_is_refused_unless_it_may_saturate(source, bits):
    calibration, x = np.random.default_rng(0).random((2, 32, 10))
    graph = quantized(source, calibration, bits=bits)
    check_range(graph, to_chip(graph, x * 1.3))
    with pytest.raises(InputError, match=r"1\.2.*254\.8.* range, 0\.0003.*0\.997.*--saturate"):
        check_range(graph, to_chip(graph, x * 255))
    for wrong, words in ((x * 255, "outside"), (x * 2 - 1, "outside"), (x / 255, "below")):
        with pytest.warns(AccuracyWarning, match=f"far {words} its calibrated range"):
            check_range(graph, to_chip(graph, wrong), saturate=words == "outside")


def test_pixels_that_were_divided_once_too_often_are_refused():
    net = Net(4, 4, 3)
    pixels = np.random.default_rng(0).integers(0, 256, (32, 4, 4, 3))
    graph = quantized(net.finish(net.conv(net.x, 4)), pixels, std=255)
    with pytest.raises(InputError, match=r"far below.*takes raw data"):
        check_range(graph, to_chip(graph, pixels / 255))


@pytest.mark.parametrize(("column", "value"), [(3, -9999), (0, 0), (3, 101325)])
def test_a_sample_far_from_the_rest_is_named_and_left_out(source, column, value):
    x = draw(source, 100, 0)
    x[:, 0] = x[:, 0] * 600 + 101325
    source.nodes[0].params["weights"][:, 0] = 0
    clean = quantized(source, x)
    x[[7, 50], column] = value
    with pytest.warns(AccuracyWarning, match=f"sample 7, in which 'x' has {value} .*sample 50,"):
        graph = quantized(source, x)
    assert graph.statistics["dense"].high == pytest.approx(clean.statistics["dense"].high, rel=0.5)


def test_heavy_tails_and_rare_flags_are_no_outliers(source):
    rng = np.random.default_rng(0)
    for x in (rng.lognormal(0, 1.5, (500, 10)), rng.random((500, 10)) < 0.004):
        assert not find_outliers(source, to_chip(source, x))


def test_a_photo_that_fills_the_letterbox_is_no_outlier():
    net = Net(16, 16, 3)
    source = net.finish(net.conv(net.x, 4))
    photos = np.random.default_rng(0).integers(0, 256, (40, 16, 16, 3))
    photos[1:, :3] = [115, 113, 115]  # grey, as RGB565 has it
    assert not find_outliers(source, to_chip(source, photos))
    photos[5, 8, 8] = -9999
    assert 5 in find_outliers(source, to_chip(source, photos))


def test_outliers_stay_if_they_are_real(source):
    x = draw(source, 100, 0)
    x[7, 3] = 60
    assert quantized(source, x, keep_outliers=True, plain_io=True).statistics["x"].high == 60


@pytest.mark.parametrize("columns", [12, 600])
def test_columns_that_hardly_ever_wake_do_not_condemn_a_model(columns):
    net = Net(16)
    source = net.finish(net.dense(net.x, columns, min=0.0))
    source.nodes[0].params["bias"][::3] = np.linspace(-4.5, -2, columns // 3)
    assert unseen_sqnr(source, quantized(source, draw(source, 40, 0), io_bits=8)) > 30
