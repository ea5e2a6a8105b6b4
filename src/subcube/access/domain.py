"""The inputs that a black box may be asked about."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.errors import SubcubeError
from subcube.models.bits import as_bools
from subcube.models.cells import native
from subcube.models.encoding import Encoding
from subcube.models.limits import MAX_LEVELS

Rows = NDArray[np.bool_]
Inputs = int | Sequence[str] | Mapping[str, Sequence[Any]]

MAX_INPUTS = 100_000

_YES_NO = (False, True)


def _plain_levels(name: str, levels: Any) -> tuple[Any, ...]:
    if isinstance(levels, str) or not hasattr(levels, "__len__") or not 2 <= len(levels) <= MAX_LEVELS:
        raise SubcubeError(f"The input {name!r} needs a list of 2 to {MAX_LEVELS:,} levels.")
    if isinstance(levels, set | frozenset):  # their order differs from one process to the next
        levels = sorted(levels, key=repr)
    plain = native(levels)
    if not all(isinstance(x, str | int) or (isinstance(x, float) and math.isfinite(x)) for x in plain):
        raise SubcubeError(f"The levels of {name!r} must be text, finite numbers or True/False.")
    if len(set(plain)) < len(plain):
        raise SubcubeError(f"The input {name!r} lists a level twice.")
    return plain


def _levels_by_name(inputs: Inputs) -> dict[str, tuple[Any, ...]]:
    if isinstance(inputs, str | bool) or not (
        isinstance(inputs, int | np.integer) or hasattr(inputs, "__len__")
    ):
        raise SubcubeError("`inputs` must be a count, a list of names, or a mapping of names to levels.")
    count = int(inputs) if isinstance(inputs, int | np.integer) else len(inputs)
    if not 1 <= count <= MAX_INPUTS:
        raise SubcubeError(f"A black box needs 1 to {MAX_INPUTS:,} inputs, not {count:,}.")
    names = Encoding.of(count).names if isinstance(inputs, int | np.integer) else list(inputs)
    if not all(isinstance(name, str) and name for name in names):
        raise SubcubeError("The names of the inputs must be text, and not empty.")
    if len(set(names)) < count:
        twice = next(a for a, b in zip(sorted(names), sorted(names)[1:], strict=False) if a == b)
        raise SubcubeError(f"Two inputs are named {twice!r}: give each a name of its own.")
    if isinstance(inputs, Mapping):
        return {name: _plain_levels(name, levels) for name, levels in inputs.items()}
    return dict.fromkeys(map(str, names), _YES_NO)


class Domain:
    """Every combination of the inputs' levels, each as likely as the others.

    Learners see rows of bits, as `encoding` lays them out. The function sees one column per input.

    Parameters
    ----------
    inputs : int, list of names, or mapping of names to levels

    Attributes
    ----------
    levels : dict
        The levels of each input.
    encoding : Encoding
    size : int
        The number of valid rows.
    is_cube : bool
        Whether every row of bits is valid, which is so if no input has more than two levels.

    Examples
    --------
    >>> domain = Domain({"cache": [False, True], "codec": ["lz4", "xz", "zstd"]})
    >>> domain.size, domain.is_cube
    (6, False)
    >>> domain.raw(domain.rows(np.array([[1, 2]]))).tolist()
    [[True, 'zstd']]
    """

    def __init__(self, inputs: Inputs) -> None:
        self.levels = _levels_by_name(inputs)
        self._counts = np.array([len(levels) for levels in self.levels.values()])
        self._yes_no = all(v == _YES_NO and v[0] is False for v in self.levels.values())
        self.encoding = Encoding.of(list(self.levels) if self._yes_no else self.levels)
        self.size = math.prod(self._counts.tolist())
        self.is_cube = self.size == 2**self.encoding.size
        if not self._yes_no:
            # Row j has every input at its level j, or at its last: together they show each level's bits.
            ladder = np.minimum(np.arange(self._counts.max())[:, None], self._counts - 1)
            self._patterns = self.encoding.encode(self._values(ladder)).to_rows()
            self._owners = self.encoding.factors

    def draw(self, count: int, rng: np.random.Generator) -> Rows:
        """Draw valid rows independently. A longer draw begins with the rows of a shorter one."""
        if self._yes_no:
            words = rng.integers(0, 2**64, (count, -(-len(self._counts) // 64)), np.uint64)
            return np.unpackbits(words.view(np.uint8), axis=1, count=len(self._counts)).view(bool)
        return self.rows((rng.random((count, len(self._counts))) * self._counts).astype(np.int64))

    def everything(self) -> Rows:
        """List all `size` valid rows."""
        return self.rows(np.column_stack(np.unravel_index(np.arange(self.size), self._counts.tolist())))

    def shuffled(self, count: int, rng: np.random.Generator) -> Rows | None:
        """List `count` different rows or more, or all, in random order; None if draws seldom repeat."""
        return rng.permutation(self.everything()) if self.size <= 2 * count else None

    def checked(self, rows: ArrayLike) -> Rows:
        """Read rows of bits, refusing any that is not valid."""
        bits = as_bools(rows)
        if bits.shape[1] != self.encoding.size:
            raise SubcubeError(f"Queries must have the shape (rows, {self.encoding.size}), not {bits.shape}.")
        if not self.is_cube and (self.rows(self.positions(bits)) != bits).any():
            raise SubcubeError(
                "The learner asked about bits that stand for no level. With inputs of more than two "
                "levels, use the default learner or one that takes its rows from `oracle.fresh`."
            )
        return bits

    def rows(self, positions: NDArray[Any]) -> Rows:
        """Turn the position of each input's level into bits."""
        if self._yes_no:
            return positions.astype(bool)
        return np.asarray(self._patterns[positions[:, self._owners], np.arange(self.encoding.size)])

    def positions(self, rows: Rows) -> NDArray[Any]:
        """Undo `rows`."""
        if self._yes_no:
            return rows.astype(np.uint8)
        found = np.empty((len(rows), len(self._counts)), np.int64)
        for i, count in enumerate(self._counts):
            mine = self._owners == i
            agreement = (2.0 * rows[:, mine] - 1) @ (2.0 * self._patterns[:count, mine] - 1).T
            found[:, i] = agreement.argmax(axis=1)
        return found

    def raw(self, rows: Rows) -> NDArray[Any]:
        """Give rows as the function and `model.predict` take them: booleans, or else the levels."""
        return rows.copy() if self._yes_no else self._values(self.positions(rows))

    def _values(self, positions: NDArray[Any]) -> NDArray[Any]:
        values = np.empty(positions.shape, object)
        for i, levels in enumerate(self.levels.values()):
            values[:, i] = np.array(levels, object)[positions[:, i]]
        return values
