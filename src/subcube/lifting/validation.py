"""Choosing a tree by the error that a learner, fitted in each leaf, makes on rows held out from it."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.parity import Floats
from subcube.learners.scores import signs
from subcube.models.dataset import Dataset
from subcube.models.encoding import Encoding
from subcube.models.polynomial import Polynomial
from subcube.models.replicates import replicates
from subcube.models.splits import Path, Splits
from subcube.pursuit.engine import Settings, pursue
from subcube.search.driver import MAX_DEPTH, search
from subcube.search.fitting import constant, losses
from subcube.search.objective import Node, Objective
from subcube.workers import Workers

Fitter = Callable[[Dataset], Any]
"""Fits rows, and gives a model of this library or anything that predicts from booleans."""

_FEWEST_FITTED = 8
_FEWEST_SPLIT = 12
_GUIDE_TERMS = 128
_GUIDE_ROWS = 2**14
_PRICE = 0.5  # of a leaf: in wrong labels, or in mean squared errors

_unnamed = lru_cache(maxsize=64)(Encoding.of)


def inside(data: Dataset, path: Path, rows: NDArray[np.intp]) -> Dataset:
    """Keep some rows of a leaf, over the inputs that its path leaves free."""
    if not path:
        return data.take(rows)
    free = np.delete(np.arange(data.bits.inputs), [variable for variable, _ in path])
    return replace(data, bits=data.bits.select(free), encoding=_unnamed(len(free))).take(rows)


def fit_leaf(part: Dataset, fit: Fitter, usual: Any, root: bool = False) -> Any:
    """Fit a leaf's rows. Those too few or too alike for the learner get a constant; none, the `usual` one."""
    if not part.bits.rows:
        return usual
    if part.bits.inputs and np.ptp(part.target) and (root or part.bits.rows >= _FEWEST_FITTED):
        try:
            return fit(part)
        except ValueError:
            # Estimators refuse rows that are too few, in all or of one class. Other faults show at the root.
            if root:
                raise
    return constant(part)


def clearly_lower(new: Floats, old: Floats, deviations: float) -> bool:
    """Tell whether the losses `new` are under those `old`, at the same rows, by so many standard errors."""
    gains = (old - new) / (max(old.max(initial=0), new.max(initial=0)) or 1)
    return bool(gains.sum() > max(deviations * np.sqrt(gains @ gains), 1e-9))


def _fold(fold: int, part: Dataset, folds: NDArray[np.intp], fit: Fitter, usual: Any) -> Floats:
    held, out = folds == fold, np.zeros(len(folds))
    if held.any():
        try:
            out[held] = losses(fit_leaf(part.take(~held), fit, usual), part.take(held))
        except ValueError:  # some estimators tell only now that they had too few rows
            out[held] = np.inf
    return out


class HeldOutErrors(Objective):
    """A leaf costs the losses of its rows, each under a model fitted to the leaf's other folds.

    Parameters
    ----------
    data : Dataset
    fit : callable
    runs : int
        How many of the three folds are held out in turn.
    seed : int
    workers : Workers
    """

    def __init__(self, data: Dataset, fit: Fitter, runs: int, seed: int, workers: Workers) -> None:
        self.data, self.bits, self.fit, self.runs, self.seed, self.workers = (
            data,
            data.bits,
            fit,
            runs,
            seed,
            workers,
        )
        self.usual = constant(data)
        self.folds = replicates(data.bits, seed) % 3
        self._losses: dict[Path, Floats] = {}
        self._guides: list[Any] | None = None
        self.plain = self._at((), np.arange(data.bits.rows))
        typical = 1.0 if data.weights is None else float(data.weights.mean())
        self.price = _PRICE * (typical if data.classes else float(self.plain[self.folds < runs].mean()))

    def _at(self, path: Path, rows: NDArray[np.intp]) -> Floats:
        if (key := tuple(sorted(path))) not in self._losses:
            shared = inside(self.data, path, rows), self.folds[rows], self.fit, self.usual
            self._losses[key] = np.sum(self.workers.map(_fold, range(self.runs), *shared), axis=0)
        return self._losses[key]

    def leaf(self, node: Node) -> float:
        return float(self._at(node.path, node.members()).sum())

    def floor(self, node: Node) -> float:
        return 0.0

    def under(self, splits: Splits) -> Floats:
        """Give every row's loss in its leaf of a tree."""
        out = np.zeros(self.data.bits.rows)
        for path, rows in zip(splits.paths, splits.members(self.data.bits), strict=True):
            out[rows] = self._at(path, rows)
        return out

    def _search(self, candidates: Callable[[Node], list[int]], depth: int, width: int = 1) -> Splits:
        inputs = self.data.bits.inputs
        return search(self, candidates, inputs, depth, leaf_cost=self.price, width=width).splits

    def pruned(self, splits: Splits) -> Splits:
        """Keep those of a tree's splits that lower the error."""
        tested = {tuple(sorted(path[:k])): path[k][0] for path in splits.paths for k in range(len(path))}
        return self._search(
            lambda node: [tested[node.path]] if node.path in tested and node.size >= _FEWEST_SPLIT else [],
            min(splits.depth, MAX_DEPTH),
        )

    def grown(self, depth: int, roots: int = 1) -> Splits:
        """Grow a tree and prune it. Trying every input would take ``inputs ** depth`` fits, so each node
        splits on the input that most simplifies a quick polynomial fit to all the rows. The root
        tries the best few: `roots`."""
        if self._guides is None:
            data = self.data.take(np.argsort(self.folds, kind="stable")[::-1][:_GUIDE_ROWS])
            settings = Settings("squared", _GUIDE_TERMS, link="none", smoothing=False, seed=self.seed)
            self._guides = [
                pursue(
                    data.bits, target, data.encoding, settings, weights=data.weights, workers=self.workers
                ).model
                for target in signs(data)[1]
            ]
        return self._search(lambda node: self._gates(node)[: 1 if node.path else roots], depth, roots)

    def _gates(self, node: Node) -> list[int]:
        if node.size < _FEWEST_SPLIT:
            return []
        bits = self.data.bits
        on = np.bitwise_count(bits.words & node.rows).sum(axis=1, dtype=np.int64)
        guides = [guide.restrict(node.subcube(bits.inputs)) for guide in self._guides or ()]
        scores = np.sum([_simplification(guide) for guide in guides], axis=0) * on * (node.size - on)
        return np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist()


def _simplification(guide: Polynomial) -> Floats:
    """Score each input by how much a split on it lowers the L1 norm, as pairs of terms merge.

    A split that only takes an input out of terms helps less, so its influence counts for little.
    """
    scores, terms = np.sqrt(guide.influences()) / 4, guide.terms
    for term, value in terms.items():
        for k in range(len(term) * (len(term) > 1)):
            scores[term[k]] += min(abs(value), abs(terms.get(term[:k] + term[k + 1 :], 0.0)))
    return scores
