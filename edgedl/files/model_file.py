"""A graph as a JSON record and named arrays. docs/internals/formats.md describes the format."""

from collections.abc import Callable, Mapping
from typing import Any

from edgedl.core.graph import Graph, Node, Port, State, Statistics, TensorType
from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.files import container
from edgedl.files.disk import PathLike

Record = dict[str, Any]

# The keys are the format: a change here needs a new FORMAT_VERSION, and an upgrade below.
_ARRAY_GROUPS = ("constants", "scales", "examples")
_LISTS = ("inputs", "outputs", "states", "nodes")
_GRAPH = ("rounding", "reading", "values", "statistics", *_LISTS, *_ARRAY_GROUPS)
_SCALING = ("scale", "offset", "feature_axis")
_STAGING = ("stage", "feeds", "classes")
_PORT = ("name", "value", "shape", "perm", "mean", "std", "columns", *_SCALING, *_STAGING)
_TYPE = ("shape", "dtype", "exponent")
_NODE = ("op", "name", "inputs", "outputs", "attrs", "params")
_STATE = ("name", "input", "output", "initial")
_STATISTICS = ("low", "high", "mean_magnitude", "zero_share")


def _upgrade_1(record: Record) -> Record:
    added = dict.fromkeys(("columns", *_SCALING, *_STAGING))
    ports = {side: [added | port for port in record[side]] for side in ("inputs", "outputs")}
    return record | ports | {"states": [], "reading": {}}


# By a format's version: what turns its record into one of the next.
_UPGRADES: dict[int, Callable[[Record], Record]] = {1: _upgrade_1}


def save(path: PathLike, graph: Graph) -> None:
    container.save(path, "model", *encode(graph))


def encode(graph: Graph, prefix: str = "") -> tuple[Record, dict[str, Array]]:
    """The record names each array by a key that starts with `prefix`."""
    arrays: dict[str, Array] = {}

    def keys_of(group: str, members: Mapping[str, Array]) -> dict[str, str]:
        keys = {name: f"{prefix}{group}/{name}" for name in members}
        arrays.update({keys[name]: array for name, array in members.items()})
        return keys

    record = {
        "rounding": graph.rounding,
        "reading": graph.reading,
        "inputs": [_port_record(port) for port in graph.inputs],
        "outputs": [_port_record(port) for port in graph.outputs],
        "states": [
            _record(state, _STATE) | keys_of(f"states/{index}", {"initial": state.initial})
            for index, state in enumerate(graph.states)
        ],
        "values": {name: _record(kind, _TYPE) for name, kind in graph.types.items()},
        "nodes": [
            _record(node, _NODE) | {"params": keys_of(f"nodes/{index}", node.params)}
            for index, node in enumerate(graph.nodes)
        ],
        "statistics": {name: _record(seen, _STATISTICS) for name, seen in graph.statistics.items()},
        **{group: keys_of(group, getattr(graph, group)) for group in _ARRAY_GROUPS},
    }
    return record, arrays


def decode(record: Record, arrays: Mapping[str, Array], version: int) -> Graph:
    """The graph as it was stored. `validation.check_graph` says whether it makes sense."""
    for older in range(version, container.FORMAT_VERSION):
        record = _UPGRADES[older](record)
    record = _fields(record, _GRAPH)

    def arrays_of(keys: Mapping[str, str]) -> dict[str, Array]:
        return {name: arrays[key] for name, key in keys.items()}

    def node_of(stored: Record) -> Node:
        fields = _fields(stored, _NODE)
        fields["params"] = arrays_of(fields["params"])
        return Node(**fields)

    def state_of(stored: Record) -> State:
        fields = _fields(stored, _STATE)
        fields["initial"] = arrays[fields["initial"]]
        return State(**fields)

    return Graph(
        inputs=[_port_of(port) for port in record["inputs"]],
        outputs=[_port_of(port) for port in record["outputs"]],
        states=[state_of(state) for state in record["states"]],
        nodes=[node_of(node) for node in record["nodes"]],
        types={name: TensorType(**_frozen(kind, _TYPE)) for name, kind in record["values"].items()},
        rounding=record["rounding"],
        reading=dict(record["reading"]),
        statistics={
            name: Statistics(**{key: float(x) for key, x in _fields(seen, _STATISTICS).items()})
            for name, seen in record["statistics"].items()
        },
        constants=arrays_of(record["constants"]),
        scales=arrays_of(record["scales"]),
        examples=arrays_of(record["examples"]),
    )


def _port_record(port: Port) -> Record:
    return _record(port, _PORT) | {"feeds": port.feeds and _port_record(port.feeds)}


def _port_of(stored: Record) -> Port:
    fields = _frozen(stored, _PORT)
    fields["feeds"] = fields["feeds"] and _port_of(fields["feeds"])
    return Port(**fields)


def _record(source: object, keys: tuple[str, ...]) -> Record:
    return {key: getattr(source, key) for key in keys}


def _fields(record: Record, keys: tuple[str, ...]) -> Record:
    """To ignore a key would be to run another model than the one that was stored."""
    unknown = sorted(record.keys() - keys)
    require(not unknown, f"it holds {unknown}, which this edgedl does not know: upgrade edgedl")
    return {key: record[key] for key in keys}


def _frozen(record: Record, keys: tuple[str, ...]) -> Record:
    fields = _fields(record, keys).items()
    return {key: tuple(item) if isinstance(item, list) else item for key, item in fields}
