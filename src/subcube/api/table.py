"""Fitting a table: a score on held-out rows, then a model of all of them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from subcube.api.prepare import Prepared
from subcube.api.scoring import scored
from subcube.models.base import Model, Summary
from subcube.workers import ALL_CORES, Workers

log = logging.getLogger(__name__)


@contextmanager
def _without_warnings(logger: logging.Logger) -> Iterator[None]:
    def is_progress(record: logging.LogRecord) -> bool:
        return record.levelno < logging.WARNING

    logger.addFilter(is_progress)
    try:
        yield
    finally:
        logger.removeFilter(is_progress)


def fit_table(
    prepared: Prepared, kind: str = "fourier", *, seed: int = 0, workers: Workers = ALL_CORES, **options: Any
) -> Model:
    """Fit a model to every row. Its summary holds the score of a like model that saw no held-out row.

    Parameters
    ----------
    prepared : Prepared
    kind : {"fourier", "tree", "lifted"}
        The module of this package whose `fit` takes the `options`.
    seed : int
    workers : Workers
    """
    fit = import_module(f"subcube.api.{kind}").fit
    data, held = prepared.data, prepared.held
    summary = Summary(prepared.target, data.bits.rows)
    if held.any():
        log.info("Fitting without %s held-out rows, for the score", f"{held.sum():,}")
        train = data.take(~held)
        with _without_warnings(logging.getLogger(fit.__module__)):  # the fit of all rows repeats them
            trial = fit(train, seed=seed, workers=workers, **options)
        summary = scored(summary, trial, train, data.take(held))
        del train
    if summary.score is None:
        log.warning("No score: there are too few distinct rows to hold out, or their targets are all alike.")
    log.info("Fitting all %s rows", f"{data.bits.rows:,}")
    return fit(data, seed=seed, workers=workers, **options).with_summary(summary)
