"""The Goldreich-Levin search for heavy terms, with every query shared among all buckets.

The transform of a function on a coset of a b-dimensional subspace hashes its terms into 2^b buckets, and
divides the noise among them. On the coset moved by a shift, a bucket that one term dominates changes its sign
or keeps it, which reads one bit of that term. Which rows are asked does not depend on the answers, so the
same rows serve to search any function of them: a residual, or a subgradient.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import xor

import numpy as np
from scipy.special import chdtri

from subcube.access.domain import Rows
from subcube.access.oracle import Oracle
from subcube.kernels.hadamard import walsh_hadamard
from subcube.kernels.parity import Floats, correlate
from subcube.learners.gf2 import Flags, binary, xor_product
from subcube.learners.hashing.code import ShiftCode, naming_bits
from subcube.models.bits import BitMatrix, Term

_LOW_DEGREE = 5
_DOUBTS = 4  # the least sure bits of a bucket, which are tried both ways


@dataclass(frozen=True, eq=False)
class Hashing:
    """The answers on one coset and on each of its shifts.

    Attributes
    ----------
    labels : list of int
        The bucket of each input. That of a term is the XOR of its inputs' labels.
    bits : BitMatrix
    answers : ndarray
        Of all the rows, coset by coset; NaN where there is none.
    """

    code: ShiftCode
    labels: list[int]
    bits: BitMatrix
    answers: Floats

    def buckets(self, values: Floats) -> Floats:
        """Hash a function given at the rows: the value of each bucket under each shift."""
        cosets = np.nan_to_num(values).reshape(len(self.code.shifts) + 1, -1)
        return np.column_stack([walsh_hadamard(coset) for coset in cosets]) / cosets.shape[1]

    def heaviest(self, values: Floats, delta: float) -> float:
        """Bound the size of every coefficient of a function, with a chance of about `delta` to be wrong."""
        buckets = self.buckets(values)
        return float(np.sqrt((buckets**2).sum(axis=1).max() / chdtri(buckets.shape[1], 1 - delta)))

    def search(self, values: Floats, most: int) -> Iterator[Term]:
        """Give the likeliest term of each of the `most` heaviest buckets. Some will be noise."""
        buckets = self.buckets(values)
        weights = (buckets**2).sum(axis=1)
        homes = np.argsort(-weights, kind="stable")[:most]
        homes = homes[weights[homes] > 1e-14 * weights.max()]
        if not len(homes):
            return
        found: list[dict[Term, None]] = [{} for _ in homes]
        # A term of low degree is named by the first few bits, so errors in the others do not hurt it.
        for degree in sorted({*range(1, min(_LOW_DEGREE, self.code.degree)), self.code.degree}):
            readings = _readings(buckets[homes, : self.code.lengths[degree] + 1])
            for k, term in enumerate(self.code.decode(readings, degree)):
                which = k // (len(readings) // len(homes))
                if term and reduce(xor, map(self.labels.__getitem__, term)) == homes[which]:
                    found[which][term] = None
        for home, terms in zip(homes, map(list, found), strict=True):
            if terms:
                signs = 1 - 2 * self.code.signatures(terms)
                share = (buckets[home, 0] + signs @ buckets[home, 1:]) ** 2 / weights[home] / buckets.shape[1]
                fit = -buckets.shape[1] / 2 * np.log2(np.maximum(1 - share, 1e-12))
                yield terms[np.argmax(fit - [naming_bits(self.code.inputs, len(term)) for term in terms])]


def coefficients(terms: list[Term], bits: BitMatrix, values: Floats) -> Floats:
    """Estimate a function's coefficients, as the mean over the rows of each parity times its value."""
    return correlate(bits.parities(terms).words, np.pad(values, (0, -len(values) % 64))) / len(values)


def significant(terms: list[Term], bits: BitMatrix, values: Floats) -> list[Term]:
    """Keep the terms that fit `values` better than the luckiest of all terms of their degree would."""
    if not terms:
        return []
    share = coefficients(terms, bits, values) ** 2 / max(float(np.mean(values**2)), 1e-300)
    gains = -bits.rows / 2 * np.log2(np.maximum(1 - share, 1e-12))
    return [t for t, gain in zip(terms, gains, strict=True) if gain > naming_bits(bits.inputs, len(t)) + 3]


def _readings(buckets: Floats) -> Flags:
    """List the likely signatures of each bucket: its changes of sign, with the doubtful signs both ways."""
    doubts = np.argsort(np.abs(buckets), axis=1, kind="stable")[:, None, :_DOUBTS]
    choices = binary(np.arange(2 ** doubts.shape[2]), doubts.shape[2])
    flips = np.zeros((len(buckets), len(choices), buckets.shape[1]), bool)
    np.put_along_axis(flips, doubts, choices[None], axis=2)
    signs = (flips ^ (buckets[:, None] < 0)).reshape(-1, buckets.shape[1])
    return np.asarray(signs[:, 1:] ^ signs[:, :1])


def _subspace(inputs: int, depth: int, rng: np.random.Generator) -> tuple[list[int], Rows]:
    """Draw a subspace in which no input is constant, and as few as possible move together."""
    labels = np.resize(rng.permutation(2**depth - 1) + 1, inputs) if depth else np.zeros(inputs, np.int64)
    labels = rng.permutation(labels)
    return labels.tolist(), xor_product(binary(np.arange(2**depth), depth), binary(labels, depth).T)


class BucketSearch:
    """The hashings asked so far. Terms that share a bucket in one are apart in the next.

    A hashing reads terms of any degree only if that leaves it `least` buckets.
    """

    def __init__(self, oracle: Oracle, rng: np.random.Generator, least: int = 1) -> None:
        self.oracle, self.rng, self.least = oracle, rng, least
        self.hashings: list[Hashing] = []

    def extend(self, count: int) -> bool:
        """Ask about one more hashing of at most `count` rows, if the budget allows any."""
        n = self.oracle.inputs
        code = ShiftCode(n, self.rng)
        code.reach(_LOW_DEGREE)
        # With many inputs, reading every degree leaves far fewer buckets, so the two kinds take turns.
        turn = self.hashings and not max(self.hashings, key=lambda hashing: hashing.bits.rows).code.complete
        affordable = min(count, self.oracle.remaining) // (n + 1)
        if (affordable and n <= 2 * len(code.shifts)) or (affordable >= self.least and turn):
            code.reach(2 * n)
        shifts = np.vstack([np.zeros(n, bool), code.shifts])
        # Rows that are known already cost nothing, so only trying tells how many buckets the budget allows.
        reach = min(count, self.oracle.remaining + self.oracle.known) // len(shifts)
        for depth in reversed(range(min(n + 1, reach.bit_length()))):
            labels, subspace = _subspace(n, depth, self.rng)
            rows = (self.oracle.domain.draw(1, self.rng) ^ shifts[:, None] ^ subspace).reshape(-1, n)
            if self.oracle.cost(rows) <= self.oracle.remaining:
                answers = self.oracle.ask(rows)
                if self.oracle.cost(rows):  # the time ran out
                    break
                self.hashings.append(Hashing(code, labels, BitMatrix.from_rows(rows), answers))
                return True
        return False

    def largest(self) -> list[Hashing]:
        """Leave out the hashings that are too small to show what the others miss."""
        ranked = sorted(self.hashings, key=lambda hashing: -hashing.bits.rows)
        return [hashing for hashing in ranked[:3] if 8 * hashing.bits.rows >= ranked[0].bits.rows]
