"""`edgedl check` as an assertion."""

from numpy.typing import ArrayLike

from edgedl.core.comparison import Operand, compare
from edgedl.core.elements import as_array
from edgedl.core.tensor import Tensor

__all__ = ["assert_close"]


def assert_close(
    actual: ArrayLike, expected: ArrayLike, *, bias: float = 0, atol: float = 0, rtol: float = 0
) -> None:
    """Raises AssertionError, with the first mismatches, unless the two are equal.

    Real values may be `bias` stored steps + `atol` + `rtol` * |expected| apart. Shapes must be
    equal, and so must exponents, unless `atol` or `rtol` is given. Beside a `Tensor`, an array of
    integers counts as stored values, and one of floats as real values.
    """
    __tracebackhide__ = True  # pytest shows the caller's line
    result = compare(_operand(actual), _operand(expected), bias, atol, rtol)
    if not result.passed:
        raise AssertionError(str(result))


def _operand(values: ArrayLike) -> Operand:
    if isinstance(values, Tensor):
        return Operand.of_tensor(values)
    return Operand.of_array(as_array(values))
