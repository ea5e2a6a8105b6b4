"""From a table that has been read to a `Dataset`, with an account of what was done to it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.io.frame import Table
from subcube.models.binarize import binarize
from subcube.models.cells import (
    MISSING,
    TRUTH,
    BadCell,
    Cells,
    Text,
    as_numbers,
    as_text,
    finite,
    key,
    listing,
)
from subcube.models.columns import Levels, Positions, Switch, Thresholds, Unused, match
from subcube.models.dataset import Dataset
from subcube.models.limits import within
from subcube.models.recognise import category, looks_numeric
from subcube.models.replicates import replicates
from subcube.models.roles import is_coarse, label_columns, measured_columns
from subcube.workers import ALL_CORES, Workers

MAX_CLASSES = 100
HELD_OUT = 0.2


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table ready to fit.

    Attributes
    ----------
    data : Dataset
    target : str
    held : ndarray
        Marks the rows to hold out. Their targets have played no part in the encoding.
    distinct : int
        The number of distinct inputs.
    dropped : dict
        The number of rows left out, by reason.
    """

    data: Dataset
    target: str
    held: NDArray[np.bool_]
    distinct: int
    dropped: dict[str, int]

    def __str__(self) -> str:
        """Say in two lines what was read, and how it was encoded."""
        rows, classes, encoding = self.data.bits.rows, self.data.classes, self.data.encoding
        read = [f"Read {_count(rows + sum(self.dropped.values()), 'row')}"]
        read += [f"dropped {count:,} with {reason}" for reason, count in self.dropped.items() if count]
        read += [f"{_count(self.distinct, 'distinct input')}, with replicates"] * (self.distinct < rows)
        read.append(f"target {self.target} is {'a number' if classes is None else listing(classes, 'or')}")
        kinds = Counter(map(type, encoding.columns))
        made = [
            _count(kinds[Switch], "two-valued column")
            + f" ({_count(len(encoding.one_hot), 'one-hot group')})" * bool(encoding.one_hot),
            _count(kinds[Levels], "column") + " of levels",
            _count(kinds[Thresholds], "numeric column") + " cut at thresholds",
            *(
                f"the {len(c.sites)} positions of {c.name}"
                for c in encoding.columns
                if isinstance(c, Positions)
            ),
        ]
        encoded = f"Encoded {', '.join(part for part in made if part[0] != '0') or 'no column'}"
        encoded += f" as {_count(encoding.size, 'yes/no input')}"
        if aside := encoding.set_aside:
            encoded += f"; set aside {aside}"
        return f"{'; '.join(read)}.\n{encoded}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def is_empty(cells: Cells) -> NDArray[np.bool_]:
    """Mark the cells of a column that have no value."""
    if not isinstance(cells, Text):
        return cells != cells
    keys = list(map(key, cells.labels))
    rest = set(keys) - MISSING
    words = any(isinstance(value, str) and value not in TRUTH for value in rest) or len(rest) < 2
    return cells.spread(
        [value in (("", "na", "n/a", "nan", "#n/a", "?") if words else MISSING) for value in keys]
    )


def _target(name: str, cells: Cells, task: str) -> tuple[NDArray[Any], tuple[Any, ...] | None]:
    """Give finite floats, or positions in the classes."""
    try:
        numbers = finite(name, as_numbers(name, cells).astype(np.float64, copy=False))
    except BadCell:
        text = as_text(cells)
        numeric = text.spread(list(map(looks_numeric, text.labels))).mean() >= 0.5
        if task == "regression" or (task == "auto" and numeric):
            raise
        within(len(text.labels), 16 * MAX_CLASSES, f"different values in {name!r}", "Is it the right target?")
        kind = category(name, text, None)
        labels = (kind.off, kind.on) if isinstance(kind, Switch) else getattr(kind, "levels", ())
        others = TRUTH if isinstance(kind, Switch) else {}
        positions = text.spread(match(name, text, labels, others)) if labels else np.zeros(1)
    else:
        # A few rows show most measurements for what they are, without sorting a copy of them all.
        if len(values := np.unique(numbers[:64])) < 3 or task == "classification":
            values = np.unique(numbers)
        if task == "regression" or (task == "auto" and values.tolist() not in ([0, 1], [-1, 1])):
            return numbers, None
        labels = tuple(int(value) if value.is_integer() else value for value in values.tolist())
        positions = np.searchsorted(values, numbers)
    within(len(labels), MAX_CLASSES, f"classes in {name!r}", "Merge some, or fit it as a number.")
    positions = np.asarray(positions, np.int64)
    if np.ptp(positions) == 0:
        raise SubcubeError(f"The target {name!r} has one class only, so there is nothing to tell apart.")
    return positions, labels


def prepare(
    table: Table,
    target: str | None = None,
    *,
    task: str = "auto",
    categories: Sequence[str] = (),
    keep: Sequence[str] = (),
    drop_incomplete: bool = False,
    seed: int = 0,
    workers: Workers = ALL_CORES,
) -> Prepared:
    """Drop the rows without a target, encode the other columns, and choose the rows to hold out.

    Parameters
    ----------
    table : Table
    target : str, optional
        By default, the one column that the format marks as the result.
    task : {"auto", "regression", "classification"}
        "auto" takes text, 0/1 and -1/+1 for classes.
    categories : sequence of str
        Columns to treat as categories, whatever they look like.
    keep : sequence of str
        Columns never to set aside as identifiers or as measured results.
    drop_incomplete : bool
        Leave out the rows with an empty input, which are otherwise refused.
    seed : int
    workers : Workers
    """
    if target is None and len(table.outputs) != 1:
        choices = listing(table.outputs or list(table), "or")
        raise SubcubeError(f"Say which column to predict with --target: {choices}.")
    name = table.outputs[0] if target is None else table.named(target)
    categories, keep = (
        [column for n in names for column in table.matching(n)] for names in (categories, keep)
    )
    table = table.without([other for other in table.outputs if other != name])
    gaps = is_empty(table[name])
    dropped = {"an empty target": int(gaps.sum())}
    table = table.take(~gaps)
    if drop_incomplete:
        gaps = np.zeros(table.rows, bool)
        for cells in table.values():
            gaps |= (empty := is_empty(cells)) & ~empty.all()
        dropped["an empty input"] = int(gaps.sum())
        table = table.take(~gaps)
    if table.rows < 2:
        left = "".join(
            f", once {count:,} with {reason} are dropped" for reason, count in dropped.items() if count
        )
        raise SubcubeError(f"The table has {_count(table.rows, 'row')}{left}. A fit needs at least 2.")
    if len(table) < 2:
        raise SubcubeError(f"The table has no input column, only the target {name!r}.")

    inputs = table.without([name])
    options: dict[str, Any] = {
        "prune": not table.cube,
        "categories": categories,
        "keep": keep,
        "workers": workers,
    }
    with table.locating():
        values, classes = _target(name, table[name], task)
        try:
            encoding, bits = binarize(inputs, **options)
        except BadCell as error:
            column, row, problem = error.args
            remedy = "--drop-incomplete or --ignore" if problem.startswith("is empty") else "--ignore"
            raise BadCell(column, row, f"{problem} See {remedy}.") from None
    aside = dict.fromkeys(label_columns(encoding, bits), "identifier")
    aside |= dict.fromkeys(measured_columns(encoding, bits), "measured, not set: see --keep")
    if aside := {column: reason for column, reason in aside.items() if column not in (*keep, *categories)}:
        inputs = inputs.without(list(aside))
        encoding, bits = binarize(inputs, **options)
    if not encoding.size:
        raise SubcubeError(
            f"No input column is left, once these are set aside: {encoding.set_aside}. See --keep."
        )
    # Sorted, so that the order of the columns has little say in which rows are held out.
    coarse = [as_numbers(c.name, inputs[c.name]) for c in encoding.columns if is_coarse(c)]
    numbers = replicates(bits.select(np.argsort(bits.counts(), kind="stable")), seed, coarse)
    distinct = int(numbers.max()) + 1
    held = numbers < int(HELD_OUT * distinct)
    if coarse:
        encoding, bits = binarize(
            inputs, np.where(held, np.nan if classes is None else -1, values), **options
        )
    if aside:
        kept = {column.name: column for column in encoding.columns}
        columns = (kept.get(each) or Unused(each, aside[each]) for each in table if each != name)
        encoding = msgspec.structs.replace(encoding, columns=tuple(columns))
    return Prepared(Dataset(bits, values, encoding, classes), name, held, distinct, dropped)
