"""`TreeDensity`."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from subcube.decomposition.density import fit_density
from subcube.estimators.base import TableEstimator, seed_of
from subcube.workers import Workers


class TreeDensity(DensityMixin, TableEstimator):
    """A density over yes/no inputs: a decision tree with a simple distribution in each leaf.

    Parameters
    ----------
    leaves : {"auto", "uniform", "product", "chow-liu"}
        Inside a leaf the inputs are fair coins, independent, or tied in a tree. By default the kind that
        should predict new rows best is chosen.
    max_depth : int, optional
        By default the data decide.
    exact_support : bool
        Give probability 0 to the leaves that hold no row. It implies uniform leaves. Otherwise no row
        scores minus infinity.
    random_state : int, optional
    n_jobs : int, optional
        Threads for the scan for parities; by default every core.
    executor : optional
        A Dask client or a `concurrent.futures` executor, for that scan.

    Attributes
    ----------
    model_ : TreeDistribution

    Examples
    --------
    >>> X = np.random.default_rng(0).random((2000, 8)) < 0.5
    >>> X[:, 0] = X[:, 1] ^ X[:, 2]
    >>> density = TreeDensity().fit(X)
    >>> density.model_.leaves, round(density.score(X) / np.log(2).item(), 1)
    ('uniform', -7.0)
    """

    def __init__(
        self,
        leaves: str = "auto",
        *,
        max_depth: int | None = None,
        exact_support: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        executor: Any = None,
    ) -> None:
        self.leaves = leaves
        self.max_depth = max_depth
        self.exact_support = exact_support
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.executor = executor

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the density to the rows of `X`; `y` is ignored."""
        data = self._dataset(X)
        options = (self.leaves, self.max_depth, self.exact_support)
        seed, workers = seed_of(self.random_state), Workers(self.n_jobs, self.executor)
        self.model_ = fit_density(data.bits, data.encoding, *options, seed=seed, workers=workers)
        return self

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Give the natural logarithm of each row's probability."""
        bits = self._encode(X)
        return self.model_.evaluate(bits)

    def score(self, X: Any, y: Any = None) -> float:
        """Give the mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> NDArray[Any]:
        """Draw rows in the form that `fit` was given, less any column that it set aside."""
        check_is_fitted(self)
        rng = random_state if random_state is None else seed_of(random_state)
        columns = list(self.model_.sample_table(n_samples, rng).values())
        numeric = all(column.dtype.kind in "biuf" for column in columns)
        return np.column_stack(columns if numeric else [column.astype(object) for column in columns])
