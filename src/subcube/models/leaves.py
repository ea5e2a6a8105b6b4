"""The densities inside the leaves of a tree distribution."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.errors import SubcubeError
from subcube.kernels.sampling import log_chances
from subcube.models.bits import unpack
from subcube.models.limits import MAX_CELLS, within
from subcube.models.subcube import FREE, as_subcubes


def coin_flips(subcubes: NDArray[np.int8], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Draw one uniform point in each subcube."""
    words = rng.integers(2**64, size=-(-subcubes.size // 64), dtype=np.uint64)
    coins = unpack(words, subcubes.size).reshape(subcubes.shape)
    return np.ascontiguousarray((coins & (subcubes == FREE)) | (subcubes == 1))


def repeated(count: int, inputs: int, given: ArrayLike | None = None) -> NDArray[np.int8]:
    """Ask for `count` draws from one subcube, by default the whole cube."""
    if not isinstance(count, int | np.integer) or count < 0:
        raise SubcubeError(f"The number of rows to draw must be a whole number, 0 or more, not {count!r}.")
    within(int(count) * inputs, MAX_CELLS, "cells to draw", "Draw them in batches.")
    subcube = as_subcubes(np.full(inputs, FREE) if given is None else given, inputs)
    if subcube.size != inputs:
        raise SubcubeError("`given` is one subcube. For several, call the sampler itself.")
    return np.broadcast_to(subcube, (count, inputs))


class Forests:
    """For each leaf, a density in which an input depends on one other at most: its parent.

    Parameters
    ----------
    subcubes : ndarray, (leaves, inputs)
        An input that its leaf fixes gets that value, whatever the other arguments say.
    chances : array, (leaves, inputs) or (leaves, inputs, 2)
        The chance that each input is on: outright, or when its parent is off and when it is on.
    parents : array, (leaves, inputs), optional
        Each input's parent, or -1 for none; then only the first of its two chances is read.
    """

    def __init__(self, subcubes: NDArray[np.int8], chances: ArrayLike, parents: ArrayLike | None) -> None:
        shape = subcubes.shape
        try:
            table = np.array(chances, np.float64)
            above = np.full(shape, -1, np.int64) if parents is None else np.array(parents, np.int64)
        except ValueError:
            raise SubcubeError("Every leaf needs a chance, and a parent, for each input.") from None
        if above.shape != shape or table.shape != (shape if parents is None else (*shape, 2)):
            raise SubcubeError(
                f"Give chances of the shape {shape}, or parents of that shape and chances of {(*shape, 2)}."
            )
        if not ((table >= 0) & (table <= 1)).all() or not ((above >= -1) & (above < shape[1])).all():
            raise SubcubeError("Chances must lie between 0 and 1, and a parent must be an input or -1.")
        table = np.stack([table, table], axis=-1) if parents is None else table
        fixed = subcubes != FREE
        above[fixed], table[fixed] = -1, subcubes[fixed, None]
        table[above < 0, 1] = table[above < 0, 0]
        self.chances, self.parents = table, above
        self.orders = np.argsort(_generations(above), axis=1, kind="stable")
        self.chances.flags.writeable = self.parents.flags.writeable = False

    def __setstate__(self, state: dict[str, NDArray[np.generic]]) -> None:
        vars(self).update(state)
        self.chances.flags.writeable = self.parents.flags.writeable = False

    @property
    def independent(self) -> bool:
        """Whether no input has a parent."""
        return bool((self.parents < 0).all())

    @cached_property
    def _logs(self) -> NDArray[np.float64]:
        with np.errstate(divide="ignore"):
            return np.stack([np.log1p(-self.chances), np.log(self.chances)], axis=-1)

    def log_prob(self, points: NDArray[np.bool_], leaves: NDArray[np.intp]) -> NDArray[np.float64]:
        """Give the log probability of each point inside its leaf."""
        return log_chances(np.array(points, order="C"), leaves, self.parents, self._logs)

    def marginals(self) -> NDArray[np.float64]:
        """Give the chance that each input is on, in each leaf."""
        out, leaves = np.zeros(self.parents.shape), np.arange(len(self.parents))
        for inputs in self.orders.T:
            off, on = self.chances[leaves, inputs].T
            out[leaves, inputs] = off + (on - off) * out[leaves, self.parents[leaves, inputs]]
        return out


def _generations(parents: NDArray[np.int64]) -> NDArray[np.int64]:
    """Count each input's ancestors, by jumps that double in length."""
    counts, jumps = (parents >= 0).astype(np.int64), parents
    for _ in range(parents.shape[1].bit_length() + 1):
        if not (below := jumps >= 0).any():
            return counts
        counts = counts + below * np.take_along_axis(counts, jumps, axis=1)
        jumps = np.where(below, np.take_along_axis(jumps, jumps, axis=1), -1)
    raise SubcubeError("The parents in a leaf form a cycle.")
