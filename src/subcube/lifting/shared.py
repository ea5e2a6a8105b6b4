"""Lifting pursuit: the leaves share one polynomial, and keep only the corrections that their rows support.

Each leaf becomes one more input, on for the rows inside it. A correction is then a term that holds that
input, and pursuit weighs it against the shared terms as it weighs any other.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from subcube.kernels.parity import Floats
from subcube.learners.parity import SPARE, eliminate
from subcube.learners.pursuit import fit_rows
from subcube.learners.scores import Terms, model_of, signs
from subcube.learners.tree_growth import grow
from subcube.lifting.join import coarsened, join, restricted
from subcube.lifting.rows import Decomposer, vacant
from subcube.lifting.validation import HeldOutErrors, clearly_lower
from subcube.models.base import Model
from subcube.models.bits import BitMatrix, Term, pack
from subcube.models.columns import Switch
from subcube.models.dataset import Dataset
from subcube.models.distribution import TreeDistribution
from subcube.models.encoding import Encoding
from subcube.models.polynomial import Polynomial
from subcube.models.replicates import held_out
from subcube.models.splits import LEAF, Splits
from subcube.models.subcube import FREE
from subcube.models.tree import Tree
from subcube.pursuit.engine import Settings, pursue
from subcube.search.fitting import constant, fill, losses
from subcube.workers import Workers

_FEWEST_ROWS = 256  # below this, the rows held out could not tell one candidate from another
_FEWEST_IN_LEAF = 32
_MOST_LEAVES = 32  # about
_LEAF_TERMS = 64
_MOST_ELIMINATED = 2048
_MOST_HELD = 8192
_SCREENED = 3000
_DEPTH = 3
_DEVIATIONS = 1.5


_Fit = Callable[["Shared", Dataset], Tree]


@dataclass(frozen=True, eq=False)
class Shared:
    """Fits tables with these settings of the engine."""

    settings: Settings
    workers: Workers

    def best(self, data: Dataset, decompose: Decomposer) -> Tree:
        """Fit one polynomial, unless a tree clearly does better on held-out rows."""
        held = held_out(data.bits, min(0.25, _MOST_HELD / data.bits.rows), self.settings.seed)
        if data.bits.rows < _FEWEST_ROWS or not held.any() or self.settings.late:
            return self.plain(data)
        train, test = data.take(~held), data.take(held)
        # On few rows, smoothing is most of a fit's time, so each rival must first win without it.
        quick = Shared(replace(self.settings, link="none", smoothing=False), self.workers)
        judges = [quick, self] if data.bits.rows <= _SCREENED else [self]

        @cache
        def tested(judge: Shared, fit: _Fit) -> Floats:
            return losses(fit(judge, train), test)

        def rivals() -> Iterator[_Fit]:
            if (distribution := decompose()).splits.size > 1:
                yield partial(Shared.corrected, splits=distribution.splits, distribution=distribution)
            errors = HeldOutErrors(train, self._quick, 1, self.settings.seed, self.workers)
            if (splits := errors.grown(_DEPTH)).size > 1:
                yield partial(Shared.corrected, splits=splits)
            shape = grow(train, (6, 8), self.workers, deadline=self.settings.deadline, effort=64).splits
            yield lambda _, rows: fill(shape, rows)

        best: _Fit = Shared.plain
        waiting, negligible = rivals(), 1e-12 * (1 if data.classes else data.target.var())
        while tested(judges[0], best).mean() > negligible and not self.settings.late:
            if (rival := next(waiting, None)) is None:
                break
            if all(clearly_lower(tested(judge, rival), tested(judge, best), _DEVIATIONS) for judge in judges):
                best = rival
        return best(self, data)

    def plain(self, data: Dataset) -> Tree:
        """Fit one polynomial, as a tree of one leaf."""
        model = self._eliminated(data) if self._unlimited else None
        if not model and data.classes and np.ptp(data.target):
            # Labels that a polynomial fits exactly are found far sooner by least squares.
            scores, exact = self._scores(data, 4 * _LEAF_TERMS)
            model = _model(data, scores) if exact else None
        return join(
            Splits([LEAF], data.bits.inputs), [model or fit_rows(data, self.settings, self.workers)], data
        )

    @property
    def _unlimited(self) -> bool:
        return self.settings.max_degree is None and self.settings.max_terms is None

    def _scores(self, data: Dataset, most: int = _LEAF_TERMS) -> tuple[list[Terms], bool]:
        """Select terms for each target of `signs`, and tell whether they fit it exactly."""
        most = min(most, self.settings.max_terms or most)
        quick = replace(self.settings, loss="squared", max_terms=most, link="none", smoothing=False)
        fits = [
            pursue(data.bits, target, data.encoding, quick, weights=data.weights, workers=self.workers)
            for target in signs(data)[1]
        ]
        return [fit.model.terms for fit in fits], all(fit.exact for fit in fits)

    def _quick(self, data: Dataset) -> Model:
        return _model(data, self._scores(data)[0])

    def _eliminated(self, data: Dataset) -> Model | None:
        """Give the parity that two values follow exactly. Its degree may be beyond any search."""
        classes, (target, *others) = signs(data)
        count = data.bits.inputs + 2 * SPARE
        if not classes or others or count > _MOST_ELIMINATED or not np.ptp(target):
            return None
        first = np.arange(0, data.bits.rows, max(1, data.bits.rows // (4 * count)))
        if not (terms := eliminate(data.bits.take(first), target[first])):
            return None
        exact = (Polynomial(terms, data.encoding).evaluate(data.bits) == target).all()
        return _model(data, [terms]) if exact else None

    def corrected(self, data: Dataset, splits: Splits, distribution: TreeDistribution | None = None) -> Tree:
        """Fit the shared polynomial and its corrections. A leaf with an exact model of its own keeps it."""
        n, counts = data.bits.inputs, np.bincount(splits.route(data.bits), minlength=splits.size)
        splits = coarsened(splits, counts, max(_FEWEST_IN_LEAF, 2 * data.bits.rows / _MOST_LEAVES))
        members, paths = splits.members(data.bits), splits.paths
        own: dict[Any, Model] = {}
        marks: dict[Any, int] = {}  # the input that stands for each leaf
        start: list[Term] = []
        for path, rows in zip(paths, members, strict=True):
            if len(rows) < _FEWEST_IN_LEAF:
                continue
            part = data.take(rows)
            scores, exact = self._scores(part)
            if exact and np.ptp(part.target):
                own[path] = _model(part, scores)
            elif self._unlimited and (parity := self._eliminated(part)):
                own[path] = parity
            else:
                mark = marks[path] = n + len(marks)
                start += [t for score in scores for term in ((), *score) for t in (term, (*term, mark))]

        shared, open_ = None, np.ones(data.bits.rows, bool)
        flags = np.zeros((len(marks), data.bits.rows), bool)
        for path, rows in zip(paths, members, strict=True):
            open_[rows] = path not in own
            if path in marks:
                flags[marks[path] - n, rows] = True
        if open_.any():
            extra = tuple(Switch(f"\0{k}") for k in range(len(marks)))
            encoding = Encoding(data.encoding.columns + extra, data.encoding.one_hot)
            bits = BitMatrix(np.vstack([data.bits.words, pack(flags)]), data.bits.rows)
            marked = replace(data, bits=bits, encoding=encoding).take(open_)
            shared = fit_rows(marked, self.settings, self.workers, dict.fromkeys(start))
            used = {i for p in getattr(shared, "polynomials", [shared]) for term in p.terms for i in term}
            marks = {path: mark for path, mark in marks.items() if mark in used}

        def leaf(path: Any, subcube: Any) -> Any:
            if path in own or shared is None:
                return own.get(path) or constant(data)
            fixed = np.r_[subcube, np.arange(n, shared.inputs) == marks.get(path, FREE)]
            return restricted(shared, fixed, lambda p: Polynomial(p.terms, data.encoding, p.link))

        splits = coarsened(splits, [path in own or path in marks for path in paths], 1)
        return join(
            splits, map(leaf, splits.paths, splits.subcubes), data, vacant(splits, data, distribution)
        )


def _model(data: Dataset, scores: list[Terms]) -> Model:
    return model_of(signs(data)[0], scores, data.encoding)
