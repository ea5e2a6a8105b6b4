"""The kinds of column: how each names its bits, turns cells into them, and turns them back into values."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.kernels.parity import Words
from subcube.models.bits import pack
from subcube.models.cells import (
    MISSING,
    TRUTH,
    BadCell,
    Cells,
    Text,
    Value,
    as_numbers,
    as_text,
    bare,
    empty_cell,
    finite,
    key,
    listing,
    spell,
)
from subcube.models.limits import MAX_LENGTH, MAX_LEVELS, within

Flags = NDArray[np.bool_]


class _Column(msgspec.Struct, frozen=True, omit_defaults=True, tag=str.lower):
    """`encode` gives one packed row of words for each bit; `decode` takes ``(rows, bits)`` flags."""

    name: str


def _array(values: Sequence[Value]) -> NDArray[Any]:
    return np.array(values, None if len(set(map(type, values))) == 1 else object)


def _check_levels(name: str, levels: Sequence[Value]) -> None:
    within(len(levels), MAX_LEVELS, f"levels in {name!r}", "Merge some, or leave it out.")
    if len(levels) < 2 or len(set(map(spell, levels))) < len(levels):
        raise SubcubeError(f"{name!r} needs two or more different levels, not {listing(levels)}.")
    if any(isinstance(level, float) and not math.isfinite(level) for level in levels):
        raise SubcubeError(f"The levels of {name!r} must be finite.")


def match(name: str, text: Text, levels: Sequence[Value], others: dict[Any, Any]) -> list[Any]:
    """Find each label's level: by its spelling, else by a `key` that only one level has, else in `others`."""
    keys = list(map(key, levels))
    sharing = Counter(keys)
    exact = {spell(level): position for position, level in enumerate(levels)}
    if None in levels:
        exact.setdefault("", levels.index(None))
    loose = others | {value: position for position, value in enumerate(keys) if sharing[value] == 1}
    found = []
    for position, label in enumerate(text.labels):
        found.append(exact[label] if label in exact else exact.get(bare(label), loose.get(key(label))))
        if found[-1] is None:
            if key(label) in MISSING:
                raise empty_cell(name, text.first(position))
            problem = (
                f"holds {label[:40]!r}, a level that the model has not seen: it knows {listing(levels)}."
            )
            raise BadCell(name, text.first(position), problem)
    return found


def _indicators(
    name: str, cells: Cells, levels: Sequence[Value], others: dict[Any, Any], first: int
) -> Words:
    """Mark the rows of each level from the `first` on."""
    text = as_text(cells)
    found, codes = match(name, text, levels, others), text.codes
    if len(set(found)) < len(found):
        codes, found = text.spread(np.array(found, np.int16)), list(range(len(levels)))
    code = {level: position for position, level in enumerate(found)}
    return np.array([pack(codes == code.get(level, -1)) for level in range(first, len(levels))])


class Switch(_Column, frozen=True):
    """A column of two values, and one bit. Where they mean no and yes, any spelling of those will do."""

    off: Value = False
    on: Value = True

    def __post_init__(self) -> None:
        if self.off != 0 or self.on != 1:
            _check_levels(self.name, (self.off, self.on))

    @property
    def plain(self) -> bool:
        """Whether the values mean no and yes. Single letters do not: they may be alleles."""
        if self.on == 1 and self.off == 0:
            return True
        off, on = key(self.off), key(self.on)
        return TRUTH.get(off) is False and TRUTH.get(on) is True and on not in ("y", "t")

    @property
    def bits(self) -> tuple[str, ...]:
        return (self.name if self.plain else f"{self.name}={spell(self.on)}",)

    def negation(self, bit: int) -> str:
        return f"not {self.name}" if self.plain else f"{self.name}={spell(self.off)}"

    def encode(self, cells: Cells) -> Words:
        if not self.plain:
            return _indicators(self.name, cells, (self.off, self.on), {}, 1)
        if not isinstance(cells, Text):
            on = cells == 1
            if any((on | (cells == off)).all() for off in (0, -1)):
                return pack(on[None])
        # Beside 0, a -1 is a third value, and the reverse.
        others = {word: on for word, on in TRUTH.items() if word != (0 if key(self.off) == -1 else -1)}
        return _indicators(self.name, cells, (self.off, self.on), others, 1)

    def decode(self, flags: Flags) -> NDArray[Any]:
        return _array((self.off, self.on))[flags[:, 0].astype(np.intp)]


class Levels(_Column, frozen=True):
    """A category, with one bit for each level."""

    levels: tuple[Value, ...]

    def __post_init__(self) -> None:
        _check_levels(self.name, self.levels)

    @property
    def bits(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={spell(level)}" for level in self.levels)

    def negation(self, bit: int) -> str:
        return f"{self.name}!={spell(self.levels[bit])}"

    def encode(self, cells: Cells) -> Words:
        return _indicators(self.name, cells, self.levels, {}, 0)

    def decode(self, flags: Flags) -> NDArray[Any]:
        return _array(self.levels)[flags.argmax(axis=1)]


class Thresholds(_Column, frozen=True):
    """A number, with one bit for each cut that it may exceed. `values` holds one from each interval.

    It is `coarse` if the column had too many values to cut between them all.
    """

    cuts: tuple[float, ...]
    values: tuple[int | float, ...]
    coarse: bool = False

    def __post_init__(self) -> None:
        within(len(self.cuts), MAX_LEVELS, f"thresholds of {self.name!r}", "Use fewer.")
        rising = all(a < b for a, b in pairwise((-math.inf, *self.cuts, math.inf)))
        if not (self.cuts and rising and len(self.values) == len(self.cuts) + 1):
            raise SubcubeError(f"{self.name!r} needs rising thresholds, and a value for each interval.")

    @property
    def plain(self) -> bool:
        """Whether only no and yes were seen, though other numbers are allowed."""
        return self.values in ((0, 1), (-1, 1))

    @property
    def bits(self) -> tuple[str, ...]:
        return (self.name,) if self.plain else tuple(f"{self.name}>{spell(cut)}" for cut in self.cuts)

    def negation(self, bit: int) -> str:
        return f"not {self.name}" if self.plain else f"{self.name}<={spell(self.cuts[bit])}"

    def encode(self, cells: Cells) -> Words:
        numbers = finite(self.name, as_numbers(self.name, cells)).astype(np.float64, copy=False)
        step = max(1, 2**18 // max(1, len(numbers)))
        cuts = np.array(self.cuts)[:, None]
        return np.concatenate([pack(numbers > cuts[i : i + step]) for i in range(0, len(cuts), step)])

    def decode(self, flags: Flags) -> NDArray[Any]:
        return np.array(self.values)[flags.sum(axis=1)]


class Unused(_Column, frozen=True):
    """A column that is set aside: it has no bits, and prediction does not read it.

    `values` holds a constant's value or, for a two-valued copy of the bit named `twin`, its values where
    that bit is off and on.
    """

    reason: str
    values: tuple[Value, ...] = ()
    twin: str | None = None

    def __post_init__(self) -> None:
        if len(self.values) > 2 or (len(self.values) == 2 and self.twin is None):
            raise SubcubeError(f"The column {self.name!r}, which is set aside, has too many values.")

    @property
    def bits(self) -> tuple[str, ...]:
        return ()


Site = Switch | Levels | Unused


class Positions(_Column, frozen=True):
    """A genotype or bit string: each of its characters is a column of its own."""

    sites: tuple[Site, ...]

    def __post_init__(self) -> None:
        within(len(self.sites), MAX_LENGTH, f"positions in {self.name!r}", "Keep those that vary.")
        if not self.bits:
            raise SubcubeError(f"The sequence {self.name!r} has no position that varies.")

    @property
    def bits(self) -> tuple[str, ...]:
        return tuple(bit for site in self.sites for bit in site.bits)

    def encode(self, cells: Cells) -> Words:
        sites = zip(self.sites, self.split(cells), strict=True)
        return np.concatenate([site.encode(part) for site, part in sites if not isinstance(site, Unused)])

    def split(self, cells: Cells) -> Iterator[Text]:
        """Give the column of each site."""
        return characters(self.name, cells, len(self.sites))

    def join(self, letters: Sequence[str]) -> str:
        """Write one cell, from the letter at each site."""
        return "".join(letters)


class Mutations(Positions, frozen=True):
    """Lists of substitutions, such as ``A42G:E104K``. A site is named by its wild type and place: ``A42``."""

    def split(self, cells: Cells) -> Iterator[Text]:
        return letters_at(self.name, cells, [site.name for site in self.sites])

    def join(self, letters: Sequence[str]) -> str:
        pairs = zip(self.sites, letters, strict=True)
        return ":".join(site.name + letter for site, letter in pairs if letter != site.name[:1]) or "WT"


def substitutions(label: str) -> dict[str, str] | None:
    """Read a list of substitutions as the new letter at each site; None if it is something else.

    Examples
    --------
    >>> substitutions("A42G + e104k"), substitutions("Wild type"), substitutions("A42")
    ({'A42': 'G', 'E104': 'K'}, {}, None)
    """
    if re.fullmatch(r"_?WT|WILD[ _-]?TYPE", text := bare(label).upper()):
        return {}
    words = re.split(r"[\s:;,+/_|]+|(?<=[A-Z*])-(?=[A-Z])", text)
    found = {word[:-1]: word[-1] for word in words if re.fullmatch(r"[A-Z][0-9]{1,6}[A-Z*-]", word)}
    return found if len(found) == len(words) else None


def letters_at(name: str, cells: Cells, sites: Sequence[str]) -> Iterator[Text]:
    """Split lists of substitutions into a column for each of the `sites`, made one at a time."""
    text = as_text(cells)
    changes: dict[str, dict[int, str]] = {site: {} for site in sites}
    for position, label in enumerate(text.labels):
        if not bare(label):
            raise BadCell(name, text.first(position), "is empty. Write WT for the wild type.")
        if (found := substitutions(label)) is None:
            problem = f"holds {label[:40]!r}. Write WT, or one substitution for each site, as in A42G:E104K."
            raise BadCell(name, text.first(position), problem)
        for site, letter in found.items():
            if site not in changes:
                raise BadCell(
                    name, text.first(position), f"changes {site}, a site that the model has not seen."
                )
            changes[site][position] = letter
    for site, changed in changes.items():
        letters = np.full(len(text.labels), ord(site[:1] or "?"))
        letters[list(changed)] = list(map(ord, changed.values()))
        used, codes = np.unique(letters, return_inverse=True)
        yield Text(text.spread(codes), list(map(chr, used)))


def characters(name: str, cells: Cells, length: int) -> Iterator[Text]:
    """Split strings of one `length` into a column for each position, made one at a time."""
    text = as_text(cells)
    labels = list(map(bare, text.labels))
    # A spreadsheet or a data frame takes a bit string for a number, and drops its leading zeros.
    if all(label[:1] == "1" or label == "0" for label in labels) and "".join(labels).isdigit():
        labels = [label.zfill(length) for label in labels]
    if set(map(len, labels)) - {length}:
        position = next(i for i, label in enumerate(labels) if len(label) != length)
        if not labels[position]:
            raise empty_cell(name, text.first(position))
        problem = f"has {len(labels[position]):,} characters, not {length:,}. Give sequences of one length."
        raise BadCell(name, text.first(position), problem)
    octets = "".join(labels).encode("ascii", "replace")
    for site in np.frombuffer(octets, np.uint8).reshape(-1, length).T:
        used = np.bincount(site, minlength=128) > 0
        codes = (np.cumsum(used) - 1).astype(np.uint8).take(site)
        yield Text(text.spread(codes), list(map(chr, np.flatnonzero(used))))


Part = Switch | Levels | Thresholds | Unused
Column = Switch | Levels | Thresholds | Unused | Positions | Mutations


def spans(parts: Sequence[Part]) -> list[range]:
    """Give the positions of each part's bits."""
    return [range(*ends) for ends in pairwise(accumulate((len(part.bits) for part in parts), initial=0))]
