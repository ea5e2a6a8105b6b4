"""Parities of packed columns: their bits, their weighted sums and their correlations with a vector.

A parity column has a set bit where the product of its -1/+1 inputs is +1. Bits past the last row are 0.
"""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import kernel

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
