"""The peers of `subcube.learn`. Each takes a function, its inputs, a budget and a seed.

SPEX and ProxySPEX need shapiq 1.8 with its `sparse` extra, and so Python 3.12.
"""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

import subcube as sc
from benchmarks.common import lightgbm_pair
from subcube.access.domain import Domain

Function = Callable[[Any], Any]


def _polynomial(transform: dict[Any, float], n: int) -> Function:
    # Their parities count an input that is on as -1.
    terms = {tuple(map(int, term)): (-1) ** len(term) * float(value) for term, value in transform.items()}
    return sc.Polynomial(terms, n).predict


@cache
def _spex(n: int, degree: int) -> Any:
    import shapiq

    return shapiq.SPEX(n=n, index="FBII", max_order=degree, degree_parameter=degree)


def sparse_transform(
    function: Function, n: int, budget: int, seed: int, degree: int | None = 5, hashes: int = 3
) -> Function:
    """Run the transform as SPEX sets it up, without the conversion to an interaction index.

    The defaults are SPEX's. With a `degree` of None it shifts every input in turn, and finds any degree.
    """
    from sparse_transform.qsft.qsft import transform
    from sparse_transform.qsft.signals.input_signal_subsampled import SubsampledSignal

    spex = _spex(n, degree or 5)
    design, decoding = dict(spex.query_args), dict(spex.decoder_args)
    design["num_subsample"] = decoding["num_subsample"] = hashes
    if degree is None:
        design["delays_method_source"] = decoding["reconstruct_method_source"] = "identity"
        design["delays_method_channel"] = decoding["reconstruct_method_channel"] = "identity"
    design["b"] = decoding["b"] = SubsampledSignal.get_b_for_sample_budget(budget, n, degree, 2, design)
    np.random.seed(seed)
    signal = SubsampledSignal(func=lambda X: function(X.astype(bool)), n=n, q=2, query_args=design)
    found = transform(signal, **decoding)
    return _polynomial({tuple(np.flatnonzero(key)): np.real(value) for key, value in found.items()}, n)


def uniform_rows(n: int, count: int, seed: int) -> Any:
    """Draw the rows that `subcube.learn` begins with, so that a costly function's answers serve everyone."""
    return Domain(n).draw(count, np.random.default_rng(seed))


def proxy_spex(function: Function, n: int, budget: int, seed: int, search: bool = True) -> Function:
    """Run ProxySPEX on uniform rows, up to its refined Fourier coefficients; `search` is its grid search."""
    import shapiq

    kept: dict[Any, float] = {}

    class Stopped(shapiq.ProxySPEX):
        def fourier_to_moebius(self, four_dict: dict[Any, float]) -> dict[Any, float]:
            kept.update(four_dict)
            return {(): 0.0}

    proxy = Stopped(n=n, index="FBII", hpo=search, random_state=seed)
    proxy._sampler = SimpleNamespace(sample=lambda _: None, coalitions_matrix=uniform_rows(n, budget, seed))
    proxy.approximate(budget, function)
    return _polynomial(kept, n)


def lightgbm(function: Function, n: int, budget: int, seed: int) -> list[Function]:
    """Fit both LightGBM settings to uniform queries."""
    X = uniform_rows(n, budget, seed)
    y = function(X)
    return [model.fit(X.astype(np.float32), y).booster_.predict for model in lightgbm_pair()]
