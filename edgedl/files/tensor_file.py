"""One tensor in an `.edl` file."""

from edgedl.core.tensor import Tensor
from edgedl.files import container
from edgedl.files.disk import PathLike


def save(path: PathLike, tensor: Tensor) -> None:
    container.save(path, "tensor", {"exponent": tensor.exponent}, {"elements": tensor.numpy()})


def load(path: PathLike) -> Tensor:
    content = container.load(path, "tensor")
    with container.reading(path):
        return Tensor(content.arrays["elements"], content.record["exponent"])
