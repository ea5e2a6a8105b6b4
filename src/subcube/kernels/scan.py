"""The exhaustive scan: the parities of one degree that agree most, or least, with a column of signs.

A parity is cut into its lower inputs (left) and its upper inputs (right), which makes the scan a matrix
product of signs with XOR and popcount in place of multiplication and addition.
"""

from math import comb

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import kernel, popcount
from subcube.kernels.parity import Ints, Words
from subcube.workers import ALL_CORES, Workers

Halves = NDArray[np.int32]

INDEX_BITS = 42
"""A candidate's key is its score, shifted by this, plus ``left * len(rights) + right``: a total order."""

MAX_ROWS = 2 ** (62 - INDEX_BITS)
_TILE = 128
_WORTH_A_THREAD = 2e7  # words


def subsets(inputs: int, size: int) -> Halves:
    """List the subsets of one size, each in rising order, sorted by their last member.

    Examples
    --------
    >>> subsets(3, 2).tolist()
    [[0, 1], [0, 2], [1, 2]]
    """
    listed = np.zeros((1, 0), np.int32)
    for done in range(size):
        counts = np.array([comb(last, done) for last in range(inputs)], np.int64)
        earlier = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        listed = np.column_stack([listed[earlier], np.repeat(np.arange(inputs, dtype=np.int32), counts)])
    return listed


def halves(inputs: int, degree: int) -> tuple[Halves, Halves, Ints]:
    """List the left and right halves; right half r joins the first ``reach[r]`` left ones, a falling number."""
    lefts = subsets(inputs, degree // 2)
    rights = np.ascontiguousarray(inputs - 1 - subsets(inputs, degree - degree // 2)[:, ::-1])
    below = np.array([comb(first, degree // 2) for first in range(inputs)], np.int64)
    return lefts, rights, below[rights[:, 0]]


@kernel
def _scan(
    words: Words, signs: Words, rows: int, lefts: Halves, rights: Halves, reach: Ints, tiles: Ints, keep: int
) -> Ints:
    width = len(signs)
    padded = (width + 7) // 8 * 8
    best = np.full(keep, -1, np.int64)  # a heap, the least key first
    tile, left = np.zeros((padded, _TILE), np.uint64), np.zeros(padded, np.uint64)
    differ = np.empty(_TILE, np.int64)
    for start in tiles:
        count = min(_TILE, len(rights) - start)
        for c in range(count):
            for w in range(width):
                tile[w, c] = signs[w]
            for member in rights[start + c]:
                for w in range(width):
                    tile[w, c] ^= words[member, w]
        for index in range(reach[start]):
            while reach[start + count - 1] <= index:
                count -= 1
            for w in range(padded):
                left[w] = 0
            for m in range(lefts.shape[1]):
                source = words[lefts[index, m]]
                for w in range(width):
                    left[w] ^= source[w]
            for c in range(count):
                differ[c] = 0
            for w in range(0, padded, 8):
                a0, a1, a2, a3 = left[w], left[w + 1], left[w + 2], left[w + 3]
                a4, a5, a6, a7 = left[w + 4], left[w + 5], left[w + 6], left[w + 7]
                b = tile[w : w + 8]
                for c in range(count):
                    differ[c] += (
                        popcount(a0 ^ b[0, c])
                        + popcount(a1 ^ b[1, c])
                        + popcount(a2 ^ b[2, c])
                        + popcount(a3 ^ b[3, c])
                        + popcount(a4 ^ b[4, c])
                        + popcount(a5 ^ b[5, c])
                        + popcount(a6 ^ b[6, c])
                        + popcount(a7 ^ b[7, c])
                    )
            top = 0
            for c in range(count):
                top = max(top, abs(rows - 2 * differ[c]))
            if top < best[0] >> INDEX_BITS:
                continue
            for c in range(count):
                key = (abs(rows - 2 * differ[c]) << INDEX_BITS) + index * len(rights) + start + c
                if key > best[0]:
                    at, child = 0, 1
                    while child < keep:
                        if child + 1 < keep and best[child + 1] < best[child]:
                            child += 1
                        if best[child] >= key:
                            break
                        best[at] = best[child]
                        at, child = child, 2 * child + 1
                    best[at] = key
    return best


def _scan_share(
    share: tuple[int, int], words: Words, signs: Words, rows: int, degree: int, keep: int
) -> Ints:
    lefts, rights, reach = halves(len(words), degree)
    tiles = np.arange(_TILE * share[0], len(rights), _TILE * share[1])
    return _scan(words, signs, rows, lefts, rights, reach, tiles, keep)


def best_parities(
    words: Words, signs: Words, rows: int, degree: int, keep: int, workers: Workers = ALL_CORES
) -> tuple[Halves, Ints]:
    """Find the `keep` parities of `degree` inputs whose correlation with `signs` is largest in size.

    Parameters
    ----------
    words : ndarray, (inputs, words)
    signs : ndarray, (words,)
        Packed columns of `rows` rows, at most `MAX_ROWS`; later bits are 0.

    Returns
    -------
    members : ndarray, (keep, degree)
        The best first. Ties fall the same way for any number of workers.
    scores : ndarray, (keep,)
        The size of the sum, over rows, of parity times sign.
    """
    parts = workers.count if comb(len(words), degree) * len(signs) > _WORTH_A_THREAD else 1
    shares = [(part, parts) for part in range(parts)]
    keys = np.concatenate(workers.map(_scan_share, shares, words, signs, rows, degree, keep))
    keys = np.sort(keys[keys >= 0])[::-1][:keep]
    lefts, rights, _ = halves(len(words), degree)
    left, right = np.divmod(keys & (2**INDEX_BITS - 1), max(1, len(rights)))
    return np.hstack([lefts[left], rights[right]]), keys >> INDEX_BITS
