"""Fitting a table: a score on held-out rows, then a model of all of them. And predicting for one."""

import logging
from importlib import import_module
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.api.prepare import Prepared
from subcube.errors import SubcubeError
from subcube.io.frame import Table
from subcube.models.base import Model, Summary
from subcube.models.cells import TRUTH, Cells, Value, as_text, key, listing
from subcube.models.columns import Positions, characters
from subcube.models.dataset import Dataset
from subcube.models.encoding import Encoding
from subcube.workers import ALL_CORES, Workers

log = logging.getLogger(__name__)

_PLOTTED = 500


def _scored(summary: Summary, model: Model, train: Dataset, test: Dataset) -> Summary:
    predicted = model.evaluate(test.bits)
    if test.classes is None:
        measured, metric = test.target, "R^2"
        if not (scale := np.ptp(measured)):
            return summary  # R^2 has no meaning
        spread = np.var(measured / scale)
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
        summary = _scored(summary, fit(train, seed=seed, workers=workers, **options), train, data.take(held))
        del train
    if summary.score is None:
        log.warning("No score: there are too few distinct rows to hold out, or their targets are all alike.")
    log.info("Fitting all %s rows", f"{data.bits.rows:,}")
    return fit(data, seed=seed, workers=workers, **options).with_summary(summary)


def _warn_of_changed_constants(encoding: Encoding, table: Table) -> None:
    parts: list[tuple[Any, Cells]] = []
    for column in encoding.columns:
        if isinstance(column, Positions):
            sites = characters(column.name, table[table.named(column.name)], len(column.sites))
            parts += [pair for pair in zip(column.sites, sites, strict=True) if not pair[0].bits]
        elif not column.bits and column.name in table:
            parts.append((column, table[column.name]))

    def meaning(value: Value) -> Any:
        return TRUTH.get(key(value), key(value))

    constants = [(part, as_text(cells).labels) for part, cells in parts if len(part.values) == 1]
    if changed := [p.name for p, seen in constants if set(map(meaning, seen)) != {meaning(p.values[0])}]:
        log.warning("The fit saw only one value of %s, so other values change nothing.", listing(changed))


def predict_table(model: Model, table: Table, probabilities: bool = False) -> dict[str, NDArray[Any]]:
    """Give the column ``prediction`` for a table's rows and, if asked, one for each class before it."""
    inputs = table if model.encoding.named else table.without(table.outputs)
    with table.locating():
        bits = model.encoding.encode(inputs)
    if model.encoding.named:
        _warn_of_changed_constants(model.encoding, table)
    columns = {}
    if probabilities:
        classifier: Any = model
        if not (getattr(model, "classes", None) and hasattr(model, "probabilities")):
            raise SubcubeError("This model gives no probabilities of classes. Leave out --probabilities.")
        columns = dict(
            zip((f"P({c})" for c in classifier.classes), classifier.probabilities(bits).T, strict=True)
        )
    return columns | {"prediction": model.evaluate(bits)}
