"""The covariance of the smoother: a product over inputs, read from tables of four inputs at a time."""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import inner, kernel
from subcube.kernels.parity import Floats

Nibbles = NDArray[np.uint8]

SHARPNESS = 8
"""The rough part of the covariance is the smooth part to this power."""


@inner
def _product(nibbles: Nibbles, tables: Floats, out: Floats) -> None:
    for j in range(len(out)):
        out[j] = 1.0
    for group in range(len(nibbles)):
        factor = tables[group, nibbles[group]]
        for j in range(len(out)):
            out[j] *= factor[j]


@kernel
def covariances(nibbles: Nibbles, tables: Floats, scales: Floats, rough: float) -> tuple[Floats, Floats]:
    """Give the covariance of the rows with each other, and minus its derivative by their distance.

    ``tables[g, v, j]`` is the correlation with row j, over group g alone, of a row whose nibble there is v.
    """
    count = len(nibbles)
    value, slope = np.empty((count, count)), np.empty((count, count))
    smooth = np.empty(count)
    for i in range(count):
        _product(nibbles[i], tables, smooth)
        for j in range(count):
            sharp, scale = rough * smooth[j] ** SHARPNESS, scales[i] * scales[j]
            value[i, j] = scale * (smooth[j] + sharp)
            slope[i, j] = scale * (smooth[j] + SHARPNESS * sharp)
    return value, slope


@kernel
def interpolate(nibbles: Nibbles, tables: Floats, duals: Floats, rough: float) -> Floats:
    """Sum, for each new row, its correlations with the fitted rows times their `duals`."""
    out, smooth = np.empty(len(nibbles)), np.empty(len(duals))
    for i in range(len(nibbles)):
        _product(nibbles[i], tables, smooth)
        total = 0.0
        for j in range(len(duals)):
            total += duals[j] * (smooth[j] + rough * smooth[j] ** SHARPNESS)
        out[i] = total
    return out


@kernel
def mirror(matrix: Floats) -> None:
    """Copy the lower triangle of a square matrix onto the upper."""
    for first in range(0, len(matrix), 16):
        for j in range(first + 1, len(matrix)):
            for i in range(first, min(first + 16, j)):
                matrix[i, j] = matrix[j, i]
