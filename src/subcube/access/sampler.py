"""Subcube-conditional samplers, and the wrapper that checks and counts their draws."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.errors import SubcubeError
from subcube.models.bits import BitMatrix, as_bools, pack
from subcube.models.subcube import FREE, contains

Sampler = Callable[[NDArray[np.int8], np.random.Generator], ArrayLike]
"""Takes subcubes ``(rows, inputs)`` and a generator, and returns one draw inside each."""

_BATCH_CELLS = 2**22
_FIRST_BATCH = 64


class Draws:
    """A sampler whose answers are checked and counted.

    Parameters
    ----------
    sampler : callable
    inputs : int
    rng : numpy.random.Generator
    budget : int
        The most draws to ask for. Callers size their requests by `left`.
    deadline : float, optional
        A `time.monotonic` time. A request that runs past it is cut short after the batch in hand.

    Examples
    --------
    >>> def coins(subcubes, rng):
    ...     return np.where(subcubes == FREE, rng.random(subcubes.shape) < 0.5, subcubes)
    >>> draws = Draws(coins, 3, np.random.default_rng(0), budget=100)
    >>> draws.plain(40).rows, draws.left
    (40, 60)
    """

    def __init__(
        self, sampler: Sampler, inputs: int, rng: np.random.Generator, budget: int, deadline: float = np.inf
    ) -> None:
        self.sampler, self.inputs, self.rng = sampler, inputs, rng
        self.budget, self.deadline = budget, deadline
        self.used = 0
        self._batch = _FIRST_BATCH

    @property
    def left(self) -> int:
        """The draws that the budget still allows."""
        return self.budget - self.used

    @property
    def late(self) -> bool:
        """Whether the deadline has passed."""
        return time.monotonic() >= self.deadline

    def plain(self, count: int) -> BitMatrix:
        """Draw `count` points from the whole cube, or fewer if time runs out."""
        anywhere = np.full(self.inputs, FREE, np.int8)
        step = 64 * max(1, _BATCH_CELLS // (64 * self.inputs))
        parts, before = [pack(np.zeros((self.inputs, 0), bool))], self.used
        for first in range(0, count, step):
            if first and self.late:
                break
            subcubes = np.broadcast_to(anywhere, (min(step, count - first), self.inputs))
            parts.append(BitMatrix.from_rows(self._draw(subcubes)).words)
        return BitMatrix(np.hstack(parts), self.used - before)

    def counts(self, subcubes: NDArray[np.int8], repeats: int) -> NDArray[np.int64]:
        """Draw `repeats` points in each subcube, and count those in which each input is on.

        If time runs out, the result covers only the leading subcubes.
        """
        step = max(1, _BATCH_CELLS // (repeats * self.inputs))
        parts = [np.zeros((0, self.inputs), np.int64)]
        for first in range(0, len(subcubes), step):
            if self.late:
                break
            points = self._draw(np.repeat(subcubes[first : first + step], repeats, axis=0))
            whole = points[: len(points) - len(points) % repeats]
            parts.append(whole.reshape(-1, repeats, self.inputs).sum(axis=1, dtype=np.int32))
        return np.concatenate(parts)

    def _draw(self, subcubes: NDArray[np.int8]) -> NDArray[np.bool_]:
        if len(subcubes) > self.left:
            raise RuntimeError("The request is over the budget of draws.")
        parts, done = [], 0
        # Batches start small and double whatever the clock says, so a seed always gives the same draws.
        while done < len(subcubes) and not (done and self.late):
            asked = subcubes[done : done + self._batch]
            parts.append(self._checked(self.sampler(asked.copy(), self.rng), asked))
            done += len(asked)
            self.used += len(asked)
            self._batch = min(max(self._batch, self.used // 8), _BATCH_CELLS)
        return np.concatenate(parts)

    @staticmethod
    def _checked(answer: ArrayLike, asked: NDArray[np.int8]) -> NDArray[np.bool_]:
        if np.shape(answer) != asked.shape:
            raise SubcubeError(
                f"The sampler returned the shape {np.shape(answer)} for subcubes of shape {asked.shape}. "
                "It must return one row for each subcube, with a value for each input."
            )
        try:
            points = as_bools(answer).copy()
        except SubcubeError as error:
            raise SubcubeError(f"The sampler's draws are not yes/no values. {error}") from None
        if not (inside := contains(asked, points)).all():
            row = inside.argmin()
            bit = ((asked[row] != FREE) & (asked[row] != points[row])).argmax()
            raise SubcubeError(
                f"The sampler returned a point outside the subcube asked for: input {bit} was fixed to "
                f"{asked[row, bit]}. It must keep every input that is not FREE. If it cannot condition, "
                "pass rows drawn from it instead."
            )
        return points
