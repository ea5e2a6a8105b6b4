"""Finding what a tree leaves unexplained: parities of free inputs that are biased in its leaves."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.scan import best_parities
from subcube.models.bits import BitMatrix, Term
from subcube.models.splits import LEAF, Splits
from subcube.workers import SERIAL, Workers

MAX_DEGREE = 10
_FEWEST_WORDS, _MOST_WORDS = 8, 2**14
_MOST_LEAVES = 48
_MOST_HALVES = 2**21


class Region(NamedTuple):
    """Rows that uniform leaves would make fair coins in the `inputs` listed, and a share of the work."""

    bits: BitMatrix
    inputs: NDArray[np.intp]
    share: float


def regions(bits: BitMatrix, splits: Splits, rng: np.random.Generator, leaves: bool = True) -> list[Region]:
    """List all the rows with the inputs on their paths drawn afresh, then the fullest leaves, each alone.

    The first shows what many leaves have in common, and the others what is particular to one.
    """
    if splits.size == 1:
        return [Region(bits, np.arange(bits.inputs), 1.0)]
    tested, waiting, masks = np.zeros_like(bits.words), [bits.valid], []
    for variable in splits.preorder:
        rows = waiting.pop()
        if variable == LEAF:
            masks.append(rows)
        else:
            tested[variable] |= rows
            on = rows & bits.words[variable]
            waiting += [on, rows ^ on]
    coins = rng.integers(2**64, size=tested.shape, dtype=np.uint64)
    out = [Region(BitMatrix(bits.words ^ (tested & coins), bits.rows), np.arange(bits.inputs), 0.5)]
    sizes = np.array([np.bitwise_count(mask).sum() for mask in masks] if leaves else [], np.int64)
    for leaf in np.argsort(-sizes, kind="stable")[:_MOST_LEAVES]:
        if sizes[leaf] >= 16 and len(free := splits.free(leaf)):
            inside = bits.take(BitMatrix(masks[leaf][None], bits.rows).column(0)).select(free)
            out.append(Region(inside, free, 0.5 * inside.rows / bits.rows))
    return out


def strongest(
    bits: BitMatrix, degree: int, effort: float, workers: Workers = SERIAL, base: Term = ()
) -> tuple[Term, float] | None:
    """Find the most biased parity of `base` and `degree` inputs, and its evidence; None if over `effort`.

    The evidence is minus the logarithm of a bound on the chance that fair coins show as much.
    """
    count = math.comb(bits.inputs, degree)
    if not count or math.comb(bits.inputs, (degree + 1) // 2) > _MOST_HALVES:
        return None
    # A strong parity shows in the first few hundred rows, and all of them then check it.
    width = min(len(bits.valid), _MOST_WORDS, int(effort / count) if degree > 1 else _MOST_WORDS)
    if width < min(_FEWEST_WORDS, len(bits.valid)):
        return None
    words, signs = np.ascontiguousarray(bits.words[:, :width]), bits.parities([base]).words[0, :width]
    members, _ = best_parities(words, signs, min(bits.rows, 64 * width), degree, 8, workers)
    terms = [tuple(sorted(set(base).symmetric_difference(term))) for term in members.tolist()]
    if not (terms := [term for term in terms if term]):
        return None
    ones = bits.parities(terms).counts()
    best = int(np.abs(2 * ones - bits.rows).argmax())
    gain = sum(c * math.log(2 * c / bits.rows) for c in (int(ones[best]), bits.rows - int(ones[best])) if c)
    return terms[best], gain - math.log(2 * count)


def _among_suspects(
    region: Region, suspects: Sequence[int], effort: float, workers: Workers
) -> Iterator[tuple[Term, float] | None]:
    """Scan the parities of the leading suspects, and those of a few suspects with any other inputs."""
    places = {variable: place for place, variable in enumerate(region.inputs.tolist())}
    ranked = [places[variable] for variable in suspects if variable in places]
    words = len(region.bits.valid)
    for degree in range(3, min(MAX_DEGREE, len(ranked)) + 1):
        most = len(ranked)
        while most > degree and math.comb(most, degree) * words > effort / 16:
            most -= 1
        if found := strongest(region.bits.select(np.array(ranked[:most])), degree, effort / 16, workers):
            yield tuple(sorted(ranked[i] for i in found[0])), found[1]
    for place in ranked[:4]:
        yield strongest(region.bits, 2, effort / 8, workers, (place,))


def leading(bits: BitMatrix, splits: Splits, effort: float, workers: Workers) -> list[Term]:
    """List the most biased parities of the inputs that a tree tests: guides to a smaller tree like it."""
    tested = np.setdiff1d(splits.variables, [LEAF])
    words, rows = bits.words[tested, :_MOST_WORDS], min(bits.rows, 64 * _MOST_WORDS)
    scored: list[tuple[int, Term]] = []
    for degree in range(2, min(len(tested), MAX_DEGREE) + 1):
        if (count := math.comb(len(tested), degree)) * words.shape[1] > effort / 4:
            break
        members, sums = best_parities(
            np.ascontiguousarray(words), bits.valid[:_MOST_WORDS], rows, degree, 16, workers
        )
        real = sums**2 > 2 * rows * math.log(20 * count)
        scored += zip((-sums[real]).tolist(), map(tuple, tested[members[real]].tolist()), strict=True)
    return [term for _, term in sorted(scored)[:32]]


def hidden(
    bits: BitMatrix,
    splits: Splits,
    suspects: Sequence[int],
    effort: float,
    rng: np.random.Generator,
    deadline: float,
    workers: Workers,
) -> Iterator[list[Term]]:
    """Yield the biased parities that each of a series of ever dearer scans finds."""
    parts = regions(bits, splits, rng, leaves=effort > 4e6 * min(splits.size, _MOST_LEAVES))

    def significant(scan: Iterator[tuple[Region, tuple[Term, float] | None]], least: float) -> list[Term]:
        terms = []
        for region, found in scan:
            if found and found[1] > least:
                terms.append(tuple(region.inputs[list(found[0])].tolist()))
            if time.monotonic() > deadline:
                break
        return terms

    def everywhere(degree: int) -> list[Term]:
        scan = ((part, strongest(part.bits, degree, effort * part.share, workers)) for part in parts)
        return significant(scan, -1.0 if degree == 1 else 1.0)

    yield everywhere(1) + everywhere(2)
    if suspects:
        scan = (
            (p, found) for p in parts for found in _among_suspects(p, suspects, effort * p.share, workers)
        )
        yield significant(scan, 3.0)
    for degree in range(3, min(MAX_DEGREE, bits.inputs) + 1):
        yield everywhere(degree)
