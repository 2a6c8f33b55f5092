"""Assignment to a slice, and nodes out of order."""

import numpy as np
import pytest

from edgedl import InputError
from edgedl.importers import import_float


def assigned(net, x, shape, index, updates, **attrs):
    """`x[index] = updates`, as PyTorch exports it."""
    coordinates = np.moveaxis(np.indices(shape), 0, -1)[index]
    return net.ScatterND(x, np.ascontiguousarray(coordinates), updates, **attrs)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max"])
@pytest.mark.parametrize(
    "index",
    [
        np.s_[:, :, 2:5],
        np.s_[:, 1:3, :4],
        np.s_[:, ::-1, ::2],
        np.s_[:, 2],
        np.s_[:, [3, 0, 1]],
        np.s_[:, [0, 3], [7, 1]],
        np.s_[:],
    ],
    ids=str,
)
def test_any_fixed_places_can_be_assigned(net, index, reduction):
    net.opset, shape = 18, (1, 4, 20)
    updates = net.input(*np.empty(shape)[index].shape)
    net.check(assigned(net, net.input(*shape), shape, index, updates, reduction=reduction))


def test_assignments_in_a_row_become_one_join_of_what_was_computed(net):
    shape = (1, 5, 6)
    y = net.input(*shape)
    for start, end, function in ((0, 2, net.Sigmoid), (2, 4, net.Exp)):
        part = function(net.Slice(y, [start], [end], [2]))
        y = assigned(net, y, shape, np.s_[:, :, start:end], part)
    assert sorted(net.layers(y).split()) == ["concat", "exp", "sigmoid", "slice", "slice", "slice"]


def test_either_side_may_be_constant(net):
    shape = (1, 6)
    y = assigned(net, np.zeros(shape, np.float32), shape, np.s_[:, 1:4], net.input(1, 3))
    assert net.layers(assigned(net, y, shape, np.s_[:, 5:], net.random(1, 1))) == "concat"


def test_the_last_of_two_updates_wins(net):
    net.check(net.ScatterND(net.input(4, 2), [[1], [3], [1]], net.input(3, 2)))


def test_nodes_may_come_in_any_order(net):
    x = net.conv(net.input(1, 2, 5, 5), 2, 3)
    y = net.Add(net.Sigmoid(x), net.conv(net.Relu(x), 3, 3))
    net.nodes.reverse()
    net.check(y)


def test_nodes_in_a_circle_are_named(net):
    y = net.Relu(net.Add(net.input(1, 2), "relu1:0"))
    with pytest.raises(InputError, match=r"add0.* in a circle"):
        import_float(net.save(y))
