"""The default decomposition: fit a tree, scan its leaves for what it missed, and fit again."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from subcube.access.sampler import Draws
from subcube.decomposition.likelihood import likeliest, refined
from subcube.decomposition.masses import with_masses
from subcube.decomposition.parities import hidden, leading
from subcube.decomposition.probes import e_values, probe
from subcube.decomposition.uniformity import p_value
from subcube.models.bits import BitMatrix, Term, unpack
from subcube.models.distribution import TreeDistribution
from subcube.models.encoding import Encoding
from subcube.models.splits import LEAF, MAX_DEPTH, Splits
from subcube.workers import ALL_CORES, Workers

log = logging.getLogger(__name__)

_MOST_PARITIES = 64
_MOST_SUSPECTS = 40
_LARGE = 128  # leaves
_FIRST_ROUND = 1024
_DOUBT = 2.0  # nats by which any tree has to beat one leaf: most uniform data should stay whole


@dataclass
class Fitter:
    """Fits trees with uniform leaves, and remembers the inputs and parities that mattered.

    Attributes
    ----------
    price : float
        The log-likelihood that a split has to gain.
    depth : int
    deadline : float
    workers : Workers
    """

    price: float
    depth: int = MAX_DEPTH
    deadline: float = math.inf
    workers: Workers = ALL_CORES
    known: set[int] = field(default_factory=set)
    parities: list[Term] = field(default_factory=list)

    def fit(
        self, bits: BitMatrix, effort: float, rng: np.random.Generator, suspects: Sequence[int] = ()
    ) -> Splits:
        """Fit `bits`, with about `effort` operations on words for each scan."""
        if not bits.inputs:
            return Splits([LEAF], 0)
        splits, gain = self._likeliest(bits, effort)
        # A large tree is not waiting for one more parity, and each round of it is dear.
        rounds = 0
        while rounds < (12 if splits.size < _LARGE else 1) and time.monotonic() < self.deadline:
            rounds += 1
            tested = [v for v in dict.fromkeys(splits.preorder) if v != LEAF][: len(suspects) and 16]
            ranked = list(dict.fromkeys([*suspects, *tested]))
            for terms in hidden(bits, splits, ranked, effort, rng, self.deadline, self.workers):
                if self._note(terms):
                    refitted, better = self._likeliest(bits, effort)
                    if better > gain + 1e-6:
                        splits, gain = refitted, better
                        break
                if splits.size >= _LARGE or time.monotonic() > self.deadline:
                    return splits
            else:
                break
        if 4 < splits.size < _LARGE and self._note(leading(bits, splits, effort, self.workers)):
            refitted, better = self._likeliest(bits, effort)
            splits = refitted if better > gain else splits
        return splits

    def _likeliest(self, bits: BitMatrix, effort: float) -> tuple[Splits, float]:
        splits, gain = likeliest(
            bits, self.known, self.parities, self.depth, self.price, effort, self.deadline
        )
        return (splits, gain) if gain > _DOUBT else (Splits([LEAF], bits.inputs), 0.0)

    def refine(self, splits: Splits, bits: BitMatrix) -> Splits:
        """Add to a small tree the splits that show once there are more rows."""
        if not 1 < splits.size < _LARGE:
            return splits
        return refined(splits, bits, self.depth, self.price)

    def _note(self, terms: list[Term]) -> bool:
        """Remember these parities, and tell whether any is news."""
        new = [term for term in dict.fromkeys(terms) if len(term) > 1 and term not in self.parities]
        self.parities = [*self.parities, *new][-_MOST_PARITIES:]
        before = len(self.known)
        self.known.update(variable for term in terms for variable in term)
        return bool(new) or len(self.known) > before


def effort_for(bits: BitMatrix) -> float:
    """Give the work that a scan of these rows is worth: more for more rows, up to a fraction of a second."""
    return min(max(1500.0 * bits.rows * bits.inputs, 1e8), 3e9)


def joined(first: BitMatrix, second: BitMatrix) -> BitMatrix:
    """Put the rows of `second` after those of `first`."""
    whole, spare = divmod(first.rows, 64)
    tail = np.hstack([unpack(first.words[:, whole:], spare), second.to_rows().T])
    words = np.hstack([first.words[:, :whole], BitMatrix.from_rows(tail.T).words])
    return BitMatrix(words, first.rows + second.rows)


def enough_draws(inputs: int, eps: float, delta: float) -> int:
    """Give the draws below which agreement between rounds says little: weak parities are still unseen."""
    return math.ceil(40 * math.log(inputs / delta) / eps**2)


def check(draws: Draws, count: int, splits: Splits, delta: float) -> tuple[bool | None, BitMatrix, int]:
    """Test the leaves on `count` new draws, half of them plain and half conditional.

    Returns the verdict (None if there were too few draws), the plain draws, and the draws spent.
    """
    before = draws.used
    fresh = draws.plain(0 if draws.late else count - count // 2)
    if fresh.rows < 16:
        return None, fresh, draws.used - before
    e_value = np.logaddexp.reduce(e_values(probe(draws, count // 2, fresh, splits))) - math.log(fresh.inputs)
    passed = p_value(fresh, splits, draws.rng) > delta / 2 and e_value < math.log(2 / delta)
    return bool(passed), fresh, draws.used - before


def from_sampler(
    draws: Draws, encoding: Encoding, fitter: Fitter, eps: float, delta: float
) -> tuple[TreeDistribution, int, bool | None, int, bool]:
    """Double the draws until two rounds agree within `eps` and the leaves pass their test.

    Returns the model, its plain draws, the verdict of its test, the draws tested, and whether it converged.
    """
    enough = enough_draws(draws.inputs, eps, delta)
    goal = min(enough, draws.budget - draws.budget // 16)
    doublings = max(int(goal >= 256), round(math.log2(goal / _FIRST_ROUND)))
    rows = draws.plain(goal >> doublings)
    model = previous = with_masses(fitter.fit(rows, effort_for(rows) / 16, draws.rng), rows, encoding)
    evidence = probe(draws, 0, rows, model.splits)
    while True:
        if not doublings:
            reserve = min(draws.left, max(64, draws.used // 15))
            verdict, fresh, tested = check(draws, reserve, model.splits, delta)
            rows = joined(rows, fresh)
            model = with_masses(fitter.refine(model.splits, rows), rows, encoding)
            settled = goal >= enough and bool(verdict) and model.total_variation(previous) <= eps
            goal = min(2 * goal, draws.budget - draws.budget // 16)
            if settled or draws.late or goal - draws.used < max(64, draws.used // 8):
                return model, rows.rows, verdict, tested, settled
        elif draws.late:
            return model, rows.rows, None, 0, False
        doublings = max(0, doublings - 1)
        count = (goal >> doublings) - draws.used
        evidence += probe(draws, count // 4, rows, model.splits)
        rows = joined(rows, draws.plain((goal >> doublings) - draws.used))
        scores = e_values(evidence)
        suspects = [v for v in np.argsort(-scores)[:_MOST_SUSPECTS].tolist() if scores[v] > 0.5]
        splits = fitter.fit(rows, effort_for(rows) / (8 if doublings else 1), draws.rng, suspects)
        model, previous = with_masses(splits, rows, encoding), model
        log.info("%s draws: %d subcubes", f"{draws.used:,}", model.size)
