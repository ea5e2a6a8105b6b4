"""The order in which the engine tries things.

1. Outliers are found and left out (`outliers`).
2. Terms are chosen while they are significant (`selection`). If they explain the rows exactly, that is all.
3. With few rows, the heredity prior over all terms (`smoother`) usually predicts better than those do. It
   chooses the link, and is turned into a polynomial (`distil`).
4. Otherwise held-out rows choose the link (`links`), and how many shrunk terms to add (`thicken`).
"""

from dataclasses import dataclass, replace

import numpy as np

from subcube.models.link import IDENTITY, Link
from subcube.pursuit import outliers
from subcube.pursuit.distil import distil
from subcube.pursuit.found import Found
from subcube.pursuit.links import PROBABILITY, SIMPLER, candidates, race, smooth
from subcube.pursuit.losses import Absolute, Logistic, Loss, Squared
from subcube.pursuit.rows import Rows
from subcube.pursuit.selection import WorkingSet
from subcube.pursuit.settings import Settings
from subcube.pursuit.terms import Terms
from subcube.pursuit.thicken import thicken
from subcube.pursuit.truth_table import LOG_ODDS, truth_table
from subcube.workers import Workers

MAX_TERMS = 2048
_SMOOTHED_ROWS = 2500
_SMOOTHED_INPUTS = 256
_DENSE_ROWS = 2**15
_ORPHANS = 0.3  # the share of a fit in terms without parents, above which heredity is the wrong prior


def _is_plainly_sparse(sparse: WorkingSet) -> bool:
    """Tell whether a few terms stand far above the rest. A dense function has no such gap."""
    size, doubtful = len(sparse.terms), np.count_nonzero(~sparse.sure())
    return bool(
        len(sparse.rows) >= 600
        and 2 < size <= len(sparse.rows) / 30
        and doubtful <= size // 8
        and not sparse.rows.has_rare_peaks
    )


@dataclass(eq=False)
class Strategy:
    """One search, from the terms `start`."""

    rows: Rows
    start: Terms
    settings: Settings
    workers: Workers

    def __post_init__(self) -> None:
        count = len(self.rows)
        self.most = min(self.settings.max_terms or MAX_TERMS, count)
        self.most_significant = min(self.most, max(2, int(self.rows.weights.sum() / 2)))
        # The first pass only has to tell a sparse function from a dense one.
        self.most_at_first = min(
            self.most_significant, max(min(max(32, count // 8), 256), 2 * len(self.start))
        )

    @property
    def smooths(self) -> bool:
        """Whether the smoother gets its turn."""
        few = len(self.rows) <= _SMOOTHED_ROWS
        return few and self.settings.smoothing and self.settings.loss != "absolute"

    def _loss(self, rows: Rows, link: Link | None = None) -> Loss:
        if self.settings.loss == "logistic":
            return Logistic(rows, PROBABILITY)
        kind = Absolute if self.settings.loss == "absolute" else Squared
        return kind(rows, link or candidates(rows.target, self.settings.link)[0])

    def _select(self, loss: Loss, start: Terms) -> WorkingSet:
        return WorkingSet(loss, self.settings, self.workers).grow(self.most_at_first, start)

    def _without_outliers(self) -> WorkingSet:
        if self.settings.loss == "auto" and (
            mixed := outliers.by_value(self.rows, self.settings, self.workers)
        ):
            robust = self._select(mixed, self.start)
        else:
            plain = self._select(self._loss(self.rows), self.start)
            if self.settings.loss != "auto" or plain.loss.link != IDENTITY:
                return plain
            if (cleaner := outliers.by_residual(plain, self.start, self.most_at_first)) is None:
                return plain
            robust = cleaner
        kept = robust.rows.take(
            outliers.inliers(robust, self.smooths and robust.rows.inputs <= _SMOOTHED_INPUTS)
        )
        return self._select(self._loss(kept if np.ptp(kept.target) else robust.rows), robust.terms)

    def _exact_labels(self, sparse: WorkingSet) -> Found | None:
        """Reproduce labels that are a sparse polynomial, whose least terms the logistic loss overlooks."""
        rows = sparse.rows
        wrong = rows.mean(np.abs((sparse.latent > 0) - rows.target))
        if wrong > 0.05 or not np.diff(rows.keys).all():
            return None
        plain = WorkingSet(
            Squared(replace(rows, target=LOG_ODDS * (2 * rows.target - 1))), self.settings, self.workers
        )
        plain.grow(self.most_at_first, sparse.terms, scan=False, rounds=12)
        if not plain.exact or (wrong == 0 and len(plain.terms) > 4 * len(sparse.terms)):
            return None
        return replace(plain.found(), loss=sparse.loss, likely=rows)

    def _smoothed(self, sparse: WorkingSet) -> Found | WorkingSet:
        """Give the smoother's polynomial if it promises more than selection does, and else the selection."""
        rows, squares = sparse.rows, sparse.coefficients[1:] ** 2
        if rows.has_rare_peaks:  # the smoother would spend its two parameters an input on memorising them
            return sparse
        if (
            squares @ sparse.orphans() > _ORPHANS * squares.sum()
            and sparse.outlook() < sparse.loss.spread**2 / 2
        ):
            return sparse
        if not (smoothed := smooth(rows, sparse.leading_inputs(_SMOOTHED_INPUTS), self.settings)):
            return sparse
        loss = self._loss(rows, smoothed.smoother.link)

        def wins(rival: WorkingSet) -> bool:
            # Each is flattered by its choices (terms, or rates), and "no term" takes more to overrule.
            doubtful = np.count_nonzero(~rival.sure())
            handicap = 4 * doubtful - smoothed.smoother.ascent.freedom / 4 - 9 * (len(rival.terms) == 1)
            return bool(rival.outlook() * np.exp(handicap / len(rows)) <= smoothed.outlook)

        best = sparse if wins(sparse) else None
        if smoothed.curve.name not in ("none", sparse.loss.link.name):
            # What takes many terms without a link may take few with it.
            link = candidates(rows.target, smoothed.curve.name)[0]
            linked = WorkingSet(self._loss(rows, link), self.settings, self.workers)
            linked.grow(
                min(32, self.most_at_first), sparse.sure_terms()[:16], scan=rows.inputs <= 64, rounds=8
            )
            shorter = min(1, len(linked.terms) / len(sparse.terms)) ** 0.3
            if wins(linked) and linked.outlook() * shorter < SIMPLER * sparse.outlook():
                best = linked.grow(self.most_at_first)
        if best:
            return best
        return distil(smoothed, loss, sparse, self.most)

    def search(self) -> Found:
        """Find the terms, their coefficients and the link."""
        if found := truth_table(self._loss(self.rows), self.settings):
            return found
        sparse = self._without_outliers()
        if sparse.exact or sparse.rows.inputs == 0:
            return sparse.found()
        if isinstance(sparse.loss, Logistic) and (found := self._exact_labels(sparse)):
            return found
        if len(sparse.terms) < 0.75 * self.most_at_first and _is_plainly_sparse(sparse):
            # Shrunk terms have nothing to add, but a link may still shorten the model.
            self.settings = sparse.settings = replace(self.settings, smoothing=False)
        if self.smooths:
            if isinstance(outcome := self._smoothed(sparse), Found):
                return outcome
            sparse = outcome
        chooses = self.settings.link == "auto" and sparse.loss.link == IDENTITY
        if chooses and (link := race(sparse, self.most)) != IDENTITY:
            sparse = self._select(self._loss(sparse.rows, link), sparse.sure_terms())
        if len(sparse.terms) < 0.75 * self.most_at_first or len(sparse.rows) <= _DENSE_ROWS:
            return self._finish(sparse)
        # More rows than this hardly change which of a dense function's terms are the largest.
        sample = WorkingSet(
            replace(sparse.loss, rows=sparse.rows.take(slice(_DENSE_ROWS))), self.settings, self.workers
        )
        found = self._finish(sample.adopt(sparse.terms, sparse.coefficients, sparse.prior_variances))
        whole = WorkingSet(replace(found.loss, rows=sparse.rows), self.settings, self.workers)
        whole.adopt(found.terms, found.coefficients, found.prior_variances, steps=2)
        if found.terms is sample.terms and len(found.terms) < 2 * self.most_at_first:
            whole.grow(self.most_significant)  # it was not dense after all
        return whole.found()

    def _finish(self, sparse: WorkingSet) -> Found:
        if len(sparse.terms) >= 0.75 * self.most_at_first:
            sparse.grow(self.most_significant)
        if isinstance(sparse.loss, Absolute):
            sparse.loss = replace(sparse.loss, rounding=1e-3)
            sparse.settle(100, 1e-6)
        elif self.settings.smoothing and not sparse.exact:
            return thicken(sparse, self.most)
        return sparse.found()
