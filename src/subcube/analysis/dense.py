"""Exact differences of a function whose every value is at hand."""

import numpy as np

from subcube.analysis.contrasts import Contrasts
from subcube.analysis.indices import Index, Table
from subcube.kernels.parity import Floats


def differences(
    values: Floats, chosen: list[int], contrasts: Contrasts, index: Index, order: int
) -> list[Table]:
    """Average the differences of all sets of up to `order` slots of the `chosen` players.

    `values` lists every combination of those players, the last one moving fastest.
    """
    tables = []
    for size in range(order + 1):
        chances, weights = index.rule(size, max(0, len(chosen) - size))
        parts = [_at(chance, values, chosen, contrasts, size) for chance in chances]
        tables.append((parts[0][0], weights @ np.array([part[1] for part in parts])))
    return tables


def _at(chance: float, values: Floats, chosen: list[int], contrasts: Contrasts, size: int) -> Table:
    """Remove one player at a time, by averaging over it or by differencing it."""
    sets = [np.empty((int(k == 0), k), np.int64) for k in range(size + 1)]
    blocks = [values[None][: len(some)] for some in sets]
    for player in chosen:
        contrast = contrasts.each[player]
        levels, slots = len(contrast.absent), np.arange(*contrasts.starts[player : player + 2])
        rest = blocks[0].shape[1] // levels
        cubes = [block.reshape(len(block), levels, rest) for block in blocks]
        blocks = [((1 - chance) * contrast.absent + chance * contrast.present) @ cube for cube in cubes]
        for k in range(size, 0, -1):
            blocks[k] = np.vstack([blocks[k], (contrast.slots @ cubes[k - 1]).reshape(-1, rest)])
            grown = np.column_stack(
                [np.repeat(sets[k - 1], len(slots), axis=0), np.tile(slots, len(sets[k - 1]))]
            )
            sets[k] = np.vstack([sets[k], grown])
    return sets[size], blocks[size][:, 0]
