"""Finding the columns that together spell out one category."""

from collections.abc import Sequence

import numpy as np

from subcube.models.bits import BitMatrix
from subcube.models.limits import MAX_LEVELS

_SCATTERED = 256  # the most columns among which we look for groups whose members are not neighbours


def one_hot_groups(bits: BitMatrix, candidates: Sequence[int]) -> tuple[tuple[int, ...], ...]:
    """Find disjoint sets of `candidates` of which exactly one is on in every row.

    Examples
    --------
    >>> one_hot_groups(BitMatrix.from_rows([[1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]]), range(4))
    ((1, 2, 3),)
    """
    counts = bits.counts().tolist()
    free = [bit for bit in candidates if counts[bit] < bits.rows]
    # The first rows, as one integer, rule out nearly every pair at little cost.
    heads = {bit: int.from_bytes(bits.words[bit, :64].tobytes()) for bit in free}

    def grow(pool: Sequence[int], skip: bool) -> list[int]:
        members: list[int] = []
        covered = total = 0
        for bit in pool:
            if covered & heads[bit]:
                if skip:
                    continue
                break
            if counts[bit]:
                members.append(bit)
                covered, total = covered | heads[bit], total + counts[bit]
            if total >= bits.rows:
                break
        whole = total == bits.rows and (np.bitwise_or.reduce(bits.words[members]) == bits.valid).all()
        return members if whole else []

    groups = []
    for skip in (False, True):
        if skip and len(free) > _SCATTERED:
            break
        start = 0
        while start < len(free):
            if members := grow(free[start : start + MAX_LEVELS], skip):
                groups.append(tuple(members))
                free[start : start + MAX_LEVELS] = sorted(
                    set(free[start : start + MAX_LEVELS]) - set(members)
                )
            else:
                start += 1
    return tuple(sorted(groups))
