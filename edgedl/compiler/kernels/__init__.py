"""Chooses each layer's kernel: the cheapest that the target's families offer."""

from collections.abc import Callable, Iterable

from edgedl.compiler.kernels import avx2, esp32s3, scalar
from edgedl.compiler.kernels.offer import Hints, Offer
from edgedl.core.graph import Layer
from edgedl.ops import operator_of
from edgedl.ops.base import Call
from edgedl.support.sources import ANY

_NEW_KERNEL_COST = 10_000  # instructions that a kernel has to save to be worth its code

# Each with the feature that it needs. A family offers nothing for a layer that it does not know.
_FAMILIES: list[tuple[str, Callable[[Layer, Hints], Iterable[Offer]]]] = [
    (ANY, scalar.offers),
    ("avx2", avx2.offers),
    ("pie", esp32s3.offers),
]


def offers(layer: Layer, hints: Hints) -> list[Offer]:
    """Every fast way to compute the layer."""
    features = {ANY, *hints.target.features}
    return [o for needs, family in _FAMILIES if needs in features for o in family(layer, hints)]


def best_call(layer: Layer, hints: Hints) -> Call | None:
    """The quickest offer of those that waste little flash, or else the operator's own call."""

    def rank(offer: Offer) -> tuple[int, float]:
        is_new = offer.kernel not in hints.linked
        return offer.excess_bytes(), offer.cost() + is_new * _NEW_KERNEL_COST

    portable = operator_of(layer.node).lower(layer)  # which also refuses a faulty layer
    fast = offers(layer, hints) if portable else []
    return min(fast, key=rank).call() if fast else portable
