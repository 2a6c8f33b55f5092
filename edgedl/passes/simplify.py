"""Rewrites a float graph into fewer layers that compute the same."""

from collections import Counter

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.errors import require
from edgedl.passes import (
    affine,
    broadcasts,
    clamps,
    joins,
    masks,
    powers,
    regions,
    residual,
    tables,
    transposes,
    windows,
)
from edgedl.passes.editor import apply_rules
from edgedl.passes.port_layouts import remove_transposes

# On each node, the first rule that applies wins.
_RULES = (
    windows.whole_image_pool,
    windows.mean_of_one,
    windows.fold_zero_pad,
    transposes.fold_into_dense,
    transposes.fold_reversal,
    joins.slice_of_join,
    joins.slice_of_slice,
    joins.join_of_joins,
    broadcasts.skip_expansion,
    clamps.bound_as_clamp,
    clamps.fuse_clamp,
    affine.fold_into_producer,
    affine.fold_into_reader,
    affine.fold_into_table,
    affine.divide_as_multiply,
    regions.recognise_activation,
    regions.recognise_layer_norm,
    regions.recognise_shares,
    regions.skip_index_arithmetic,
    masks.bound_computed_mask,
    tables.chain,
    residual.fuse_residual,
)


def simplify(graph: Graph) -> Graph:
    """The argument is used up. Each value that remains keeps its name and its statistics."""
    with np.errstate(all="ignore"):  # what overflows is refused below
        apply_rules(graph, ())
        graph = remove_transposes(graph)
        apply_rules(graph, [masks.bound_mask])  # before a mask can be taken for a bias
        # A scale becomes a layer of its own only once nothing else can take it in.
        for rules in (_RULES, (*_RULES, regions.tabulate, affine.scale_as_depthwise), _RULES):
            apply_rules(graph, rules)
            graph = remove_transposes(graph)
    apply_rules(graph, [transposes.merge_transposes])
    powers.keep_powers_exact(graph)
    for node in graph.nodes:
        constants = [graph.constants[name] for name in node.inputs if name in graph.constants]
        finite = all(np.isfinite(array).all() for array in (*node.params.values(), *constants))
        require(finite, f"the weights that compute '{node.outputs[0]}' are not finite in float32")
    name_layers(graph)
    return graph


def name_layers(graph: Graph) -> None:
    counts: Counter[str] = Counter()
    for node in graph.nodes:
        kind = _kind(node)
        counts[kind] += 1
        node.name = f"{kind}_{counts[kind]}"


def _kind(node: Node) -> str:
    """What a user would call the layer."""
    if node.op == "table" and len(node.attrs["steps"]) == 1:
        function = str(node.attrs["steps"][0][0])
        return "table" if function == "combine" else function
    if node.op == "convert" and node.attrs:
        return "relu" if node.attrs == {"min": 0} else "clip"
    if node.op == "conv" and node.attrs["groups"] > 1 and node.params["weights"].shape[-1] == 1:
        return "depthwise"
    return node.op
