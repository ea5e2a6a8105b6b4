"""Learning one parity of any degree: by elimination if the answers are clean, and by queries if not."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from subcube.access.oracle import Oracle
from subcube.kernels.parity import Floats
from subcube.learners.base import RowLearner, answered, sparing_time
from subcube.learners.gf2 import Echelon
from subcube.learners.hashing.buckets import coefficients
from subcube.learners.kushilevitz_mansour import KushilevitzMansour
from subcube.learners.scores import Terms, from_scores, signs
from subcube.learners.verdict import two_values
from subcube.models.base import Model
from subcube.models.bits import BitMatrix, Term, pack
from subcube.models.dataset import Dataset
from subcube.models.polynomial import Polynomial
from subcube.pursuit.engine import Settings, pursue
from subcube.workers import Workers

SPARE = 24
"""The rows beyond those that elimination uses up, without which a fit may be chance."""


def eliminate(bits: BitMatrix, target: Floats, spare: int = SPARE) -> Terms | None:
    """Find the signed parity that equals a -1/+1 target at every row, if one does with rows to `spare`.

    Examples
    --------
    >>> rows = np.random.default_rng(0).random((80, 40)) < 0.5
    >>> eliminate(BitMatrix.from_rows(rows), 2.0 * (rows[:, 3] ^ rows[:, 31]) - 1)
    {(3, 31): -1.0}
    """
    # Over GF(2), with a set bit for -1. Column 0 is the sign.
    echelon = Echelon(bits.inputs + 1)
    for k, words in enumerate([bits.valid, *(bits.words ^ bits.valid)]):
        echelon.add(int.from_bytes(words.tobytes(), "little"), k)
    columns = echelon.express(int.from_bytes(pack(target < 0).tobytes(), "little"))
    if columns is None or bits.rows < len(echelon) + spare:
        return None
    return {tuple(i for i in range(bits.inputs) if columns >> (i + 1) & 1): -1.0 if columns & 1 else 1.0}


def _heaviest(data: Dataset, terms: Callable[[Floats, bool], Iterable[Term]]) -> Model:
    """Make the model of the best among the `terms` offered for each target."""

    def score(target: Floats, labels: bool) -> Terms:
        centre, offered = 0.0 if labels else float(target.mean()), [(), *terms(target, labels)]
        means = coefficients(offered, data.bits, target - centre)
        best = int(np.abs(means).argmax())
        return {(): centre} | {offered[best]: means[best] + centre * (not offered[best])}

    pair = None if data.classes else two_values(data.target)
    if pair is None:
        return from_scores(data, score)
    best = {term: np.sign(value) * np.ptp(pair) / 2 for term, value in score(signs(data)[1][0], True).items()}
    return Polynomial(best | {(): best[()] + pair.mean()}, data.encoding)


@dataclass(frozen=True)
class Parity(RowLearner):
    """Learns the one parity that best agrees with the answers.

    Clean answers take a few more random rows than there are inputs. Noisy ones call for the search of
    `KushilevitzMansour`; in a table, where nothing can be asked, only pursuit's search is left.

    Examples
    --------
    >>> import subcube as sc
    >>> result = sc.learn(lambda X: X[:, ::2].sum(axis=1) % 2, inputs=200, learner=Parity())
    >>> result.model.degree, result.status, result.queries < 400
    (100, 'converged', True)
    """

    chooses_rows: ClassVar[bool] = True

    def fit(self, data: Dataset, *, seed: int, workers: Workers) -> Model:
        def terms(target: Floats, labels: bool) -> list[Term]:
            if labels and (exact := eliminate(data.bits, target, SPARE // 3)):
                return list(exact)
            settings = Settings("squared", link="none", smoothing=False, seed=seed)
            fit = pursue(data.bits, target, data.encoding, settings, weights=data.weights, workers=workers)
            # Of the many parities that fit a few rows, one that pursuit finds is the likelier.
            return [*fit.model.terms, *((labels and eliminate(data.bits, target, 0)) or ())]

        return _heaviest(data, terms)

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Model:
        if not oracle.domain.is_cube:
            return super().learn(oracle, seed=seed, workers=workers)
        sparing_time(oracle).ask(oracle.fresh(oracle.inputs + 1 + SPARE, np.random.default_rng(seed)))
        data = answered(oracle)
        classes, (target,) = signs(data)
        if not oracle.remaining or not np.ptp(target) or (classes and eliminate(data.bits, target)):
            return self.fit(data, seed=seed, workers=workers)
        # Noise of rate r leaves the parity a coefficient of 1 - 2r.
        heavy = KushilevitzMansour(threshold=0.1).learn(oracle, seed=seed + 1, workers=workers).terms
        return _heaviest(oracle.dataset(), lambda *_: heavy)
