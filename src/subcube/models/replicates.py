"""Validation splits that keep the replicates of a row together."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.models.bits import BitMatrix, unpack


def _scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble in place."""
    for _ in range(2):
        numbers ^= numbers >> np.uint64(32)
        numbers *= np.uint64(0x9E3779B97F4A7C15)
    return numbers


def fingerprints(bits: BitMatrix, seed: int = 0) -> NDArray[np.uint64]:
    """Give each row a random 64-bit number that depends on its bits and the seed alone."""
    keys = np.random.default_rng(seed).integers(2**64, size=bits.inputs + 1, dtype=np.uint64)
    sums = np.empty(64 * bits.words.shape[1], np.uint64)
    step = max(1, 2**14 // max(1, bits.inputs))
    for first in range(0, bits.words.shape[1], step):
        slab = bits.words[:, first : first + step]
        flags = unpack(slab, 64 * slab.shape[1])
        sums[64 * first : 64 * (first + step)] = np.einsum("i,ir->r", keys[1:], flags) + keys[0]
    # Sums of keys are linear in the bits: unscrambled, the rows held out would share a pattern.
    return _scrambled(sums[: bits.rows])


def replicates(bits: BitMatrix, seed: int = 0, exact: Iterable[NDArray[Any]] = ()) -> NDArray[np.int64]:
    """Number the distinct rows from 0, in an order set by the seed and not by the order of the rows.

    Rows also differ where a column of `exact` numbers does, which their bits hold only roughly.
    """
    prints = fingerprints(bits, seed)
    for numbers in exact:
        prints += _scrambled((numbers.astype(np.float64) + 0.0).view(np.uint64))
    del bits  # it may be a copy; and `np.unique` would hold five more arrays of this length
    order = prints.argsort()
    prints.sort()
    rises = prints[1:] != prints[:-1]
    numbers = prints.view(np.int64)
    numbers[order[:1]], numbers[order[1:]] = 0, rises.astype(np.int32).cumsum(dtype=np.int32)
    return numbers


def lists_every_input(bits: BitMatrix) -> bool:
    """Tell whether the rows are the whole cube, each once, as those of a truth table are."""
    return bits.rows == 2**bits.inputs and int(replicates(bits).max()) + 1 == bits.rows


def held_out(bits: BitMatrix, share: float = 0.2, seed: int = 0) -> NDArray[np.bool_]:
    """Mark `share` of the distinct rows, rounded down, each with all its replicates.

    Examples
    --------
    >>> marked = held_out(BitMatrix.from_rows([[0, 1], [1, 1], [0, 1], [1, 1]]), share=0.5)
    >>> int(marked.sum()), bool(marked[0] == marked[2])
    (2, True)
    """
    numbers = replicates(bits, seed)
    return numbers < int(share * (numbers.max(initial=-1) + 1))
