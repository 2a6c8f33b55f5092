"""Chooses each layer's kernel: the cheapest that the target's families offer."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from edgedl.compiler.costs import portable_work, price
from edgedl.compiler.kernels import avx2, esp32, esp32s3, scalar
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
    ("mac16", esp32.offers),
    ("pie", esp32s3.offers),
]


def offers(layer: Layer, hints: Hints) -> list[Offer]:
    """Every fast way to compute the layer."""
    features = {ANY, *hints.target.features}
    return [o for needs, family in _FAMILIES if needs in features for o in family(layer, hints)]


def best_calls(parts: Sequence[Layer], hints: Hints) -> list[Call | None]:
    """The quickest offer of those that waste little flash, or else the operator's own call.

    All parts of a layer take the same one, so that the image holds their weights once.
    """
    portable = [operator_of(part.node).lower(part) for part in parts]  # which refuses a faulty one
    by_part = [_by_loop(offers(part, hints) if portable[0] else []) for part in parts]
    if not (shared := [key for key in by_part[0] if all(key in found for found in by_part)]):
        return [_priced(call, part, hints) for call, part in zip(portable, parts, strict=True)]
    best = min(shared, key=lambda key: _rank([found[key] for found in by_part], hints))
    return [replace(found[best].call(), cost=found[best].cost(hints.target)) for found in by_part]


def instructions(layer: Layer, hints: Hints) -> float:
    """An estimate for the layer's best kernel, without packing anything for it."""
    if found := offers(layer, hints):
        return min(found, key=lambda offer: _rank([offer], hints)).cost(hints.target)
    call = _priced(operator_of(layer.node).lower(layer), layer, hints)
    return call.cost if call else 0


def _rank(alike: Sequence[Offer], hints: Hints) -> tuple[int, float]:
    """Of one loop's offers for the parts of a layer. The lowest is the best."""
    is_new = alike[0].kernel not in hints.linked
    cost = sum(offer.cost(hints.target) for offer in alike) + is_new * _NEW_KERNEL_COST
    return min(offer.excess_bytes() for offer in alike), cost


def _priced(call: Call | None, layer: Layer, hints: Hints) -> Call | None:
    return call and replace(call, cost=price(portable_work(layer, call.kernel), hints.target))


def _by_loop(found: Iterable[Offer]) -> dict[Hashable, Offer]:
    seen, keyed = Counter[Hashable](), dict[Hashable, Offer]()
    for offer in found:
        loop = offer.kernel, offer.variant
        seen[loop] += 1
        keyed[loop, seen[loop]] = offer
    return keyed
