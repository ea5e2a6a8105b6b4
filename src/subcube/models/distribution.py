"""Tree distributions: a partition of the cube into subcubes, each with a mass and a density inside."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.errors import SubcubeError
from subcube.kernels.sampling import draw
from subcube.models.base import Model
from subcube.models.bits import BitMatrix
from subcube.models.encoding import Encoding
from subcube.models.exclusions import exclusions, in_words
from subcube.models.leaves import Forests, coin_flips, repeated
from subcube.models.limits import MAX_CELLS, within
from subcube.models.splits import Splits
from subcube.models.subcube import as_subcubes

_NO_FORESTS = (np.zeros((0, 0), np.int64), np.zeros((0, 0), np.int64), np.zeros((0, 0, 2)))
_NO_FORESTS[1].flags.writeable = _NO_FORESTS[2].flags.writeable = False  # one compiled signature for both


class TreeDistribution(Model):
    """A distribution over yes/no inputs, as a decision tree. It is also a sampler.

    Parameters
    ----------
    splits : Splits or sequence of int
        The tested inputs in preorder, off side first, with -1 for each leaf.
    masses : sequence of float
        The probability of each leaf, or weights in proportion to it.
    inputs : int, names or Encoding
    chances : array, optional
        Without it, leaves are uniform. ``(leaves, inputs)`` makes them products: the chance that each
        input is on. With `parents`, ``(leaves, inputs, 2)``: that chance when its parent is off, and on.
    parents : array, (leaves, inputs), optional
        The input on which each depends, or -1, for Chow-Liu leaves.

    Attributes
    ----------
    splits : Splits
    masses : ndarray
    forests : Forests or None
        The densities in the leaves, unless they are uniform.

    Examples
    --------
    >>> model = TreeDistribution([0, 1, -1, -1, -1], [0.25, 0, 0.75], inputs=["log", "verbose", "cache"])
    >>> print(model)
    A distribution on 2 subcubes, uniform in each
      if log: 75%
      if not log: 25%
    Never:
      not log and verbose
    >>> np.exp(model.log_prob([[0, 0, 1], [0, 1, 1]])).round(3).tolist()
    [0.125, 0.0]
    >>> model.marginals().tolist()
    [0.75, 0.375, 0.5]
    >>> model([[-1, 1, 0]], np.random.default_rng(0)).tolist()
    [[True, True, False]]
    """

    kind = "distribution"

    class Record(msgspec.Struct, omit_defaults=True):
        """The splits in preorder, and each leaf's mass, chances and parents."""

        splits: list[int]
        masses: list[float]
        chances: list[list[float | tuple[float, float]]] | None = None
        parents: list[list[int]] | None = None

    def __init__(
        self,
        splits: Splits | Iterable[int],
        masses: ArrayLike,
        inputs: int | Sequence[str] | Encoding,
        chances: ArrayLike | None = None,
        parents: ArrayLike | None = None,
    ) -> None:
        self.encoding = Encoding.of(inputs)
        if not (isinstance(splits, Splits) and splits.inputs == self.inputs):
            splits = Splits(splits.preorder if isinstance(splits, Splits) else splits, self.inputs)
        self.splits = splits
        weights = np.array(masses, np.float64)
        if weights.shape != (splits.size,) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise SubcubeError(f"Give {splits.size} masses, one for each leaf: none negative, not all 0.")
        # Dividing again would change the last digit of a model that was saved and loaded.
        self.masses = weights if math.isclose(weights.sum(), 1, rel_tol=1e-12) else weights / weights.sum()
        self.masses.flags.writeable = False
        if chances is None and parents is not None:
            raise SubcubeError("Leaves with parents need chances too.")
        if chances is not None:
            within(splits.size * self.inputs, MAX_CELLS, "chances in the leaves", "Use a smaller tree.")
        self.forests = None if chances is None else Forests(splits.subcubes, chances, parents)
        self._depths = np.array(list(map(len, splits.paths)))
        with np.errstate(divide="ignore"):
            self._log_masses = np.log(self.masses)

    @property
    def size(self) -> int:
        """The number of leaves that have mass; ``splits.size`` counts the empty ones too."""
        return int(np.count_nonzero(self.masses))

    @property
    def depth(self) -> int:
        """The most splits on any path."""
        return int(self._depths.max())

    @property
    def subcubes(self) -> NDArray[np.int8]:
        """The subcube of each leaf, empty ones included, in the order of `masses`."""
        return self.splits.subcubes

    @property
    def leaves(self) -> str:
        """The kind of density in the leaves: "uniform", "product" or "chow-liu"."""
        return "uniform" if self.forests is None else "product" if self.forests.independent else "chow-liu"

    def evaluate(self, bits: BitMatrix) -> NDArray[np.float64]:
        leaves = self.splits.route(bits)
        if self.forests is None:
            return (self._log_masses + (self._depths - self.inputs) * math.log(2))[leaves]
        return self._log_masses[leaves] + self.forests.log_prob(bits.to_rows(), leaves)

    def log_prob(self, X: Any) -> NDArray[np.float64]:
        """Give the natural logarithm of each row's probability. `predict` gives the same."""
        return self.predict(X)

    def marginals(self) -> NDArray[np.float64]:
        """Give the chance that each input is on."""
        if self.forests is not None:
            return self.masses @ self.forests.marginals()
        out = np.full(self.inputs, 0.5)
        for mass, path in zip(self.masses.tolist(), self.splits.paths, strict=True):
            for variable, on in path:
                out[variable] += mass * (on - 0.5)
        return out.clip(0, 1)

    def sample(self, count: int, seed: Any = None, given: ArrayLike | None = None) -> NDArray[np.bool_]:
        """Draw `count` rows of bits, from the whole cube or `given` one subcube."""
        return self(repeated(count, self.inputs, given), np.random.default_rng(seed))

    def sample_table(self, count: int, seed: Any = None) -> dict[str, NDArray[Any]]:
        """Draw `count` rows in the users' values, as one array for each column.

        Where a leaf lets the bits of one column disagree, a value that the leaf allows is picked for it.
        """
        rng = np.random.default_rng(seed)
        points = self.sample(count, rng)
        if self.encoding.groups or self.encoding.chains:
            fixed = self.subcubes[self.splits.route(BitMatrix.from_rows(points))]
            for group in map(list, self.encoding.groups):
                votes = points[:, group] + np.array([-2, 2, 0])[fixed[:, group]]
                chosen = (votes + rng.random(votes.shape)).argmax(axis=1)
                points[:, group] = chosen[:, None] == np.arange(len(group))
            for chain in map(list, self.encoding.chains):
                points[:, chain] = np.sort(points[:, chain], axis=1)[:, ::-1]
                points[:, chain] &= np.logical_and.accumulate(fixed[:, chain] != 0, axis=1)
                points[:, chain[::-1]] |= np.logical_or.accumulate(fixed[:, chain[::-1]] == 1, axis=1)
        return self.encoding.decode(points)

    def __call__(self, subcubes: ArrayLike, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Draw one row of bits in each subcube."""
        asked = np.array(as_subcubes(subcubes, self.inputs), order="C", ndmin=2)
        points, inside = coin_flips(asked, rng), self.forests
        tree = self.splits.variables.copy(), self.splits.children.copy(), self._log_masses.copy()
        forests = _NO_FORESTS if inside is None else (inside.orders, inside.parents, inside.chances)
        if (row := draw(*tree, *forests, asked, points, rng)) >= 0:
            raise SubcubeError(f"Subcube {row} has no mass, so nothing can be drawn from it.")
        return points

    def total_variation(self, other: "TreeDistribution", draws: int = 100_000, seed: Any = 0) -> float:
        """Give the total variation distance to `other`, over the same inputs.

        It is exact if both have uniform leaves. Otherwise it is the mean over `draws` rows, with a standard
        error of at most ``0.5 / sqrt(draws)``.
        """
        if not isinstance(other, TreeDistribution) or other.inputs != self.inputs:
            raise SubcubeError(f"Give another TreeDistribution on {self.inputs} inputs to compare with.")
        if self.forests is not None or other.forests is not None:
            bits = BitMatrix.from_rows(self.sample(draws, seed))
            return float(-np.expm1(np.minimum(other.evaluate(bits) - self.evaluate(bits), 0)).mean())
        shared = np.intersect1d(self.splits.variables, other.splits.variables)[1:]
        signs = np.array([-1, 1, 0], np.float32)
        ours, theirs = (signs[model.subcubes[:, shared]] for model in (self, other))
        total, step = 0.0, max(1, 2**22 // len(theirs))
        for first in range(0, len(ours), step):
            common = np.abs(ours[first : first + step]) @ np.abs(theirs).T
            a, b = np.nonzero(ours[first : first + step] @ theirs.T == common)
            a, both = a + first, common[a, b]
            left = self.masses[a] * 2.0 ** (both - other._depths[b])
            total += np.abs(left - other.masses[b] * 2.0 ** (both - self._depths[a])).sum()
        return min(1.0, float(total) / 2)

    def exclusions(self, limit: int | None = None) -> list[NDArray[np.int8]]:
        """List subcubes that together hold every row of probability 0, each as wide as it can be.

        The widest come first. Bits that no value of a column gives, such as two levels at once, are not
        listed. With `limit`, the list stops at that many.
        """
        return exclusions(self.splits, self.masses > 0, self.encoding, limit)

    def describe(self, limit: int | None = None) -> str:
        inside = {"uniform": "uniform", "product": "with independent inputs", "chow-liu": "a Chow-Liu tree"}
        where = "1 subcube, {} in it" if self.size == 1 else f"{self.size:,} subcubes, {{}} in each"
        head = "A distribution on " + where.format(inside[self.leaves])
        return "\n".join([head, *in_words(self.splits, self.masses, self.encoding, limit)])

    def to_record(self) -> Any:
        record = self.Record(list(self.splits.preorder), self.masses.tolist())
        if self.forests is not None and self.forests.independent:
            record.chances = self.forests.chances[..., 0].tolist()
        elif self.forests is not None:
            record.chances, record.parents = self.forests.chances.tolist(), self.forests.parents.tolist()
        return record

    @classmethod
    def from_record(cls, record: Any, encoding: Encoding) -> Self:
        return cls(record.splits, record.masses, encoding, record.chances, record.parents)
