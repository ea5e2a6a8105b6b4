"""Counting and sampling the solutions of a binary decision diagram inside subcubes.

``nodes[u]`` is the input that node u tests and its two children, which come before it; node 0 is false
and node 1 is true. Shares are kept as logarithms: real feature models allow under 1e-308 of their cube.
"""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import kernel

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


@kernel
def log_shares(nodes: Ints, subcube: NDArray[np.int8]) -> Floats:
    """For each node, the logarithm of the share of `subcube` that satisfies it."""
    shares = np.zeros(len(nodes))
    shares[0] = -np.inf
    for u in range(2, len(nodes)):
        fixed = subcube[nodes[u, 0]]
        off, on = shares[nodes[u, 1]], shares[nodes[u, 2]]
        if fixed >= 0:
            shares[u] = on if fixed else off
        elif off == on:
            shares[u] = off
        else:
            shares[u] = max(off, on) + np.log(0.5 + 0.5 * np.exp(-abs(off - on)))
    return shares


@kernel
def walk(
    nodes: Ints,
    root: int,
    subcubes: NDArray[np.int8],
    points: NDArray[np.bool_],
    rng: np.random.Generator,
) -> int:
    """Turn uniform points of the subcubes into uniform solutions. Return a row that has none, or -1."""
    shares = np.zeros(len(nodes))
    for r in range(len(points)):
        changed = r == 0
        for i in range(subcubes.shape[1]):
            changed |= subcubes[r, i] != subcubes[max(r - 1, 0), i]
        if changed:
            shares = log_shares(nodes, subcubes[r])
        if shares[root] == -np.inf:
            return r
        u = root
        while u > 1:
            i = nodes[u, 0]
            if subcubes[r, i] < 0:
                points[r, i] = rng.random() * (1 + np.exp(shares[nodes[u, 1]] - shares[nodes[u, 2]])) < 1
            u = nodes[u, 2] if points[r, i] else nodes[u, 1]
    return -1


@kernel
def leanings(nodes: Ints, root: int, subcube: NDArray[np.int8], shares: Floats) -> Floats:
    """For each free input, the mean of its -1/+1 value over the solutions in `subcube` (row 0), and the
    mean size of its bias once the inputs above it are known (row 1)."""
    out = np.zeros((2, len(subcube)))
    reach = np.zeros(len(nodes))
    reach[root] = 1.0
    for u in range(root, 1, -1):
        if reach[u] > 0:
            i = nodes[u, 0]
            chance = float(subcube[i])
            if subcube[i] < 0:
                chance = 1 / (1 + np.exp(shares[nodes[u, 1]] - shares[nodes[u, 2]]))
                out[0, i] += reach[u] * (2 * chance - 1)
                out[1, i] += reach[u] * abs(2 * chance - 1)
            reach[nodes[u, 1]] += reach[u] * (1 - chance)
            reach[nodes[u, 2]] += reach[u] * chance
    return out
