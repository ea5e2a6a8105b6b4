"""Finding the rules that every row of a table obeys, such as "compression excludes encryption".

Tables of valid configurations are full of them, and a best input that broke one could not be run.
"""

from collections.abc import Iterator
from itertools import combinations
from math import lgamma, log

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.parity import Floats, Ints, Words
from subcube.models.bits import BitMatrix, row_keys
from subcube.models.columns import Thresholds
from subcube.models.encoding import Encoding
from subcube.models.one_hot import one_hot_groups

Clause = tuple[int, ...]
Flags = NDArray[np.bool_]

MAX_SEARCHED = 256
MAX_RULES = 4096
_ROWS = 2048
_SURE, _PLAUSIBLE = 1e-3, 0.3  # the most that chance may explain, of any rule in the table and of one rule


def find_rules(bits: BitMatrix, encoding: Encoding) -> tuple[Clause, ...]:
    """List clauses that hold in every row, beyond chance: v says that bit ``v - 1`` is on, -v that it is off.

    Examples
    --------
    >>> rows = np.random.default_rng(0).random((200, 8)) < 0.5
    >>> rows[:, 1] &= ~rows[:, 0]
    >>> find_rules(BitMatrix.from_rows(rows), Encoding.of(8))
    ((-1, -2),)
    """
    searched = [
        b for part, span in encoding.layout if not isinstance(part, Thresholds) or part.plain for b in span
    ]
    if not 2 <= len(searched) <= MAX_SEARCHED:
        return ()
    rows = _distinct_sample(bits.select(np.array(searched)))
    together = _together(rows)
    factors = np.tile(encoding.factors[searched], 2)
    apart = (together == 0) & (factors[:, None] != factors)
    literals = np.outer([1, -1], np.add(searched, 1)).ravel()

    def is_sure(chance: float, involved: int) -> bool:
        return chance + involved * log(len(literals)) - lgamma(involved + 1) < log(_SURE)

    found: list[Clause] = []
    constrained = False  # one rule that no search could find by chance shows that the table is constrained
    for chance, involved, patterns in _choices(rows, together, apart):
        clauses = [tuple(sorted((-literals[pattern]).tolist(), key=abs)) for pattern in patterns]
        if chance < log(_PLAUSIBLE) and not any(broken(clause, bits).any() for clause in clauses):
            found += clauses
            constrained |= is_sure(chance, involved)
    chances, pairs = _pairs(len(rows), together.diagonal(), apart)
    pairs = literals[pairs]
    holds = ~_occur(pairs, bits) if bits.rows > _ROWS else slice(None)
    if not (constrained or is_sure(chances[holds].min(initial=0), 2)):
        return ()
    found += zip(*(-np.take_along_axis(pairs, abs(pairs).argsort(axis=1), 1)[holds].T).tolist(), strict=True)
    return tuple(dict.fromkeys(found))[:MAX_RULES]


def broken(clause: Clause, bits: BitMatrix) -> Words:
    """Mark the rows in which no literal of a clause holds, as one packed column."""
    return np.bitwise_and.reduce(
        [bits.valid, *(~bits.words[v - 1] if v > 0 else bits.words[-v - 1] for v in clause)]
    )


def _occur(pairs: Ints, bits: BitMatrix) -> Flags:
    """Tell, for each pair of literals, whether both hold in some row."""
    flips = np.where(pairs < 0, ~np.uint64(0), np.uint64(0))[:, :, None]
    seen, step = np.zeros(len(pairs), bool), 1 + 2**15 // len(bits.valid)
    for first in range(0, len(pairs), step):
        part = slice(first, first + step)
        sides = bits.words[abs(pairs[part]) - 1] ^ flips[part]
        seen[part] = (sides[:, 0] & sides[:, 1] & bits.valid).any(axis=1)
    return seen


def _together(rows: Flags) -> NDArray[np.float32]:
    """Count the rows in which two literals both hold."""
    numbers = rows.astype(np.float32)
    both = numbers.T @ numbers
    only = both.diagonal()[:, None] - both
    return np.block([[both, only], [only.T, len(rows) - both - only - only.T]])


def _distinct_sample(bits: BitMatrix) -> Flags:
    """Take rows from all over the table. Replicates are no further evidence."""
    words = bits.words if bits.rows <= _ROWS else bits.words[:, : -1 : -(-bits.rows // _ROWS)]
    rows = BitMatrix(words, min(bits.rows, 64 * words.shape[1])).to_rows()
    return rows[np.unique(row_keys(rows), return_index=True)[1]]


Found = Iterator[tuple[float, int, list[list[int]]]]
"""The log of a rule's chance among independent columns, its number of columns, and what it forbids.

That is patterns of literals: i for column i on, and i plus the number of columns for it off.
"""


def _pairs(rows: int, counts: NDArray[np.float32], apart: Flags) -> tuple[Floats, Ints]:
    """Find two values that never occur together, the least likely first; give their log chances too."""
    log_factorials = np.r_[0, np.log(np.arange(1, rows + 1)).cumsum()]
    pairs = np.argwhere(np.triu(apart))
    without = rows - counts.astype(np.intp)[pairs]
    chances = (
        log_factorials[without].sum(axis=1)
        - log_factorials[rows]
        - log_factorials[without.sum(axis=1) - rows]
    )
    order = np.argsort(chances, kind="stable")[:MAX_RULES]
    order = order[chances[order] < log(_PLAUSIBLE)]
    return chances[order], pairs[order]


def _choices(rows: Flags, together: NDArray[np.float32], apart: Flags) -> Found:
    """Find options that have exactly one of their sub-options on when they are on, and none when off."""
    total, width = rows.shape
    sizes = together.diagonal()[:width]
    within = apart[width:, :width] & (sizes > 0) & (sizes < sizes[:, None])
    # A sub-option, with all those that it never meets, must be able to fill the option's rows.
    reach = (within * sizes) @ (together[:width, :width] == 0).astype(np.float32) + sizes
    hopeful = (within & (reach >= sizes[:, None])).sum(axis=1) >= 2
    counts = sizes.astype(int).tolist()
    for parent in np.flatnonzero(hopeful & (sizes >= 8) & (sizes <= total - 8)).tolist():
        inside = np.flatnonzero(within[parent])
        part = BitMatrix.from_rows(rows[:, inside][rows[:, parent]])
        for group in one_hot_groups(part, range(len(inside))):
            children = inside[list(group)].tolist()
            chance = lgamma(counts[parent] + 1) + sum(
                lgamma(total - counts[c] + 1) - lgamma(total + 1) for c in children
            )
            none, orphans = [parent, *(width + c for c in children)], [[width + parent, c] for c in children]
            yield chance, 1 + len(children), [none, *orphans, *map(list, combinations(children, 2))]
