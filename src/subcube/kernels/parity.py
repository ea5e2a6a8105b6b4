"""Parities of packed columns: their bits, their weighted sums and their correlations with a vector.

A parity column has a set bit where the product of its -1/+1 inputs is +1. Bits past the last row are 0.
"""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import kernel, popcount

Words = NDArray[np.uint64]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_ONE = np.uint64(1)
_BLOCK = 32  # words, so that a block of 2,048 sums stays in the first-level cache


@kernel
def parity_columns(words: Words, valid: Words, starts: Ints, members: Ints) -> Words:
    """Pack the parity of each term; term t has the inputs ``members[starts[t]:starts[t + 1]]``."""
    out = np.empty((len(starts) - 1, len(valid)), np.uint64)
    for t in range(len(out)):
        column = out[t]
        for w in range(len(valid)):
            column[w] = valid[w]
        for m in range(starts[t], starts[t + 1]):
            source = words[members[m]]
            for w in range(len(valid)):
                column[w] ^= source[w] ^ valid[w]
    return out


@kernel
def combine(columns: Words, coefficients: Floats) -> Floats:
    """Sum the -1/+1 columns, each times its coefficient, for all 64 rows of every word."""
    width = columns.shape[1]
    out = np.zeros(64 * width)
    for first in range(0, width, _BLOCK):
        for t in range(len(columns)):
            value = coefficients[t]
            for w in range(first, min(first + _BLOCK, width)):
                word = columns[t, w]
                sums = out[64 * w : 64 * w + 64]
                for bit in range(len(sums)):
                    sums[bit] += value if (word >> np.uint64(bit)) & _ONE else -value
    return out


@kernel
def correlate(columns: Words, values: Floats) -> Floats:
    """Multiply each -1/+1 column with `values`, which has 64 entries for every word (0 past the last row)."""
    out = np.zeros(len(columns))
    sums = np.empty(64)
    for first in range(0, columns.shape[1], _BLOCK):
        for t in range(len(columns)):
            for bit in range(len(sums)):
                sums[bit] = 0.0
            for w in range(first, min(first + _BLOCK, columns.shape[1])):
                word = columns[t, w]
                part = values[64 * w : 64 * w + 64]
                for bit in range(len(part)):
                    sums[bit] += part[bit] if (word >> np.uint64(bit)) & _ONE else -part[bit]
            total = 0.0
            for bit in range(len(sums)):
                total += sums[bit]
            out[t] += total
    return out


@kernel
def disagreements(left: Words, right: Words, weights: Floats) -> Floats:
    """For each pair of columns, sum over words the weight of the word times the bits that differ."""
    out = np.zeros((len(left), len(right)))
    width = len(weights)
    # A tile of `right` is turned on its side, so that the innermost loop runs over its columns.
    tile = np.zeros((16, 256), np.uint64)
    scale, ours = np.zeros(16), np.zeros(16, np.uint64)
    for start in range(0, len(right), 256):
        count = min(256, len(right) - start)
        for first in range(0, width, 16):
            depth = min(16, width - first)
            for w in range(16):
                scale[w] = weights[first + w] if w < depth else 0.0
            for c in range(count):
                for w in range(depth):
                    tile[w, c] = right[start + c, first + w]
            for t in range(len(left)):
                for w in range(depth):
                    ours[w] = left[t, first + w]
                sums = out[t, start : start + count]
                for w in range(0, depth, 4):
                    a0, a1, a2, a3 = ours[w], ours[w + 1], ours[w + 2], ours[w + 3]
                    s0, s1, s2, s3 = scale[w], scale[w + 1], scale[w + 2], scale[w + 3]
                    b0, b1, b2, b3 = tile[w], tile[w + 1], tile[w + 2], tile[w + 3]
                    for c in range(count):
                        sums[c] += (
                            s0 * popcount(a0 ^ b0[c])
                            + s1 * popcount(a1 ^ b1[c])
                            + s2 * popcount(a2 ^ b2[c])
                            + s3 * popcount(a3 ^ b3[c])
                        )
    return out
