"""Sparse Fourier regression and classification, as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from subcube.api.fourier import fit_each
from subcube.estimators.base import TableEstimator, seed_of
from subcube.pursuit.engine import assemble
from subcube.workers import Workers


class _Fourier(TableEstimator):
    def __init__(
        self,
        loss: str = "auto",
        max_terms: int | None = None,
        max_degree: int | None = None,
        link: str = "auto",
        random_state: Any = None,
        *,
        scan_degree: int | None = None,
        n_jobs: int | None = None,
        executor: Any = None,
        device: str = "cpu",
    ) -> None:
        self.loss = loss
        self.max_terms = max_terms
        self.max_degree = max_degree
        self.link = link
        self.random_state = random_state
        self.scan_degree = scan_degree
        self.n_jobs = n_jobs
        self.executor = executor
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn `model_` from an array or data frame. A weight of k counts as k copies of its row."""
        data = self._dataset(X, y, sample_weight)
        names = ("loss", "max_terms", "max_degree", "link", "scan_degree", "device")
        options = {name: getattr(self, name) for name in names}
        fits = fit_each(
            data, seed=seed_of(self.random_state), workers=Workers(self.n_jobs, self.executor), **options
        )
        self.model_ = assemble(data, fits)
        self.posteriors_ = [fit.posterior for fit in fits]
        self.outlier_share_ = fits[0].outliers
        return self


class FourierRegressor(RegressorMixin, _Fourier):
    """Regression on a few parities of the inputs, of any degree.

    Parameters
    ----------
    loss : {"auto", "squared", "absolute"}
        "auto" is the squared loss, less the rows that prove to be gross outliers.
    max_terms : int, optional
        The most terms, the constant included. By default the data decide, up to one a row and 2,048 in all.
    max_degree : int, optional
        The most inputs in a term.
    link : {"auto", "none", "log", "logit", "floor", "ceiling"}
        The curve from the polynomial to the output; "auto" chooses by validation.
    random_state : int, optional
        None is the same as 0.
    scan_degree : int, optional
        Try every term up to this degree, however long that takes. By default, a budget of work decides.
    n_jobs : int, optional
        Threads; by default, every core.
    executor : optional
        A Dask client or a `concurrent.futures` executor, for the scan for terms.
    device : {"cpu", "cuda"}
        "cuda" scans for terms on an NVIDIA GPU, to a higher degree. It needs the extra `gpu`.

    Attributes
    ----------
    model_ : Polynomial
        Its `terms` are the coefficients, and its `errors` their standard errors.
    outlier_share_ : float
        The share of the rows that was left out.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((300, 20)) < 0.5
    >>> y = 3.0 * X[:, 0] + 2.0 * (X[:, 4] == X[:, 9])
    >>> {term: round(value, 6) for term, value in FourierRegressor().fit(X, y).model_.terms.items()}
    {(): 2.5, (0,): 1.5, (4, 9): 1.0}
    """

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict; with `return_std`, give also the standard deviation of a measurement about each."""
        bits = self._encode(X)
        predicted = self.model_.evaluate(bits)
        return (predicted, self.posteriors_[0].deviations(bits)) if return_std else predicted


class FourierClassifier(ClassifierMixin, _Fourier):
    """Logistic regression on a few parities of the inputs; with more than two classes, each against the rest.

    The parameters are those of `FourierRegressor`. `max_terms` is for each class; `loss` and `link` stay
    "auto".

    Attributes
    ----------
    model_ : PolynomialClassifier
        Its `polynomials` give log-odds.
    classes_ : ndarray

    Examples
    --------
    >>> X = np.random.default_rng(0).random((300, 12)) < 0.5
    >>> y = np.where(X.sum(axis=1) % 2, "odd", "even")
    >>> FourierClassifier().fit(X, y).predict(np.eye(12, dtype=bool)[:1]).tolist()
    ['odd']
    """

    def predict_proba(self, X: Any, return_std: bool = False) -> Any:
        """Give the probability of each class; with `return_std`, also the standard deviation of each."""
        bits = self._encode(X)
        chances = self.model_.probabilities(bits)
        if not return_std:
            return chances
        deviations = np.column_stack([posterior.deviations(bits) for posterior in self.posteriors_])
        return chances, np.broadcast_to(deviations, chances.shape).copy()

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the most probable class."""
        bits = self._encode(X)
        return self.classes_.take(self.model_.choices(bits))
