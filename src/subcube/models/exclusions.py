"""A tree distribution in words: where its mass lies, and what never occurs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.models.encoding import Encoding
from subcube.models.splits import Splits
from subcube.models.subcube import FREE

Subcubes = NDArray[np.int8]

_LONGEST = 16  # tests in a line of a shortened description


def _widened(subcube: Subcubes, subcubes: Subcubes, avoid: NDArray[np.intp]) -> Subcubes:
    """Free one input of `subcube` after another, as long as it stays apart from ``subcubes[avoid]``."""
    wide, fixed = subcube.copy(), np.flatnonzero(subcube != FREE)
    fixed = fixed[np.argsort(wide[fixed], kind="stable")]  # rules read best without negations
    apart = subcubes.T[fixed].take(avoid, axis=1) == 1 - wide[fixed, None]
    reasons = apart.sum(axis=0, dtype=np.int16)
    for variable, row in zip(fixed, apart, strict=True):
        if (reasons > row).all():
            wide[variable], reasons = FREE, reasons - row
    return wide


def _possible(subcubes: Subcubes, encoding: Encoding) -> Subcubes:
    """Drop the subcubes in which some column has no value, and name its level where only one is left."""
    kept = np.ones(len(subcubes), bool)
    for levels in map(list, set(encoding.groups) - set(encoding.one_hot)):
        block = subcubes[:, levels]
        left = (block != 0).sum(axis=1)
        kept &= (left > 0) & ((block == 1).sum(axis=1) < 2)
        subcubes[:, levels] = np.where((left == 1)[:, None], block != 0, block)
    for chain in map(list, encoding.chains):
        block = subcubes[:, chain]
        kept &= ~(np.logical_or.accumulate(block == 0, axis=1) & (block == 1)).any(axis=1)
    return subcubes[kept]


def exclusions(
    splits: Splits, occupied: NDArray[np.bool_], encoding: Encoding, limit: int | None
) -> list[Subcubes]:
    """Cover the leaves that are not `occupied` with few, wide subcubes that meet no other leaf."""
    if occupied.all():
        return []
    empty = splits.subcubes[~occupied]
    uncovered = _possible(empty[np.argsort((empty != FREE).sum(axis=1), kind="stable")], encoding)
    avoid = np.flatnonzero(occupied)
    found: list[Subcubes] = []
    while len(uncovered) and len(found) != limit:
        found.append(wide := _widened(uncovered[0], splits.subcubes, avoid))
        uncovered = uncovered[(uncovered[:, wide != FREE] != wide[wide != FREE]).any(axis=1)]
    return sorted(found, key=lambda subcube: np.count_nonzero(subcube != FREE))


def in_words(splits: Splits, masses: NDArray[np.float64], encoding: Encoding, limit: int | None) -> list[str]:
    """Write a line for each of the `limit` heaviest leaves, then the exclusions: all, unless very many."""

    def words(path: Iterable[tuple[Any, Any]]) -> str:
        tests = [encoding.literal(variable, on) for variable, on in path]
        if limit is not None and len(tests) > _LONGEST + 1:
            tests[_LONGEST:] = [f"{len(tests) - _LONGEST} more tests"]
        return " and ".join(tests)

    heaviest, lines = np.argsort(-masses, kind="stable")[: np.count_nonzero(masses)], []
    for leaf in heaviest[:limit]:
        path = splits.paths[leaf]
        if len(heaviest) < splits.size:  # tests that follow from the exclusions go unsaid
            wide = _widened(splits.subcubes[leaf], splits.subcubes, heaviest[heaviest != leaf])
            path = tuple(step for step in path if wide[step[0]] != FREE)
        lines.append(f"  {'if ' + words(path) if path else 'always'}: {100 * masses[leaf]:.3g}%")
    if len(rest := heaviest[len(lines) :]):
        lines.append(f"  and {len(rest):,} more: {100 * masses[rest].sum():.3g}%")
    most = None if limit is None else 10 * limit
    if never := exclusions(splits, masses > 0, encoding, most):
        cut_short = len(never) == most
        never = never[:limit] if cut_short else never
        lines.append("Never:")
        lines += ["  " + words((i, cube[i]) for i in np.flatnonzero(cube != FREE)) for cube in never]
        lines += ["  and more"] * cut_short
    return lines
