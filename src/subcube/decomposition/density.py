"""Fitting a tree density for prediction: the kind of leaves is chosen, and every mass is smoothed."""

import math
from typing import Any

import numpy as np

from subcube.decomposition.adaptive import Fitter, effort_for
from subcube.decomposition.cutset import cutset_network
from subcube.decomposition.likelihood import Likelihood
from subcube.decomposition.masses import with_masses, with_smoothed_masses
from subcube.decomposition.support import listed_support
from subcube.errors import SubcubeError
from subcube.models.bits import BitMatrix
from subcube.models.distribution import TreeDistribution
from subcube.models.encoding import Encoding
from subcube.models.splits import LEAF, MAX_DEPTH, Splits
from subcube.options import one_of, whole_number
from subcube.search.objective import Node
from subcube.workers import ALL_CORES, Workers

LEAVES = ("auto", "uniform", "product", "chow-liu")

# Nats per row. A simpler kind of leaf is fitted in full only if a quick estimate comes this close.
_CLOSE_PRODUCT, _CLOSE_UNIFORM = 0.75, 1.5
# Estimates this close tie. Uniform leaves win a tie, being the most readable; products lose it, since their
# larger trees flatter them more.
_TIE = 0.01


def fit_density(
    bits: BitMatrix,
    encoding: Encoding,
    leaves: str = "auto",
    max_depth: int | None = None,
    exact_support: bool = False,
    *,
    seed: Any = 0,
    workers: Workers = ALL_CORES,
) -> TreeDistribution:
    """Fit a density to rows; `subcube.TreeDensity` describes the options."""
    one_of("leaves", leaves, LEAVES)
    depth = MAX_DEPTH if max_depth is None else min(whole_number("max_depth", max_depth, 0), MAX_DEPTH)
    if exact_support and leaves not in ("auto", "uniform"):
        raise SubcubeError(f"exact_support needs uniform leaves, not {leaves}.")
    if not bits.inputs:
        return TreeDistribution([LEAF], [1], encoding)
    price = math.log(bits.inputs) + 2

    def uniform_splits() -> Splits:
        fitter = Fitter(price, depth, workers=workers)
        return fitter.fit(bits, max(3e8, effort_for(bits) / 16), np.random.default_rng(seed))

    if exact_support:
        listed = listed_support(bits, encoding, depth, math.inf)
        return listed or with_masses(uniform_splits(), bits, encoding)
    if leaves == "uniform":
        return with_smoothed_masses(uniform_splits(), bits, encoding)[0]
    best, score, edges = cutset_network(bits, encoding, leaves != "product", depth)
    if leaves != "auto":
        return best
    margin = _TIE * bits.rows
    if edges < _CLOSE_PRODUCT * bits.rows:
        model, other, _ = cutset_network(bits, encoding, False, depth)
        best, score = (model, other) if other >= score + margin else (best, score)
    flat = -bits.rows * bits.inputs * math.log(2)
    quick = Likelihood(bits, [], depth, price).greedy(Node((), bits.valid))
    if flat + quick.gain > score - _CLOSE_UNIFORM * bits.rows:
        model, other = with_smoothed_masses(uniform_splits(), bits, encoding)
        best = model if other - price * (model.size - 1) >= score - margin else best
    return best
