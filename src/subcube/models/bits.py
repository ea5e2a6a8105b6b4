"""The bit matrix: rows of yes/no inputs, stored as one packed column per input."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.errors import SubcubeError
from subcube.kernels.packing import pack_rows
from subcube.kernels.parity import Words, parity_columns

Term = tuple[int, ...]
"""The positions of a parity's inputs, in rising order."""


def as_bools(values: ArrayLike) -> NDArray[np.bool_]:
    """Read a matrix of booleans, of 0/1 or of -1/+1.

    Examples
    --------
    >>> as_bools([[-1, 1]]).tolist()
    [[False, True]]
    """
    array = np.asarray(values)
    if array.ndim != 2:
        raise SubcubeError(f"Inputs must have the shape (rows, inputs), not {array.shape}.")
    if array.dtype == bool:
        return array
    on = array == 1
    off = array.size - np.count_nonzero(on)
    if np.count_nonzero(array == 0) != off and np.count_nonzero(array == -1) != off:
        raise SubcubeError("Inputs must be all True/False, all 0/1 or all -1/+1.")
    return on


def pack(flags: NDArray[np.bool_]) -> Words:
    """Pack the last axis into 64-bit words, lowest bit first, padded with zeros."""
    packed = np.zeros((*flags.shape[:-1], 8 * -(-flags.shape[-1] // 64)), np.uint8)
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack(words: Words, count: int) -> NDArray[np.bool_]:
    """Undo `pack`, for a last axis of `count` flags."""
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=count, bitorder="little").view(bool)


def row_keys(flags: NDArray[np.bool_]) -> NDArray[np.void]:
    """Give each row of one or more flags as a single value, which can be sorted and compared.

    Examples
    --------
    >>> len(np.unique(row_keys(np.array([[True, False], [False, True], [True, False]]))))
    2
    """
    packed = np.ascontiguousarray(np.packbits(flags, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def flatten(terms: Sequence[Term]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Lay terms out for the kernels: where each one starts, and all their inputs end to end."""
    starts = np.cumsum([0, *map(len, terms)], dtype=np.int64)
    return starts, np.fromiter(chain.from_iterable(terms), np.int64, starts[-1])


@dataclass(frozen=True, eq=False)
class BitMatrix:
    """Rows of yes/no inputs: bit ``r % 64`` of ``words[i, r // 64]`` is input i of row r.

    Bits past the last row are 0.

    Examples
    --------
    >>> bits = BitMatrix.from_rows([[0, 1], [1, 1], [0, 0]])
    >>> bits.rows, bits.inputs, bits.counts().tolist()
    (3, 2, [1, 2])
    """

    words: Words
    rows: int

    @classmethod
    def from_rows(cls, values: ArrayLike) -> "BitMatrix":
        """Pack a ``(rows, inputs)`` matrix of booleans, 0/1 or -1/+1."""
        flags = as_bools(values)
        if len(flags) == 1:
            return cls(flags.T.astype(np.uint64), 1)
        if flags.flags.f_contiguous or flags.size < 2**16:
            return cls(pack(flags.T), len(flags))
        return cls(pack_rows(np.ascontiguousarray(flags).view(np.uint8), np.arange(len(flags))), len(flags))

    @property
    def inputs(self) -> int:
        """The number of columns."""
        return len(self.words)

    @cached_property
    def valid(self) -> Words:
        """A packed column with a set bit for every row."""
        return pack(np.ones(self.rows, bool))

    def to_rows(self) -> NDArray[np.bool_]:
        """Unpack into a ``(rows, inputs)`` matrix, in column-major order."""
        return unpack(self.words, self.rows).T

    def column(self, position: int) -> NDArray[np.bool_]:
        """Unpack one input."""
        return unpack(self.words[position], self.rows)

    def counts(self) -> NDArray[np.int64]:
        """Count the rows in which each input is on."""
        return np.bitwise_count(self.words).sum(axis=1, dtype=np.int64)

    def take(self, rows: NDArray[Any]) -> "BitMatrix":
        """Keep the rows given by position or by a mask."""
        chosen = np.arange(self.rows)[rows]
        step = max(1, 2**24 // max(1, self.rows))
        words = np.empty((self.inputs, -(-len(chosen) // 64)), np.uint64)
        for first in range(0, self.inputs, step):
            part = slice(first, first + step)
            words[part] = pack(unpack(self.words[part], self.rows).take(chosen, axis=1))
        return BitMatrix(words, len(chosen))

    def select(self, inputs: NDArray[Any]) -> "BitMatrix":
        """Keep the inputs given by position or by a mask."""
        return BitMatrix(self.words[inputs], self.rows)

    def parities(self, terms: Sequence[Term]) -> "BitMatrix":
        """Make one column for each term, on where its parity is +1."""
        return BitMatrix(parity_columns(self.words, self.valid, *flatten(terms)), self.rows)
