"""Proof that verify can fail, and that it names the right thing."""

import copy
import json
import shlex
import shutil
from xml.etree import ElementTree

import pytest

import edgedl
from edgedl.compiler import compile_graph
from edgedl.devices import Device
from edgedl.devices.emu import EmuDevice
from edgedl.model import Model, graph_of
from edgedl.support.sources import FIRMWARE


def with_wrong_weight(model, layer):
    graph = copy.deepcopy(graph_of(model))
    (node,) = (node for node in graph.nodes if node.name == layer)
    weights = node.params["weights"].reshape(len(node.params["weights"]), -1)
    position = abs(weights[3].astype(int)).argmax()
    weights[3, position] = ~weights[3, position]
    node.params["weights"] = weights.reshape(node.params["weights"].shape)
    return graph


def plant_weight(monkeypatch, model, layer):
    graph, load = with_wrong_weight(model, layer), Device.load
    monkeypatch.setattr(Device, "load", lambda self, i: load(self, compile_graph(graph, i.target)))


def failures_of(cli, *arguments):
    result = cli(*arguments, "--json")
    assert result.exit_code == 1
    return json.loads(result.stdout)["failures"]


def assert_reruns(cli, failure):
    assert failures_of(cli, *shlex.split(failure["rerun"])[1:]) == [failure]


@pytest.mark.parametrize("layer", ["first", "second", "scores"])
@pytest.mark.parametrize("inputs", [("--seed", 7), ("--data", "x.npy")])
def test_a_wrong_weight(cli, files, model, monkeypatch, layer, inputs):
    plant_weight(monkeypatch, model, layer)
    (failure,) = failures_of(cli, "verify", "m.edl", *inputs)
    assert (failure["name"], failure["element"][-1]) == (layer, 3)
    assert failure["actual"] != failure["expected"]
    assert_reruns(cli, failure)
    text = cli("verify", "m.edl", *inputs).stdout
    assert f"{failure['element']} is {failure['actual']}, expected {failure['expected']}" in text
    assert failure["rerun"] in text


def test_a_wrong_weight_against_stored_vectors(cli, files, model):
    cli("vectors", "m.edl", "-o", "v.edl")
    Model(with_wrong_weight(model, "second")).save("wrong.edl")
    (failure,) = failures_of(cli, "verify", "wrong.edl", "--vectors", "v.edl")
    assert failure["name"] == "second"
    assert_reruns(cli, failure)


def test_junit_names_the_layer_as_harmless_text(cli, files, make_model, monkeypatch):
    name = "<b>\x1b[2J&"
    model = make_model(name=name)
    model.save("m.edl")
    plant_weight(monkeypatch, model, name)
    result = cli("verify", "m.edl", "--junit", "r.xml")
    suite = ElementTree.parse("r.xml").find("testsuite")
    outcomes = {test.get("name"): test.find("failure") is None for test in suite.iter("testcase")}
    assert outcomes == {"first": True, "<b>\\x1b[2J&": False, "leaks": True}
    assert (result.exit_code, suite.get("tests"), suite.get("failures")) == (1, "3", "1")
    assert "\x1b" not in result.stdout


def test_an_output_that_does_not_last(native, model, monkeypatch):
    outputs = Device.outputs
    monkeypatch.setattr(Device, "outputs", lambda self: [~y for y in outputs(self)])
    assert [failure.name for failure in edgedl.verify(native, model).failures] == ["output y"]


def test_a_wrong_digest_fails_even_if_the_data_is_then_right(native, monkeypatch):
    digest = Device.digest
    monkeypatch.setattr(Device, "digest", lambda self, name: digest(self, name)._replace(crc=1))
    assert "erratic" in edgedl.verify(native, only="flatten").failures[0].problem


@pytest.mark.parametrize(
    ("only", "fault", "problem"),
    [
        ("reverse", lambda call, *_, **kw: call("flatten", inputs=["a"]), "the shape is"),
        ("set_exponent", lambda call, op, **kw: call(op, ["a"], exponent=99), "exponent is 99"),
        ("get_size", lambda call, *a, **kw: call(*a, **kw)._replace(values=[-1]), "is -1"),
        ("print_all", lambda call, *a, **kw: call(*a, **kw)._replace(text="?"), "text is '?'"),
        ("reshape", lambda call, *_, **kw: call("flatten", inputs=["a"]), "must be refused"),
        ("flatten", lambda call, *_, **kw: call("nothing"), "the device refused"),
    ],
)
def test_a_wrong_answer_to_a_call(native, monkeypatch, only, fault, problem):
    call = native.call
    monkeypatch.setattr(native, "call", lambda *a, **kw: fault(call, *a, **kw))
    report = edgedl.verify(native, only=only)
    assert any(problem in failure.problem for failure in report.failures)


WRONG_SOFTMAX = """
#undef softmax_kernel
namespace edgedl::detail {
static const char* run_wrongly(const Layer& layer) {
  const char* problem = right_kernel.run(layer);
  static_cast<uint8_t*>(layer.output().data)[0] ^= 1;
  return problem;
}
extern const Kernel softmax_kernel{right_kernel.check, run_wrongly};
}
"""
WRONG_METHODS = {
    't.reverse(call.integers("axis"))': "t.reverse({})",
    "t.flatten()": "(new Tensor<int16_t>(Tensor<int16_t>::zeros({3, 5})), t.flatten())",
}


@pytest.fixture(scope="module")
def faulty_firmware(needs_emu, tmp_path_factory):
    """Its softmax flips a bit, reverse ignores its axes, and flatten leaks."""
    firmware = tmp_path_factory.mktemp("faulty") / "firmware"
    shutil.copytree(FIRMWARE, firmware, ignore=shutil.ignore_patterns(".*"))
    kernel, app = firmware / "src/kernels/softmax.cpp", firmware / "app/operators.cpp"
    kernel.write_text(f"#define softmax_kernel right_kernel\n{kernel.read_text()}{WRONG_SOFTMAX}")
    for right, wrong in WRONG_METHODS.items():
        assert right in app.read_text()
        app.write_text(app.read_text().replace(right, wrong))
    return firmware


@pytest.fixture
def faulty_emu(faulty_firmware, monkeypatch):
    monkeypatch.setitem(EmuDevice.__init__.__kwdefaults__, "firmware", faulty_firmware)


def test_a_wrong_kernel_in_a_model(cli, files, faulty_emu):
    (failure,) = failures_of(cli, "verify", "m.edl", "--device", "emu")
    assert (failure["name"], failure["element"]) == ("chances", [0, 0])
    assert failure["actual"] == failure["expected"] ^ 1
    assert_reruns(cli, failure)


@pytest.mark.slow
def test_a_wrong_kernel_a_wrong_method_and_a_leak_in_the_suite(cli, faulty_emu):
    *wrong, leak = failures_of(cli, "verify", "--device", "emu")
    assert {f["name"].rsplit("/", 2)[0] for f in wrong} == {"tensor/reverse", "op/softmax"}
    assert_reruns(cli, wrong[0])
    assert leak["name"] == "leaks"
    assert "tensor int16 (3, 5), 30 bytes" in leak["problem"]
    assert "leaked by tensor/flatten" in leak["problem"]
