"""Espresso's PLA format.

Each line is a cube: 0, 1 or - for each input, then a mark for each output. The file's type says which
marks count: ``f`` the on-set, ``r`` the off-set, ``d`` the don't-cares. Without ``r`` every input that is
not listed is off (and without ``f``, on); with both, it has no value.
"""

import logging
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.io.frame import Table, distinct
from subcube.models.bits import row_keys
from subcube.models.limits import MAX_COLUMNS, check_shape, within

log = logging.getLogger(__name__)

MAX_EXPANSION = 2**22
MAX_COVERED = 2**29  # the sizes of all cubes, summed over the outputs
MAX_EXPANDED_CELLS = 2**28

_TYPES = ("f", "fd", "fr", "fdr", "r", "dr")
_HINTS = (".phase", ".pair", ".model", ".name")  # they steer a minimiser and leave the function as it is
_FREE = ord("-")
_Marks = NDArray[np.uint8]


def is_pla(content: bytes) -> bool:
    """Tell whether text begins as a PLA file does."""
    lines = (line.strip() for line in content[: 2**16].lower().splitlines())
    first = next((line for line in lines if line and not line.startswith(b"#")), b"")
    return bool(re.match(rb"\.(i|o|p|type|ilb|ob|model|name)\s", first))


def _parse(content: bytes) -> tuple[dict[str, list[str]], list[bytes], list[int]]:
    keywords: dict[str, list[str]] = {}
    cubes, places = [], []
    for number, line in enumerate(content.split(b"\n"), 1):
        line = line.partition(b"#")[0].strip()
        if line.startswith(b"."):
            word, *values = line.decode().split()
            word = word.lower()
            if word in (".e", ".end"):
                keywords[".e"] = []
                break
            if word not in (".i", ".o", ".p", ".type", ".ilb", ".ob", *_HINTS):
                raise SubcubeError(f"Line {number} has {word[:20]!r}; only two-valued PLA files can be read.")
            if keywords.setdefault(word, values) != values:
                raise SubcubeError(f"Line {number} gives {word} a second time. Keep one.")
        elif line:
            cubes.append(line.translate(None, b" \t|"))
            places.append(number)
    return keywords, cubes, places


def _count(keywords: dict[str, list[str]], word: str, default: str = "") -> int:
    value = " ".join(keywords.get(word, [default]))
    if not re.fullmatch("[0-9]{1,18}", value):
        raise SubcubeError(f"A PLA file needs a line with {word} and a count, such as '{word} 4'.")
    return int(value)


def _names(keywords: dict[str, list[str]], word: str, count: int, stem: str) -> list[str]:
    within(count, MAX_COLUMNS, "columns", "Keep only those that may matter.")
    names = keywords.get(word, ["y"] if (stem, count) == ("y", 1) else [f"{stem}{i}" for i in range(count)])
    if len(names) != count:
        raise SubcubeError(f"{word} gives {len(names)} names for {count} columns.")
    return names


def read_pla(content: bytes) -> Table:
    """Expand the cubes into rows. An output is NaN where it has no value.

    Examples
    --------
    >>> table = read_pla(b".i 2\\n.o 1\\n.ilb a b\\n1- 1\\n01 -\\n.e\\n")
    >>> table["a"].tolist(), table["y"].tolist()
    ([False, False, True, True], [0.0, nan, 1.0, 1.0])
    """
    keywords, cubes, places = _parse(content)
    n, m = _count(keywords, ".i"), _count(keywords, ".o", "1")
    inputs, outputs = _names(keywords, ".ilb", n, "x"), _names(keywords, ".ob", m, "y")
    kind = " ".join(keywords.get(".type", ["fd"])).lower()
    if kind not in _TYPES or not m:
        raise SubcubeError(f"A PLA file needs an output, and a .type among {', '.join(_TYPES)}.")
    if ".e" not in keywords and len(cubes) < _count(keywords, ".p", "0"):
        raise SubcubeError(f"It is cut short: .p promises more cubes than the {len(cubes):,} that it has.")
    for cube, place in zip(cubes, places, strict=True):
        if len(cube) != n + m or cube[:n].translate(None, b"01-2") or cube[n:].translate(None, b"01-234~"):
            raise SubcubeError(f"Line {place} must have {n} inputs and {m} outputs, each 0, 1 or -.")
    marks = np.frombuffer(b"".join(cubes).translate(bytes.maketrans(b"24", b"-1")), np.uint8).reshape(
        -1, n + m
    )
    given, said = marks[:, :n], marks[:, n:]
    sets = {name: said == ord(mark) for name, mark in zip("frd", "10-", strict=True) if name in kind}

    lines = None
    if not ("f" in kind and "r" in kind):
        rows, values = _whole_cube(given, sets)
        # Only a sample has a use for rows that are off, when every row that is not listed is off too.
        sample = len(given) < 2**n and (said == ord("0")).all(axis=1).any() and not (given == _FREE).any()
        if sample and ".type" not in keywords:
            log.warning(
                "The file has no .type, so every input that it does not list is off. If its rows are "
                "samples, add the line '.type fr'."
            )
    elif (given == _FREE).any() or ("d" in sets and sets["d"].any()):
        rows, values = _listed(given, sets)
    else:  # plain rows are samples: they keep their order and their repeats, even those that disagree
        rows, values = (given == ord("1")).T.copy(), np.where(sets["f"] | sets["r"], sets["f"], np.nan).T
        lines = np.array(places, np.int64)
    names = distinct([*inputs, *outputs])
    return Table(dict(zip(names, [*rows, *values], strict=True)), lines, tuple(names[n:]), cube=True)


def _check_expansion(rows: int, columns: int) -> None:
    if rows > MAX_EXPANSION or rows * columns > MAX_EXPANDED_CELLS:
        raise SubcubeError(
            f"It expands to about 2^{rows.bit_length() - 1} rows of {columns} columns, over the limit of "
            f"{MAX_EXPANSION:,} rows or {MAX_EXPANDED_CELLS:,} cells. Give a sample of rows, with .type fr."
        )
    check_shape(rows, columns)


def _whole_cube(given: _Marks, sets: dict[str, Any]) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    n, m = given.shape[1], next(iter(sets.values())).shape[1]
    _check_expansion(2**n, n + 4 * m)
    sizes = 2 ** (given == _FREE).sum(axis=1)
    within(
        int(sizes @ np.sum(list(sets.values()), axis=(0, 2))),
        MAX_COVERED,
        "rows in its cubes",
        "Minimise it first.",
    )
    values = np.full((m, *[2] * n), "r" in sets, np.float32)
    index: dict[int, Any] = {ord("0"): 0, ord("1"): 1, _FREE: slice(None)}
    for name, value in (("f", 1), ("r", 0), ("d", np.nan)):  # a don't-care overrides the others
        for cube, output in zip(*np.nonzero(sets.get(name, [[]])), strict=True):
            values[(output, *map(index.__getitem__, given[cube].tolist()))] = value
    rows = np.indices([2] * n, np.uint8).reshape(n, 2**n).view(bool)
    return rows, values.reshape(m, -1)


def _listed(given: _Marks, sets: dict[str, Any]) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    free = given == _FREE
    n, m, widths = given.shape[1], sets["f"].shape[1], free.sum(axis=1).tolist()
    _check_expansion(sum(1 << width for width in widths), n + 4 * m)
    sizes = np.left_shift(1, widths)
    cube = np.repeat(np.arange(len(given)), sizes)
    offset = np.arange(len(cube)) - (np.cumsum(sizes) - sizes)[cube]
    points, rank = (given == ord("1"))[cube], np.cumsum(free, axis=1) - free
    for i in np.flatnonzero(free.any(axis=0)):
        points[:, i] |= free[cube, i] & ((offset >> rank[cube, i]) & 1).astype(bool)
    keys = row_keys(np.c_[points, np.zeros(len(points), bool)])  # a file may have no input
    _, first, row = np.unique(keys, return_index=True, return_inverse=True)
    member = {name: np.zeros((m, len(first)), bool) for name in "frd"}
    for name, marked in sets.items():
        point, output = np.nonzero(marked[cube])
        member[name][output, row[point]] = True
    if (both := (member["f"] & member["r"]).any(axis=0)).any():
        where = "".join(map(str, points[first[np.argmax(both)], :64].astype(int)))
        raise SubcubeError(f"Its cubes give the input {where} both 0 and 1. Correct one of them.")
    known = (member["f"] | member["r"]) & ~member["d"]
    return points[first].T.copy(), np.where(known, member["f"], np.float32("nan"))
