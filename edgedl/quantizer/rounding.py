"""Rounds weights so that their errors cancel on real inputs.

As in GPTQ (Frantar et al., 2022), one column is rounded at a time, and the columns after it make
up for its error, as far as the inputs' covariance lets them. Arrays are [groups, ...] throughout.
"""

import numpy as np

from edgedl.core.numerics import Array, covering_exponent

_BLOCK = 32  # columns


def _damped(covariance: Array, share: float) -> Array:
    """Distrusts the directions in which the inputs hardly moved."""
    variance = np.einsum("gii->g", covariance) / covariance.shape[1]
    return covariance + share * variance[:, None, None] * np.eye(covariance.shape[1])


def refit(weights: Array, covariance: Array, error_covariance: Array, rows: int) -> Array:
    """Moves the weights to undo what they can of the error that earlier layers left."""
    # With few rows for each weight, that would only fit the calibration samples' noise.
    scarcity = covariance.shape[1] / rows
    ridge = 0.01 + 2 * scarcity + 25 * scarcity**2
    change = np.linalg.solve(_damped(covariance, ridge), error_covariance)
    return weights + change.transpose(0, 2, 1)


def round_compensating(
    weights: Array, covariance: Array, rows: float, lowest: Array
) -> tuple[Array, Array]:
    """int8 weights [groups, channels, depth], and exponents not below `lowest`."""
    share = 0.003 + 0.4 * min(covariance.shape[1] / rows, 1)
    covering = covering_exponent(np.abs(weights).max(2), "int8")
    # A step half as large saturates a few weights, which the others can often make up for.
    exponents = np.concatenate([np.maximum(covering - finer, lowest) for finer in (0, 1)], axis=1)
    steps = np.exp2(exponents.astype(np.float64))
    scaled = np.concatenate([weights, weights], axis=1) / steps[:, :, None]
    stored, losses = _round_columns(scaled, _damped(covariance, share))
    coarse_loss, fine_loss = np.split(losses * steps**2, 2, axis=1)
    best = np.arange(weights.shape[1]) + weights.shape[1] * (fine_loss < coarse_loss)
    chosen = np.take_along_axis(stored, best[:, :, None], axis=1)
    return chosen.astype(np.int8), np.take_along_axis(exponents, best, axis=1)


def _round_columns(weights: Array, covariance: Array) -> tuple[Array, Array]:
    """Whole numbers within ±127, and the variance that each channel's errors add."""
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
        start = j - j % _BLOCK
        if j == start:  # all earlier blocks act on this one in a single product
            corrections = feedback[:, j : j + _BLOCK, :j] @ errors[:, :j]
        recent = (feedback[:, j, None, start:j] @ errors[:, start:j])[:, 0]
        wanted = columns[:, j] + corrections[:, j - start] + recent
        stored[:, j] = np.clip(np.round(wanted), -127, 127)
        errors[:, j] = columns[:, j] - stored[:, j]
        losses += ((wanted - stored[:, j]) * diagonal[:, j, None]) ** 2
    return stored.transpose(0, 2, 1)[:, :, np.argsort(order)], losses
