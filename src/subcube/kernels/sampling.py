"""Drawing from a tree distribution inside subcubes.

In a leaf, ``chances[i, b]`` is the chance that input i is on when its parent is b; a root reads b = 0.
`order` lists parents before children. Uniform leaves have no rows in these arrays.
"""

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import inner, kernel
from subcube.kernels.parity import Floats, Ints

Subcubes = NDArray[np.int8]


@inner
def _condition(subcube: Subcubes, order: Ints, parents: Ints, chances: Floats, given: Floats) -> float:
    """Write into `given` a leaf's chances inside `subcube`, and return the log of the subcube's mass."""
    total = 0.0
    for i in range(len(order)):
        given[i, 0] = 0.0 if subcube[i] == 1 else 1.0
        given[i, 1] = 0.0 if subcube[i] == 0 else 1.0
    for place in range(len(order) - 1, -1, -1):
        i = order[place]
        off, on = given[i, 0], given[i, 1]
        if off == on and off > 0:  # nothing at or below this input is fixed
            total += 0.0 if on == 1 else np.log(on)
            given[i, 0], given[i, 1] = chances[i, 0], chances[i, 1]
            continue
        low = off * (1 - chances[i, 0]) + on * chances[i, 0]
        high = off * (1 - chances[i, 1]) + on * chances[i, 1]
        given[i, 0] = on * chances[i, 0] / low if low > 0 else 0.0
        given[i, 1] = on * chances[i, 1] / high if high > 0 else 0.0
        parent, scale = parents[i], low
        if parent >= 0:
            low, high = low * given[parent, 0], high * given[parent, 1]
            scale = max(low, high)
            given[parent, 0], given[parent, 1] = low / scale, high / scale
        if scale == 0:
            return -np.inf
        total += np.log(scale)
    return total


@kernel
def draw(
    variables: Ints,
    children: Ints,
    log_masses: Floats,
    orders: Ints,
    parents: Ints,
    chances: Floats,
    subcubes: Subcubes,
    points: NDArray[np.bool_],
    rng: np.random.Generator,
) -> int:
    """Turn uniform points of the subcubes into draws. Return a row whose subcube has no mass, or -1."""
    inputs, uniform = subcubes.shape[1], len(chances) == 0
    above = np.full(len(variables), -1, np.int64)
    for node in range(len(variables)):
        if variables[node] >= 0:
            above[children[node, 0]] = above[children[node, 1]] = node
    stack, fixed = np.zeros(len(variables), np.int64), np.zeros(len(variables), np.int64)
    reached, weights = np.zeros(len(log_masses), np.int64), np.zeros(len(log_masses))
    given = np.zeros((len(chances), inputs, 2))
    count = 0
    for r in range(len(points)):
        subcube, previous, changed = subcubes[r], subcubes[max(r - 1, 0)], r == 0
        for i in range(inputs):
            changed |= subcube[i] != previous[i]
        if changed:
            count, waiting, top = 0, 1, -np.inf
            stack[0] = 0
            while waiting:
                waiting -= 1
                node = stack[waiting]
                if variables[node] >= 0:
                    value = subcube[variables[node]]
                    for side in range(2):
                        if value != 1 - side:
                            stack[waiting] = children[node, side]
                            fixed[stack[waiting]] = fixed[node] + (value >= 0)
                            waiting += 1
                    continue
                leaf = children[node, 0]
                weight = log_masses[leaf]
                if uniform:
                    weight += fixed[node] * np.log(2.0)
                else:
                    weight += _condition(subcube, orders[leaf], parents[leaf], chances[leaf], given[leaf])
                if weight > -np.inf:
                    reached[count], weights[count], top = node, weight, max(top, weight)
                    count += 1
            if count == 0:
                return r
            running = 0.0
            for k in range(count):
                running += np.exp(weights[k] - top)
                weights[k] = running
        target, low, high = rng.random() * weights[count - 1], 0, count - 1
        while low < high:
            middle = (low + high) // 2
            if weights[middle] > target:
                high = middle
            else:
                low = middle + 1
        node = reached[low]
        if uniform:
            while above[node] >= 0:
                points[r, variables[above[node]]] = children[above[node], 1] == node
                node = above[node]
        else:
            leaf = children[node, 0]
            for i in orders[leaf]:
                side = 1 if parents[leaf, i] >= 0 and points[r, parents[leaf, i]] else 0
                points[r, i] = rng.random() < given[leaf, i, side]
    return -1


@kernel
def log_chances(points: NDArray[np.bool_], leaves: Ints, parents: Ints, logs: Floats) -> Floats:
    """Sum ``logs[leaf, input, parent's value, value]`` over the inputs of each point."""
    out = np.zeros(len(points))
    for r in range(len(points)):
        point, above, table = points[r], parents[leaves[r]], logs[leaves[r]]
        for i in range(len(point)):
            out[r] += table[i, np.int64(above[i] >= 0) & np.int64(point[above[i]]), np.int64(point[i])]
    return out
