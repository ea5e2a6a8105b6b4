"""Linear algebra over GF(2)."""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.parity import Ints

Flags = NDArray[np.bool_]


def xor_product(left: Flags, right: Flags) -> Flags:
    """Multiply two matrices over GF(2)."""
    return ((left.astype(np.float32) @ right.astype(np.float32)).astype(np.int32) & 1).astype(bool)


def binary(numbers: Ints, width: int) -> Flags:
    """Write each number as a row of bits, the lowest first."""
    return (numbers[:, None] >> np.arange(min(width, 62)).take(np.arange(width), mode="clip") & 1).astype(
        bool
    )


def long_binary(numbers: list[int], width: int) -> Flags:
    """Do what `binary` does, for numbers of any length."""
    size = width // 8 + 1
    octets = np.frombuffer(b"".join(number.to_bytes(size, "little") for number in numbers), np.uint8)
    return np.unpackbits(octets.reshape(-1, size), axis=1, count=width, bitorder="little").view(bool)


class Echelon:
    """Gaussian elimination, one vector at a time. A vector is the bits of an integer.

    Vectors are numbered from 0 to under `count`, and a set of them is the bits of an integer too.

    Examples
    --------
    >>> echelon = Echelon(3)
    >>> [echelon.add(vector, k) for k, vector in enumerate([0b110, 0b011, 0b101])]
    [1, 2, 3]
    >>> len(echelon), echelon.express(0b100)
    (2, None)
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._pivots: dict[int, int] = {}  # by length; the lowest `count` bits of each say what it sums

    def __len__(self) -> int:
        return len(self._pivots)

    def add(self, vector: int, number: int) -> int:
        """Keep a vector if it is independent of those kept. Either way, give the set whose sum it is."""
        rest = self._reduced(vector)
        if not rest >> self._count:
            return rest
        self._pivots[rest.bit_length()] = rest ^ 1 << number
        return 1 << number

    def express(self, vector: int) -> int | None:
        """Give the set of the vectors kept whose sum is `vector`, if there is one."""
        rest = self._reduced(vector)
        return None if rest >> self._count else rest

    def _reduced(self, vector: int) -> int:
        vector <<= self._count
        while pivot := self._pivots.get(vector.bit_length()):
            vector ^= pivot
        return vector
