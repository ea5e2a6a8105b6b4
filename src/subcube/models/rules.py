"""Finding the rules that every row of a table obeys, such as "compression excludes encryption".

Tables of valid configurations are full of them, and a best input that broke one could not be run.
"""

from collections.abc import Iterator
from itertools import combinations
from math import lgamma, log

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.parity import Words
from subcube.models.bits import BitMatrix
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
    flags = np.hstack([rows, ~rows]).astype(np.float32)
    together = (flags.T @ flags).astype(np.int64)
    factors = np.tile(encoding.factors[searched], 2)
    apart = (together == 0) & (factors[:, None] != factors)
    literals = [sign * (bit + 1) for sign in (1, -1) for bit in searched]

    found: list[Clause] = []
    constrained = False
    for chance, involved, patterns in (
        *_choices(rows, apart),
        *_pairs(len(rows), together.diagonal(), apart),
    ):
        clauses = [tuple(sorted((-literals[i] for i in pattern), key=abs)) for pattern in patterns]
        if chance < log(_PLAUSIBLE) and not any(broken(clause, bits).any() for clause in clauses):
            found += clauses
            # One rule that no search could find by chance shows that the table is constrained.
            constrained |= chance + involved * log(len(literals)) - lgamma(involved + 1) < log(_SURE)
    return tuple(dict.fromkeys(found))[:MAX_RULES] if constrained else ()


def broken(clause: Clause, bits: BitMatrix) -> Words:
    """Mark the rows in which no literal of a clause holds, as one packed column."""
    return np.bitwise_and.reduce(
        [bits.valid, *(~bits.words[v - 1] if v > 0 else bits.words[-v - 1] for v in clause)]
    )


def _distinct_sample(bits: BitMatrix) -> Flags:
    """Take rows from all over the table. Replicates are no further evidence."""
    words = bits.words if bits.rows <= _ROWS else bits.words[:, : -1 : -(-bits.rows // _ROWS)]
    rows = BitMatrix(words, min(bits.rows, 64 * words.shape[1])).to_rows()
    packed = np.ascontiguousarray(np.packbits(rows, axis=1))
    return rows[np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]]


Found = Iterator[tuple[float, int, list[list[int]]]]
"""The log of a rule's chance among independent columns, its number of columns, and what it forbids.

That is patterns of literals: i for column i on, and i plus the number of columns for it off.
"""


def _pairs(rows: int, counts: NDArray[np.int64], apart: Flags) -> Found:
    """Find two values that never occur together."""
    log_factorials = np.r_[0, np.log(np.arange(1, rows + 1)).cumsum()]
    pairs = np.argwhere(np.triu(apart))
    without = rows - counts[pairs]
    chances = (
        log_factorials[without].sum(axis=1)
        - log_factorials[rows]
        - log_factorials[without.sum(axis=1) - rows]
    )
    return ((chances[i], 2, [pairs[i].tolist()]) for i in np.argsort(chances, kind="stable")[:MAX_RULES])


def _choices(rows: Flags, apart: Flags) -> Found:
    """Find options that have exactly one of their sub-options on when they are on, and none when off."""
    (total, width), counts = rows.shape, rows.sum(axis=0).tolist()
    for parent in np.flatnonzero(apart[width:, :width].sum(axis=1) >= 2).tolist():
        if not 8 <= counts[parent] <= total - 8:
            continue
        inside = [
            child
            for child in np.flatnonzero(apart[width + parent, :width]).tolist()
            if counts[child] < counts[parent]
        ]
        for children in one_hot_groups(BitMatrix.from_rows(rows[rows[:, parent]]), inside):
            chance = lgamma(counts[parent] + 1) + sum(
                lgamma(total - counts[c] + 1) - lgamma(total + 1) for c in children
            )
            none, orphans = [parent, *(width + c for c in children)], [[width + parent, c] for c in children]
            yield chance, 1 + len(children), [none, *orphans, *map(list, combinations(children, 2))]
