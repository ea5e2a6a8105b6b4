"""Decoding a binary BCH code: from the power sums of a set of field elements, to the set."""

import numpy as np

from subcube.kernels.jit import kernel
from subcube.kernels.parity import Ints


@kernel
def decode_syndromes(odd_sums: Ints, exponents: Ints, powers: Ints, logs: Ints, out: Ints) -> None:
    """Find for each row the at most t inputs whose labels have the power sums ``p1, p3, ... p(2t-1)``.

    Input i has the label ``powers[exponents[i]]``. Products are ``powers[logs[a] + logs[b]]``; the tables
    give 0 if a factor is 0. Row r of `out` receives the number of inputs, or -1, and then the inputs.
    """
    t, order = odd_sums.shape[1], len(logs) - 1
    sums = np.zeros(2 * t, np.int64)
    locator, earlier, saved = np.zeros(t + 1, np.int64), np.zeros(t + 1, np.int64), np.zeros(t + 1, np.int64)
    for r in range(len(odd_sums)):
        for k in range(1, 2 * t):
            sums[k] = odd_sums[r, k // 2] if k % 2 else powers[2 * logs[sums[k // 2]]]
        for k in range(t + 1):
            locator[k] = earlier[k] = k == 0
        # Berlekamp-Massey. Over GF(2) every second discrepancy is zero, so those steps are skipped.
        size, gap, last = 0, 1, 1
        for step in range(1, 2 * t, 2):
            discrepancy = 0
            for k in range(size + 1):
                discrepancy ^= powers[logs[locator[k]] + logs[sums[step - k]]]
            if discrepancy:
                ratio = (logs[discrepancy] - logs[last]) % order
                for k in range(t + 1):
                    saved[k] = locator[k]
                for k in range(gap, t + 1):
                    locator[k] ^= powers[ratio + logs[earlier[k - gap]]]
                if 2 * size < step:
                    size, gap, last = step - size, 0, discrepancy
                    earlier, saved = saved, earlier
            gap += 2
            if size > t:
                break
        found = 0
        for i in range(len(exponents) if 0 < size <= t else 0):
            value = 1
            for k in range(1, size + 1):
                value = powers[logs[value] + exponents[i]] ^ locator[k]
            if value == 0:
                found += 1
                out[r, found] = i
        out[r, 0] = size if found == size else -1
