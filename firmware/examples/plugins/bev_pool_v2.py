"""The NumPy twin of bev_pool_v2.c, which `verify` holds a device against."""

import numpy as np


def bev_pool_v2(
    depth: np.ndarray,
    feat: np.ndarray,
    *index_lists: np.ndarray,
    out_height: int = 128,
    out_width: int = 128,
) -> np.ndarray:
    ranks_depth, ranks_feat, ranks_bev, starts, lengths = (a.ravel() for a in index_lists)
    rows = feat.reshape(-1, feat.shape[-1])
    cells = np.zeros((out_height * out_width, rows.shape[1]))
    for start, length in zip(starts[lengths > 0], lengths[lengths > 0], strict=True):
        points = slice(start, start + length)
        cells[ranks_bev[start]] += depth.ravel()[ranks_depth[points]] @ rows[ranks_feat[points]]
    return cells.reshape(1, out_height, out_width, -1)
