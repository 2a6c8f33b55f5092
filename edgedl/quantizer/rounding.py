"""Rounds weights so that their errors cancel on real inputs.

As in GPTQ (Frantar et al., 2022), one column is rounded at a time, and the columns after it make
up for its error, as far as the inputs' covariance lets them. Arrays are [groups, ...] throughout.
"""

import numpy as np

from edgedl.numerics import Array, covering_exponent, integer_range

TUNE = {"damp": 0.003, "few": 0.2, "ridge": 0.01, "rf": 5.0}


def damped(covariance: Array, share: float) -> Array:
    """Distrusts the directions in which the inputs hardly moved."""
    variance = np.einsum("gii->g", covariance) / covariance.shape[1]
    damping = np.where(variance > 0, share * variance, 1.0)
    return covariance + damping[:, None, None] * np.eye(covariance.shape[1])


def refit(weights: Array, covariance: Array, error_covariance: Array, rows: float) -> Array:
    """Moves the weights to undo what they can of the error that earlier layers left."""
    ridge = TUNE["ridge"] + (k := TUNE["rf"] * covariance.shape[1] / rows) + k * k
    change = np.linalg.solve(damped(covariance, ridge), error_covariance)
    return weights + change.transpose(0, 2, 1)


def round_compensating(
    weights: Array, covariance: Array, rows: float, lowest: Array, dtype: str
) -> tuple[Array, Array]:
    """Stored weights [groups, channels, depth], and exponents not below `lowest`."""
    share = TUNE["damp"] + TUNE["few"] * min(covariance.shape[1] / rows, 1)
    covering = covering_exponent(np.abs(weights).max(2), dtype)
    # A step half as large saturates a few weights, which the others can often make up for.
    exponents = np.concatenate([np.maximum(covering - finer, lowest) for finer in (0, 1)], axis=1)
    steps = np.exp2(exponents.astype(np.float64))
    scaled = np.concatenate([weights, weights], axis=1) / steps[:, :, None]
    stored, losses = _round_columns(scaled, damped(covariance, share), integer_range(dtype)[1])
    coarse_loss, fine_loss = np.split(losses * steps**2, 2, axis=1)
    best = np.arange(weights.shape[1]) + weights.shape[1] * (fine_loss < coarse_loss)
    chosen = np.take_along_axis(stored, best[:, :, None], axis=1)
    return chosen.astype(dtype), np.take_along_axis(exponents, best, axis=1)


def _round_columns(weights: Array, covariance: Array, limit: int) -> tuple[Array, Array]:
    """Whole numbers within ±limit, and the variance that each channel's errors add."""
    # The first columns get the most help, so those of the liveliest inputs go first.
    order = np.argsort(-np.einsum("gii->i", covariance), kind="stable")
    backwards = order[::-1]
    # covariance = factor @ factor.T, with factor upper triangular.
    factor = np.linalg.cholesky(covariance[:, backwards][:, :, backwards])[:, ::-1, ::-1]
    diagonal = np.einsum("gii->gi", factor)
    feedback = np.ascontiguousarray((factor / diagonal[:, None, :]).transpose(0, 2, 1))
    columns = np.ascontiguousarray(weights[:, :, order].transpose(0, 2, 1))
    stored, errors = np.zeros_like(columns), np.zeros_like(columns)
    losses = np.zeros(weights.shape[:2])
    for j in range(len(order)):
        wanted = columns[:, j] + (feedback[:, j, None, :j] @ errors[:, :j])[:, 0]
        stored[:, j] = np.clip(np.round(wanted), -limit, limit)
        errors[:, j] = columns[:, j] - stored[:, j]
        losses += ((wanted - stored[:, j]) * diagonal[:, j, None]) ** 2
    return stored.transpose(0, 2, 1)[:, :, np.argsort(order)], losses
