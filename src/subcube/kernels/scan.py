"""The exhaustive scan: the parities of one degree that agree most, or least, with a column of signs.

It is a matrix product of left halves with right halves (see `halves`), with XOR and popcount in place of
multiplication and addition. `scan_cuda` gives the same results on a GPU.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

from subcube.kernels.halves import Halves
from subcube.kernels.jit import inner, kernel
from subcube.kernels.parity import Ints, Words
from subcube.workers import ALL_CORES, Workers

_LEFTS, _RIGHTS = 4, 32  # a block, whose counts fill half of the AVX-512 registers
_LANES = 8
_TILE_WORDS = 2**15  # of right halves, to stay in the second-level cache
_WORDS_A_SECOND = 4e10


def _count_block(lefts: Words, rights: Words, out: Ints) -> None:
    """Count the bits in which each row of `lefts` differs from each column of `rights`, row by row."""
    out[:] = np.bitwise_count(lefts[:, :, None] ^ rights).sum(axis=1).ravel()


def _emit_count_block(context: Any, builder: Any, signature: Any, args: Any) -> None:
    # LLVM's vectoriser keeps these counts in memory, at half the speed, so the vectors are spelled out.
    lefts, rights, out = (
        context.make_array(kind)(context, builder, arg)
        for kind, arg in zip(signature.args, args, strict=True)
    )
    word, lane = ir.IntType(64), ir.IntType(32)
    vector, first_lane = ir.VectorType(word, _LANES), ir.VectorType(lane, _LANES)(None)
    popcount = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector]), f"llvm.ctpop.v{_LANES}i64"
    )

    def place(array: Any, row: Any, length: Any, column: Any, kind: Any) -> Any:
        offset = builder.add(builder.mul(row, length), column)
        return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())

    width, starts = builder.extract_value(lefts.shape, 1), range(0, _RIGHTS, _LANES)
    sums = {(i, c): cgutils.alloca_once_value(builder, vector(None)) for i in range(_LEFTS) for c in starts}
    with cgutils.for_range(builder, width) as loop:
        theirs = {
            c: builder.load(place(rights, loop.index, word(_RIGHTS), word(c), vector), align=8)
            for c in starts
        }
        for i in range(_LEFTS):
            one = builder.load(place(lefts, word(i), width, loop.index, word))
            ours = builder.shuffle_vector(
                builder.insert_element(vector(None), one, lane(0)), vector(None), first_lane
            )
            for c in starts:
                counts = builder.call(popcount, [builder.xor(ours, theirs[c])])
                builder.store(builder.add(builder.load(sums[i, c]), counts), sums[i, c])
    for (i, c), total in sums.items():
        builder.store(builder.load(total), place(out, word(i), word(_RIGHTS), word(c), vector), align=8)


_native: Any = intrinsic(lambda _, lefts, rights, out: (numba.void(lefts, rights, out), _emit_count_block))
overload(_count_block)(lambda lefts, rights, out: lambda lefts, rights, out: _native(lefts, rights, out))


@kernel
def _scan(
    words: Words, signs: Words, rows: int, choose: Ints, shift: int, blocks: int, firsts: Ints, best: Ints
) -> None:
    """Scan the tiles whose first right halves are the rows of `firsts`, mirrored, into the heap `best`."""
    (inputs, width), degree = words.shape, len(choose) - 1
    tile, lefts = np.zeros((blocks, width, _RIGHTS), np.uint64), np.zeros((_LEFTS, width), np.uint64)
    reach, rank = np.zeros(blocks * _RIGHTS, np.int64), np.zeros(blocks * _RIGHTS, np.int64)
    differ, members = np.zeros(_LEFTS * _RIGHTS, np.int64), np.zeros(degree // 2, np.int64)
    column = lefts[0]
    for mirrored in firsts:
        for c in range(len(reach)):
            reach[c] = rank[c] = 0
            if mirrored[-1] + len(members) < inputs:
                reach[c] = choose[len(members), inputs - 1 - mirrored[-1]]
                for w in range(width):
                    column[w] = signs[w]
                for k in range(len(mirrored)):
                    rank[c] += choose[degree - k, inputs - 1 - mirrored[k]]
                    for w in range(width):
                        column[w] ^= words[inputs - 1 - mirrored[k], w]
                for w in range(width):
                    tile[c // _RIGHTS, w, c % _RIGHTS] = column[w]
                _advance(mirrored)
        for k in range(len(members)):
            members[k] = k
        for left in range(0, reach[0], _LEFTS):
            for i in range(min(_LEFTS, reach[0] - left)):
                for w in range(width):
                    lefts[i, w] = 0
                for k in range(len(members)):
                    source = words[members[k]]
                    for w in range(width):
                        lefts[i, w] ^= source[w]
                _advance(members)
            for block in range(blocks):
                if reach[block * _RIGHTS] <= left:
                    break
                _count_block(lefts, tile[block], differ)
                low, high = rows, 0
                for at in range(len(differ)):
                    low, high = min(low, differ[at]), max(high, differ[at])
                if max(rows - 2 * low, 2 * high - rows) < best[0] >> shift:
                    continue
                for at in range(len(differ)):
                    i, c = left + at // _RIGHTS, block * _RIGHTS + at % _RIGHTS
                    key = (abs(rows - 2 * differ[at]) << shift) + rank[c] + i
                    if key > best[0] and i < reach[c]:
                        _replace_least(best, key)


@inner
def _advance(members: Ints) -> None:
    """Step to the subset of the next rank."""
    for k in range(len(members)):
        members[k] += 1
        if k + 1 == len(members) or members[k] < members[k + 1]:
            break
        members[k] = k


@inner
def _replace_least(heap: Ints, key: int) -> None:
    at, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= key:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = key


def _scan_share(
    share: tuple[int, int], words: Words, signs: Words, rows: int, halves: Halves, keep: int
) -> Ints:
    part, parts = share
    blocks = max(1, min(8, _TILE_WORDS // (_RIGHTS * len(signs)), halves.rights // (_RIGHTS * 8 * parts)))
    starts = np.arange(blocks * _RIGHTS * part, halves.rights, blocks * _RIGHTS * parts)
    firsts, best = halves.members(starts, halves.degree - halves.degree // 2), np.full(keep, -1)
    _scan(words, signs, rows, halves.choose, halves.shift, blocks, firsts, best)
    return best


def best_parities(
    words: Words, signs: Words, rows: int, degree: int, keep: int, workers: Workers = ALL_CORES
) -> tuple[Ints, Ints]:
    """Find the `keep` parities of `degree` inputs whose correlation with `signs` is largest in size.

    Parameters
    ----------
    words : ndarray, (inputs, words)
    signs : ndarray, (words,)
        Packed columns of `rows` rows, at most `Halves.most_rows`; later bits are 0.

    Returns
    -------
    members : ndarray, (keep, degree)
        The best first. Of equal scores, the one with the higher last input is first, and so on down.
    scores : ndarray, (keep,)
        The size of the sum, over rows, of parity times sign.

    Examples
    --------
    >>> words = np.array([[0b0011], [0b0101], [0b0001]], np.uint64)
    >>> [part.tolist() for part in best_parities(words, words[0] ^ words[1], 4, 2, 2)]
    [[[0, 1], [1, 2]], [4, 2]]
    """
    halves = Halves(len(words), degree)
    workers, parts = workers.divide(halves.count * len(signs) / _WORDS_A_SECOND)
    shares = [(part, parts) for part in range(parts)]
    return halves.best(
        np.concatenate(workers.map(_scan_share, shares, words, signs, rows, halves, keep)), keep
    )
