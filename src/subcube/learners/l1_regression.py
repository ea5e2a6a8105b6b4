"""Kalai, Klivans, Mansour and Servedio's agnostic learner: low-degree L1 regression by linear programming."""

from dataclasses import dataclass

import numpy as np

from subcube.access.oracle import Oracle
from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats
from subcube.learners.base import RowLearner
from subcube.learners.gopalan_kalai_klivans import best_threshold
from subcube.learners.scores import Terms, count_terms, from_scores, low_degree_terms
from subcube.models.base import Model
from subcube.models.dataset import Dataset
from subcube.models.limits import within
from subcube.options import whole_number
from subcube.workers import Workers

MAX_TERMS = 5_000
MAX_ENTRIES = 2**24


def least_deviations(
    design: Floats, target: Floats, weights: Floats, price: float = 0.0, hinge: bool = False
) -> Floats:
    """Minimise the weighted absolute errors, plus `price` times the sizes of all but the first coefficient.

    With `hinge`, a fit that goes past its target, away from 0, has no error.

    Examples
    --------
    >>> least_deviations(np.ones((3, 1)), np.array([1.0, 2.0, 90.0]), np.ones(3)).tolist()
    [2.0]
    """
    from scipy.optimize import linprog

    # The dual has one constraint for each term, not each row, and its multipliers are the coefficients.
    prices = price * (np.arange(design.shape[1]) > 0)
    lower, upper = (weights * ~(hinge & (side * target > 0)) for side in (1, -1))
    solved = linprog(
        np.r_[-target, 0 * prices],
        A_eq=np.hstack([design.T, -np.eye(len(prices))]),
        b_eq=0 * prices,
        bounds=np.column_stack([-np.r_[lower, prices], np.r_[upper, prices]]),
        method="highs-ipm",
        options={"presolve": False},
    )
    if not solved.success:
        raise SubcubeError(f"The linear programme was not solved: {solved.message} Lower the degree.")
    return np.where(np.abs(solved.eqlin.marginals) > 1e-9, -solved.eqlin.marginals, 0.0)


@dataclass(frozen=True)
class L1Regression(RowLearner):
    """Learns nearly as well as the best halfspace, even if an adversary has changed labels.

    It fits the polynomial with the least absolute error, and for labels cuts it at the best threshold.
    At a low degree that is often a single input, so for labels it also fits the polynomial that has the least
    absolute error once clipped to -1 and +1, and keeps the one that describes the labels more briefly.

    Parameters
    ----------
    degree : int

    Examples
    --------
    >>> import subcube as sc
    >>> vote = lambda X: X[:, :5].sum(axis=1) > 2
    >>> sc.learn(vote, inputs=12, budget=500, learner=L1Regression(degree=1)).error
    0.0
    """

    degree: int = 2

    def __post_init__(self) -> None:
        whole_number("degree", self.degree, 0)

    def most_rows(self, inputs: int) -> int:
        """Tell how many rows it can fit, refusing too many inputs before any is paid for."""
        return MAX_ENTRIES // count_terms(inputs, self.degree, MAX_TERMS)

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Model:
        most = self.most_rows(oracle.inputs)
        share = oracle.share(most - min(most, oracle.known), without=oracle.history()[0][most:])
        return super().learn(share, seed=seed, workers=workers)

    def fit(self, data: Dataset, *, seed: int, workers: Workers) -> Model:
        terms = low_degree_terms(data.bits.inputs, self.degree, MAX_TERMS)
        within(
            len(terms) * data.bits.rows,
            MAX_ENTRIES,
            "rows times terms",
            "Lower the degree, or use fewer rows.",
        )
        design = 2.0 * data.bits.parities(terms).to_rows() - 1
        weights = np.ones(len(design)) if data.weights is None else data.weights / data.weights.mean()
        noise = float(np.sqrt(len(design)))
        price = (
            noise if 4 * len(terms) > len(design) > 16 else 0.0
        )  # with so few rows, only a sparse fit can be right

        def numbers(target: Floats) -> Floats:
            away = np.abs(target - (centre := np.median(target)))
            unit = np.median(away[away > 0]) if away.any() else 1.0
            # Only the side of a far value counts, and the solver cannot take every size.
            fitted = unit * least_deviations(
                design, np.clip((target - centre) / unit, -1e9, 1e9), weights, price
            )
            fitted[0] += centre
            return np.where(np.abs(fitted) > 1e-9 * unit, fitted, 0.0)

        def cut(fitted: Floats, target: Floats) -> tuple[float, Floats]:
            fitted[0] -= best_threshold(design @ fitted, target > 0)
            return weights @ ((design @ fitted > 0) != (target > 0)) + np.count_nonzero(fitted), fitted

        def score(target: Floats, labels: bool) -> Terms:
            if labels:
                fits = (
                    least_deviations(design, target, weights, *each) for each in ((price,), (noise / 4, True))
                )
                fitted = min((cut(fit, target) for fit in fits), key=lambda pair: pair[0])[1]
            else:
                fitted = numbers(target)
            return dict(zip(terms, fitted.tolist(), strict=True))

        return from_scores(data, score)
