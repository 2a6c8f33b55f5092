"""Runs cases on a device, and looks for what they leave alive."""

from collections.abc import Callable
from itertools import groupby

from edgedl.core.targets import Target
from edgedl.devices import Device, OutOfMemory
from edgedl.errors import DeviceError
from edgedl.verifier.cases import Case, MethodCase, group_of
from edgedl.verifier.check_graph import GraphCheck
from edgedl.verifier.check_method import check_method
from edgedl.verifier.compare import Mismatch
from edgedl.verifier.plan import Plan
from edgedl.verifier.report import Failure, Verification
from edgedl.verifier.trials import Trials, shortened, skew_of, streamed

_LEAKS = "leaks"


def run_plan(
    device: Device,
    plan: Plan,
    target: Target | None = None,
    progress: Callable[[str], None] = lambda name: None,
) -> Verification:
    """Images are packed for `target`, or else as the device asks. `progress` hears each group."""
    device.use_plugins(plan.plugins)
    device.reset()
    greeting, bytes_before = device.greeting, device.bytes_moved
    report = Verification(device.name, greeting.chip, device.is_board, seed=plan.seed)
    report.options, report.notes = dict(plan.options), list(plan.notes)
    if target and target.name != greeting.target.name:
        report.note(f"Images were packed for the {target.name}, but ran on {device.name}.")
    target = target or greeting.target
    groups, trials = [], Trials(target)
    for group, cases in groupby(plan.cases, lambda case: group_of(case.name)):
        progress(group)
        groups.append(group)
        device.sweep()  # so that a leak's age tells which group left it
        for case in cases:
            _run_case(device, target, trials, case, report, plan.layer)
    for kernel in device.replaced_kernels:
        report.note(
            f"The kernel {kernel} differed from its twin in C++ at start-up, so the twin"
            " ran instead. That costs speed, and changes no result. Please report it."
        )
    if report.checks:
        _check_leaks(device, groups, report)
    report.bytes_moved = device.bytes_moved - bytes_before
    return report


def _run_case(
    device: Device,
    target: Target,
    trials: Trials,
    case: Case,
    report: Verification,
    layer: str | None,
) -> None:
    try:
        if isinstance(case, MethodCase):
            report.tally[case.name] += 1
            check_method(device, case)
        elif case.is_model:
            GraphCheck(device, target, case, report, layer).run()
        else:
            sent = case if (skew := skew_of(case)) else shortened(case)
            for call in trials.calls(case):
                GraphCheck(device, target, sent, report, call=call, skew=skew).run()
            if stream := streamed(case):
                GraphCheck(device, target, stream, report).run()
    except (Mismatch, OutOfMemory) as error:
        # The suite's cases are small, so a heap too full for one is the device's fault.
        failure = error.failure if isinstance(error, Mismatch) else Failure("", str(error))
        failure.name = failure.name or case.name
        report.tally.setdefault(failure.name, 1)
        if isinstance(case, MethodCase) or not case.is_model:
            failure.rerun = {"--only": case.name}
        elif failure.sample is not None:
            failure.rerun = {"--samples": failure.sample + 1}
        report.failures.append(failure)
    except DeviceError as error:
        raise DeviceError(f"while checking {case.name}: {error}") from error


def _check_leaks(device: Device, groups: list[str], report: Verification) -> None:
    """A reset frees all that the app itself holds, so whatever outlives it was lost."""
    device.reset()
    report.tally[_LEAKS] += 1
    leaks = device.alive().alive
    if leaks:
        first = max(leaks, key=lambda leak: leak.age)
        when = f"by {groups[-1 - first.age]}" if first.age < len(groups) else "before this run"
        total = f"{len(leaks):,} in all, with {sum(leak.bytes for leak in leaks):,} bytes"
        problem = f"{first}, was leaked {when} ({total})"
        report.failures.append(Failure(_LEAKS, problem))
