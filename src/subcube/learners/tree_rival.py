"""The default learner's tree, which is kept where it explains the answers better than a polynomial."""

from collections.abc import Callable

import numpy as np

from subcube.access.oracle import Oracle
from subcube.learners import verdict
from subcube.learners.tree_growth import EFFORT, description, grow
from subcube.models.base import Model
from subcube.models.bits import BitMatrix
from subcube.models.dataset import Dataset
from subcube.models.polynomial import Polynomial
from subcube.models.replicates import held_out
from subcube.models.tree import Tree
from subcube.workers import Workers

_DEPTHS = (6, 8, 12)
_FEWEST_ROWS = 100
_SKETCH = 8  # the effort of a first look, which most functions that are not trees get no further than
_CHALLENGES = 64


def _loss(model: Model, data: Dataset, among: Dataset) -> float:
    """Give the share wrong if there are two values, and otherwise the mean squared error."""
    predicted = model.evaluate(data.bits)
    if verdict.two_values(among.target) is None:
        return float(np.mean((predicted - data.target) ** 2))
    return float(verdict.misses(predicted, data.target, among.target).mean())


def _length(model: Model, data: Dataset) -> float:
    classes = 0 if verdict.two_values(data.target) is None else 2
    return description(model.size, _loss(model, data, data), data, classes)[0]


class TreeRival:
    """Follows a run, growing a tree on the rows that the run asks about."""

    def __init__(self, oracle: Oracle, workers: Workers) -> None:
        self.oracle, self.workers = oracle, workers
        self.tree: Tree | None = None

    def _grow(self, data: Dataset, start: Tree | None, effort: int = EFFORT) -> Tree:
        return grow(data, _DEPTHS, self.workers, start, deadline=self.oracle.deadline, effort=effort)

    def _promising(self, data: Dataset, polynomial: Model) -> bool:
        """Bring the tree up to date, with full effort if it comes near the polynomial."""
        if data.bits.rows < _FEWEST_ROWS or not 1e-40 < np.ptp(data.target) < 1e40:
            return False
        self.tree = self._grow(data, self.tree, effort=_SKETCH)
        if _length(self.tree, data) > _length(polynomial, data) + data.bits.rows / 4:
            return False
        self.tree = self._grow(data, self.tree)
        return True

    def exact(self, polynomial: Model, rng: np.random.Generator) -> Tree | None:
        """After a round whose fit was `polynomial`, give a tree that reproduces all answers, new ones too."""
        oracle, data = self.oracle, self.oracle.dataset()
        repeats = 4 * len(np.unique(data.target)) <= data.bits.rows  # as a tree's values do
        if not (repeats and oracle.remaining and self._promising(data, polynomial) and self.tree):
            return None
        if verdict.fits(self.tree, oracle):
            oracle.ask(oracle.fresh(max(_CHALLENGES, oracle.known // 4), rng))
        return self.tree if verdict.fits(self.tree, oracle) else None

    def better(self, polynomial: Model, fit: Callable[[Dataset], Model]) -> Tree | None:
        """At the end, give a tree if it beats what `fit` makes, of which `polynomial` is a quick version."""
        data = self.oracle.dataset()
        if not (self._promising(data, polynomial) and self.tree):
            return None
        if _length(self.tree, data) >= _length(polynomial, data):
            return None
        if (
            _loss(self.tree, data, data) <= _loss(polynomial, data, data)
            and 2 * self.tree.size <= polynomial.size
        ):
            return self.tree
        held = held_out(data.bits)
        train, test = data.take(~held), data.take(held)
        return (
            self.tree if _loss(self._grow(train, None), test, data) < _loss(fit(train), test, data) else None
        )

    def shorter(self, model: Model) -> Model:
        """Restate an exact polynomial as a tree, if that takes half as many leaves as it has terms."""
        data = self.oracle.dataset()
        few = 2 * len(np.unique(data.target)) <= model.size and 1e-40 < np.ptp(data.target) < 1e40
        if not (isinstance(model, Polynomial) and model.link.name == "none" and model.size >= 16 and few):
            return model
        # The tree is grown on the polynomial's own answers, which cost nothing.
        rows = BitMatrix.from_rows(
            self.oracle.domain.draw(min(64 * model.size, 8192), np.random.default_rng(0))
        )
        values = model.evaluate(rows)
        levels = np.unique(data.target)
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
        tree = grow(
            Dataset(rows, nearest, data.encoding),
            [model.degree + 1],
            self.workers,
            deadline=self.oracle.deadline,
            effort=216,
        )
        if 2 * tree.size > model.size or tree.depth > 16:
            return model
        ours, theirs, limit = tree.to_polynomial().terms, model.terms, verdict.tolerance(data.target)
        same = sum(abs(ours.get(term, 0) - theirs.get(term, 0)) for term in {*ours, *theirs}) <= limit
        return tree if same else model
