"""Fitting a table: a score on held-out rows, then a model of all of them. And predicting for one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.api.prepare import Prepared, is_empty
from subcube.errors import SubcubeError
from subcube.io.frame import Table
from subcube.models.base import Model, Summary
from subcube.models.bits import BitMatrix
from subcube.models.cells import TRUTH, Cells, Value, as_numbers, as_text, finite, key, listing
from subcube.models.columns import Positions, match
from subcube.models.dataset import Dataset
from subcube.models.encoding import Encoding
from subcube.models.split import lists_every_input
from subcube.workers import ALL_CORES, Workers

log = logging.getLogger(__name__)

_PLOTTED = 500


def _warn_of_wild_rows(measured: NDArray[Any], predicted: NDArray[Any]) -> None:
    """Say so where a few rows make a good model's R^2 look bad. The score itself keeps them."""
    misses = np.abs(measured - predicted)
    tame = misses <= max(np.ptp(predicted), 20 * np.median(misses))
    if 0.7 <= tame.mean() < 1 and np.ptp(measured[tame]):
        whole, rest = (
            1 - np.mean(misses[rows] ** 2) / np.var(measured[rows]) for rows in (slice(None), tame)
        )
        if rest > max(whole, 0) + 0.2:
            log.warning(
                "%d of the %d rows scored lie far from any prediction. If they are errors, R^2 is %.4f.",
                np.count_nonzero(~tame),
                len(tame),
                rest,
            )


def _scored(summary: Summary, model: Model, train: Dataset, test: Dataset) -> Summary:
    predicted = model.evaluate(test.bits)
    if test.classes is None:
        measured, metric = test.target, "R^2"
        if not (scale := np.ptp(measured)):
            return summary  # R^2 has no meaning
        spread = np.var(measured / scale)
        _warn_of_wild_rows(measured / scale, predicted / scale)
        answers = (predicted, train.target.mean())
        score, baseline = (1 - np.mean(((answer - measured) / scale) ** 2) / spread for answer in answers)
    else:
        measured, metric = np.array(test.classes)[test.target], "Accuracy"
        score = np.mean(predicted == measured)
        baseline = np.mean(test.target == np.bincount(train.target).argmax())
    shown = np.linspace(0, len(measured) - 1, min(len(measured), _PLOTTED)).astype(np.intp)
    return msgspec.structs.replace(
        summary,
        held_out=len(measured),
        metric=metric,
        score=float(score),
        baseline=float(baseline),
        measured=tuple(measured[shown].tolist()),
        predicted=tuple(predicted[shown].tolist()),
    )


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
        summary = _scored(summary, trial, train, data.take(held))
        del train
    if summary.score is None:
        log.warning("No score: there are too few distinct rows to hold out, or their targets are all alike.")
    log.info("Fitting all %s rows", f"{data.bits.rows:,}")
    return fit(data, seed=seed, workers=workers, **options).with_summary(summary)


def truth_table_verdict(model: Model, data: Dataset) -> str:
    """Say whether a model reproduces a complete truth table, which no held-out score can; else give ""."""
    if data.classes is None or not lists_every_input(data.bits):
        return ""
    wrong = np.count_nonzero(model.evaluate(data.bits) != np.array(data.classes)[data.target])
    verdict = f"wrong on {wrong:,} of its" if wrong else "right on all"
    return f"The table lists every input, and this model is {verdict} {data.bits.rows:,} rows."


def _warn_of_changed_constants(encoding: Encoding, table: Table) -> None:
    parts: list[tuple[Any, Cells]] = []
    for column in encoding.columns:
        if isinstance(column, Positions):
            sites = column.split(table[table.named(column.name)])
            parts += [pair for pair in zip(column.sites, sites, strict=True) if not pair[0].bits]
        elif not column.bits and column.name in table:
            parts.append((column, table[column.name]))

    def meaning(value: Value) -> Any:
        return TRUTH.get(key(value), key(value))

    constants = [(part, as_text(cells).labels) for part, cells in parts if len(part.values) == 1]
    if changed := [p.name for p, seen in constants if set(map(meaning, seen)) != {meaning(p.values[0])}]:
        log.warning("The fit saw only one value of %s, so other values change nothing.", listing(changed))


def _encoded(model: Model, table: Table) -> BitMatrix:
    inputs = table if model.encoding.named else table.without(table.outputs)
    with table.locating():
        bits = model.encoding.encode(inputs)
    if model.encoding.named:
        _warn_of_changed_constants(model.encoding, table)
    return bits


def score_table(model: Model, table: Table, target: str | None = None) -> Summary:
    """Score a model on a table's rows. The `target` is by default the column that it was fitted to."""
    wanted = target or (
        table.outputs[0] if len(table.outputs) == 1 else model.summary and model.summary.target
    )
    if not wanted:
        raise SubcubeError("The model does not name its target. Say which column to score with --target.")
    name, classes = table.named(wanted), getattr(model, "classes", None)
    table = table.take(~is_empty(table[name]))
    if not table.rows:
        raise SubcubeError(f"There is nothing to score: no row has a value of {name!r}.")
    with table.locating():
        if classes:
            text = as_text(table[name])
            values = text.spread(match(name, text, classes, {}))
        else:
            values = finite(name, as_numbers(name, table[name]).astype(np.float64))
    data = Dataset(_encoded(model, table), values, model.encoding, classes)
    summary = _scored(Summary(name, table.rows), model, data, data)
    if summary.score is None:
        raise SubcubeError(f"R^2 has no meaning here: every row has the same value of {name!r}.")
    return summary


def predict_table(model: Model, table: Table, probabilities: bool = False) -> dict[str, NDArray[Any]]:
    """Give the column ``prediction`` for a table's rows and, if asked, one for each class before it."""
    bits, columns = _encoded(model, table), {}
    if probabilities:
        classifier: Any = model
        if not (getattr(model, "classes", None) and hasattr(model, "probabilities")):
            raise SubcubeError("This model gives no probabilities of classes. Leave out --probabilities.")
        columns = dict(
            zip((f"P({c})" for c in classifier.classes), classifier.probabilities(bits).T, strict=True)
        )
    return columns | {"prediction": model.evaluate(bits)}
