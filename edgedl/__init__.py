"""Quantized inference for ESP32 chips, verified bit for bit against the PC."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from edgedl.errors import AccuracyWarning, DeviceError, Error, InputError

if TYPE_CHECKING:
    from edgedl.core.tensor import Tensor, dequantize, quantize, requantize
    from edgedl.devices import connect
    from edgedl.model import Model
    from edgedl.verifier import verify
    from edgedl.workflow import features, load, quantize_model, read_data

__version__ = "0.1.0"
__all__ = [
    "AccuracyWarning",
    "DeviceError",
    "Error",
    "InputError",
    "Model",
    "Tensor",
    "connect",
    "dequantize",
    "features",
    "load",
    "quantize",
    "quantize_model",
    "read_data",
    "requantize",
    "verify",
]

# Imported on first use, so that `edgedl --help` does not wait for NumPy and ONNX.
_HOMES = {
    "Model": "model",
    "Tensor": "core.tensor",
    "connect": "devices",
    "dequantize": "core.tensor",
    "features": "workflow",
    "load": "workflow",
    "quantize": "core.tensor",
    "quantize_model": "workflow",
    "read_data": "workflow",
    "requantize": "core.tensor",
    "verify": "verifier",
}
_PUBLIC_MODULES = ("debug", "testing")
# Python that starts in a clone finds the source before an installed copy.
_IS_BUILT = find_spec("edgedl._runtime") is not None


def __getattr__(name: str) -> object:
    if name in (*_PUBLIC_MODULES, *_HOMES) and not _IS_BUILT:
        raise ImportError(
            f"{__path__[0]} is edgedl's source, without its compiled parts: "
            "start Python in another folder, or install with pip install -e ."
        )
    if name in _PUBLIC_MODULES:
        return import_module(f"edgedl.{name}")
    if name in _HOMES:
        return getattr(import_module(f"edgedl.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'edgedl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_MODULES]
