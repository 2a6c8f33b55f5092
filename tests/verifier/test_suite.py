import json
from collections import defaultdict

import pytest

import edgedl
from edgedl.compiler import compile_graph
from edgedl.compiler.fitting import Fitting
from edgedl.compiler.kernels import offers
from edgedl.compiler.kernels.offer import Hints
from edgedl.compiler.kernels.scalar.sparse import Paired
from edgedl.core.targets import CHIPS, DEFAULT_CHIP
from edgedl.ops import all_operators
from edgedl.support.sources import kernels_for
from edgedl.verifier.cases import GraphCase, MethodCase
from edgedl.verifier.plan import Plan
from edgedl.verifier.report import Verification
from edgedl.verifier.session import run_plan
from edgedl.verifier.suite import operator_cases, suite
from edgedl.verifier.trials import Trials, skew_of, streamed

UNUSED = {"xtensa": ("conv_tile", "conv_paired", "conv_paired_spread", "conv_depthwise_3x3_wide")}
SERIAL_BUDGET = 30 * 115200 // 10  # 30 s of bytes, with a start and a stop bit each
DTYPES = {"uint8", "int8", "int16", "int32", "float32"}


@pytest.fixture(scope="module")
def cases():
    return suite(0)


def test_the_suite_passes_within_the_serial_budget(cli):
    result = cli("verify", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["failures"]) == (0, [])
    assert (report["passed"], report["device"], report["seed"]) == (True, "native", 0)
    assert report["checks"] > 500
    assert report["bytes_moved"] < SERIAL_BUDGET
    assert "No board was checked" in report["verdict"]


def test_so_does_the_target_with_the_most_kernels(native, cases):
    report = run_plan(native, Plan(cases), CHIPS["esp32s3"])
    assert report.passed, str(report)
    assert report.bytes_moved < SERIAL_BUDGET


def test_some_inputs_are_unaligned_and_a_window_slides(cases):
    graphs = [case for case in cases if isinstance(case, GraphCase)]
    skewed = [case.graph for case in graphs if skew_of(case)]
    assert {"conv", "add", "table", "max_pool", "reduce_mean"} <= {g.nodes[0].op for g in skewed}
    for graph in skewed[::20]:
        schedule = Fitting(graph, DEFAULT_CHIP, {}, 1).best()[0].schedule
        assert all(
            schedule.places[p.value][1] % 16 for p in graph.inputs if p.value != schedule.frame
        )
    graph = next(filter(None, map(streamed, graphs))).graph
    schedule = Fitting(graph, DEFAULT_CHIP, {}, 0).best()[0].schedule
    assert schedule.states.motion(graph.states[0].input).period == 4


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_other_seeds_pass_on_emu(needs_emu, seed):
    with edgedl.connect("emu") as device:
        report = edgedl.verify(device, seed=seed)
    assert report.passed, str(report)


def test_every_method_is_called_in_every_type(cases, native):
    dtypes = defaultdict(set)
    for case in cases:
        if isinstance(case, MethodCase) and not case.expected.refused:
            dtypes[case.method].add(case.name.split("/")[2])
    assert set(dtypes) == set(native.operators())
    assert (dtypes.pop("quantize"), dtypes.pop("requantize")) == ({"float32"}, DTYPES - {"float32"})
    assert all(seen == DTYPES for seen in dtypes.values())


def test_it_has_every_rank_and_calls_that_must_fail(cases):
    calls = [case for case in cases if isinstance(case, MethodCase)]
    for method in ("transpose", "reverse", "slice", "set_value_tensor"):
        own = [case for case in calls if case.method == method]
        assert {case.inputs[0].array.ndim for case in own} == {1, 2, 3, 4, 5}
        assert any(case.expected.refused for case in own)


def test_every_operator_has_cases(cases):
    graphs = [case.graph for case in cases if isinstance(case, GraphCase)]
    assert {graph.nodes[0].op for graph in graphs} == set(all_operators())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("chip", ["esp32c3", "esp32", "esp32s3"])
def test_every_kernel_and_variant_that_is_offered_runs(chip, seed):
    target, graphs = CHIPS[chip], list(operator_cases(seed))
    trials, offered, tried = Trials(target), set(), set()
    for case in graphs:
        calls = list(filter(None, trials.calls(case)))
        tried |= {call.kernel for call in calls}
        found = offers(case.graph.layer(case.graph.nodes[0]), Hints(target)) if calls else []
        for offer in found:
            call, variant = offer.call(), (offer.kernel, *map(vars(offer).get, ("lanes", "pixels")))
            offered.add(variant)
            if any((c.kernel, [*c.params]) == (call.kernel, [*call.params]) for c in calls):
                tried.add(variant)
    assert offered <= tried
    # Xtensa has too few registers for some, and only plugins reach `custom`.
    assert set(kernels_for(target.features)) - tried <= {"custom", *UNUSED.get(target.isa, ())}


def test_a_fault_in_an_offer_that_is_not_the_cheapest_is_found(native, monkeypatch):
    weights = Paired.weights
    monkeypatch.setattr(Paired, "cost", lambda self, target: float("inf"))
    monkeypatch.setattr(Paired, "weights", lambda self: weights(self) ^ (self.lanes == 8))
    report = edgedl.verify(native, only="op/conv")
    assert "the conv_paired_small kernel" in report.failures[0].problem
    assert not edgedl.verify(native, only=report.failures[0].name).passed


def test_the_seed_decides_the_cases(cases):
    def images(drawn):
        return [compile_graph(c.graph, DEFAULT_CHIP).data for c in drawn if "op/dense" in c.name]

    assert images(cases) == images(suite(0)) != images(suite(1))


def test_only_picks_cases_by_whole_parts_of_their_names(native):
    names = set(edgedl.verify(native, only="tensor/transpose").tally) - {"leaks"}
    assert names
    assert all(name.startswith("tensor/transpose/") for name in names)
    with pytest.raises(edgedl.Error, match=r"no case is named 'transp'.*tensor/transpose"):
        edgedl.verify(native, only="transp")


def test_zero_checks_is_no_pass():
    report = Verification("native", "host", is_board=False)
    assert not report.passed
    assert "nothing was compared" in str(report)


def test_only_a_board_is_called_a_board():
    report = Verification("COM3", "esp32c3", is_board=True)
    report.tally["case"] += 1
    assert str(report) == "PASS on COM3: 1 checks. The board is an esp32c3."
