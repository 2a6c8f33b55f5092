"""The model as it was imported, which the quantized one is judged against.

The quantizer rewrites the float graph before it rounds. A fault in that must show in the figures.
"""

from collections.abc import Collection

import numpy as np

from edgedl.core.batches import in_model_units, normalised, without_units
from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.quantizer.ranges import float_values
from edgedl.quantizer.samples import RUN, Split, count, select


class Source:
    """The graph's ports have the user's mean and std, and `folded` takes the raw samples."""

    def __init__(self, graph: Graph, folded: Graph, split: Split) -> None:
        self._graph, self._folded, self._split = graph, folded, split
        self._known: dict[object, dict[str, Array]] = {}  # since widening asks time and again

    def expected(
        self, rewritten: Graph, samples: Array, names: Collection[str]
    ) -> dict[str, Array]:
        """What values of the rewritten graph should be, in its units, and its inputs and outputs.

        It leaves out any value that stands for none of the source's.
        """
        graph, outputs = self._graph, [port.value for port in self._graph.outputs]
        inner = {*names} - {port.value for port in rewritten.inputs + rewritten.outputs}
        origins = {name: rewritten.origin(name) for name in inner}
        origins = {name: origin for name, origin in origins.items() if origin.value in graph.types}
        wanted = frozenset([*outputs, *(origin.value for origin in origins.values())])
        if (key := (samples.tobytes(), wanted)) not in self._known:
            self._known[key] = self._values(samples, wanted)
        values = self._known[key]
        found = {name: (values[o.value] - o.offset) / o.scale for name, o in origins.items()}
        raw = {port.value: self._split.batches[port.value] for port in graph.inputs}
        found |= in_model_units(rewritten, select(graph, raw, samples))
        for port, value in zip(rewritten.outputs, outputs, strict=True):
            found[port.value] = without_units(port, values[value])
        return found

    def _values(self, samples: Array, names: Collection[str]) -> dict[str, Array]:
        if self._graph.states and any(port.std for port in self._graph.inputs):
            return self._replayed(samples, names)
        return float_values(self._graph, self._given(samples), names)

    def _given(self, samples: Array) -> dict[str, Array]:
        return normalised(self._graph.inputs, select(self._graph, self._split.batches, samples))

    def _replayed(self, samples: Array, names: Collection[str]) -> dict[str, Array]:
        """The samples' state is the folded graph's, so it only serves to start their runs.

        Those go side by side: to follow the whole recording again would double the time.
        """
        graph, batches = self._graph, self._split.batches
        runs, places = np.unique(samples // RUN, return_inverse=True)
        origins = {state.input: self._folded.origin(state.input) for state in graph.states}
        carried = {
            name: batches[name][runs * RUN] * o.scale + o.offset for name, o in origins.items()
        }
        found = {
            n: np.empty((len(samples), *graph.types[n].shape), graph.types[n].dtype) for n in names
        }
        for step in range(RUN):
            given = self._given(np.minimum(runs * RUN + step, count(batches) - 1))
            values = float_values(graph, given | carried, {*names, *graph.results})
            carried = {
                s.input: values[s.output].reshape(-1, *s.initial.shape) for s in graph.states
            }
            here = samples % RUN == step
            for name in names:
                found[name][here] = values[name][places[here]]
        return found
