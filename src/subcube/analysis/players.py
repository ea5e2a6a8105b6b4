"""Players: the things that can be set independently. A category is one player, however many bits it has."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.models.bits import BitMatrix, pack
from subcube.models.cells import spell
from subcube.models.columns import Thresholds
from subcube.models.encoding import Encoding
from subcube.models.frames import is_frame

Levels = NDArray[np.int64]


class Players:
    """The factors of an encoding, each with its levels numbered from 0.

    Attributes
    ----------
    owners : ndarray
        The player of each bit.
    members : list of list of int
        The bits of each player.
    counts : list of int
        The number of levels of each player.

    Examples
    --------
    >>> players = Players(Encoding.of({"lto": [False, True], "level": ["-O0", "-O1", "-O2"]}))
    >>> players.names, players.counts
    (('lto', 'level'), [2, 3])
    """

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.owners = encoding.factors
        self.members: list[list[int]] = [[] for _ in range(self.owners.max(initial=-1) + 1)]
        self.ranks = []
        for bit, player in enumerate(self.owners.tolist()):
            self.ranks.append(len(self.members[player]))
            self.members[player].append(bit)
        self.exclusive = {int(self.owners[group[0]]) for group in encoding.groups}
        self.counts = [len(bits) + (p not in self.exclusive) for p, bits in enumerate(self.members)]
        self._parts = {span[0]: part for part, span in encoding.layout if span[1:]}

    def __len__(self) -> int:
        return len(self.members)

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each player."""
        return tuple(map(self._name, self.members))

    def _name(self, bits: list[int]) -> str:
        if bits[0] in self._parts:
            return self._parts[bits[0]].name
        names = [self.encoding.names[bit] for bit in bits]
        return "|".join(names if len(names) <= 3 else [names[0], "…", names[-1]])

    def level_name(self, player: int, level: int) -> str:
        """Say in words that a player is at a level."""
        bits = self.members[player]
        if player in self.exclusive:
            return self.encoding.names[bits[level]]
        if isinstance(part := self._parts.get(bits[0]), Thresholds):
            return f"{part.name}={spell(part.values[level])}"
        return self.encoding.literal(bits[0], level == 1)

    def is_on(self, bit: int, levels: Any) -> Any:
        """Tell whether a bit is on at each of the given levels of its player."""
        return levels == self.ranks[bit] if self.owners[bit] in self.exclusive else levels > self.ranks[bit]

    def of(self, bits: Iterable[int]) -> list[int]:
        """List, in rising order, the players that own any of `bits`."""
        return sorted({int(self.owners[bit]) for bit in bits})

    def columns(self, player: int, levels: Levels) -> NDArray[np.uint64]:
        """Pack a player's bits, for rows that hold the given levels."""
        return pack(np.array([self.is_on(bit, levels) for bit in self.members[player]]))

    def encode(self, chosen: Sequence[int], levels: Iterable[Levels], rows: int) -> BitMatrix:
        """Make rows in which each `chosen` player has its `levels`, and every other is at level 0."""
        words = np.zeros((self.encoding.size, -(-rows // 64)), np.uint64)
        words[[self.members[player][0] for player in self.exclusive]] = pack(np.ones(rows, bool))
        for player, column in zip(chosen, levels, strict=True):
            words[self.members[player]] = self.columns(player, column)
        return BitMatrix(words, rows)

    def combinations(self, chosen: Sequence[int]) -> int:
        """Count the ways to set the `chosen` players."""
        return math.prod(self.counts[player] for player in chosen)

    def rows(self, chosen: Sequence[int], numbers: Levels) -> BitMatrix:
        """Make the combinations with these `numbers`, in an order where the last player moves fastest."""
        shape = [self.counts[player] for player in chosen]
        return self.encode(chosen, np.unravel_index(numbers, shape) if shape else (), len(numbers))

    def everything(self, chosen: Sequence[int]) -> Iterator[BitMatrix]:
        """Yield every combination of the `chosen` players, a slab at a time."""
        total, step = self.combinations(chosen), max(64, min(2**16, 2**26 // max(1, self.encoding.size)))
        for first in range(0, total, step):
            yield self.rows(chosen, np.arange(first, min(first + step, total)))

    def levels(self, row: Any, what: str) -> list[int]:
        """Read the level of each player from one raw row: a sequence, a mapping or a data frame."""
        if hasattr(row, "to_dict") and np.ndim(row) == 1:  # a row of a pandas frame
            row = row.to_dict()
        if isinstance(row, Mapping):
            row = {
                name: [value] if np.isscalar(value) or value is None else value for name, value in row.items()
            }
        elif not is_frame(row) and np.ndim(row) < 2:
            row = [[row] if np.ndim(row) == 0 else list(row)]
        flags = self.encoding.encode(row).to_rows()
        if len(flags) != 1:
            raise SubcubeError(f"`{what}` must be one row, not {len(flags)}.")
        found = []
        for player, bits in enumerate(self.members):
            on = flags[0, bits]
            if player in self.exclusive and on.sum() != 1:
                raise SubcubeError(f"In `{what}`, exactly one of {self._name(bits)} must be on.")
            found.append(int(on.argmax() if player in self.exclusive else on.sum()))
        return found
