"""One way to compute a windowed layer, band by band (pie_window.cpp)."""

from collections import Counter
from math import gcd, prod

import numpy as np

from edgedl.compiler.costs import Work, repeated
from edgedl.compiler.kernels.esp32s3.bodies import Body
from edgedl.compiler.kernels.esp32s3.loops import LOOPS, VECTOR_BYTES
from edgedl.compiler.kernels.esp32s3.records import shared_vectors
from edgedl.compiler.kernels.esp32s3.staging import Copy, Rows
from edgedl.compiler.kernels.offer import Offer, evened
from edgedl.compiler.planner import aligned
from edgedl.core.graph import Layer
from edgedl.ops.base import Call

_SCRATCH_BYTES = 3584  # unless a layer is large, or one row of its output needs more
_MOST_SCRATCH_BYTES = 16_384  # the same
_FREE_BYTES = 3072  # of flash, for wider weights and for zeros among them


class Bands(Offer):
    allowed_bytes = 0  # of flash, on top of what is always worth spending

    def __init__(self, kernel: str, layer: Layer, rows: Rows, body: Body) -> None:
        self.kernel, self.layer, self.rows, self.body = kernel, layer, rows, body
        self.variant = body.loop
        _, self._height, self._width, channels = rows.window.output_shape
        self._blocks = len(body.x_offsets)
        self._pixel_bytes = channels * layer.output.itemsize
        self._y_step = self._blocks * body.loop.lanes * layer.output.itemsize
        self._is_compacted = self._y_step != self._pixel_bytes
        self._residual = Copy()
        for kind in layer.inputs[1:]:
            steps = channels * kind.itemsize, self._blocks * VECTOR_BYTES
            self._residual = Copy.of(kind.dtype, rows.lane_bytes, channels, steps)
            if body.sums and body.sums.residual_lift:
                self._residual = self._residual._replace(lifts=1)
        self._band = self._widest_band()

    def is_modest(self) -> bool:
        """Whether its scratch is in proportion to the layer."""
        own_bytes = self.layer.input.nbytes + self.layer.output.nbytes
        return self._places(self._band)[-1] <= max(_MOST_SCRATCH_BYTES, 2 * own_bytes)

    def work(self) -> Work:
        """The three kernels share their staging, and so their rates."""
        bands, pixels = -(-self._height // self._band), self._height * self._width
        staged = (self._height - bands) * self.rows.stride + bands * self.rows.reach
        compacted = pixels * self._is_compacted
        image = Counter[str](
            {
                "bands": bands,
                "blocks in bands": bands * self._blocks,
                "blocks in rows": self._height * self._blocks * (self._width > 1),
                "compacted pixels": compacted,
                "compacted pieces": compacted * self._pixel_bytes // gcd(self._pixel_bytes, 4),
            }
        )
        image.update(repeated(self.body.counts(), pixels))
        image.update(repeated(self._residual.counts(), pixels * bool(self.body.terms)))
        image.update(repeated(self.rows.counts(), staged))
        return Work("pie windows", {"calls": 1, **repeated(image, self.rows.window.input_shape[0])})

    def excess_bytes(self) -> int:
        if not (self.body.loop.inputs and self.layer.node.params):
            return 0
        own = self.layer.node.params["weights"].nbytes
        pixels = prod(self.rows.window.output_shape[:3])  # each gains from what is spent
        free = max(_FREE_BYTES, own // 3, 8 * pixels) + self.allowed_bytes
        return max(self.body.weight_bytes() - own - free, 0)

    def call(self) -> Call:
        layer, rows, body, window = self.layer, self.rows, self.body, self.rows.window
        residual_at, output_at, scratch_bytes = self._places(self._band)
        params = [
            LOOPS[self.kernel].index(body.loop),
            *(self._blocks, self._width, rows.column_step, rows.stride * rows.row_bytes),
            *(self._y_step, body.tap_step, body.terms, layer.output.itemsize - 1),
            *(*window.input_shape[:2], self._height, self._band),
            *(rows.skip, window.pads[0], rows.stride, rows.reach),
            *(rows.input_row_bytes, rows.row_bytes, rows.runs, rows.margin, rows.origin),
            *(rows.end, rows.spilled, int(rows.pads_sides), self._pixel_bytes),
            *(residual_at, output_at, *rows.copy, *rows.blank_copy(), *self._residual),
        ]
        runs = np.array([*body.runs, (0, 0)], np.int32)
        constants = [body.records(), runs, shared_vectors(layer, rows.lane_bytes), rows.blank]
        overlaps = {0: rows.lead(self._band, self._pixel_bytes)}
        if body.terms and layer.inputs[1].itemsize >= layer.output.itemsize:
            overlaps[1] = 0
        return Call(self.kernel, params, constants, scratch_bytes, overlaps)

    def _places(self, band: int) -> tuple[int, int, int]:
        """Where the scratch has the residual and the output, after the rows, and where it ends."""
        rows, pixels = self.rows, band * self._width
        residual_at = rows.count(band) * rows.row_bytes
        output_at = residual_at + pixels * self._residual.target_step
        last_window = (band - 1) * rows.stride * rows.row_bytes
        last_window += rows.origin + (self._width - 1) * rows.column_step
        end = output_at + self._is_compacted * pixels * self._y_step
        return residual_at, output_at, aligned(max(end, last_window + self.body.reach()))

    def _widest_band(self) -> int:
        one, two = (self._places(band)[-1] for band in (1, 2))
        budget = max(_SCRATCH_BYTES, (self.layer.input.nbytes + self.layer.output.nbytes) // 16)
        # A tall window's rows are staged again for each band, so that gets a quarter as many.
        least = self.rows.reach // self.rows.stride // 4
        band = min(max(1 + (budget - one) // max(two - one, 1), least, 1), self._height)
        return evened(self._height, band)
