"""Fitting a Fourier model to a table."""

import logging
from typing import Any

from subcube.errors import SubcubeError
from subcube.models.classifier import PolynomialClassifier
from subcube.models.dataset import Dataset
from subcube.models.polynomial import Polynomial
from subcube.pursuit.engine import Fit, Settings, assemble, pursue_each
from subcube.workers import ALL_CORES, Workers

log = logging.getLogger(__name__)


def fit_each(data: Dataset, *, seed: int = 0, workers: Workers = ALL_CORES, **options: Any) -> list[Fit]:
    """Check the options, which are those of `Settings`, against the kind of target, and fit it."""
    settings = Settings(seed=seed, **options)
    if data.classes is None and settings.loss == "logistic":
        raise SubcubeError("The logistic loss is for classes. For numbers, use auto, squared or absolute.")
    if data.classes is not None and not {settings.loss, settings.link} <= {"auto", "logistic", "logit"}:
        raise SubcubeError("Classes take the logistic loss and the logit link: leave both at auto.")
    return pursue_each(data, settings, workers)


def fit(
    data: Dataset, *, seed: int = 0, workers: Workers = ALL_CORES, **options: Any
) -> Polynomial | PolynomialClassifier:
    """Fit a polynomial, or a classifier made of them."""
    fits = fit_each(data, seed=seed, workers=workers, **options)
    if left_out := round(fits[0].outliers * data.bits.rows):
        log.warning(
            "Left out %d of %d rows as outliers; --loss squared keeps them.", left_out, data.bits.rows
        )
    return assemble(data, fits)
