"""Learning the encoding of a table."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.kernels.parity import Words
from subcube.models.bits import BitMatrix, pack
from subcube.models.cells import Cells, Columns, Text, as_matrix, as_text, is_frame
from subcube.models.columns import Column, Part, Positions, Switch, Thresholds, Unused, characters
from subcube.models.encoding import Encoding
from subcube.models.limits import MAX_BITS, MAX_INPUTS, check_shape, within
from subcube.models.one_hot import one_hot_groups
from subcube.models.recognise import (
    category,
    is_blank,
    is_identifier,
    numbers_in,
    numeric_switch,
    sequence_length,
)
from subcube.models.thresholds import learn_thresholds


class _Encoder:
    """Encodes one column after another, and notices those that add nothing."""

    def __init__(self, rows: int, prune: bool) -> None:
        self.rows, self.prune, self.size = rows, prune, 0
        self.valid = pack(np.ones(rows, bool))
        self.seen: dict[bytes, tuple[str, str, bool]] = {}

    def add(self, part: Part, cells: Cells) -> tuple[Part, list[Words]]:
        if isinstance(part, Unused):
            return part, []
        within(self.size + len(part.bits), MAX_INPUTS, "yes/no inputs", "Use fewer columns or levels.")
        within(self.rows * (self.size + len(part.bits)), MAX_BITS, "bits", "Use fewer rows or levels.")
        words = part.encode(cells)
        # A bit and its opposite tell the same, so each is flipped to be off in the first row.
        flips = (words[:, 0] & np.uint64(1)).astype(bool).tolist()
        shapes = [
            (bit ^ self.valid if flip else bit).tobytes() for bit, flip in zip(words, flips, strict=True)
        ]
        if self.prune:
            values: Any = part.decode(np.array([[False], [True]])).tolist() if len(words) == 1 else ()
            if values and shapes[0] == bytes(len(shapes[0])):
                return Unused(part.name, "constant", (values[flips[0]],)), []
            if all(shape in self.seen for shape in shapes):
                column, bit, flip = self.seen[shapes[0]]
                values = tuple(values if flip == flips[0] else values[::-1])
                return Unused(part.name, f"repeats {column}", values, bit if values else None), []
        for shape, name, flip in zip(shapes, part.bits, flips, strict=True):
            self.seen.setdefault(shape, (part.name, name, flip))
        self.size += len(words)
        return part, [words]

    def add_sequence(
        self, name: str, cells: Cells, names: list[str], weights: Any
    ) -> tuple[Column, list[Words]]:
        def sites() -> Any:
            for site, text in zip(names, characters(name, cells, len(names)), strict=True):
                yield category(site, text, weights), text

        # Only a sequence that adds nothing at all is a repeat: its positions keep their places otherwise.
        if self.seen:
            trial = _Encoder(self.rows, prune=True)
            trial.seen = dict(self.seen)
            if not any(trial.add(*site)[1] for site in sites()):
                return Unused(name, "repeats other columns"), []
        added: list[Any] = [self.add(*site) for site in sites()]
        if not (words := [part for _, parts in added for part in parts]):
            return Unused(name, "constant"), []
        return Positions(name, tuple(site for site, _ in added)), words


def binarize(
    X: Any,
    target: NDArray[Any] | None = None,
    weights: NDArray[Any] | None = None,
    *,
    prune: bool = False,
    categories: Collection[str] = (),
    keep: Collection[str] = (),
) -> tuple[Encoding, BitMatrix]:
    """Learn how to turn the columns of `X` into bits, and do so.

    Parameters
    ----------
    X : array, data frame, or mapping of names to columns
    target : ndarray, optional
        Floats, or integer classes. It guides the thresholds of numeric columns.
    weights : ndarray, optional
        Positive; a weight of k counts as k copies of the row.
    prune : bool
        Set aside constant and repeated columns. Without it, bit i of a two-valued table is column i.
    categories : collection of str
        Columns to treat as categories, whatever they look like.
    keep : collection of str
        Columns never to set aside as identifiers.

    Examples
    --------
    >>> table = {"cache": ["Yes", "no", " yes"], "site": ["W", "A", "C"], "size": [4, 4, 16]}
    >>> binarize(table)[0].names
    ('cache', 'site=A', 'site=C', 'site=W', 'size>10')
    """
    if not (isinstance(X, Mapping) or is_frame(X)):
        X = as_matrix(X)
    table = Columns(X)
    if not table.rows or not len(table):
        raise SubcubeError(
            f"There is nothing to learn from {table.rows} rows and {len(table)} input columns."
        )
    check_shape(table.rows, len(table))
    names = table.names or [f"x{i}" for i in range(len(table))]
    bits = None
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not prune:
        with suppress(SubcubeError):
            bits = BitMatrix.from_rows(X)
    columns: list[Column]
    if bits is None:
        columns, bits = _by_column(table, names, target, weights, prune, categories, keep)
    else:
        values = () if X.dtype == bool else (-1 if X.min() < 0 else 0, 1)
        columns = [Switch(name, *values) for name in names]
    draft = Encoding(tuple(columns), named=table.names is not None)
    if (table.rows if weights is None else max(table.rows, weights.sum())) < 20:
        return draft, bits  # so few rows could look one-hot by chance
    plain = [span[0] for part, span in draft.layout if isinstance(part, Switch | Thresholds) and part.plain]
    groups = one_hot_groups(bits, plain)
    return Encoding(draft.columns, groups, draft.named) if groups else draft, bits


def _by_column(
    table: Columns,
    names: list[str],
    target: Any,
    weights: Any,
    prune: bool,
    categories: Collection[str],
    keep: Collection[str],
) -> tuple[list[Column], BitMatrix]:
    encoder, off = _Encoder(table.rows, prune), 0
    done: dict[int, tuple[Column, list[Words]]] = {}
    sequences, counts = {}, []
    for place, name in enumerate(names):
        cells = table[place]
        may_label = table.names is not None and name not in keep and (prune or len(table) > 1)
        part: Part | None
        if prune and is_blank(cells):
            part = Unused(name, "empty")
        elif name in categories:
            part = category(name, as_text(cells), weights)
        elif (table.names or isinstance(cells, Text)) and (length := sequence_length(name, cells)):
            sequences[place] = length
            continue
        elif (numbers := numbers_in(name, cells)) is None:
            label = may_label and is_identifier(name, cells)
            part = Unused(name, "identifier") if label else category(name, as_text(cells), weights)
        elif may_label and is_identifier(name, numbers):
            part = Unused(name, "identifier")
        elif part := numeric_switch(name, cells := numbers, off):
            off = -1 if part.off == -1 else off
            counts += [place] * (numbers.dtype != bool)
        else:
            part = learn_thresholds(name, numbers, target, weights)
        done[place] = encoder.add(part, cells)

    if not prune and any(isinstance(column, Thresholds) for column, _ in done.values()):
        # Among other numbers, 0 and 1 may be the low end of a count, and a later row may hold 2.
        for place in counts:
            switch: Any = done[place][0]
            done[place] = Thresholds(switch.name, ((switch.off + 1) / 2,), (switch.off, 1)), done[place][1]

    # Sequences come last, bit strings first among them, so that it is they that count as the repeats.
    for place in sorted(
        sequences, key=lambda place: not as_text(table[place][:1]).labels[0].strip("'\" ").isdigit()
    ):
        sites = [f"pos{i + 1}" for i in range(sequences[place])]
        if any(isinstance(column, Positions) for column, _ in done.values()) or set(sites) & set(names):
            sites = [f"{names[place]}[{i + 1}]" for i in range(len(sites))]
        done[place] = encoder.add_sequence(names[place], table[place], sites, weights)

    ordered = [done[place] for place in range(len(names))]
    words = np.concatenate([encoder.valid[None][:0], *chain.from_iterable(words for _, words in ordered)])
    return [column for column, _ in ordered], BitMatrix(words, table.rows)
