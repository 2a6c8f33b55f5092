"""Carries batches between the user's layout and the chip's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.columns import frame_names, in_order
from edgedl.core.graph import Graph, Port, Shape
from edgedl.core.numerics import Array, dequantize_values, quantize_values
from edgedl.core.sound import microphone_of, require_samples
from edgedl.errors import InputError, require

Data = ArrayLike | Mapping[str, ArrayLike]


def by_name(ports: Sequence[Port], data: object) -> dict[str, object]:
    """One entry for each input, from a single array or a mapping."""
    names = [port.name for port in ports]
    if not isinstance(data, Mapping):
        if len(names) != 1:
            raise InputError(f"the model has the inputs {names}: give an array for each, by name")
        return {names[0]: data}
    if len(names) == 1 and names[0] not in data and "x" in data:  # an .npz file of x and y
        return {names[0]: data["x"]}
    if set(data) != set(names):
        raise InputError(f"the model has the inputs {names}, but the data has {list(data)}")
    return {name: data[name] for name in names}


def named_by_frames(ports: Sequence[Port], data: object) -> list[Port]:
    """The ports, with the columns' names of those whose data is a data frame."""
    given = {} if data is None else by_name(ports, data)
    return [replace(port, columns=frame_names(given.get(port.name))) for port in ports]


def sample_shape(port: Port) -> Shape:
    """The port's shape without the leading 1 that stands for the batch."""
    return port.shape[1:] if port.shape[:1] == (1,) else port.shape


def as_samples(port: Port, data: object) -> Array:
    """The data with the shape (samples, *port.shape)."""
    data = in_order(data, port.columns)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"the data for '{port.name}' is not an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"the data for '{port.name}' holds {array.dtype}, not real numbers")
    if microphone := microphone_of(port):
        require_samples(array, f"'{port.name}'")
        if array.ndim == 1:
            size, left = microphone.samples, array.size % microphone.samples
            require(not left, f"'{port.name}' takes {size} samples a run, so {left} are left over")
            array = array.reshape(-1, size)
    sample = sample_shape(port)
    if array.shape != sample and array.shape[1:] not in (sample, port.shape):
        raise InputError(_describe_wrong_shape(port, array.shape))
    if array.size == 0:
        raise InputError(f"the data for '{port.name}' is empty")
    if port.stage and port.stage["kind"] == "camera" and array.dtype != np.uint8:
        are_bytes = np.all((array >= 0) & (array <= 255) & (array == np.floor(array)))
        require(are_bytes, f"'{port.name}' takes a frame's bytes: whole numbers from 0 to 255")
    return array.reshape(-1, *port.shape)


def _describe_wrong_shape(port: Port, given: Shape) -> str:
    sample = sample_shape(port)
    wanted = f"({', '.join(['N', *map(str, sample)])})"
    message = f"the input '{port.name}' takes the shape {wanted}, but the data has {given}"
    single = len(given) == len(sample)
    axes = list(range(0 if single else 1, len(given)))
    for moved in (axes[-1:] + axes[:-1], axes[1:] + axes[:1]):
        if tuple(given[axis] for axis in moved) == sample:
            order = tuple(moved if single else [0, *moved])
            return f"{message}: its channels are on the wrong axis, so use x.transpose{order}"
    if [size for size in given[1:] if size != 1] == [size for size in sample if size != 1]:
        return f"{message}: use x.reshape{(-1, *sample)}"
    return message


def to_chip(graph: Graph, data: object) -> dict[str, Array]:
    """The user's data by value name, shaped (samples, *chip shape). Elements are untouched."""
    batches = {}
    for port, array in zip(graph.inputs, by_name(graph.inputs, data).values(), strict=True):
        batches[port.value] = in_chip_layout(graph, port, as_samples(port, array))
    if len(batches) > 1 and len({len(batch) for batch in batches.values()}) > 1:
        counts = {port.name: len(batches[port.value]) for port in graph.inputs}
        raise InputError(f"the inputs have different numbers of samples: {counts}")
    return batches


def in_chip_layout(graph: Graph, port: Port, samples: Array) -> Array:
    """Takes the shape (samples, *port.shape)."""
    if port.perm:
        samples = samples.transpose(0, *(axis + 1 for axis in port.perm))
    return samples.reshape(-1, *graph.types[port.value].shape)


def to_stored(graph: Graph, data: object) -> dict[str, Array]:
    """The user's real data as the chip stores it."""
    batches, kinds = to_chip(graph, data), graph.types
    refuse_nan(graph, batches)
    return {
        name: quantize_values(batch, kinds[name].dtype, kinds[name].exponent, graph.rounding)
        for name, batch in in_model_units(graph, batches).items()
    }


def normalised(ports: Sequence[Port], batches: Mapping[str, Array]) -> dict[str, Array]:
    """Raw batches from `to_chip`, as the source model takes them."""
    result = dict(batches)
    for port in ports:
        if port.std:
            mean, std = (np.array(numbers, np.float32) for numbers in (port.mean, port.std))
            result[port.value] = (batches[port.value] - mean) / std
    return result


def in_model_units(graph: Graph, batches: Mapping[str, Array]) -> dict[str, Array]:
    """Real batches from `to_chip`, with the scale and offset of each input taken off."""
    return {**batches, **{p.value: without_units(p, batches[p.value]) for p in graph.inputs}}


def without_units(port: Port, batch: Array) -> Array:
    """The inverse of `in_real_units`."""
    if not port.scale:
        return batch
    scale, offset = _features(port, batch)
    with np.errstate(over="ignore"):
        return (batch.astype(np.float32) - offset) / scale


def in_real_units(port: Port, batch: Array) -> Array:
    """A float32 batch of the port's value, in the chip's layout, with its scale and offset."""
    if not port.scale:
        return batch
    scale, offset = _features(port, batch)
    return batch * scale + offset


def _features(port: Port, batch: Array) -> Array:
    """The scale and the offset, shaped to broadcast. ports.hpp is the other side."""
    assert port.feature_axis is not None
    later_axes = batch.ndim - 2 - port.feature_axis
    return np.array([port.scale, port.offset], np.float32).reshape(2, -1, *[1] * later_axes)


def refuse_nan(graph: Graph, batches: Mapping[str, Array]) -> None:
    for port in graph.inputs:
        if len(found := np.argwhere(np.isnan(batches[port.value]))):
            raise InputError(f"sample {found[0, 0]} of the data for '{port.name}' holds NaN")


def from_chip(port: Port, batch: Array) -> Array:
    """A batch of the port's value in the source model's layout, joined along the first axis."""
    if port.perm:
        batch = batch.reshape(-1, *(port.shape[axis] for axis in port.perm))
        batch = batch.transpose(0, *(np.argsort(port.perm) + 1))
    return np.ascontiguousarray(batch).reshape(-1, *port.shape[1:])


def to_real(graph: Graph, port: Port, stored: Array) -> Array:
    """A batch of an output, in the chip's layout, as float32. Indices stay integers."""
    kind = graph.types[port.value]
    if kind.is_integer:
        return stored
    return in_real_units(port, dequantize_values(stored, kind.exponent))
