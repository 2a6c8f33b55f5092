import numpy as np
import pytest

from edgedl.compiler.planner import ALIGNMENT, Buffer, aligned, clashes, plan


def arena(buffers):
    return max(offset + buffer.size for offset, buffer in zip(plan(buffers), buffers, strict=True))


def chain(sizes, lead=None):
    """Each buffer is computed from the one before it."""
    return [
        Buffer(
            "", size, max(step - 1, 0), step, {step - 1: lead} if step and lead is not None else {}
        )
        for step, size in enumerate(sizes)
    ]


def draw_buffers(rng, count):
    buffers = []
    for index in range(count):
        first = index // 2
        dying = [other for other, buffer in enumerate(buffers) if buffer.last == first]
        leads = {other: ALIGNMENT * int(rng.integers(8)) for other in dying if rng.random() < 0.5}
        last = first + int(rng.choice([0, 1, 1, 1, 2, 9]))
        buffers.append(Buffer("", int(rng.integers(1, 500)), first, last, leads))
    return buffers


def test_a_chain_needs_its_largest_pair():
    assert arena(chain([320, 160, 480, 320, 160, 640])) == 800


def test_a_chain_in_place_needs_its_largest_buffer():
    assert arena(chain([320, 160, 480, 320], lead=0)) == 480


def test_leads_add_up_only_until_there_is_room_to_move():
    assert arena(chain([800] * 4, lead=32)) == 800 + 3 * 32
    assert arena(chain([800] * 200, lead=32)) <= 2 * 800


def test_the_checker_finds_what_the_rules_forbid():
    buffers = [Buffer("a", 64, 0, 1), Buffer("b", 64, 1, 2, {0: 16}), Buffer("c", 64, 2, 2)]
    assert clashes(buffers, [16, 0, 64]) == []
    assert clashes(buffers, [64, 0, 64]) == []
    assert clashes(buffers, [32, 0, 64]) == [(0, 1)]
    assert clashes(buffers, [0, 16, 80]) == [(0, 1)]
    assert clashes(buffers, [16, 0, 63]) == [(1, 2)]


@pytest.mark.parametrize("seed", range(30))
def test_no_byte_has_two_owners(seed):
    buffers = draw_buffers(np.random.default_rng(seed), 40)
    offsets = plan(buffers)
    assert min(offsets) == 0 and all(offset % ALIGNMENT == 0 for offset in offsets)
    crowds = []
    for step in range(max(buffer.last for buffer in buffers) + 1):
        live = [i for i, buffer in enumerate(buffers) if buffer.first <= step <= buffer.last]
        crowds.append(sum(aligned(buffers[i].size) for i in live))
        owners = {}
        for index in live:
            for byte in range(offsets[index], offsets[index] + buffers[index].size):
                for other in owners.setdefault(byte, []):
                    assert buffers[index].overlaps.get(other) == offsets[other] - offsets[index]
                owners[byte].append(index)
    assert arena(buffers) <= 1.2 * max(crowds)
