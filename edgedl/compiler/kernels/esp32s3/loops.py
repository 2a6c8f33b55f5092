"""The inner loops of pie_sweep_loops.S, and the instructions that each takes."""

from dataclasses import dataclass
from typing import Literal

VECTOR_BYTES = 16
Kind = Literal["run", "runs", "carried", "packed", "gather", "depthwise", "3x3", "highest"]


@dataclass(frozen=True)
class Loop:
    kind: Kind
    lane_bytes: int  # 1 for narrow lanes, 2 for wide ones
    inputs: int  # of each vector, each with a weight for every lane. 0 if lanes have their own
    vector_cost: int  # for each vector of inputs
    run_cost: int = 0
    pixel_cost: int = 0

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES // self.lane_bytes


# By kernel, in the order of the tables in pie_window.cpp.
LOOPS = {
    "pie_conv": [
        Loop("run", 1, 16, 17, pixel_cost=21),
        Loop("runs", 1, 16, 17, run_cost=7, pixel_cost=20),
        Loop("carried", 1, 16, 17, run_cost=7, pixel_cost=36),
        Loop("gather", 1, 4, 10, pixel_cost=21),
        Loop("gather", 1, 10, 16, pixel_cost=21),
        Loop("gather", 1, 16, 22, pixel_cost=21),
        Loop("runs", 2, 8, 9, run_cost=7, pixel_cost=21),
        Loop("packed", 2, 8, 14, run_cost=6, pixel_cost=21),
        Loop("gather", 2, 4, 10, pixel_cost=22),
        Loop("gather", 2, 8, 14, pixel_cost=22),
    ],
    "pie_depthwise": [
        Loop("depthwise", 1, 0, 2, run_cost=6, pixel_cost=22),
        Loop("3x3", 1, 0, 2, pixel_cost=19),
        Loop("depthwise", 2, 0, 2, run_cost=6, pixel_cost=23),
        Loop("3x3", 2, 0, 2, pixel_cost=20),
    ],
    "pie_max_pool": [
        Loop("highest", 1, 0, 2, run_cost=6, pixel_cost=9),
        Loop("highest", 2, 0, 2, run_cost=6, pixel_cost=10),
    ],
}
