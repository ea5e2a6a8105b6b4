"""Telling outliers from rare large values: the inputs predict the latter, and not the former."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln

from subcube.kernels.parity import Floats, Ints
from subcube.models.link import IDENTITY
from subcube.pursuit.losses import Absolute, Contaminated, Squared
from subcube.pursuit.rows import Rows
from subcube.pursuit.selection import WorkingSet
from subcube.pursuit.settings import Settings
from subcube.pursuit.smoother import Smoother, schedule
from subcube.pursuit.terms import Terms, stack, top
from subcube.workers import Workers

_SKILLS = np.array([1, 1.4, 2, 3, 5, 8])[:, None]
_EVIDENCE = 5.0  # nats, before any row is called an outlier
_FORESEEN = 0.85  # the predicted percentile above which a high value is no surprise
_CLEANER = 0.05  # the share of the error that may remain once outliers within the usual range are left out


def _percentiles(values: Floats) -> Floats:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(values))[which]


def _clustered(rows: Rows, order: Ints, counts: Ints) -> Floats:
    """For each count, give the log odds that the first so many rows of `order` favour some inputs' values."""
    on = np.cumsum(rows.flags[order[: counts.max()]], axis=0, dtype=np.int32)[counts - 1]
    off, share = counts[:, None] - on, np.clip(rows.bits.counts() / len(rows), 1e-9, 1 - 1e-9)
    factors = betaln(on + 0.5, off + 0.5) - np.log(np.pi) - on * np.log(share) - off * np.log1p(-share)
    few = min(0.3, 3 / max(1, rows.inputs))
    return np.logaddexp(np.log1p(-few), np.log(few) + factors).sum(axis=1)


def _beyond(rows: Rows, distance: Floats, expected: Floats, fence: float) -> tuple[float, NDArray[np.bool_]]:
    """Mark the highest rows, with the evidence that they stand apart though their inputs do not."""
    far, after = np.count_nonzero(distance > fence), max(8, len(rows) // 12)
    if far == 0:
        return 0.0, distance > fence
    order, cuts = np.argsort(-distance, kind="stable"), np.arange(1, far + 1)
    ends = np.minimum(cuts + after, len(rows) - 1)
    # High rows that are genuine have `expected` percentiles with the density a u^(a - 1), for some skill a.
    fits = np.log(0.1 + 0.9 * _SKILLS * expected[order[: far + after]] ** (_SKILLS - 1)).cumsum(axis=1)
    unforeseen = (fits[:, ends - 1] - fits[:, cuts - 1]).max(axis=0) - fits[:, ends - 1].max(axis=0)
    # A gap is remarkable next to how heavy the tail below it is (Hill's estimate).
    logs = np.log(np.maximum(distance[order[: far + after + 1]], np.median(np.abs(distance[distance != 0]))))
    sums = logs.cumsum()
    heaviness = np.clip((sums[ends - 1] - sums[cuts - 1]) / np.maximum(ends - cuts, 1) - logs[ends], 0.3, 1)
    apart = np.sqrt(np.minimum(cuts, np.maximum(8, cuts / 3))) * (
        (logs[(cuts - 1) // 2] - logs[cuts]) / heaviness - 1
    )
    evidence = unforeseen + np.minimum(apart, 8 + apart / 4)
    tried = np.union1d(top(evidence, 32), np.geomspace(1, far, 32).astype(int) - 1)
    evidence = evidence[tried] - 2 * np.maximum(_clustered(rows, order, cuts[tried]), 0)
    # Genuine rows just under a wide gap are easily swept along, so the cut moves up to such a gap.
    cut = cuts[tried[evidence.argmax()]]
    gaps = -np.diff(logs[(cut - 1) // 2 : cut + 1])
    cut -= (len(gaps) - 1 - gaps.argmax()) * (gaps.max() > 0.4)
    return float(evidence.max()), distance > distance[order[cut]]


def _stragglers(values: Floats, expected: float) -> NDArray[np.bool_]:
    """Mark the values above a gap that is too wide for the tail, given `expected` outliers per unit."""
    ranked = np.sort(values)[::-1][: max(16, len(values) // 20)]
    count = max(0, len(ranked) - 10)
    gaps, tail = ranked[:count] - ranked[1 : count + 1], (ranked[1 : count + 1] - ranked[10:]) / 2
    genuine = 2 * tail**2 / np.maximum(tail + gaps, 1e-100) ** 3
    plausible = np.arange(count) <= 1 + 3 * expected * (ranked[0] - ranked[1 : count + 1])
    wide = np.flatnonzero((gaps > 0) & plausible & (genuine < expected / 2))
    return values >= (ranked[wide[-1]] if len(wide) else np.inf)


def _foreseeable(rows: Rows, marked: NDArray[np.bool_], settings: Settings, workers: Workers) -> bool:
    where = WorkingSet(Squared(replace(rows, target=marked.astype(np.float64))), settings, workers).grow(
        64, rounds=4
    )
    return where.outlook() < 0.6 * where.loss.spread**2


def by_value(rows: Rows, settings: Settings, workers: Workers) -> Contaminated | None:
    """Leave out targets far from the rest, and expect as dense a scatter of outliers among the rest."""
    low, middle, high = np.quantile(rows.target, [0.2, 0.5, 0.8])
    distance, above, below = rows.target - middle, 3 * high - 2 * low - middle, middle - 3 * low + 2 * high
    # A confident classifier's rare other answers lie far from the rest, but no probability is a gross error.
    probabilities = rows.target.min() >= 0 and 0.5 < rows.target.max() <= 1
    if probabilities or (-below <= distance.min() and distance.max() <= above):
        return None
    settings = replace(settings, scan_degree=2 if rows.inputs <= 2000 else 1)
    ranked = Squared(replace(rows, target=_percentiles(rows.target)))
    ranks = _percentiles(WorkingSet(ranked, settings, workers).grow(64, rounds=3).latent)
    (over, high_rows), (under, low_rows) = (
        _beyond(rows, distance, ranks, above),
        _beyond(rows, -distance, 1 - ranks, below),
    )
    # Outliers on one side make them likelier on the other.
    least = 1.0 if min(over, under) > 1 and over + under > _EVIDENCE else _EVIDENCE
    marked = (high_rows & (over > least)) | (low_rows & (under > least))
    if not marked.any() or np.ptp(rows.target[~marked]) == 0 or _foreseeable(rows, marked, settings, workers):
        return None
    if marked.sum() > 2 * np.count_nonzero(distance[~marked]):  # they are all that varies
        return None
    gross = marked.copy()
    density = gross.mean() / np.median(np.abs(distance[gross])) / 2
    for side, foreseen in ((distance, ranks), (-distance, 1 - ranks)):
        # Outliers on one side only say nothing of the other.
        marked[~marked] = _stragglers(side[~marked], np.mean(side[gross] > 0) * 2 * density * len(rows))
        # The nearest of those marked come back, for as long as their inputs foresee them.
        doubted = marked & (side > 0) & (foreseen < _FORESEEN)
        marked &= (side <= 0) | (side >= side[doubted].min(initial=side.max()))
    kept = rows.take(~marked)
    return Contaminated(kept, density=density) if np.ptp(kept.target) else None


def by_residual(plain: WorkingSet, start: Terms, most: int) -> WorkingSet | None:
    """Refit without the rows that `plain` misses widely, if the others then fit far better."""
    rows, error = plain.rows, plain.loss.error(plain.latent)
    if plain.exact or np.median((rows.target - plain.latent) ** 2) > 0.35 * error:  # 0.45 for Gaussian noise
        return None
    # Weighing rows by the absolute loss brings the fit close enough for the outliers to stand out.
    robust, left = WorkingSet(Absolute(rows), plain.settings, plain.workers), np.inf
    robust.grow(most, stack(plain.terms, start), rounds=0)
    while (typical := np.median((rows.target - robust.latent) ** 2)) < 0.7 * left:
        left = typical
        if left < _CLEANER * error / 100:
            break
        robust.grow(most, rounds=6 if left < 0.1 * error else 2)
    if left > _CLEANER * error / 2:
        return None
    loss = Contaminated(rows, density=0.1 / np.ptp(rows.target))
    close = (rows.target - robust.latent) ** 2 <= 50 * left
    fitted = robust.terms, robust.coefficients, robust.prior_variances
    robust = WorkingSet(loss, plain.settings, plain.workers)
    loss.chances = 1.0 * close
    robust.adopt(*fitted).grow(most)
    wrong, left = loss.chances < 0.5, loss.error(robust.latent)
    if not 0 < wrong.mean() < 0.3 or left >= _CLEANER * min(error, rows.target[~wrong].var()):
        return None
    # A long tail passes all that too, but has no gap between the rows that fit and those that do not.
    sizes = (rows.target - robust.latent) ** 2 / max(left, (10 * loss.least) ** 2)
    if np.count_nonzero((sizes > 3.5**2) & (sizes < 20**2)) > 0.25 * wrong.sum() + len(rows) / 1000:
        return None
    clustered = _clustered(rows, np.flatnonzero(wrong), np.array([wrong.sum()]))[0] > 1
    return None if clustered or _foreseeable(rows, wrong, plain.settings, plain.workers) else robust


def inliers(robust: WorkingSet, smooth: bool) -> NDArray[np.bool_]:
    """Tell which rows of a fit under the `Contaminated` loss to keep.

    With few rows, the significant terms leave too much unexplained for small outliers to show, and each
    row is judged by the smoother's prediction from the others.
    """
    rows, loss = robust.rows, robust.loss
    assert isinstance(loss, Contaminated)
    if robust.exact or not smooth:
        return loss.chances > 0.5
    smoother = Smoother(rows.flags, rows.target, rows.weights, IDENTITY, outliers=loss.density)
    smoother.distrust(loss.chances, np.full(len(rows), loss.error(robust.latent) / smoother.unit**2))
    for count, steps in schedule(len(rows)):
        smoother.fit(count, steps)
    if np.average((rows.target - smoother.held_out) ** 2, weights=smoother.chances) > 2 * robust.outlook():
        return loss.chances > 0.5
    return smoother.chances > 0.5
