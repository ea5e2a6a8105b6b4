"""Greedy growth and pruning of a tree whose leaves are uniform: the low-level solver of the decomposition.

A leaf with c rows and volume v costs ``-c log(c / v)``, so a split gains c times the divergence of its
two sides' shares from a fair coin.
"""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import inner, kernel, popcount
from subcube.kernels.parity import Floats, Ints, Words


@inner
def _gain(ones: int, rows: int) -> float:
    return ones * np.log(2 * max(ones, 1) / rows) + (rows - ones) * np.log(2 * max(rows - ones, 1) / rows)


@inner
def _count(columns: Words, mask: Words, out: Ints) -> None:
    for j in range(len(out)):
        out[j] = 0
    for w in range(len(mask)):
        word, row = mask[w], columns[w]
        if word != 0:
            for j in range(len(out)):
                out[j] += popcount(word & row[j])


@inner
def _choose(
    ones: Ints, rows: int, free: NDArray[np.bool_], starts: Ints, members: Ints, price: float, least: float
) -> int:
    """Pick the most biased input, or an input of the parity that gains most net of its splits; or -1."""
    top = -1
    for j in range(len(free)):
        top = max(top, (abs(2 * ones[j] - rows) * len(free) + len(free) - 1 - j) if free[j] else -1)
    if top < 0:
        return -1
    choice = len(free) - 1 - top % len(free)
    best = _gain(ones[choice], rows)
    for p in range(len(starts) - 1):
        size, first = 0, -1
        for m in range(starts[p], starts[p + 1]):
            if free[members[m]]:
                size += 1
                first = members[m] if first < 0 else first
        gain = _gain(ones[len(free) + p], rows) - ((1 << size) - 2) * price
        if size > 1 and gain > best:
            best, choice = gain, first
    return choice if best > least else -1


@kernel
def grow(
    columns: Words,
    starts: Ints,
    members: Ints,
    root: Words,
    root_free: NDArray[np.bool_],
    depth: int,
    price: float,
    least: float,
    most: int,
) -> tuple[float, Ints, Floats]:
    """Split while a split gains over `least`, then prune the subtrees that gain under `price` a split.

    Parameters
    ----------
    columns : ndarray, (words, inputs + parities)
        Parity p, of the inputs ``members[starts[p]:starts[p + 1]]``, guides splits that gain nothing alone.
    root, root_free : ndarray
        The rows to start from, packed, and the inputs that may be split on.
    most : int
        The most nodes to grow.

    Returns
    -------
    gain : float
        Net of prices; -1 if the tree has over `most` nodes.
    preorder : ndarray
    uses : ndarray
        For each input, the rows that met it before pruning.
    """
    width, inputs = len(root), len(root_free)
    # The smaller side of a split is grown first, so no more than log2(rows) nodes ever wait.
    masks, frees = np.empty((40, width), np.uint64), np.empty((40, inputs), np.bool_)
    counts, waiting = np.empty((40, columns.shape[1]), np.int64), np.zeros((40, 3), np.int64)
    variables, off_sides = np.empty(most, np.int64), np.empty(most, np.int64)
    gains, uses = np.empty(most), np.zeros(inputs)
    for w in range(width):
        masks[0, w] = root[w]
        waiting[0, 1] += popcount(root[w])
    for j in range(inputs):
        frees[0, j] = root_free[j]
    _count(columns, root, counts[0])
    top, nodes = 0, 1
    while top >= 0:
        node, rows, level = waiting[top, 0], waiting[top, 1], waiting[top, 2]
        choice = -1
        if rows > 0 and level < depth:
            choice = _choose(counts[top], rows, frees[top], starts, members, price, least)
        variables[node], gains[node] = choice, 0.0
        if choice < 0:
            top -= 1
            continue
        if nodes + 2 > most:
            return -1.0, variables[:0], uses
        ones = counts[top, choice]
        gains[node], off_sides[node] = _gain(ones, rows), nodes
        uses[choice] += rows
        frees[top, choice] = False
        small = np.int64(2 * ones < rows)
        taken = ones if small else rows - ones
        waiting[top, 0], waiting[top, 1], waiting[top, 2] = nodes + 1 - small, rows - taken, level + 1
        waiting[top + 1, 0], waiting[top + 1, 1], waiting[top + 1, 2] = nodes + small, taken, level + 1
        if taken:
            for w in range(width):
                on = masks[top, w] & columns[w, choice]
                masks[top + 1, w] = on if small else masks[top, w] ^ on
                masks[top, w] ^= masks[top + 1, w]
            _count(columns, masks[top + 1], counts[top + 1])
            for j in range(counts.shape[1]):
                counts[top, j] -= counts[top + 1, j]
            for j in range(inputs):
                frees[top + 1, j] = frees[top, j]
        top, nodes = top + 1, nodes + 2

    for node in range(nodes - 1, -1, -1):
        if variables[node] >= 0:
            gains[node] += gains[off_sides[node]] + gains[off_sides[node] + 1] - price
            if gains[node] <= 0:
                variables[node], gains[node] = -1, 0.0
    preorder, stack = np.empty(nodes, np.int64), np.zeros(depth + 2, np.int64)
    top, size = 0, 0
    while top >= 0:
        node = stack[top]
        preorder[size], size, top = variables[node], size + 1, top - 1
        if variables[node] >= 0:
            stack[top + 1], stack[top + 2], top = off_sides[node] + 1, off_sides[node], top + 2
    return gains[0], preorder[:size], uses
