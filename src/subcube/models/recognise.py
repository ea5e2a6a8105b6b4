"""Telling what kind of column some cells are. The order of the rows plays no part."""

import heapq
import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.models.cells import (
    MISSING,
    TRUTH,
    BadCell,
    Cells,
    Text,
    as_numbers,
    as_text,
    bare,
    empty_cell,
    finite,
    fold,
    key,
)
from subcube.models.columns import Levels, Site, Switch, Unused, substitutions
from subcube.models.limits import MAX_LENGTH, MAX_LEVELS, within

_IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?(id|uid|uuid|idx|index|name)|#|unnamed: \d+|key|serial"
    r"|(row|run|sample|record|trial|experiment|config|strain|clone|well|obs|)[ _.]?(no\.?|nr\.?|num|number)?)"
    r"|.*[a-z](Id|ID)"
)
_SEQUENCE = re.compile(r"(?i)(.*[ _.-])?(seq|sequence|genotype|haplotype|peptide|binary|bitstring|dna|rna)s?")
_NUMBER_LIKE = re.compile(r"[-+<>~$€£ ]*[0-9][0-9 ']*([.,][0-9]+){0,2} ?[%$€£]?")
_UNCHANGED = re.compile(r"(?i)_?wt|wild[ _-]?type|ref(erence)?|ancest(or|ral)|control|baseline|default")
FEW = 24  # levels: enough for the amino acids


def sequence_length(name: str, cells: Cells) -> int:
    """Give the length of a genotype or bit string, or 0 for any other column."""
    if not isinstance(cells, Text):
        if cells.dtype.kind == "b" or not (top := cells.max()) >= 11:
            return 0
        if top >= 2**53 and cells.dtype.kind == "f" and _SEQUENCE.fullmatch(name):
            raise SubcubeError(f"The sequences in {name!r} were rounded to numbers. Read them as text.")
        if any(label.strip("01") for label in as_text(cells[:32]).labels):
            return 0
    text = as_text(cells)
    labels = list(set(map(bare, text.labels)) - {"", "NA", "N/A", "n/a", "nan", "NaN"})
    distinct = len(set(map(str.upper, labels)))
    if distinct == 1 and len(labels) > 7:  # alleles told apart by case alone, as in AbC and aBc
        distinct = len(labels)
    lengths = Counter(map(len, labels))
    if max(lengths, default=0) < 2 or distinct < 2:
        return 0
    length, hinted = max(lengths, key=lambda size: (lengths[size], size)), bool(_SEQUENCE.fullmatch(name))
    joined = "".join(labels).encode("ascii", "replace").upper()

    def only(letters: bytes) -> bool:
        return not joined.translate(None, letters)

    padded = any(label[0] == "0" and label[1:] for label in labels)
    if only(b"01") and not padded:
        # Doses of 1, 10 and 100 are numbers; with 11 and 101 among them, they are bit strings.
        found = len(labels) >= 4 and sum(label.count("1") > 1 for label in labels) >= 1 + (len(labels) > 5)
        found, length = found or (hinted and len(lengths) == 1), max(lengths)
    elif only(b"0123456789"):
        found = only(b"01") or (only(b"012") and (hinted or (padded and distinct > 3)))
    elif length < 2 or lengths[length] < 0.9 * len(labels):
        found = False
    elif only(b"ACGTUN-") and length > 2 and distinct > 3:
        found = True
    elif only(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ-*._+01"):
        residues = only(b"ACDEFGHIKLMNPQRSTVWXY-*._")
        varied = distinct > FEW and (residues or len(set(joined)) <= 2 * length + 2 < 26)
        simple = distinct > 7 and len(lengths) == 1 and _two_letters(labels)
        found = simple or varied or (hinted and length > 2 and len(lengths) == 1 and distinct > 3)
    else:
        found = False
    if found:
        within(length, MAX_LENGTH, f"positions in {name!r}", "Keep those that vary.")
    return length * found


def mutated_sites(name: str, cells: Cells) -> list[str]:
    """Give the sites of a column that lists substitutions, in order, or none for any other column."""
    if not isinstance(cells, Text) or not any(map(substitutions, heapq.nlargest(64, cells.labels, len))):
        return []
    lists = [found for found in map(substitutions, cells.labels) if found is not None]
    counts = Counter(change for found in lists for change in found.items())
    # Where no substitution recurs in another variant, the list only names its row.
    if len(lists) < 0.9 * len(cells.labels) - 1 or counts.total() < 1.5 * len(counts):
        return []
    sites = sorted({site for site, _ in counts}, key=lambda site: (int(site[1:]), site))
    within(len(sites), MAX_LENGTH, f"positions in {name!r}", "Keep those that vary.")
    return sites


def _two_letters(labels: list[str]) -> bool:
    return all(len(set(letters)) <= 2 for letters in zip(*labels, strict=True))


def is_blank(cells: Cells) -> bool:
    """Tell whether a column has no value at all."""
    if isinstance(cells, Text):
        return not any(map(bare, cells.labels))
    return bool(cells[0] != cells[0] and np.isnan(cells).all())


def is_identifier(name: str, cells: Cells, leading: bool = False) -> bool:
    """Tell whether a named column only labels the rows.

    Numbers need a name such as "id", or to be a file's `leading` column and count its rows.
    """
    rows, hinted = len(cells), bool(_IDENTIFIER.fullmatch(name))
    if isinstance(cells, Text):
        distinct = len(cells.labels if len(cells.labels) > 16 * MAX_LEVELS else set(map(fold, cells.labels)))
        if distinct > FEW:
            return hinted or distinct > rows / 2
        return distinct == rows > (2 if hinted else 12)
    if (
        rows < 3
        or len(set(cells[:3].tolist())) < 3 - 2 * hinted
        or (cells[:64] != np.floor(cells[:64])).any()
    ):
        return False
    if not hinted and not (leading and rows >= 30 and float(cells.max()) - float(cells.min()) < 1.25 * rows):
        return False
    distinct = len(np.unique(cells))
    return distinct == rows or (hinted and distinct > max(FEW, rows / 2))


def looks_numeric(label: str) -> bool:
    """Tell whether text is a number, or was meant as one, as "1,5" and "12%" were."""
    return not isinstance(key(label), str) or bool(_NUMBER_LIKE.fullmatch(fold(label)))


def numbers_in(name: str, cells: Cells) -> NDArray[Any] | None:
    """Give the column as numbers, or None if it is text. Refuse numbers with some text among them."""
    if not isinstance(cells, Text):
        return cells
    try:
        return as_numbers(name, cells) if set(map(key, cells.labels[:64])) - MISSING else None
    except BadCell:
        sample = sorted(cells.labels)[:: -(-len(cells.labels) // 1000)]
        if sum(map(looks_numeric, sample)) > max(10, 0.8 * len(sample)) and not _IDENTIFIER.fullmatch(name):
            raise
    if len(cells.labels) <= FEW:
        _refuse_slip(name, cells)
    return None


def _refuse_slip(name: str, text: Text) -> None:
    """Refuse a rare word among numbers, or among yes and no: as a level, it would hide a slip of the pen."""
    keys = list(map(key, text.labels))
    strays = [i for i, value in enumerate(keys) if isinstance(value, str) and value not in {*TRUTH, *MISSING}]
    if not strays or len(set(keys) - MISSING - {"y", "n", "t", "f"} - {keys[i] for i in strays}) < 2:
        return
    if np.isin(text.codes, strays).sum() <= (len(text) + 35) // 50:
        problem = (
            f"holds {text.labels[strays[0]][:40]!r}, unlike nearly all the rest. Correct it or, if it is "
            "a level of its own, name the column with --category."
        )
        raise BadCell(name, text.first(strays[0]), problem)


def numeric_switch(name: str, numbers: NDArray[Any]) -> Switch | None:
    """Describe numbers that are all 0/1 or all -1/+1."""
    if numbers.dtype == bool:
        return Switch(name)
    low, high = finite(name, numbers).min(), numbers.max()
    if low not in (-1, 0, 1) or high not in (low, 1):
        return None
    if (low == -1 or numbers.dtype.kind == "f") and not ((numbers == low) | (numbers == high)).all():
        return None
    return Switch(name, min(int(low), 0), 1)


def category(name: str, text: Text, weights: NDArray[Any] | None, wild_type: str | None = None) -> Site:
    """Describe text by its levels. Spellings that differ in case or spaces are one level."""
    within(len(text.labels), 16 * MAX_LEVELS, f"different values in {name!r}", "Merge some, or leave it out.")
    labels = list(map(bare, text.labels))
    keys = list(map(key, labels))
    meant = set(keys) - MISSING - {"y", "n", "t", "f"}
    truthful = bool(meant) and meant <= TRUTH.keys() and not {0, -1} <= meant
    # "none" and "-" are fair names for a level, but not beside both a yes and a no.
    complete = truthful and len({TRUTH[value] for value in meant}) == 2
    for position, value in enumerate(keys):
        if value == "" or (complete and value in MISSING):
            raise empty_cell(name, text.first(position))
    if truthful and MISSING.isdisjoint(keys):
        keys = [TRUTH[value] for value in keys]
    elif len(set(keys)) == 1:  # the case is all that differs, as in the alleles A and a
        keys = labels
    spellings: dict[Any, Counter[str]] = {}
    counts = [1] * len(keys) if len(set(keys)) == len(keys) else np.bincount(text.codes, weights).tolist()
    for value, label, count in zip(keys, labels, counts, strict=True):
        spellings.setdefault(value, Counter())[label] += count
    usual = {value: min(seen, key=lambda s: (-seen[s], s)) for value, seen in spellings.items()}
    if isinstance(keys[0], bool):
        switch = Switch(name, usual.get(False, False), usual.get(True, True))
        return switch if switch.plain else Switch(name)
    # The first level is "off", and the reference from which effects are measured.
    first = {value for value, label in usual.items() if label == wild_type or _UNCHANGED.fullmatch(label)}
    ranked = sorted(usual, key=lambda v: (v not in first, isinstance(v, str), v))
    levels = tuple(usual[value] for value in ranked)
    if len(levels) == 1:
        return Unused(name, "constant", levels)
    if levels == ("+", "-"):
        return Switch(name, "-", "+")
    return Switch(name, *levels) if len(levels) == 2 else Levels(name, levels)
