"""Learning the encoding of a table."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.kernels.parity import Words
from subcube.models.bits import BitMatrix
from subcube.models.cells import Cells, Text, as_text, bare
from subcube.models.columns import (
    Column,
    Mutations,
    Part,
    Positions,
    Switch,
    Thresholds,
    Unused,
    characters,
    letters_at,
)
from subcube.models.encoding import Encoding
from subcube.models.frames import THREADED_ROWS, Columns, as_matrix, is_frame
from subcube.models.limits import MAX_BITS, MAX_INPUTS, check_shape, within
from subcube.models.one_hot import one_hot_groups
from subcube.models.recognise import (
    category,
    is_blank,
    is_identifier,
    mutated_sites,
    numbers_in,
    numeric_switch,
    sequence_length,
)
from subcube.models.repeats import Repeats
from subcube.models.rules import find_rules
from subcube.models.thresholds import learn_thresholds
from subcube.workers import ALL_CORES, SERIAL, Workers

_BATCH = 64  # columns encoded between two checks of the limits
_ROWS_AT_ONCE = 2**26  # over all threads, since each holds a column unpacked


def binarize(
    X: Any,
    target: NDArray[Any] | None = None,
    weights: NDArray[Any] | None = None,
    *,
    prune: bool = False,
    categories: Collection[str] = (),
    keep: Collection[str] = (),
    rules: bool = True,
    workers: Workers = ALL_CORES,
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
    rules : bool
        Look for the rules that every row obeys, which `optimize` keeps to.
    workers : Workers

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
        job = _Job(table, names, target, weights, prune, categories, keep)
        threads = min(Workers(workers.n_jobs).count, max(1, _ROWS_AT_ONCE // table.rows))
        columns, bits = job.run(Workers(threads) if table.rows >= THREADED_ROWS else SERIAL)
    else:
        values = () if X.dtype == bool else (-1 if X.min() < 0 else 0, 1)
        columns = [Switch(name, *values) for name in names]
    draft = Encoding(tuple(columns), named=table.names is not None)
    if (table.rows if weights is None else max(table.rows, weights.sum())) < 20:
        return draft, bits  # so few rows could look one-hot by chance
    plain = [span[0] for part, span in draft.layout if isinstance(part, Switch | Thresholds) and part.plain]
    groups = one_hot_groups(bits, plain)
    draft = Encoding(draft.columns, groups, draft.named) if groups else draft
    found = find_rules(bits, draft) if rules else ()
    return Encoding(draft.columns, groups, draft.named, found) if found else draft, bits


@dataclass(frozen=True)
class _Job:
    """A table that has to be encoded column by column, and the arguments of `binarize`."""

    table: Columns
    names: list[str]
    target: NDArray[Any] | None
    weights: NDArray[Any] | None
    prune: bool
    categories: Collection[str]
    keep: Collection[str]

    def words(self, part: Part, cells: Cells) -> Words:
        if isinstance(part, Unused):
            return np.empty((0, -(-self.table.rows // 64)), np.uint64)
        self.check(len(part.bits))
        return part.encode(cells)

    def check(self, size: int) -> None:
        within(size, MAX_INPUTS, "yes/no inputs", "Use fewer columns or levels.")
        within(size * self.table.rows, MAX_BITS, "bits", "Use fewer rows or levels.")

    def column(self, place: int) -> tuple[Part, Words] | int | list[str]:
        """Encode one column. Of a sequence only give the length, and of substitutions the sites."""
        name, cells, named = self.names[place], self.table[place], self.table.names is not None
        may_label = named and name not in self.keep and (self.prune or len(self.table) > 1)
        part: Part
        if self.prune and is_blank(cells):
            part = Unused(name, "empty")
        elif name in self.categories:
            part = category(name, as_text(cells), self.weights)
        elif sites := mutated_sites(name, cells):
            return sites
        elif (named or isinstance(cells, Text)) and (length := sequence_length(name, cells)):
            return length
        elif (numbers := numbers_in(name, cells)) is None:
            label = may_label and is_identifier(name, cells)
            part = Unused(name, "identifier") if label else category(name, as_text(cells), self.weights)
        elif may_label and is_identifier(name, numbers, leading=self.prune and place == 0):
            part = Unused(name, "identifier")
        else:
            cells = numbers
            part = numeric_switch(name, cells) or learn_thresholds(name, cells, self.target, self.weights)
        return part, self.words(part, cells)

    def sequence(
        self, place: int, names: list[str], listed: bool, repeats: Repeats, size: int
    ) -> tuple[Column, Words]:
        name, cells, sites = self.names[place], self.table[place], list[Any]()
        columns = letters_at(name, cells, names) if listed else characters(name, cells, len(names))
        for site_name, text in zip(names, columns, strict=True):
            site = category(site_name, text, self.weights, site_name[0] if listed else None)
            self.check(size := size + len(site.bits))
            sites.append((site, self.words(site, text)))
        if len(self.table) > 1 and all(repeats.covers(words) for _, words in sites):
            return Unused(name, "repeats other columns"), sites[0][1][:0]
        sites = [self.sifted(site, words, repeats) for site, words in sites]
        if not len(words := np.concatenate([words for _, words in sites])):
            return Unused(name, "constant"), words
        return (Mutations if listed else Positions)(name, tuple(site for site, _ in sites)), words

    def sifted(self, part: Part, words: Words, repeats: Repeats) -> tuple[Part, Words]:
        verdict = repeats.sift(part, words)
        return (verdict, words[: len(verdict.bits)]) if self.prune else (part, words)

    def run(self, workers: Workers) -> tuple[list[Column], BitMatrix]:
        done: list[Any] = []
        size, places = 0, range(len(self.names))
        for first in places[::_BATCH]:
            done += workers.map(self.column, places[first : first + _BATCH])
            self.check(size := size + sum(len(each[1]) for each in done[first:] if isinstance(each, tuple)))
        lengths = {place: each for place, each in enumerate(done) if not isinstance(each, tuple)}
        singles = [place for place in places if place not in lengths]
        kinds = {type(done[place][0]) for place in singles}
        signed = any(getattr(done[place][0], "off", 0) == -1 for place in singles)
        repeats = Repeats(self.table.rows)
        for place in singles:
            part, words = done[place]
            if isinstance(part, Switch) and type(part.on) is int:
                if signed and np.bitwise_count(words).sum() == self.table.rows:
                    part = Switch(part.name, -1, 1)  # always on, so its "off" is that of its neighbours
                # Among other numbers, 0 and 1 may be the low end of a count, and a later row may hold 2.
                if Thresholds in kinds and not self.prune:
                    part = (
                        Thresholds(part.name, (0.0,), (-1, 1))
                        if part.off
                        else Thresholds(part.name, (0.5,), (0, 1))
                    )
            done[place] = self.sifted(part, words, repeats) if self.prune or lengths else (part, words)

        # Sequences come last, and letters after digits, so that it is they that count as the repeats.
        taken = set(self.names)
        for place in sorted(lengths, key=lambda p: not bare(as_text(self.table[p][:1]).labels[0]).isdigit()):
            listed = isinstance(sites := lengths[place], list)
            names = sites if listed else [f"pos{i + 1}" for i in range(sites)]
            if taken.intersection(names) and not listed:
                names = [f"{self.names[place]}[{i + 1}]" for i in range(sites)]
            done[place] = self.sequence(place, names, listed, repeats, size)
            size += len(done[place][1])
            taken.update(names if len(done[place][1]) else ())
        words = np.concatenate([words for _, words in done])
        return [column for column, _ in done], BitMatrix(words, self.table.rows)
