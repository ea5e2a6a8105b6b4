"""`decompose`: from rows or a sampler to a tree of uniform subcubes."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from subcube.access.constraints import Constraints
from subcube.access.sampler import Draws
from subcube.decomposition import influence
from subcube.decomposition.adaptive import Fitter, check, effort_for, enough_draws, from_sampler
from subcube.decomposition.build_dt import build_dt
from subcube.decomposition.masses import with_masses
from subcube.decomposition.result import Decomposition
from subcube.decomposition.support import constrained_support, listed_support
from subcube.decomposition.uniformity import p_value
from subcube.errors import SubcubeError
from subcube.models.binarize import binarize
from subcube.models.bits import BitMatrix
from subcube.models.distribution import TreeDistribution
from subcube.models.encoding import Encoding
from subcube.models.frames import Columns, is_frame
from subcube.models.limits import MAX_BITS, within
from subcube.models.result import Status
from subcube.models.splits import MAX_DEPTH, Splits
from subcube.options import fraction, seconds, whole_number
from subcube.workers import Workers

METHODS = ("exact", "monotone", "infest", "greedy-exact", "greedy-monotone", "greedy-infest")

_FEWEST_TESTED = 32
_METRIC = "total variation"


def decompose(
    rows_or_sampler: Any,
    inputs: Any = None,
    max_depth: int | None = None,
    budget: int | None = None,
    method: str | None = None,
    eps: float = 0.05,
    delta: float = 0.05,
    seed: Any = 0,
    time_limit: float | None = None,
    *,
    n_jobs: int | None = None,
    executor: Any = None,
) -> Decomposition:
    """Split the cube into subcubes on each of which a distribution is uniform.

    Parameters
    ----------
    rows_or_sampler : array, data frame, callable or Constraints
        Rows are independent draws, or a list of the valid inputs. A sampler takes subcubes
        ``(rows, inputs)`` and a NumPy generator, and returns one draw inside each.
    inputs : int, names, or mapping of names to levels, optional
        Needed only for a plain function as sampler.
    max_depth : int, optional
        By default the data decide.
    budget : int, optional
        The most draws to take, or rows to use.
    method : str, optional
        BuildDT over "exact", "monotone" or "infest" influences, or its greedy variant, as in
        "greedy-infest". The default needs far fewer draws.
    eps : float
        The total variation to aim at.
    delta : float
        The chance of a false alarm: of splitting a uniform leaf, or of failing uniform leaves in the test.
    seed : int
    time_limit : float, optional
        Seconds, after which the best tree so far is returned.
    n_jobs : int, optional
        Threads; by default every core.
    executor : optional
        A Dask client or a `concurrent.futures` executor, for the scan for parities.

    Returns
    -------
    Decomposition
        With `model`, a `TreeDistribution`; `queries`; `status`; and `uniform`, the verdict of the test.

    Examples
    --------
    >>> truth = TreeDistribution([3, 7, -1, -1, 7, -1, -1], [0.5, 0, 0, 0.5], inputs=10)
    >>> result = decompose(truth.sample(1000, seed=0))
    >>> result.model.size, result.uniform, result.model.total_variation(truth) < 0.05
    (2, True, True)
    """
    _check_options(max_depth, budget, method, eps, delta)
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise SubcubeError(f"seed must be a whole number, 0 or more, not {seed!r}.") from None
    deadline = time.monotonic() + seconds("time_limit", time_limit)
    job = _Job(max_depth, method, eps, delta, rng, deadline, Workers(n_jobs, executor))
    source = rows_or_sampler
    if isinstance(source, Constraints) and inputs is not None:
        source = source.over(source.encoding if _is_count(inputs, source.inputs) else inputs)
    if is_frame(source) and _is_count(inputs, len(table := Columns(source))):
        inputs = table.names or inputs
    if not callable(source):
        encoding, bits = binarize(source) if inputs is None else _encoded(source, Encoding.of(inputs))
        return job.of_rows(bits, encoding, budget)
    encoding = _encoding_of(source, inputs)
    if isinstance(source, Constraints) and method is None:
        model, error = constrained_support(source, job.depth, deadline)
        return Decomposition(model, 0, job.status(not error), error, _METRIC, uniform=not error)
    if job.estimator == "exact":
        return job.of_known(source, encoding)
    return job.of_sampler(source, encoding, budget)


def _check_options(max_depth: Any, budget: Any, method: Any, eps: Any, delta: Any) -> None:
    for name, value, least in (("max_depth", max_depth, 0), ("budget", budget, 1)):
        if value is not None:
            whole_number(name, value, least)
    if method is not None and method not in METHODS:
        raise SubcubeError(
            f"There is no method {method!r}. Leave it out, or choose from {', '.join(METHODS)}."
        )
    fraction("eps", eps)
    fraction("delta", delta)


def _is_count(inputs: Any, count: int) -> bool:
    return isinstance(inputs, int | np.integer) and inputs == count


def _encoded(rows: Any, encoding: Encoding) -> tuple[Encoding, BitMatrix]:
    return encoding, rows if isinstance(rows, BitMatrix) else encoding.encode(rows)


def _encoding_of(sampler: Any, inputs: Any) -> Encoding:
    own = getattr(sampler, "encoding", None)
    if isinstance(own, Encoding) and (inputs is None or _is_count(inputs, own.size)):
        return own
    if inputs is None:
        raise SubcubeError("A sampler needs `inputs`: their number, or their names.")
    encoding = Encoding.of(inputs)
    if isinstance(own, Encoding) and own.size != encoding.size:
        raise SubcubeError(f"The sampler has {own.size} inputs, not {encoding.size}.")
    if not encoding.size:
        raise SubcubeError("A sampler needs one input or more.")
    return encoding


@dataclass(frozen=True)
class _Job:
    """The options of one decomposition, and its course for each kind of source."""

    max_depth: int | None
    method: str | None
    eps: float
    delta: float
    rng: np.random.Generator
    deadline: float
    workers: Workers

    @property
    def depth(self) -> int:
        return MAX_DEPTH if self.max_depth is None else int(self.max_depth)

    @property
    def estimator(self) -> str | None:
        return self.method and self.method.removeprefix("greedy-")

    def status(self, converged: bool | None) -> Status:
        return "time" if time.monotonic() >= self.deadline else "converged" if converged else "budget"

    def fitter(self, inputs: int) -> Fitter:
        return Fitter(math.log(inputs / self.delta), self.depth, self.deadline, self.workers)

    def build(self, pool: influence.Influences) -> tuple[Splits, bool]:
        greedy = self.method != self.estimator
        return build_dt(pool, self.max_depth, self.eps, greedy=greedy, deadline=self.deadline)

    def result(
        self, model: TreeDistribution, plain: int, spent: int, done: Any, uniform: bool | None, tested: int
    ) -> Decomposition:
        noise = float(np.sqrt(model.masses * (1 - model.masses) / (2 * math.pi * plain)).sum())
        noise = noise if uniform else math.nan
        return Decomposition(model, spent, self.status(done), noise, _METRIC, tested, 0, uniform)

    def of_known(self, source: Any, encoding: Encoding) -> Decomposition:
        if isinstance(source, TreeDistribution):
            return self.of_pool(influence.of_distribution(source), encoding, 0)
        if not isinstance(source, Constraints):
            raise SubcubeError(
                "Exact influences need a TreeDistribution, Constraints or rows. For a sampler, leave out "
                "the method or choose infest."
            )
        cube = influence.whole_cube(source.inputs)
        return self.of_pool(influence.exact(cube.take(source.allows(cube.to_rows()))), encoding, 0)

    def of_pool(self, pool: influence.Influences, encoding: Encoding, spent: int) -> Decomposition:
        splits, finished = self.build(pool)
        leaves = splits.route(pool.bits)
        model = TreeDistribution(splits, np.bincount(leaves, pool.weights, splits.size), encoding)
        left = pool.weights @ np.where(splits.subcubes[leaves] < 0, pool.scores, 0).sum(axis=1)
        status = self.status(finished and left <= 2 * self.eps)
        return Decomposition(
            model, spent, status, min(1.0, float(left) / 2), _METRIC, uniform=bool(left < 1e-9)
        )

    def of_rows(self, bits: BitMatrix, encoding: Encoding, budget: int | None) -> Decomposition:
        if not bits.rows or not bits.inputs:
            raise SubcubeError(f"There is nothing to learn from {bits.rows} rows of {bits.inputs} inputs.")
        if self.estimator == "infest":
            raise SubcubeError("InfEst needs a sampler. For rows, leave out the method or choose monotone.")
        order = self.rng.permutation(bits.rows)[:budget]
        if len(order) < bits.rows:
            bits, order = bits.take(order), np.arange(len(order))
        if self.estimator == "exact":
            return self.of_pool(influence.exact(bits), encoding, bits.rows)
        if self.method is None and (listed := listed_support(bits, encoding, self.depth, self.deadline)):
            return Decomposition(listed, bits.rows, "converged", 0.0, _METRIC, uniform=True)
        tested = bits.rows // 8 if bits.rows >= 8 * _FEWEST_TESTED else 0
        fitted, finished = bits.take(order[tested:]), True
        fitter = self.fitter(bits.inputs)
        if self.method is None:
            splits = fitter.fit(fitted, effort_for(bits), self.rng)
        else:
            splits, finished = self.build(influence.monotone(fitted, self.delta))
        uniform = p_value(bits.take(order[:tested]), splits, self.rng) > self.delta if tested else None
        model = with_masses(splits if self.method else fitter.refine(splits, bits), bits, encoding)
        return self.result(model, bits.rows, bits.rows, finished and uniform, uniform, tested)

    def of_sampler(self, sampler: Any, encoding: Encoding, budget: int | None) -> Decomposition:
        inputs = encoding.size
        enough = enough_draws(inputs, self.eps, self.delta)
        plain = min(enough, budget or enough)
        within(plain * inputs, MAX_BITS // 4, "bits to draw", "Set a budget, or raise eps.")
        most = min(MAX_BITS // inputs, budget or 4 * enough)
        draws = Draws(sampler, inputs, self.rng, most, self.deadline)
        if self.method is None:
            model, rows, uniform, tested, done = from_sampler(
                draws, encoding, self.fitter(inputs), self.eps, self.delta
            )
            return self.result(model, rows, draws.used, done, uniform, tested)
        reserve = plain // 16
        if self.estimator == "monotone":
            rows_drawn = draws.plain(plain - reserve)
            pool, funded = influence.monotone(rows_drawn, self.delta), plain == enough
        else:
            anchors, repeats = 2 * math.log(2 * inputs / self.delta) / self.eps, self.eps**-2
            draws.budget = budget or math.ceil(inputs * anchors * repeats) + 2 * plain
            rows_drawn = draws.plain(max(1, min(plain, draws.budget // 4)))
            scale = min(1.0, math.sqrt((draws.left - reserve) / (inputs * anchors * repeats)))
            each, funded = max(4, int(scale * repeats)), scale == 1
            count = min(int(anchors), rows_drawn.rows, (draws.left - reserve) // (inputs * each))
            if count < 1:
                raise SubcubeError(f"InfEst on {inputs} inputs needs a budget of {6 * inputs} or far more.")
            pool = influence.infest(draws, rows_drawn.take(np.arange(count)), each, self.delta)
        splits, finished = self.build(pool)
        uniform, _, tested = check(draws, reserve, splits, self.delta)
        model = with_masses(splits, rows_drawn, encoding)
        return self.result(
            model, rows_drawn.rows, draws.used, funded and finished and uniform, uniform, tested
        )
