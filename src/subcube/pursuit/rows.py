"""The rows that the engine fits, in a form that does not depend on their order."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.packing import pack_rows
from subcube.kernels.parity import Floats, Ints, Words, combine
from subcube.models.bits import BitMatrix, pack
from subcube.pursuit.terms import Terms, columns


def fingerprints(bits: BitMatrix, seed: int) -> NDArray[np.uint64]:
    """Give each row a number that equal rows share, and by which rows sort into a random order."""
    sums = combine(bits.words, np.random.default_rng(seed).uniform(1, 2, bits.inputs))[: bits.rows]
    return sums.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct pairs of inputs and target, in a random order, over the inputs that tell rows apart.

    Attributes
    ----------
    flags : ndarray, (rows, inputs)
    target, weights : ndarray, (rows,)
    keys : ndarray, (rows,)
        Equal for replicates, which are neighbours.
    positions, factors : ndarray, (inputs,)
        Where each input stands among the caller's, and the column that it came from.
    """

    flags: NDArray[np.bool_]
    target: Floats
    weights: Floats
    keys: NDArray[np.uint64]
    positions: Ints
    factors: Ints

    @classmethod
    def of(cls, bits: BitMatrix, target: Floats, weights: Floats | None, factors: Ints, seed: int) -> "Rows":
        """Merge equal rows, and set aside the inputs that are constant or repeat an earlier one."""
        keys = fingerprints(bits, seed)
        order = np.argsort(keys)
        if (np.diff(keys[order]) == 0).any():
            order = np.lexsort((target, keys))
        firsts = np.flatnonzero(np.r_[True, (np.diff(keys[order]) != 0) | (np.diff(target[order]) != 0)])
        counts = np.add.reduceat(np.ones(len(order)) if weights is None else weights[order], firsts)
        order = order[firsts]
        # Weights below 1 must not hide the evidence, nor large ones invent it: a measured
        # value seen twice to the last digit is one measurement, but a label seen twice is two.
        if counts.mean() < 1 or (counts.mean() > 1 and len(np.unique(target)) > max(2, len(order) / 4)):
            counts = counts / counts.mean()
        upright = bits.words ^ bits.valid * (bits.words[:, :1] & np.uint64(1))
        first_of = {column.tobytes(): i for i, column in reversed(list(enumerate(upright))) if column.any()}
        positions = np.array(sorted(first_of.values()), np.int64)
        flags = np.ascontiguousarray(bits.select(positions).to_rows())[order]
        return cls(flags, target[order], counts, keys[order], positions, factors[positions])

    def __len__(self) -> int:
        return len(self.target)

    @property
    def inputs(self) -> int:
        """The number of inputs kept."""
        return len(self.positions)

    @cached_property
    def bits(self) -> BitMatrix:
        """The rows, packed."""
        return BitMatrix(self.packed(np.arange(len(self))), len(self))

    @cached_property
    def has_rare_peaks(self) -> bool:
        """Whether a few rows hold most of the variance while most inputs are rare, as levels are.

        A term can then look certain on the strength of one row.
        """
        shares = self.bits.counts() / len(self)
        if len(self) < 400 or np.median(np.minimum(shares, 1 - shares)) >= 0.1:
            return False
        squares = np.sort((self.target - np.median(self.target)) ** 2)
        return bool(squares[-len(self) // 20 :].sum() > 0.7 * squares.sum())

    def packed(self, order: Ints) -> Words:
        """Pack the rows listed; a negative entry is padding."""
        return pack_rows(self.flags.view(np.uint8), order)

    def take(self, rows: Any) -> "Rows":
        """Keep some rows."""
        parts = {name: getattr(self, name)[rows] for name in ("flags", "target", "weights", "keys")}
        return replace(self, **parts)

    def split(self) -> "tuple[Rows, Rows] | None":
        """Hold out about a sixth of the rows, replicates together, if both parts then have enough."""
        aside = (self.keys >> np.uint64(20)) % np.uint64(6) == 0
        if min(aside.sum(), (~aside).sum()) < 16 or np.ptp(self.target[~aside]) == 0:
            return None
        return self.take(~aside), self.take(aside)

    def latent(self, terms: Terms, coefficients: Floats) -> Floats:
        """Evaluate a polynomial on the rows."""
        return combine(columns(terms, self.bits.words, self.bits.valid), coefficients)[: len(self)]

    def mean(self, values: Floats) -> float:
        """Average over the rows, by weight."""
        return float(self.weights @ values / self.weights.sum())


def pad(values: NDArray[Any], order: Ints) -> NDArray[Any]:
    """Put per-row values in the order given, with 0 for the padding."""
    return np.where(order >= 0, values[order], values.dtype.type(0))


def packed_signs(values: Floats, order: Ints) -> Words:
    """Pack which of the rows listed have a positive value."""
    return pack(pad(values > 0, order))
