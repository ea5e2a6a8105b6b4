"""Kalai, Klivans, Mansour and Servedio's agnostic learner: low-degree L1 regression by linear programming."""

from dataclasses import dataclass

import numpy as np

from subcube.access.oracle import Oracle, whole_number
from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats
from subcube.learners.base import RowLearner
from subcube.learners.gopalan_kalai_klivans import best_threshold
from subcube.learners.scores import Terms, count_terms, from_scores, low_degree_terms
from subcube.models.base import Model
from subcube.models.dataset import Dataset
from subcube.models.limits import within
from subcube.workers import Workers

MAX_TERMS = 5_000
MAX_ENTRIES = 2**24


def least_deviations(design: Floats, target: Floats, weights: Floats, prices: Floats) -> Floats:
    """Minimise the weighted absolute errors plus each coefficient's size times its price.

    Examples
    --------
    >>> least_deviations(np.ones((3, 1)), np.array([1.0, 2.0, 90.0]), np.ones(3), np.zeros(1)).tolist()
    [2.0]
    """
    from scipy.optimize import linprog

    # The dual has one constraint for each term, not each row, and its multipliers are the coefficients.
    limits = np.r_[weights, prices]
    solved = linprog(
        np.r_[-target, 0 * prices],
        A_eq=np.hstack([design.T, -np.eye(len(prices))]),
        b_eq=0 * prices,
        bounds=np.column_stack([-limits, limits]),
        method="highs-ipm",
        options={"presolve": False},
    )
    if not solved.success:
        raise SubcubeError(f"The linear programme was not solved: {solved.message} Lower the degree.")
    return np.asarray(-solved.eqlin.marginals)


@dataclass(frozen=True)
class L1Regression(RowLearner):
    """Learns nearly as well as the best halfspace, even if an adversary has changed labels.

    It fits the polynomial with the least absolute error, and for labels cuts it at the best threshold.

    Parameters
    ----------
    degree : int
    penalty : float
        The price of the coefficients' L1 norm, in units of the square root of the number of rows. It keeps
        the fit sparse where terms outnumber rows; 0 is the published algorithm.

    Examples
    --------
    >>> import subcube as sc
    >>> vote = lambda X: X[:, :5].sum(axis=1) > 2
    >>> sc.learn(vote, inputs=12, budget=500, learner=L1Regression(degree=1)).error
    0.0
    """

    degree: int = 2
    penalty: float = 1.0

    def __post_init__(self) -> None:
        whole_number("degree", self.degree, 0)
        if not (isinstance(self.penalty, int | float) and 0 <= self.penalty < np.inf):
            raise SubcubeError(f"`penalty` must be a finite number, 0 or more, not {self.penalty!r}.")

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
        prices = self.penalty * np.sqrt(len(design)) * (np.arange(len(terms)) > 0)

        def score(target: Floats, labels: bool) -> Terms:
            centre = 0.0 if labels else np.median(target)
            away = np.abs(target - centre)
            unit = np.median(away[away > 0]) if away.any() else 1.0
            # Only the side of a far value counts, and the solver cannot take every size.
            fitted = least_deviations(design, np.clip((target - centre) / unit, -1e9, 1e9), weights, prices)
            fitted = unit * np.where(np.abs(fitted) > 1e-9, fitted, 0)
            fitted[0] += -best_threshold(design @ fitted, target > 0) if labels else centre
            return dict(zip(terms, fitted.tolist(), strict=True))

        return from_scores(data, score)
