"""Forward and backward steps of regression, on a Gram matrix.

Both weigh a term by its log Bayes factor less its cost, with the noise variance as the unit.
"""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import inner, kernel
from subcube.kernels.parity import Floats, Ints


@inner
def _eliminate(matrix: Floats, factors: Floats, done: int, pivot: int, size: float) -> None:
    """Append one row to a pivoted Cholesky factor."""
    row, source = factors[done], matrix[pivot]
    for c in range(len(row)):
        row[c] = source[c]
    for k in range(done):
        earlier = factors[k]
        overlap = earlier[pivot]
        for c in range(len(row)):
            row[c] -= overlap * earlier[c]
    scale = 1 / np.sqrt(size)
    for c in range(len(row)):
        row[c] *= scale


@kernel
def forward(gram: Floats, pull: Floats, ridge: Floats, cost: Floats, least: float, most: int) -> Ints:
    """Pick up to `most` candidates, the best first, while one gains more than it costs.

    `gram` and `pull` (which is overwritten) have the present terms projected out. A candidate whose
    remaining squared norm is under `least` depends on the others, and is passed over.
    """
    count = len(pull)
    norms = np.empty(count)
    for c in range(count):
        norms[c] = gram[c, c]
    factors, picked = np.empty((most, count)), np.empty(most, np.int64)
    for done in range(most):
        best, pivot = 0.0, -1
        for c in range(count):
            if norms[c] > least:
                gain = 0.5 * pull[c] ** 2 / (norms[c] + ridge[c]) - cost[c]
                if gain > best:
                    gain -= 0.5 * np.log1p(norms[c] / ridge[c])
                    if gain > best:
                        best, pivot = gain, c
        if pivot < 0:
            return picked[:done]
        picked[done], size = pivot, norms[pivot] + ridge[pivot]
        _eliminate(gram, factors, done, pivot, size)
        step = pull[pivot] / np.sqrt(size)
        for c in range(count):
            pull[c] -= step * factors[done, c]
            norms[c] -= factors[done, c] ** 2
        norms[pivot] = 0.0
    return picked


@kernel
def backward(
    covariance: Floats, coefficients: Floats, ridge: Floats, cost: Floats, most: int
) -> tuple[NDArray[np.bool_], Floats]:
    """Drop the weakest term while it costs more than it gains, or more than `most` remain.

    Term 0 always stays. `coefficients` is refitted in place. Returns which terms stay, and rows F such
    that their covariance is now ``covariance - F.T @ F``.
    """
    count = len(coefficients)
    variances, stays = np.empty(count), np.ones(count, np.bool_)
    for c in range(count):
        variances[c] = covariance[c, c]
    factors = np.empty((count, count))
    done = 0
    while done < count - 1:
        worst, pivot = (0.0 if count - done <= most else np.inf), -1
        for c in range(1, count):
            if stays[c]:
                variance = max(variances[c], 1e-14 * covariance[c, c])
                gain = 0.5 * (coefficients[c] ** 2 / variance + np.log(variance * ridge[c])) - cost[c]
                if gain < worst:
                    worst, pivot = gain, c
        if pivot < 0:
            break
        size = max(variances[pivot], 1e-14 * covariance[pivot, pivot])
        _eliminate(covariance, factors, done, pivot, size)
        step = coefficients[pivot] / np.sqrt(size)
        for c in range(count):
            coefficients[c] -= step * factors[done, c]
            variances[c] -= factors[done, c] ** 2
        stays[pivot] = False
        done += 1
    return stays, factors[:done]
