"""Divides a model's results into the parts that are judged apart, and finds each one's signal."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.conversion import Concat
from edgedl.ops.reference import Batches

_MANY_COLUMNS = 32  # the worst of more is bad luck, so those of like size are judged together
_FEWEST_DRAWS = 12  # from each of many columns: with fewer, their sizes differ by chance
_WEAK_BY_CHANCE = 0.01  # the share of many columns that join the next weakest
_STRAY_SIZES = 3  # steps of _LIKE_VARIANCES below that share
_LIVELY_SHARE = 0.25  # of the samples
_LIKE_VARIANCES = 16  # as a ratio
_UNLIKE_VARIANCES = 100**2
_FEWEST_FIRINGS = 4
_LEAST_PROBABILITY_SIGNAL = 0.01**2  # nobody acts on smaller changes
_CLOSE_RECONSTRUCTION = 0.5  # of the variance within a sample
_FLOAT32_NOISE = 1e-12  # of an element's square


@dataclass(frozen=True)
class Columns:
    """The signal is how elements vary from sample to sample: a constant carries none."""

    part: Array  # for each element, the number of its part
    signal: Array  # for each part, its elements' mean variance
    names: list[str]  # for each part; empty if it is the whole

    @classmethod
    def of(
        cls, graph: Graph, value: str, batches: Batches, as_one: bool = False, strays: bool = False
    ) -> Columns:
        """From batches of the float graph's value and of its inputs.

        A stray is far weaker than many other columns. It may be dead or in a unit of its own, so it
        deserves a scale, but should not get a model refused. With `strays`, it is a part.
        """
        batch = batches[value]
        variance = batch.var(0, dtype=np.float64)
        variance[variance <= _FLOAT32_NOISE * np.square(batch[0], dtype=np.float64)] = 0
        for port in graph.inputs:
            variance = np.maximum(variance, _reconstruction_error(batches[port.value], batch))
        is_probability = probabilities(graph, value)
        column, by_column = _along_most_unlike_axis(variance)
        # Columns that rest, as ReLUs may, have little signal of their own: those that are weaker
        # than all lively ones join the weakest of these.
        moved = np.flatnonzero(by_column)
        group = np.arange(len(by_column))
        if len(moved):
            is_lively = _means(column, np.mean(batch > batch.min(0), 0))[moved] > _LIVELY_SHARE
            lively = moved[is_lively | (by_column[moved] >= np.median(by_column[moved]))]
            weakest = lively[by_column[lively].argmin()]
            joins = by_column < by_column[weakest]
            if len(moved) <= _MANY_COLUMNS:
                joins &= ~_in_smaller_unit(batch, column, by_column[weakest])
            group[joins] = weakest
        if len(moved) > _MANY_COLUMNS:
            sizes = np.log(by_column[group] / np.median(by_column[moved])) / np.log(_LIKE_VARIANCES)
            least = np.quantile(sizes, _WEAK_BY_CHANCE, method="lower")
            sizes = np.where(strays & (sizes < least - _STRAY_SIZES), sizes, sizes.clip(least))
            group = np.round(sizes - np.round(sizes.min())).astype(int)
            as_one |= len(batch) * variance.size < _FEWEST_DRAWS * len(by_column)
        # A stage reads all of a head alike, even the rows that only ever see a letterbox's border.
        as_one |= any(port.stage and port.value == value for port in graph.outputs)
        # So many columns at each step of a stream are a spectrum, whose weak bins matter less.
        group *= not (as_one or (graph.states and len(moved) > _MANY_COLUMNS))
        groups, part = np.unique(np.where(is_probability, -1, group[column]), return_inverse=True)
        part = part.reshape(variance.shape)
        signal = _means(part, variance)
        signal[signal == 0] = np.mean(np.square(batch, dtype=np.float64)) or 1
        signal[groups < 0] = signal[groups < 0].clip(min=_LEAST_PROBABILITY_SIGNAL)
        names = [_name(np.unique(column[part == index])) for index in range(len(groups))]
        return cls(part, signal, names if len(names) > 1 else [""])

    def noise(self, errors: Array) -> Array:
        """Each part's error power over its signal, for a batch of errors."""
        return _means(self.part, np.mean(np.square(errors, dtype=np.float64), 0)) / self.signal


def probabilities(graph: Graph, value: str) -> Array:
    """Which elements come straight from an operator such as Sigmoid or Softmax."""
    node, shape = graph.producer(value), graph.types[value].shape
    if node is None:
        return np.zeros(shape, bool)
    operator = operator_of(node)
    if isinstance(operator, Concat) or (operator.picks and len(node.inputs) == 1):
        masks = [probabilities(graph, name)[None].astype(np.float32) for name in node.inputs]
        return operator.real(node, masks)[0][0] > 0
    is_unsigned = operator.never_negative(node, [False] * len(node.inputs))
    return np.full(shape, is_unsigned and not operator.clamps and operator.bound(node, np.inf) == 1)


def _in_smaller_unit(batch: Array, column: Array, variance: float) -> Array:
    """Which columns rise so little, time after time, that they cannot share that variance."""
    rises = (batch - batch.min(0)).astype(np.float64)
    firings, power = (np.bincount(column.ravel(), x.sum(0).ravel()) for x in (rises > 0, rises**2))
    return (firings >= _FEWEST_FIRINGS) & (power * _UNLIKE_VARIANCES < firings * variance)


def _reconstruction_error(given: Array, result: Array) -> Array | float:
    """An autoencoder's result is read for how it differs from its input. For others, this is 0."""
    if given.shape != result.shape:
        return 0
    errors = np.mean(np.square(given - result, dtype=np.float64), 0)
    error = errors.mean()
    is_close = error < _CLOSE_RECONSTRUCTION * given.reshape(len(given), -1).var(1).mean()
    is_in_one_unit = error < _LIKE_VARIANCES * np.median(errors)
    if not (is_close and is_in_one_unit):
        return 0
    # A few features may still be in a smaller unit. A picture's blank border is not.
    is_lively = np.mean(given > given.min(0), 0) > _LIVELY_SHARE
    return np.where(is_lively, np.minimum(error, _LIKE_VARIANCES * errors), error)


def _along_most_unlike_axis(variance: Array) -> tuple[Array, Array]:
    """Each element's column, and each column's mean variance."""
    indices: Array = np.indices(variance.shape)
    means = [_means(index, variance) for index in indices]
    axis = int(np.argmin([row[row > 0].min(initial=np.inf) for row in means]))
    return indices[axis], means[axis]


def _means(groups: Array, values: Array) -> Array:
    return np.bincount(groups.ravel(), values.ravel()) / np.bincount(groups.ravel())


def _name(columns: Array) -> str:
    if len(columns) == 1:
        return f"column {columns[0]}"
    return f"{len(columns)} columns from {columns[0]} to {columns[-1]}"
