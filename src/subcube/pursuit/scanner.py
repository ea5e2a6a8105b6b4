"""Pricing every parity: by one dense transform where the inputs are few, or else degree by degree."""

import logging
from collections.abc import Iterator
from math import comb

import numpy as np

from subcube.errors import SubcubeError
from subcube.kernels.hadamard import walsh_hadamard
from subcube.kernels.halves import MAX_CANDIDATES, Halves
from subcube.kernels.parity import Floats
from subcube.kernels.scan import best_parities
from subcube.pursuit.rows import Rows, packed_signs
from subcube.pursuit.settings import Settings
from subcube.pursuit.terms import NO_TERMS, Terms, stack, top
from subcube.workers import Workers

log = logging.getLogger(__name__)

_DENSE_INPUTS = 22
_SCAN_WORDS = {"cpu": (1e10, 5e9, 2e7)}  # the work that one scan may take at degree 3 or less, 4, and more
_LEAST_SCAN_ROWS = 2048
_DEAR = 2e8  # words; a scan this large is repeated only after the fit has improved


class Scanner:
    """Searches all parities, within a budget of work, and remembers the runners-up."""

    def __init__(self, rows: Rows, settings: Settings, workers: Workers) -> None:
        self.rows, self.settings, self.workers = rows, settings, workers
        self.runners_up = NO_TERMS
        self.loss_at: dict[int, float] = {}
        n = rows.inputs
        self.highest = min(n, n if settings.max_degree is None else settings.max_degree)
        asked = min(settings.scan_degree or 0, self.highest)
        self.dense = n <= _DENSE_INPUTS and 2**n <= max(2**18, 2048 * len(rows), 2 ** (n * (asked > 4)))
        if not self.dense and comb(n, min(asked, n // 2)) >= MAX_CANDIDATES:
            raise SubcubeError(
                f"{n} inputs have too many terms of degree {asked} to scan: lower scan_degree."
            )

    def search(self, gradient: Floats, loss: float) -> Iterator[Terms]:
        """Yield shortlists, the cheapest search first."""
        keep = int(np.clip(len(self.rows) // 4, 128, 1500))
        for found in self._transform(gradient, keep) if self.dense else self._scan(gradient, loss, keep):
            self.runners_up = found
            yield found

    def _transform(self, gradient: Floats, keep: int) -> Iterator[Terms]:
        n = self.rows.inputs
        cells = self.rows.flags @ (1 << np.arange(n))
        squares = np.square(walsh_hadamard(np.bincount(cells, gradient, 2**n), self.workers.n_jobs))
        typical = max(gradient @ gradient, 1e-300)
        masks = np.flatnonzero(squares > (6 if n > 12 else 0) * typical)
        degree = np.bitwise_count(masks)
        counts = np.array([np.log(comb(n, d)) if d <= self.highest else np.inf for d in range(n + 1)])
        masks = masks[top(squares[masks] / (2 * typical) - counts[degree], keep)]
        yield stack(NO_TERMS, np.where(masks[:, None] >> np.arange(n) & 1, np.arange(n), -1))

    def _scan(self, gradient: Floats, loss: float, keep: int) -> Iterator[Terms]:
        # The scan sees only signs, so it takes the rows with the largest gradients: as many as make
        # their signs most like the gradient itself, which for Gaussian residuals is just over half.
        order = np.argsort(-np.abs(gradient))
        likeness = np.abs(gradient[order]).cumsum() ** 2 / np.arange(1, len(order) + 1)
        wanted = min(len(order), -(-(int(likeness.argmax()) + 1) // 64) * 64)
        for degree in range(2, self.highest + 1):
            halves = Halves(self.rows.inputs, degree)
            count = halves.count
            budget = _SCAN_WORDS[self.settings.device][int(np.clip(degree - 3, 0, 2))]
            used = min(wanted, halves.most_rows, max(_LEAST_SCAN_ROWS, 64 * int(budget // count)))
            work, asked = count * -(-used // 512) * 8, self.settings.scan_degree
            if self.settings.late or (work > 1.1 * budget if asked is None else degree > asked):
                return
            if work > _DEAR:
                if loss > 0.97 * self.loss_at.get(degree, np.inf):
                    return
                log.info("scanning %s terms of degree %d", f"{count:,}", degree)
            self.loss_at[degree] = loss
            words, signs = self.rows.packed(order[:used]), packed_signs(gradient, order[:used])
            yield stack(best_parities(words, signs, used, degree, keep, self.workers)[0])
