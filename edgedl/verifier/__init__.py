"""Proves that a device computes what the NumPy reference does. docs/verify.md describes it."""

from edgedl.core.batches import Data
from edgedl.devices import Device
from edgedl.files.disk import PathLike
from edgedl.model import Model, plugins_of
from edgedl.verifier.plan import make_plan
from edgedl.verifier.report import Verification
from edgedl.verifier.session import run_plan

__all__ = ["Verification", "verify"]


def verify(
    device: Device,
    model: Model | None = None,
    data: Data | None = None,
    *,
    samples: int | None = None,
    seed: int = 0,
    only: str | None = None,
    vectors: PathLike | None = None,
) -> Verification:
    """Checks each layer of the model, or without one, every tensor method and operator.

    A model gets the first `samples` (by default 8) of `data`, or inputs drawn from `seed`. `only`
    names a layer, or cases. `vectors` is a file to replay. The device's tensors are dropped.
    """
    plugins = plugins_of(model) if model else ()
    plan = make_plan(model, data, plugins, samples=samples, seed=seed, only=only, vectors=vectors)
    report = run_plan(device, plan)
    # Only the caller knows which files hold these.
    report.arguments = ["MODEL"] if model else []
    report.options["--data"] = None if data is None else "DATA"
    return report
