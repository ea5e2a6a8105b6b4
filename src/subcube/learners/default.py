"""The default learner: the cheapest method that the function turns out to allow.

1. A probe hashes the function. If most buckets are empty it is sparse and free of noise, and it is
   interpolated exactly (`hashing.interpolation`).
2. Otherwise rows are asked in rounds that double, and pursuit fits all of them. Where terms may lie beyond
   its scan, the rows of a round form a hashing, which offers it terms of any degree (`hashing.peeling`).
3. A tree is grown on the same rows, and wins where it explains them better (`tree_rival`).
4. It stops as soon as a model reproduces the answers, new ones too.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from subcube.access.oracle import Oracle
from subcube.learners import verdict
from subcube.learners.base import answered, sparing_time
from subcube.learners.hashing.buckets import BucketSearch
from subcube.learners.hashing.interpolation import Interpolation
from subcube.learners.hashing.peeling import aliases, peel, refit, tame
from subcube.learners.pursuit import fit_rows
from subcube.learners.tabulation import tabulate
from subcube.learners.tree_rival import TreeRival
from subcube.models.base import Model
from subcube.models.dataset import Dataset
from subcube.models.polynomial import Polynomial
from subcube.pursuit.engine import Fit, Settings, pursue_each
from subcube.workers import Workers

_PROBE_SHARE = 12  # the probe may take one part in so many of the budget
_LARGEST_PROBE = 4096
_FIRST_ROUND = 64
_SCANNED_INPUTS = 22  # up to here, pursuit prices every term by itself
_CHALLENGES = 16
_FEW_TERMS = 32
_LARGEST_TABLE = 2**14


@dataclass(frozen=True)
class Adaptive:
    """Chooses its queries and its model to suit the function, and stops early if it is explained exactly."""

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Model:
        run = _Run(oracle, seed, workers)
        exact = run.sparse() or run.rounds(np.inf)
        return run.rival.shorter(exact) if exact else run.best_fit()


class _Run:
    """The steps of one run. Each gives a model if that explains the function, and None otherwise."""

    def __init__(self, oracle: Oracle, seed: int, workers: Workers) -> None:
        self.settings = Settings(seed=seed, deadline=oracle.deadline)
        self.oracle, self.workers = sparing_time(oracle), workers
        self.rng = np.random.default_rng(seed)
        self.search = BucketSearch(self.oracle, self.rng, least=16)
        self.rival = TreeRival(self.oracle, workers)
        self.designs: list[slice] = []  # the stretches of the oracle's history that are not random rows
        self.start, self.aliased = Polynomial({}, oracle.encoding), False
        self.quick: Polynomial | None = None
        self.tamed: Fit | None = None
        self.unexplained = 0.0

    def sparse(self, attempt: int = 0) -> Model | None:
        oracle = self.oracle
        if not oracle.domain.is_cube:
            return None
        exact = Interpolation(oracle, np.random.default_rng([self.settings.seed, 2 + attempt]))
        first = oracle.known
        sparse = exact.probe(min(_LARGEST_PROBE, (first + oracle.remaining) // _PROBE_SHARE))
        self.designs.append(slice(first, oracle.known))
        if not sparse:
            return None
        # Random rows are cheaper for a few terms, provided that their degree is low.
        rows = 16 + 1.5 * exact.terms * exact.code.width
        if exact.terms <= _FEW_TERMS and rows < exact.cost and (model := self.rounds(oracle.known + rows)):
            return model
        if (cost := exact.cost) > 1.3 * oracle.remaining:
            return None
        self.start = model = exact.finish()
        if self.confirm(model):
            return model
        # Terms that cancel can defeat one hash, and seldom two. Labels cancel under every hash.
        unlucky = not oracle.failed and verdict.two_values(oracle.history()[1]) is None
        return self.sparse(attempt + 1) if unlucky and attempt == 0 and cost < oracle.remaining else None

    def rounds(self, until: float) -> Model | None:
        oracle = self.oracle
        while oracle.remaining and oracle.known < until:
            size = int(min(max(_FIRST_ROUND, oracle.known), until - oracle.known + 1))
            self._ask(oracle.remaining if 1.5 * size > oracle.remaining else size)
            if not oracle.dataset().bits.rows:
                continue
            self.quick = model = self._select()
            if oracle.remaining and self.confirm(model):
                return model
            if (tree := self.rival.exact(model, self.rng)) and self.confirm(tree):
                return tree
        return None

    def best_fit(self) -> Model:
        data = answered(self.oracle)
        if self.tamed:
            return self.start
        # Where pursuit has been misled by aliases, it may refit the terms that are left but add none.
        settings = replace(self.settings, deadline=0.0, smoothing=False) if self.aliased else self.settings
        fit = partial(fit_rows, settings=settings, workers=self.workers)
        tree = self.rival.better(self.quick, fit) if self.quick and self._may_be_tree(self.quick) else None
        model = tree or fit(data, start=self.start.terms)
        if data.bits.rows == self.oracle.domain.size <= _LARGEST_TABLE:
            # With every value in hand, only a small model plus noise is a better account than the values.
            denoised = 4 * model.size <= data.bits.rows and self.unexplained < 0.7
            if not denoised and not verdict.fits(model, self.oracle):
                return tabulate(data, self.oracle.domain)
        return model

    def confirm(self, model: Model) -> bool:
        """Test a model that fits the answers so far on rows that it has not seen."""
        oracle = self.oracle
        values = oracle.history()[1]
        # A constant may be a rare event that has yet to be seen.
        if len(np.unique(values[~np.isnan(values)])) < 2 or not verdict.explains(model, oracle):
            return False
        oracle.ask(oracle.fresh(_CHALLENGES, self.rng))
        return verdict.explains(model, oracle)

    def _may_be_tree(self, model: Polynomial) -> bool:
        """Rule out a good fit of many terms that lack their parts, which a tree's terms seldom do."""
        if self.unexplained > 0.3 or model.size < 32:
            return True
        squares = {term: value**2 for term, value in model.terms.items() if term}
        orphans = (
            t for t in squares if len(t) > 2 and not any(t[:k] + t[k + 1 :] in squares for k in range(len(t)))
        )
        few_values = 4 * len(np.unique(self.oracle.history()[1])) <= self.oracle.known
        return few_values or sum(squares[term] for term in orphans) < 0.3 * sum(squares.values())

    def _ask(self, count: int) -> None:
        oracle = self.oracle
        goal = oracle.known + count
        # A small hashing serves regression a little worse than random rows do, so it needs a reason.
        hashing = count >= 1024 or (count >= 256 and self.unexplained > 0.7)
        if oracle.domain.is_cube and oracle.inputs > _SCANNED_INPUTS and hashing:
            while (first := oracle.known) + count / 4 < goal and self.search.extend(goal - first):
                self.designs.append(slice(first, oracle.known))
        oracle.ask(oracle.fresh(goal - oracle.known, self.rng))

    def _select(self) -> Polynomial:
        """Fit the rows so far quickly: significant terms only, and no link."""
        oracle, data = self.oracle, self.oracle.dataset()
        fit = self._pursue(data, peel(self.search, data, self.start) if self.search.hashings else self.start)
        self.tamed = self._despite_outliers(fit, data)
        fit = self.tamed or fit
        designs = np.zeros(oracle.known, np.int64)
        for number, rows in enumerate(self.designs, start=1):
            designs[rows] = number
        false = set() if fit.exact else aliases(fit.model, data, designs[~np.isnan(oracle.history()[1])])
        self.aliased = len(false) > max(2, fit.model.size / 4)
        if self.aliased:
            kept = Polynomial({t: c for t, c in fit.model.terms.items() if t not in false}, data.encoding)
            fit = refit(peel(self.search, data, kept), data, self.settings, self.workers)
        self.start, self.unexplained = fit.model, _unexplained(fit.model, data)
        return fit.model

    def _pursue(self, data: Dataset, start: Polynomial) -> Fit:
        quick = replace(self.settings, link="none", smoothing=False)
        return pursue_each(data, quick, self.workers, start.terms)[0]

    def _despite_outliers(self, fit: Fit, data: Dataset) -> Fit | None:
        """If wild answers left `fit` with nothing, see whether the other answers can be explained."""
        rest = data.target - fit.model.evaluate(data.bits)
        kept = tame(fit.model, data).bits
        wild = data.bits.rows - kept.rows
        if fit.outliers or wild < max(8, data.bits.rows / 50) or rest.var() < 0.8 * data.target.var():
            return None
        # Wild answers that favour some inputs' values are a rare effect, and must stay.
        on = np.clip(data.bits.counts() / data.bits.rows, 0.01, 0.99)
        leaning = (data.bits.counts() - kept.counts() - wild * on) ** 2 / (wild * on * (1 - on))
        if np.sort(leaning)[-3:].sum() > 6 * np.log(len(on)) + 6:
            return None
        for _ in range(3):
            fit = self._pursue(tame(fit.model, data), peel(self.search, data, fit.model))
            if fit.exact or _unexplained(fit.model, data) > 0.8:
                break
        return fit if _unexplained(fit.model, data) < 0.5 else None


def _unexplained(model: Polynomial, data: Dataset) -> float:
    """Give the share of the variance that `model` leaves, gross outliers apart."""
    data = tame(model, data)
    rest = data.target - model.evaluate(data.bits)
    if np.median(np.abs(rest)) <= verdict.tolerance(data.target) and model.degree:  # exact but for outliers
        return 0.0
    return float(rest.var() / max(data.target.var(), 1e-300))
