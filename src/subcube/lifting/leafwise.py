"""LiftLearner with queries: run a uniform learner in each leaf of a decomposition, on the leaf's free inputs.

The learner never sees the inputs that the path fixes, when it fits or when it predicts. Were they
re-randomised for the fit and fixed for prediction, its error could grow 2^depth times.
"""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.access.domain import Domain, Rows
from subcube.access.oracle import Oracle, Share
from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats
from subcube.learners import verdict
from subcube.learners.base import Learner, answered
from subcube.learners.pursuit import fit_rows
from subcube.lifting.domain import occurring
from subcube.lifting.join import coarsened, join, restricted
from subcube.models.base import Model
from subcube.models.bits import BitMatrix
from subcube.models.distribution import TreeDistribution
from subcube.models.leaves import coin_flips
from subcube.models.subcube import FREE
from subcube.models.tree import Tree
from subcube.pursuit.engine import Settings
from subcube.search.fitting import constant
from subcube.workers import Workers

log = logging.getLogger(__name__)

_FEWEST = 24  # queries, below which a leaf is better served by a model that all such leaves share
_MOST_MARKED = 512  # leaves; a larger tree is not kept merely to say which inputs do not occur
_PILOT = 16  # queries in each leaf, which tell how much its answers vary


class _Leaf(Share):
    """The oracle inside a subcube. A row that cannot occur has no value, and costs the black box nothing."""

    def __init__(
        self,
        parent: Oracle,
        subcube: NDArray[np.int8],
        count: int,
        known: tuple[Rows, Floats],
        deadline: float,
    ) -> None:
        self.subcube, self.free = subcube, np.flatnonzero(subcube == FREE)
        super().__init__(parent, Domain(len(self.free)), count, (known[0][:, self.free], known[1]), deadline)

    def embed(self, rows: Rows) -> Rows:
        whole = np.tile(self.subcube == 1, (len(rows), 1))
        whole[:, self.free] = rows
        return whole

    def _pay(self, rows: Rows, deadline: float) -> None:
        valid = occurring(self.parent).allows(self.embed(rows))
        self._remember(rows[~valid], np.full(np.count_nonzero(~valid), np.nan))
        super()._pay(rows[valid], deadline)


def apportion(total: float, claims: Floats, most: Floats) -> Floats:
    """Divide a total in proportion to the claims, giving none more than its `most`.

    Examples
    --------
    >>> apportion(100, np.array([1.0, 1.0, 2.0]), np.array([10.0, 90.0, 90.0])).tolist()
    [10.0, 30.0, 60.0]
    """
    order = np.argsort(most / claims)
    levels = (total - np.r_[0, most[order].cumsum()[:-1]]) / claims[order][::-1].cumsum()[::-1]
    return np.asarray(np.minimum(most, claims * levels.max()))


class Leafwise:
    """One run of a learner in every leaf.

    An error that falls as one over a leaf's queries is least, overall, when they go by the square root of
    its mass times its variance. What a leaf does not use passes to those that are not yet explained.
    """

    def __init__(
        self, oracle: Oracle, distribution: TreeDistribution, learner: Learner, seed: int, workers: Workers
    ) -> None:
        self.oracle, self.distribution, self.learner = oracle, distribution, learner
        self.seed, self.workers, self.rng = seed, workers, np.random.default_rng([seed, 3])
        self.free = (distribution.subcubes == FREE).sum(axis=1)
        self.sizes = 2.0 ** np.minimum(self.free, 62)
        self.models: dict[int, Model] = {}
        self.wanting: dict[int, int] = {}  # the rows known in each leaf whose model is not proven

    def learn(self) -> Tree:
        """Spend the budget, or as much as the leaves need."""
        oracle, masses = self.oracle, self.distribution.masses
        leaves = np.flatnonzero(masses)
        shares = apportion(oracle.known + oracle.remaining, np.sqrt(masses[leaves]), self.sizes[leaves])
        served = (shares >= np.minimum(_FEWEST, self.sizes[leaves])) & (self.free[leaves] > 0)
        if not served.all():
            self._ask_in(leaves[~served], round(shares[~served].sum()))
        if served.any():
            claims = self._claims(leaves[served], shares[served])
            self._pass(claims)
            # A learner that starts again asks what it asked before, so only a real increase is worth it.
            while self.wanting and oracle.remaining > sum(self.wanting.values()) / 4:
                before = oracle.remaining
                self._pass({leaf: claims[leaf] for leaf in self.wanting})
                if oracle.remaining > 0.75 * before:
                    break
        return self._join()

    def _ask_in(self, leaves: NDArray[np.intp], count: int) -> None:
        """Ask about rows that occur in these leaves, each leaf in proportion to its mass."""
        domain = occurring(self.oracle)
        rows = domain.shuffled(len(domain.pool), self.rng)
        rows = rows[np.isin(self.distribution.splits.route(BitMatrix.from_rows(rows)), leaves)]
        _spare(self.oracle, count / max(1, self.oracle.remaining), count).ask(rows[:count])

    def _claims(self, leaves: NDArray[np.intp], shares: Floats) -> dict[int, float]:
        oracle, masses = self.oracle, self.distribution.masses[leaves]
        asked = np.repeat(self.distribution.subcubes[leaves], _PILOT * (shares >= 8 * _PILOT), axis=0)
        rows = coin_flips(asked, self.rng)
        _spare(oracle, 1 / 8, len(rows)).ask(rows[occurring(oracle).allows(rows)])
        data = oracle.dataset()
        members = self.distribution.splits.members(data.bits)
        target = data.target / (np.abs(data.target).max(initial=0) or 1)
        variances = np.array([target[members[k]].var() if len(members[k]) > 4 else np.nan for k in leaves])
        usual = np.nanmean(variances) if np.nansum(variances) else 1.0
        # So few answers may miss what a leaf holds, so each is credited with part of the usual variance.
        needs = np.nan_to_num(variances / usual, nan=1.0) + 0.25
        return dict(zip(leaves.tolist(), np.sqrt(masses * needs).tolist(), strict=True))

    def _pass(self, claims: dict[int, float]) -> None:
        """Serve the smallest claims first, so that what they leave goes to the largest."""
        order = sorted(claims, key=claims.__getitem__)
        rows, values = self.oracle.history()
        members = self.distribution.splits.members(BitMatrix.from_rows(rows))
        known, weights = (
            np.array([len(members[leaf]) for leaf in order]),
            np.array([claims[leaf] for leaf in order]),
        )
        for k, leaf in enumerate(order):
            shares = apportion(self.oracle.remaining + known[k:].sum(), weights[k:], self.sizes[order[k:]])
            count = max(0, int(shares[0] - known[k] + 1e-6))
            deadline = self.oracle.partway((shares[0] + 1) / (shares.sum() + 1))
            log.info("leaf %d of %d: up to %s more queries", k + 1, len(order), f"{count:,}")
            inside = rows[members[leaf]], values[members[leaf]]
            self._serve(leaf, _Leaf(self.oracle, self.distribution.subcubes[leaf], count, inside, deadline))

    def _serve(self, leaf: int, oracle: _Leaf) -> None:
        self.wanting.pop(leaf, None)
        try:
            model = self.learner.learn(oracle, seed=self.seed + leaf, workers=self.workers)
        except SubcubeError:
            if oracle.dataset().bits.rows or (oracle.remaining and not oracle.known):
                raise
            return  # no query gave a value, or there was no time for one
        if not isinstance(model, Model) or model.inputs != oracle.inputs:
            raise SubcubeError("A learner must return a subcube model with the oracle's encoding.")
        self.models[leaf] = model
        if oracle.known < oracle.domain.size and not verdict.fits(model, oracle):
            self.wanting[leaf] = oracle.known

    def _join(self) -> Tree:
        data, whole = answered(self.oracle), self.distribution.splits
        own = {whole.paths[leaf]: model for leaf, model in self.models.items()}
        members = whole.members(data.bits)
        for leaf in np.flatnonzero(self.free == 0):
            if len(members[leaf]):
                own[whole.paths[leaf]] = constant(data, members[leaf])
        vacant = {whole.paths[leaf] for leaf in np.flatnonzero(self.distribution.masses == 0)}
        marked = vacant if whole.size <= _MOST_MARKED else ()
        splits = coarsened(whole, [path in own or path in marked for path in whole.paths], 1)
        shared: Any = None
        if any(path not in own and path not in vacant for path in splits.paths):
            shared = fit_rows(data, Settings(seed=self.seed, deadline=self.oracle.deadline), self.workers)
        leaves: list[Any] = [
            own[path] if path in own else constant(data) if path in vacant else restricted(shared, subcube)
            for path, subcube in zip(splits.paths, splits.subcubes, strict=True)
        ]
        return join(splits, leaves, data, [k for k, path in enumerate(splits.paths) if path in vacant])


def _spare(oracle: Oracle, part: float, count: int) -> Oracle:
    """Give a share of `count` queries, with this `part` of the time that is left."""
    return oracle.share(count, deadline=oracle.partway(0.8 * max(part, 0.01)))
