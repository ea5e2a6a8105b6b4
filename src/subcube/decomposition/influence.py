"""Distributional influences: exact, from plain draws of a monotone distribution, and by InfEst.

With f = 2^n D, the influence of input i in a subcube p of depth k is 2^k E[1(x in p) b(x, i)], where x is
drawn from D and b(x, i) = |D(x) - D(x')| / (D(x) + D(x')) is the bias of the edge from x to x', its
neighbour along i. So one pool of points, each with a score for each input, serves every subcube.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.access.sampler import Draws
from subcube.errors import SubcubeError
from subcube.models.bits import BitMatrix
from subcube.models.distribution import TreeDistribution
from subcube.models.limits import within
from subcube.models.splits import LEAF
from subcube.models.subcube import FREE
from subcube.search.objective import Node

MAX_EXACT_INPUTS = 20
_MAX_SCORES = 2**28


@dataclass(frozen=True, eq=False)
class Influences:
    """Influences in every subcube, from a pool of points.

    Attributes
    ----------
    bits : BitMatrix
    weights : ndarray, (points,)
        The share of the distribution that each point stands for.
    scores : ndarray, (points, inputs)
        Their mean in a subcube estimates an input's influence there, up to its sign.
    noise : float
        Bounds the sum of c scores of an input that has no influence by ``noise * sqrt(c)``.
    idle : tuple
        Inputs known to have no influence anywhere, which the pool does not vary.
    """

    bits: BitMatrix
    weights: NDArray[np.float64]
    scores: NDArray[Any]
    noise: float = 0.0
    idle: tuple[int, ...] = ()

    def weighted(self, node: Node) -> NDArray[np.float64]:
        """Give each input's influence in `node`, times the node's share of the cube; 0 within the noise."""
        rows = node.members()
        weights = self.weights[rows]
        sums = np.abs(np.einsum("r,ri->i", weights, self.scores[rows]))
        sums[sums <= self.noise * math.sqrt(weights @ weights)] = 0
        sums[[variable for variable, _ in node.path]] = 0
        return sums

    def inside(self, subcube: NDArray[np.int8]) -> NDArray[np.float64]:
        """Give each input's influence on f restricted to `subcube`."""
        node = Node((), self.bits.valid)
        for variable in np.setdiff1d(np.flatnonzero(subcube != FREE), np.array(self.idle, int)).tolist():
            node = node.split(variable, self.bits)[subcube[variable]]
        return 2.0 ** len(node.path) * self.weighted(node)


def exact(bits: BitMatrix, weights: NDArray[np.float64] | None = None) -> Influences:
    """Give the exact influences of the distribution that has just these rows, with these weights."""
    within(bits.rows * bits.inputs, _MAX_SCORES, "cells", "Use the default method.")
    # A linear hash finds each row's neighbours: flipping an input adds or takes away its key.
    keys = np.random.default_rng(0).integers(2**64, size=bits.inputs, dtype=np.uint64)
    hashes = np.einsum("ri,i->r", bits.to_rows(), keys)
    hashes, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    masses, points = np.bincount(inverse, weights), bits.take(first)
    scores = np.empty((points.rows, bits.inputs), np.float32)
    for i, key in enumerate(keys):
        neighbours = np.where(points.column(i), hashes - key, hashes + key)
        at = np.searchsorted(hashes, neighbours) % len(hashes)
        across = masses[at] * (hashes[at] == neighbours)
        scores[:, i] = np.abs(masses - across) / (masses + across)
    return Influences(points, masses / masses.sum(), scores)


def of_distribution(model: TreeDistribution) -> Influences:
    """Give the exact influences of a known distribution, by listing the values of the inputs that matter."""
    relevant = np.setdiff1d(model.splits.variables, [LEAF])
    if model.forests is not None:
        relevant = np.arange(model.inputs)
    points = _cube(relevant, model.inputs)
    logs = model.evaluate(points)
    masses = np.exp(logs - logs.max())
    pool = exact(points.take(masses > 0), masses[masses > 0])
    idle = np.setdiff1d(np.arange(model.inputs), relevant)
    pool.scores[:, idle] = 0
    return replace(pool, idle=tuple(idle.tolist()))


def _cube(varying: NDArray[np.int64], inputs: int) -> BitMatrix:
    within(len(varying), MAX_EXACT_INPUTS, "inputs to list for exact influences", "Use another method.")
    within(inputs << len(varying), _MAX_SCORES, "cells", "Use another method.")
    points = np.zeros((2 ** len(varying), inputs), bool, order="F")
    for place, variable in enumerate(varying):
        points[:, variable] = np.arange(len(points)) >> place & 1
    return BitMatrix.from_rows(points)


def whole_cube(inputs: int) -> BitMatrix:
    """List every point of a small cube."""
    return _cube(np.arange(inputs), inputs)


def _deviations(inputs: int, delta: float) -> float:
    """The standard deviations that one of `inputs` idle ones exceeds with chance `delta` (Hoeffding)."""
    return math.sqrt(2 * math.log(2 * inputs / delta))


def monotone(bits: BitMatrix, delta: float) -> Influences:
    """Estimate influences by each input's bias in plain draws (Lemma 6.2).

    This is right where the distribution rises, or falls, with each input. Otherwise it is a lower bound.
    """
    within(bits.rows * bits.inputs, 4 * _MAX_SCORES, "cells", "Set a smaller budget.")
    signs = 2 * np.ascontiguousarray(bits.to_rows()).view(np.int8) - 1
    return Influences(bits, np.full(bits.rows, 1 / bits.rows), signs, _deviations(bits.inputs, delta))


def infest(draws: Draws, anchors: BitMatrix, repeats: int, delta: float) -> Influences:
    """Estimate influences by InfEst (Figure 2): `repeats` draws on each edge of each anchor, a plain draw.

    A fair edge reads about ``0.8 / sqrt(repeats)``, which is taken off, so that an idle input averages 0.
    """
    fair = math.comb(repeats - 1, (repeats - 1) // 2) / 2 ** (repeats - 1)
    scores, diagonal = [], np.arange(anchors.inputs)
    for anchor in anchors.to_rows():
        edges = np.tile(anchor.view(np.int8), (anchors.inputs, 1))
        edges[diagonal, diagonal] = FREE
        if len(heads := draws.counts(edges, repeats)) < anchors.inputs:
            break
        scores.append(np.abs(2 * heads.diagonal() / repeats - 1) - fair)
    if not scores:
        raise SubcubeError("The time limit ended InfEst before its first point. Allow it more time.")
    noise = math.sqrt(1 / repeats - fair**2) * 1.3 * _deviations(anchors.inputs, delta)  # a long upper tail
    count = len(scores)
    return Influences(anchors.take(np.arange(count)), np.full(count, 1 / count), np.array(scores), noise)
