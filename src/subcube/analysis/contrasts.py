"""What it means, for one player, to be absent, to be present, and to be differenced."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from subcube.analysis.indices import Index
from subcube.analysis.players import Players
from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats


@dataclass(frozen=True, eq=False)
class Contrast:
    """The chance of each level when a player is absent and when present, and its differences.

    Each row of `slots` weighs the levels, and sums to 0. A result has a position for each.
    """

    absent: Floats
    present: Floats
    slots: Floats


@lru_cache(256)
def _contrast(kind: str, averaged: bool, count: int, reference: int, at: int | None) -> Contrast:
    levels, even = np.eye(count), np.full(count, 1 / count)
    others = np.delete(levels, reference, axis=0)
    if kind == "game":
        present = others.mean(axis=0) if at is None else levels[at]
        return Contrast(levels[reference], present, (present - levels[reference])[None])
    if kind == "levels":
        background = even if averaged else levels[reference]
        return Contrast(background, background, others - levels[reference])
    # Helmert's contrasts are orthonormal, so the squares of their differences add up to variances.
    ranks = np.arange(1, count)[:, None]
    helmert = (ranks * levels[1:] - np.tri(count - 1, count)) / np.sqrt(count * ranks * (ranks + 1))
    return Contrast(even, even, helmert)


class Contrasts:
    """The `Contrast` of each player under an index.

    Attributes
    ----------
    each : list of Contrast
    starts : list of int
        The position of each player's first slot, and last the number of slots.
    names : tuple of str
        Of the positions of a result.
    """

    def __init__(self, players: Players, index: Index, reference: Any = None, at: Any = None) -> None:
        if at is not None and index.contrast != "game":
            raise SubcubeError(f"The index {index.name!r} covers every level, so it takes no row `at`.")
        if reference is not None and index.contrast == "variance":
            raise SubcubeError("Sobol indices do not depend on a `reference`. Leave it out.")
        bases = [0] * len(players) if reference is None else players.levels(reference, "reference")
        targets: Any = [None] * len(players) if at is None else players.levels(at, "at")
        self.players = players
        self.each = [
            _contrast(index.contrast, index.law == "half", *setting)
            for setting in zip(players.counts, bases, targets, strict=True)
        ]
        self.starts = list(accumulate((len(contrast.slots) for contrast in self.each), initial=0))
        self.names = players.names
        if index.contrast == "levels":
            self.names = tuple(
                players.level_name(player, level)
                for player, base in enumerate(bases)
                for level in range(players.counts[player])
                if level != base
            )

    def owners(self) -> Any:
        """Give the player of each slot."""
        return np.repeat(np.arange(len(self.each)), np.diff(self.starts))
