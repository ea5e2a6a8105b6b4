"""Applying a saved model to a table: its predictions, or its score."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.api.prepare import is_empty
from subcube.api.scoring import scored
from subcube.errors import SubcubeError
from subcube.io.frame import Table
from subcube.models.base import Model, Summary
from subcube.models.bits import BitMatrix
from subcube.models.cells import TRUTH, Cells, Value, as_numbers, as_text, finite, key, listing
from subcube.models.columns import Positions, match
from subcube.models.dataset import Dataset
from subcube.models.encoding import Encoding

log = logging.getLogger(__name__)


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
    summary = scored(Summary(name, table.rows), model, data, data)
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
