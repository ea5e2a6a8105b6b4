"""Pricing every parity: by one dense transform where the inputs are few, or else degree by degree."""

import logging
from collections.abc import Iterator
from functools import partial
from math import comb

import numpy as np

from subcube.errors import SubcubeError
from subcube.kernels import scan, scan_cuda
from subcube.kernels.hadamard import walsh_hadamard
from subcube.kernels.halves import MAX_CANDIDATES, Halves
from subcube.kernels.parity import Floats, Ints
from subcube.pursuit.rows import Rows, packed_signs
from subcube.pursuit.settings import Settings
from subcube.pursuit.terms import NO_TERMS, Terms, from_masks, stack, top
from subcube.workers import Workers

log = logging.getLogger(__name__)

_DENSE_INPUTS = 22
# The work that one scan may take at degree 3 or less, 4, and more.
_SCAN_WORDS = {"cpu": (1e10, 5e9, 2e7), "cuda": (2e13, 2e13, 2e12)}
_LEAST_SCAN_ROWS = 2048
_DEAR = 2e8  # words; a scan this large is repeated only after the fit has improved


def _telling(sizes: Floats) -> int:
    """Count the rows to scan, in whole words, given the falling sizes of their gradients.

    The scan sees only signs, so it takes as many rows as make their signs most like the gradient itself,
    which for Gaussian residuals is just over half.
    """
    likeness = sizes.cumsum() ** 2 / np.arange(1, len(sizes) + 1)
    return 64 * (int(likeness.argmax()) // 64 + 1)


class Scanner:
    """Searches all parities, within a budget of work, and remembers the runners-up."""

    def __init__(self, rows: Rows, settings: Settings, workers: Workers) -> None:
        self.rows, self.settings, self.workers = rows, settings, workers
        on_cores = partial(scan.best_parities, workers=workers)
        self.best_parities = scan_cuda.best_parities if settings.device == "cuda" else on_cores
        self.runners_up = NO_TERMS
        self.loss_at: list[dict[int, float]] = [{}, {}]  # at the last scan, by choice of rows and degree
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
        typical = max(float(gradient @ gradient), 1e-300)
        masks = np.flatnonzero(squares > (6 if n > 12 else 0) * typical)
        degree = np.bitwise_count(masks)
        counts = np.array([np.log(comb(n, d)) if d <= self.highest else np.inf for d in range(n + 1)])
        masks = masks[top(squares[masks] / (2 * typical) - counts[degree], keep)]
        yield from_masks(masks, n)

    def _scan(self, gradient: Floats, loss: float, keep: int) -> Iterator[Terms]:
        order = np.argsort(-np.abs(gradient))
        sizes = np.abs(gradient[order])
        wanted = _telling(sizes)
        yield from self._degrees(gradient, order[:wanted], loss, keep, self.loss_at[0])
        # A few rows that dwarf the rest may be the signal, or else outliers that hide it.
        if wanted < min(len(order) // 8, _LEAST_SCAN_ROWS // 2) and sizes[wanted] > 0:
            wanted += _telling(sizes[wanted:])
            yield from self._degrees(gradient, order[:wanted], loss, keep, self.loss_at[1])

    def _degrees(
        self, gradient: Floats, order: Ints, loss: float, keep: int, loss_at: dict[int, float]
    ) -> Iterator[Terms]:
        for degree in range(2, self.highest + 1):
            halves = Halves(self.rows.inputs, degree)
            count = halves.count
            # The device decides the depth but not the rows, so that equal depths give equal models.
            usual, budget = (
                _SCAN_WORDS[d][min(max(degree - 3, 0), 2)] for d in ("cpu", self.settings.device)
            )
            used = min(len(order), halves.most_rows, max(_LEAST_SCAN_ROWS, 64 * int(usual // count)))
            work, asked = count * -(-used // 512) * 8, self.settings.scan_degree
            if self.settings.late or (work > 1.1 * budget if asked is None else degree > asked):
                return
            if work > _DEAR:
                if loss > 0.97 * loss_at.get(degree, np.inf):
                    continue
                log.info("scanning %s terms of degree %d", f"{count:,}", degree)
            loss_at[degree] = loss
            words, signs = self.rows.packed(order[:used]), packed_signs(gradient, order[:used])
            yield stack(self.best_parities(words, signs, used, degree, keep)[0])
