"""A graph as a JSON record and named arrays. docs/formats.md describes the format."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from edgedl.files import container
from edgedl.files.disk import PathLike
from edgedl.graph import Graph, Node, Port, Statistics, TensorType
from edgedl.numerics import Array

_ARRAY_GROUPS = ("constants", "scales", "examples")


def save(path: PathLike, graph: Graph) -> None:
    container.save(path, "model", *encode(graph))


def encode(graph: Graph, prefix: str = "") -> tuple[dict[str, Any], dict[str, Array]]:
    """The record names each array by a key that starts with `prefix`."""
    arrays: dict[str, Array] = {}

    def keys_of(group: str, members: Mapping[str, Array]) -> dict[str, str]:
        keys = {name: f"{prefix}{group}/{name}" for name in members}
        arrays.update({keys[name]: array for name, array in members.items()})
        return keys

    record = {
        "rounding": graph.rounding,
        "inputs": [asdict(port) for port in graph.inputs],
        "outputs": [asdict(port) for port in graph.outputs],
        "values": {name: asdict(kind) for name, kind in graph.types.items()},
        "nodes": [
            {
                "op": node.op,
                "name": node.name,
                "inputs": node.inputs,
                "outputs": node.outputs,
                "attrs": node.attrs,
                "params": keys_of(f"nodes/{index}", node.params),
            }
            for index, node in enumerate(graph.nodes)
        ],
        "statistics": {name: asdict(seen) for name, seen in graph.statistics.items()},
        **{group: keys_of(group, getattr(graph, group)) for group in _ARRAY_GROUPS},
    }
    return record, arrays


def decode(record: Mapping[str, Any], arrays: Mapping[str, Array]) -> Graph:
    """The graph as it was stored. `validation.check_graph` says whether it makes sense."""

    def arrays_of(keys: Mapping[str, str]) -> dict[str, Array]:
        return {name: arrays[key] for name, key in keys.items()}

    return Graph(
        inputs=[Port(**_with_tuples(port)) for port in record["inputs"]],
        outputs=[Port(**_with_tuples(port)) for port in record["outputs"]],
        nodes=[Node(**{**node, "params": arrays_of(node["params"])}) for node in record["nodes"]],
        types={name: TensorType(**_with_tuples(kind)) for name, kind in record["values"].items()},
        rounding=record["rounding"],
        statistics={
            name: Statistics(**{key: float(number) for key, number in seen.items()})
            for name, seen in record["statistics"].items()
        },
        constants=arrays_of(record["constants"]),
        scales=arrays_of(record["scales"]),
        examples=arrays_of(record["examples"]),
    )


def _with_tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(item) if isinstance(item, list) else item for key, item in fields.items()}
