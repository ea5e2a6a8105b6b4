"""Turning rows of bytes into packed columns."""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import kernel


@kernel
def pack_rows(rows: NDArray[np.uint8], order: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Pack a C-ordered 0/1 matrix: bit ``r % 64`` of ``out[i, r // 64]`` is ``rows[order[r], i]``.

    Where `order` is negative the bit is 0.
    """
    count, inputs = len(order), rows.shape[1]
    out = np.empty((inputs, (count + 63) // 64), np.uint64)
    gathered = np.zeros(inputs, np.uint64)
    for w in range(out.shape[1]):
        for r in range(64 * w, min(64 * w + 64, count)):
            if order[r] >= 0:
                row, shift = rows[order[r]], np.uint64(r - 64 * w)
                for i in range(inputs):
                    gathered[i] |= np.uint64(row[i] != 0) << shift
        for i in range(inputs):
            out[i, w] = gathered[i]
            gathered[i] = 0
    return out
