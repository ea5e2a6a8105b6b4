"""Fitting a Fourier model to a table."""

import logging
from typing import Any

from subcube.errors import SubcubeError
from subcube.models.classifier import PolynomialClassifier
from subcube.models.dataset import Dataset
from subcube.models.polynomial import Polynomial
from subcube.pursuit.engine import Fit, Settings, pursue
from subcube.workers import ALL_CORES, Workers

log = logging.getLogger(__name__)


def fit_each(data: Dataset, *, seed: int = 0, workers: Workers = ALL_CORES, **options: Any) -> list[Fit]:
    """Fit a numeric target, or each class against the rest (of two classes, only the second).

    `options` are those of `subcube.pursuit.settings.Settings`.
    """
    targets = [data.target]
    if data.classes is not None:
        if options.pop("loss", "auto") not in ("auto", "logistic") or options.pop("link", "auto") not in (
            "auto",
            "logit",
        ):
            raise SubcubeError(
                "Classes are fitted with the logistic loss and the logit link: leave both at auto."
            )
        options["loss"] = "logistic"
        targets = [data.target == k for k in range(len(data.classes) == 2, len(data.classes))]
    elif options.get("loss") == "logistic":
        raise SubcubeError(
            "The logistic loss is for classes. For a numeric target, use auto, squared or absolute."
        )
    settings = Settings(seed=seed, **options)
    return [
        pursue(data.bits, y, data.encoding, settings, weights=data.weights, workers=workers) for y in targets
    ]


def assemble(data: Dataset, fits: list[Fit]) -> Polynomial | PolynomialClassifier:
    """Make one model of the results of `fit_each`."""
    if data.classes is None:
        return fits[0].model
    return PolynomialClassifier(data.classes, [each.model for each in fits])


def fit(
    data: Dataset, *, seed: int = 0, workers: Workers = ALL_CORES, **options: Any
) -> Polynomial | PolynomialClassifier:
    """Fit a polynomial, or a classifier made of them."""
    fits = fit_each(data, seed=seed, workers=workers, **options)
    if fits[0].outliers:
        log.warning(
            "Left out %d of %d rows as gross outliers.",
            round(fits[0].outliers * data.bits.rows),
            data.bits.rows,
        )
    return assemble(data, fits)
