"""The inner loops of pie_sweep_loops.S."""

from dataclasses import dataclass
from typing import Literal

VECTOR_BYTES = 16
Kind = Literal["run", "runs", "carried", "packed", "gather", "depthwise", "3x3", "highest"]


@dataclass(frozen=True)
class Loop:
    kind: Kind
    lane_bytes: int  # 1 for narrow lanes, 2 for wide ones
    inputs: int  # of each vector, each with a weight for every lane. 0 if lanes have their own

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES // self.lane_bytes


# By kernel, in the order of the tables in pie_window.cpp.
LOOPS = {
    "pie_conv": [
        Loop("run", 1, 16),
        Loop("runs", 1, 16),
        Loop("carried", 1, 16),
        Loop("gather", 1, 4),
        Loop("gather", 1, 10),
        Loop("gather", 1, 16),
        Loop("runs", 2, 8),
        Loop("packed", 2, 8),
        Loop("gather", 2, 4),
        Loop("gather", 2, 8),
    ],
    "pie_depthwise": [
        Loop("depthwise", 1, 0),
        Loop("3x3", 1, 0),
        Loop("depthwise", 2, 0),
        Loop("3x3", 2, 0),
    ],
    "pie_max_pool": [
        Loop("highest", 1, 0),
        Loop("highest", 2, 0),
    ],
}
