"""Shifts that name a term in few bits.

Shifting the inputs by d negates the parity of S if d and S share an odd number of inputs, so each shift
reads one bit of S. These shifts are the parity checks of a BCH code: about ``t log2(n)`` of them name a term
of degree t, and n of them name any term.
"""

from functools import cache, cached_property
from itertools import count
from math import comb, log2

import numpy as np

from subcube.access.domain import Rows
from subcube.kernels.parity import Ints
from subcube.kernels.syndrome import decode_syndromes
from subcube.learners.gf2 import Echelon, Flags, binary, long_binary, xor_product
from subcube.models.bits import Term


def naming_bits(inputs: int, degree: int) -> float:
    """Count the bits that it takes to name one term among all those of its degree."""
    return log2(comb(inputs, degree))


@cache
def _field(width: int) -> tuple[Ints, Ints]:
    """Tabulate GF(2^width) as `decode_syndromes` takes it, trying moduli until one is primitive."""
    order = 2**width - 1
    for modulus in count(order + 2, 2):
        cycle, element = [1], 2
        while (element := element ^ modulus if element > order else element) != 1:
            cycle.append(element)
            element <<= 1
        if len(cycle) == order:
            break
    logs = np.full(order + 1, 2 * order, np.int64)
    logs[cycle] = np.arange(order)
    return np.array(cycle * 2 + [0] * (2 * order + 1), np.int64), logs


class ShiftCode:
    """A growing list of independent shifts, and the way back from a term's bits to the term.

    Attributes
    ----------
    shifts : ndarray, (shifts, inputs)
    lengths : list of int
        The first ``lengths[t]`` shifts name any term of degree at most t.

    Examples
    --------
    >>> code = ShiftCode(1000, np.random.default_rng(0))
    >>> code.reach(degree=3)
    >>> len(code.shifts), code.decode(code.signatures([(4, 99, 512)]), degree=3)
    (30, [(4, 99, 512)])
    """

    def __init__(self, inputs: int, rng: np.random.Generator) -> None:
        self.inputs, self.width = inputs, max(2, inputs.bit_length())
        self._powers, self._logs = _field(self.width)
        self._exponents = rng.permutation(len(self._logs) - 1)[:inputs]
        self.shifts: Rows = np.zeros((0, inputs), bool)
        self.lengths = [0]
        self._checks: list[int] = []  # each parity check, as the set of shifts whose sum it is
        self._echelon = Echelon(inputs)

    @property
    def degree(self) -> int:
        """The number of blocks of checks so far."""
        return len(self.lengths) - 1

    @property
    def complete(self) -> bool:
        """Whether the shifts name every term."""
        return len(self.shifts) == self.inputs

    def reach(self, degree: int) -> None:
        """Add shifts until they name every term of at most `degree` inputs."""
        while self.degree < degree and not self.complete:
            labels = self._powers[self._exponents * (2 * self.degree + 1) % (len(self._logs) - 1)]
            new = []
            for check in binary(labels, self.width).T:
                kept, vector = (
                    len(self._echelon),
                    int.from_bytes(np.packbits(check, bitorder="little"), "little"),
                )
                self._checks.append(self._echelon.add(vector, kept))
                # A check that depends on earlier ones is read from their bits, at no cost.
                if len(self._echelon) > kept:
                    new.append(check)
            self.shifts = np.vstack([self.shifts, *new])
            self.lengths.append(len(self.shifts))

    def signatures(self, terms: list[Term]) -> Flags:
        """Give the bits that the shifts read of each term."""
        read = [np.logical_xor.reduce(self.shifts[:, list(term)], axis=1) for term in terms]
        return np.array(read, bool).reshape(len(terms), len(self.shifts))

    def decode(self, signatures: Flags, degree: int) -> list[Term | None]:
        """Name the term of at most `degree` inputs behind the first ``lengths[degree]`` bits of each row."""
        length = self.lengths[degree]
        if length == self.inputs:
            return [tuple(np.flatnonzero(row).tolist()) for row in xor_product(signatures, self._inverse.T)]
        checks = xor_product(
            signatures[:, :length], long_binary(self._checks[: degree * self.width], length).T
        )
        sums = checks.reshape(len(checks), degree, self.width) @ (1 << np.arange(self.width))
        found = np.empty((len(sums), degree + 1), np.int64)
        decode_syndromes(sums, self._exponents, self._powers, self._logs, found)
        return [tuple(row[1 : row[0] + 1]) if row[0] >= 0 else None for row in found.tolist()]

    @cached_property
    def _inverse(self) -> Flags:
        return long_binary([self._echelon.express(1 << i) or 0 for i in range(self.inputs)], self.inputs)
