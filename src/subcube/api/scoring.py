"""How well a model predicts rows whose targets are known."""

import logging
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.models.base import Model, Summary
from subcube.models.dataset import Dataset
from subcube.models.replicates import lists_every_input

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


def scored(summary: Summary, model: Model, train: Dataset, test: Dataset) -> Summary:
    """Add to a summary the score on `test`, and that of the best constant for `train`."""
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


def truth_table_verdict(model: Model, data: Dataset) -> str:
    """Say whether a model reproduces a complete truth table, which no held-out score can; else give ""."""
    if data.classes is None or not lists_every_input(data.bits):
        return ""
    wrong = np.count_nonzero(model.evaluate(data.bits) != np.array(data.classes)[data.target])
    verdict = f"wrong on {wrong:,} of its" if wrong else "right on all"
    return f"The table lists every input, and this model is {verdict} {data.bits.rows:,} rows."
