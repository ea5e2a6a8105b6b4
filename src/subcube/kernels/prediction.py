"""The steps of a prediction, each in one call, since for a single row the calls are all that it costs."""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import kernel
from subcube.kernels.parity import Floats, Ints, Words

_ONE, _ZERO = np.uint64(1), np.uint64(0)
_BLOCK = 32  # words, so that a block of 2,048 sums stays in the first-level cache


@kernel
def compare_columns(
    values: Floats, places: Ints, starts: Ints, marks: Floats, offs: Floats, out: Words, first: int
) -> bool:
    """Write the bits of rows of numbers into `out`, from word `first` on. Tell whether every value is known.

    Column c is ``values[:, places[c]]``, and has a bit for each of ``marks[starts[c]:starts[c + 1]]``. If
    ``offs[c]`` is infinite, the bit is on above its mark, and any finite value is known. Otherwise it is on
    at its mark, and only the marks and ``offs[c]`` are known.
    """
    column = np.empty(64)
    for w in range((len(values) + 63) // 64):
        count = min(64, len(values) - 64 * w)
        for c in range(len(places)):
            off, known = offs[c], 0
            ordered = off == np.inf
            for r in range(count):
                value = column[r] = values[64 * w + r, places[c]]
                known += abs(value) < off if ordered else value == off
            for m in range(starts[c], starts[c + 1]):
                mark, word = marks[m], _ZERO
                if ordered:
                    for r in range(count):
                        word |= np.uint64(column[r] > mark) << np.uint64(r)
                else:
                    for r in range(count):
                        word |= np.uint64(column[r] == mark) << np.uint64(r)
                        known += column[r] == mark
                out[m, first + w] = word
            if known != count:
                return False
    return True


@kernel
def sum_terms(words: Words, rows: int, starts: Ints, members: Ints, coefficients: Floats) -> Floats:
    """Evaluate a polynomial for each row; term t has the inputs ``members[starts[t]:starts[t + 1]]``."""
    out = np.zeros(rows)
    for first in range(0, words.shape[1], _BLOCK):
        for t in range(len(coefficients)):
            value = coefficients[t]
            for w in range(first, min(first + _BLOCK, words.shape[1])):
                negative = _ZERO
                for m in range(starts[t], starts[t + 1]):
                    negative ^= ~words[members[m], w]
                sums = out[64 * w : 64 * w + 64]
                for bit in range(len(sums)):
                    sums[bit] += -value if (negative >> np.uint64(bit)) & _ONE else value
    return out


@kernel
def find_leaves(words: Words, rows: int, variables: Ints, children: Ints) -> NDArray[np.intp]:
    """Give each row's leaf. A leaf is a node with a negative variable, whose children hold its number."""
    out = np.empty(rows, np.intp)
    for r in range(rows):
        node = np.int64(0)
        while variables[node] >= 0:
            node = children[node, (words[variables[node], r >> 6] >> np.uint64(r & 63)) & _ONE]
        out[r] = children[node, 0]
    return out
