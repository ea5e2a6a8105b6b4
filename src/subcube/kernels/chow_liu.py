"""Pair counts, mutual information and the spanning forest of a Chow-Liu tree."""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import kernel, popcount
from subcube.kernels.parity import Ints, Words

Counts = NDArray[np.int32]
Singles = NDArray[np.float32]


@kernel
def pair_counts(words: Words) -> Counts:
    """Count the rows in which each two inputs are both on. `words` is ``(words, inputs)``."""
    width, inputs = words.shape
    out = np.zeros((inputs, inputs), np.int32)
    for i in range(inputs):
        row = out[i]
        for w in range(width):
            word = words[w, i]
            if word != 0:
                others = words[w]
                for j in range(inputs):
                    row[j] += popcount(word & others[j])
    return out


@kernel
def information(pairs: Counts, rows: int, x_log_x: NDArray[np.float64]) -> Singles:
    """Give `rows` times the mutual information of each two inputs. ``x_log_x[c]`` is ``c * log(c)``."""
    inputs = len(pairs)
    out = np.zeros((inputs, inputs), np.float32)
    ones, alone = np.empty(inputs, np.int32), np.empty(inputs)
    for i in range(inputs):
        ones[i] = pairs[i, i]
        alone[i] = x_log_x[ones[i]] + x_log_x[rows - ones[i]]
    for i in range(inputs):
        if 0 < ones[i] < rows:
            on, off, rest = ones[i], rows - ones[i], x_log_x[rows] - alone[i]
            for j in range(inputs):
                both = pairs[i, j]
                other = ones[j] - both
                joint = x_log_x[np.uint32(both)] + x_log_x[np.uint32(on - both)]
                joint += x_log_x[np.uint32(other)] + x_log_x[np.uint32(off - other)]
                out[i, j] = joint - alone[j] + rest
            out[i, i] = 0
    return out


@kernel
def spanning_forest(weights: Singles, free: NDArray[np.bool_]) -> Ints:
    """Give each input's parent, or -1, in the heaviest forest of positive edges among the `free` ones."""
    inputs = len(weights)
    parents = np.full(inputs, -1, np.int64)
    best = np.empty(inputs, np.float32)
    for j in range(inputs):
        best[j] = 0 if free[j] else -1
    while True:
        newest = 0
        for j in range(inputs):
            if best[j] > best[newest]:
                newest = j
        if best[newest] < 0:
            return parents
        best[newest] = -1
        row = weights[newest]
        for j in range(inputs):
            closer = (best[j] >= 0) & (row[j] > best[j])
            parents[j] = newest if closer else parents[j]
            best[j] = row[j] if closer else best[j]


@kernel
def edge_counts(pairs: Counts, rows: int, parents: Ints) -> NDArray[np.float64]:
    """Count the rows by input, value of its parent (off, for a root) and its own value."""
    out = np.zeros((len(parents), 2, 2))
    for i in range(len(parents)):
        parent = parents[i]
        if parent >= 0:
            out[i, 1, 1] = pairs[i, parent]
            out[i, 1, 0] = pairs[parent, parent] - pairs[i, parent]
        out[i, 0, 1] = pairs[i, i] - out[i, 1, 1]
        out[i, 0, 0] = rows - pairs[i, i] - out[i, 1, 0]
    return out
