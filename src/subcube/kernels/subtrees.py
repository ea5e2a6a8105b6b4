"""Optimal trees of depth two to four, from sums over the rows in which two inputs are both on.

A node's rows are packed 32 to an `int32`, as ``words[word, column]``, so that one vector holds 16 columns.
Column 0 is on in every row: its pairs are the sums over one input, and over none. Rows are grouped by
class, each group starting a new word and ending at word ``ends[group]``. `index` names each row's original.

Pair sums are laid out as ``sums[channel, i // 16, j, i % 16]``. Two classes of unweighted rows, the common
case, have no `values`, and one `int32` channel: the count of the second class less that of the first.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.jit import inner, kernel, popcount, trailing_zeros
from subcube.kernels.lanes import LANES, barred, filled, item, larger, load, ones, smaller, store

Block = NDArray[np.int32]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Values = Floats | None

ERRORS, SQUARES = range(2)

# Typed, because Numba compiles a kernel again for each plain integer that it is passed.
_0, _1 = np.int64(0), np.int64(1)
_SUBSETS = np.int64(8 * 16 * LANES)
_LOW = 0xFFFFFFFF
_NO_BOUND = -1e300
_MIRRORED = 48  # words, from which summing half of the pairs saves more than copying them costs


class Loss(NamedTuple):
    """How a leaf's sums become its cost.

    Attributes
    ----------
    kind : int
        `ERRORS` has a channel for each class. `SQUARES` has the weighted target, then the weight.
    summed : int
        How many columns of `values` are summed; with 0, rows are counted. The next column is what each row
        adds to the cost wherever it goes.
    channels : int
    counted : bool
        Whether the last channel counts all rows.
    least : float
        The fewest rows in a leaf.
    least_weight : float
        For `ERRORS`, the least weight in a leaf.
    lightest : float
        A weight under that of any row, and over the rounding error in that of an empty leaf.
    row_cost, price : float
        As in `subcube.search.objective.Objective`.
    """

    kind: int
    summed: int = 0
    channels: int = 1
    counted: bool = False
    least: float = 0.0
    least_weight: float = 0.0
    lightest: float = 0.0
    row_cost: float = np.inf
    price: float = 0.0


@inner
def _aligned(size: int, like: Any) -> Any:
    """Make a flat array that starts on a cache line, since a vector across two takes twice as long."""
    spare = np.empty(size + LANES, like.dtype)
    start = -np.int64(spare.ctypes.data) % 64 // spare.itemsize
    return spare[start : start + size]


@inner
def _append(
    words: Block, index: Block, mask: Block, first: int, last: int, out: Block, names: Block, at: int
) -> int:
    """Pack the masked rows of words `first` to `last` into `out` from word `at`; give the next free word."""
    stride, count = words.shape[1], 32 * at
    for w in range(first, last):
        rest = np.int64(mask[w]) & _LOW
        while rest:
            names[count] = 32 * w + trailing_zeros(np.uint64(rest))
            rest &= rest - 1
            count += 1
    end = (count + 31) >> 5
    for w in range(at, end):
        top = min(count, 32 * w + 32)
        for block in range(0, stride, LANES):
            word = filled(np.int32(0))
            for k in range(32 * w, top):
                row = item(names, k)
                word = word ^ (((load(words, (row >> 5) * stride + block) >> (row & 31)) & 1) << (k & 31))
            store(out, w * stride + block, word)
        for k in range(32 * w, 32 * w + 32):
            names[k] = item(index, item(names, k)) if k < top else -1
    return end


@kernel
def gather(words: Block, index: Block, masks: Block, rows: Block) -> tuple[Block, Ints, Block]:
    """Pack the given rows of a table, with one group for each mask."""
    size = len(masks) + _0
    for w in range(len(rows)):
        size += popcount(np.uint64(np.int64(rows[w]) & _LOW))
    size = size // 32 + len(masks)
    out, names = np.empty((size, words.shape[1]), np.int32), np.empty(32 * size, np.int32)
    ends, mask, at = np.empty(len(masks), np.int64), np.empty(len(rows), np.int32), _0
    for group in range(len(masks)):
        for w in range(len(rows)):
            mask[w] = rows[w] & masks[group, w]
        at = ends[group] = _append(words, index, mask, _0, len(rows), out, names, at)
    return out, ends, names


@kernel
def distinct(words: Block, size: int, columns: int) -> tuple[Block, Ints]:
    """Keep the first of the columns that are equal or opposite, which drops the constant ones too."""
    stride, slots = words.shape[1], 64
    hashes, kept, count = np.empty(stride, np.int32), np.empty(columns, np.int64), 0
    for block in range(0, stride, LANES):
        mixed = filled(np.int32(0))
        for w in range(size):
            flip = (load(words, block) & 1) * words[w, 0]
            mixed = (mixed ^ flip ^ load(words, w * stride + block)) * 0x2C1B3C6D
            mixed = mixed ^ ((mixed >> 15) & 0x1FFFF)
        store(hashes, block, mixed)
    while slots < 4 * columns:
        slots *= 2
    table = np.zeros(slots, np.int64)
    for column in range(columns):
        slot, same = hashes[column] & (slots - 1), False
        while table[slot] and not same:
            other = table[slot] - 1
            same = hashes[other] == hashes[column]
            for w in range(size if same else 0):
                opposite = (words[0, column] ^ words[0, other]) & 1
                same &= words[w, column] ^ words[w, other] == opposite * words[w, 0]
            slot = (slot + 1) & (slots - 1)
        if not same:
            table[slot], kept[count] = column + 1, column
            count += 1
    padded = (count + LANES - 1) // LANES * LANES
    out = _aligned(size * padded, hashes).reshape(size, padded)
    for w in range(size):
        store(out, w * padded + padded - LANES, 0)
        for k in range(count):
            out[w, k] = item(words, w * stride + item(kept, k))
    return out, kept[:count]


@inner
def _count(words: Block, first: int, last: int, sign: int, sums: Any, channel: int, half: bool) -> None:
    """Add to a channel `sign` times the number of rows in each pair."""
    stride, columns = words.shape[1], sums.shape[2]
    for block in range(0, stride, LANES):
        at = (channel * stride + block) * columns
        top = min(columns, block + LANES) if half else columns
        w, end = first * stride, last * stride
        while w + 4 * stride <= end:
            x, y, z = w + stride, w + 2 * stride, w + 3 * stride
            a, b = load(words, w + block), load(words, x + block)
            c, d = load(words, y + block), load(words, z + block)
            for j in range(top):
                both = ones(a & item(words, w + j)) + ones(b & item(words, x + j))
                both = both + ones(c & item(words, y + j)) + ones(d & item(words, z + j))
                store(sums, at + LANES * j, load(sums, at + LANES * j) + both * sign)
            w += 4 * stride
        while w < end:
            a = load(words, w + block)
            for j in range(top):
                store(sums, at + LANES * j, load(sums, at + LANES * j) + ones(a & item(words, w + j)) * sign)
            w += stride


@inner
def _weigh(
    words: Block,
    index: Block,
    first: int,
    last: int,
    values: Floats,
    which: int,
    sums: Floats,
    channel: int,
    half: bool,
) -> None:
    """Add to a channel one column of `values`, summed over the rows in each pair.

    The 16 sums of every four rows are worked out first, so that a pair takes 8 additions for 32 rows.
    """
    stride, columns = words.shape[1], sums.shape[2]
    subsets = _aligned(_SUBSETS, values[0])
    for w in range(first, last):
        for block in range(0, stride, LANES):
            word, at = load(words, w * stride + block), (channel * stride + block) * columns
            for bit in range(32):
                start, known = (bit >> 2) * 16 * LANES, LANES << (bit & 3)
                if bit & 3 == 0:
                    store(subsets, start, 0.0)
                added = ((word >> bit) & 1) * values[index[32 * w + bit], which]
                for k in range(start, start + known, LANES):
                    store(subsets, k + known, load(subsets, k) + added)
            for j in range(min(columns, block + LANES) if half else columns):
                rows, total = item(words, w * stride + j), load(sums, at + LANES * j)
                for four in range(8):
                    total = total + load(subsets, (16 * four + ((rows >> (4 * four)) & 15)) * LANES)
                store(sums, at + LANES * j, total)


@kernel
def tally(words: Block, ends: Ints, index: Block, values: Values, loss: Loss, sums: Any) -> float:
    """Fill `sums` for as many second columns as it has room for; give what the rows cost in any tree."""
    half = ends[-1] >= _MIRRORED and sums.shape[2] > LANES
    for at in range(0, sums.size, LANES):
        store(sums, at, 0)
    offset, first = 0.0, _0
    for group in range(len(ends)):
        last = ends[group]
        if values is None:
            _count(words, first, last, 2 * group - 1, sums, _0, half)
        else:
            for which in range(loss.summed):
                _weigh(words, index, first, last, values, which, sums, group * loss.summed + which, half)
            if loss.summed == 0:
                _count(words, first, last, _1, sums, group, half)
            if loss.counted:
                _count(words, first, last, _1, sums, loss.channels - 1, half)
            for k in range(32 * first, 32 * last):
                offset += values[index[k], loss.summed]
        first = last
    if values is None:
        for w in range(ends[-1]):
            offset += popcount(np.uint64(np.int64(words[w, 0]) & _LOW)) / 2
    for channel in range(loss.channels if half else 0):
        for j in range(sums.shape[2]):
            for i in range(j // LANES * LANES):
                sums[channel, i // LANES, j, i % LANES] = sums[channel, j // LANES, i, j % LANES]
    return offset


@inner
def _margin_sides(sums: Any, at: int, first: int, last: int, price: float, out: Floats, block: int) -> None:
    """Do the work of `_sides` for two classes.

    A leaf errs on half of its rows less half of its margin. So the best split of a side is the one that
    leaves the highest or the lowest margin in one part.
    """
    on = load(sums, at)
    off = filled(item(sums, 0)) - on
    on_high, on_low, off_high, off_low = on, on, off, off
    for j in range(first, last):
        both = load(sums, at + LANES * j)
        only = filled(item(sums, LANES * j)) - both
        on_high, on_low = larger(on_high, both), smaller(on_low, both)
        off_high, off_low = larger(off_high, only), smaller(off_low, only)
    for side in range(2):
        whole, high, low = (on, on_high, on_low) if side else (off, off_high, off_low)
        leaf = larger(whole, whole * -1) * -0.5 + price
        split = larger(high + high - whole, whole - low - low) * -0.5 + 2 * price
        store(out, side * out.shape[1] + block, smaller(leaf, split))


@inner
def _sides(
    sums: Any, values: Values, loss: Loss, block: int, first: int, last: int, used: Floats, out: Floats
) -> None:
    """For 16 columns, cost the off and on sides as a leaf, or split on the best of `first` to `last`."""
    at = block * sums.shape[2]
    if values is None:
        _margin_sides(sums, at, first, last, loss.price, out, block)
        return
    step, stride = sums.size // loss.channels, out.shape[1]

    def parts(channel: int, j: int, on: int) -> tuple[Any, Any]:
        """Sum a channel on one side of the 16 columns: where column j is on, and where it is off."""
        part, whole = load(sums, channel * step + at + LANES * j), load(sums, channel * step + at)
        if not on:
            part = filled(item(sums, channel * step + LANES * j)) - part
            whole = filled(item(sums, channel * step)) - whole
        return part, whole - part

    def cost(j: int, on: int) -> Any:
        """Cost the two parts as leaves. Splitting on column 0 leaves the side whole."""
        part, rest = parts(0, j, on)
        if loss.kind == ERRORS:
            one, two = part, rest
            for group in range(1, loss.channels - loss.counted):
                more, others = parts(group, j, on)
                part, rest, one, two = larger(part, more), larger(rest, others), one + more, two + others
            costs = (part + rest) * -1.0
            if loss.least_weight:
                costs = barred(costs, smaller(one, two) if j else one, loss.least_weight)
        else:
            more, others = parts(1, j, on)
            more, others = larger(more, loss.lightest), larger(others, loss.lightest)
            costs = (part * part * others + rest * rest * more) / (more * others * -1.0)
        if loss.least > 1:
            part, rest = parts(loss.channels - 1, j, on)
            costs = barred(costs, smaller(part, rest) if j else part, loss.least)
        return costs

    for on in range(2):
        best = filled(np.inf)
        for j in range(first - 1, last):
            whole = j < first
            best = smaller(best, cost(0 if whole else j, on) + (1 if whole else 2) * loss.price)
        store(out, on * stride + block, best + load(used, block))


@inner
def _leaf(sums: Any, values: Values, loss: Loss) -> float:
    """Cost the node as a leaf, less the offset."""
    total = item(sums, 0)
    if values is None:
        return loss.price - abs(total) / 2
    if loss.least > 1 and sums[-1, 0, 0, 0] < loss.least:
        return np.inf
    if loss.kind == SQUARES:
        return loss.price - total * total / max(sums[1, 0, 0, 0], loss.lightest)
    weight = 0.0
    for group in range(loss.channels - loss.counted):
        total, weight = max(total, sums[group, 0, 0, 0]), weight + sums[group, 0, 0, 0]
    return np.inf if loss.least_weight and weight < loss.least_weight else loss.price - total


@inner
def _two_levels(sums: Any, values: Values, loss: Loss, used: Floats, out: Floats) -> float:
    """Cost the best tree of depth two at most, less the offset; `out` gets the sides of each root."""
    least, best = filled(np.inf), _leaf(sums, values, loss)
    for block in range(0, out.shape[1], LANES):
        _sides(sums, values, loss, block, _1, sums.shape[2], used, out)
        least = smaller(least, load(out, block) + load(out, out.shape[1] + block))
    store(out, 2 * out.shape[1], least)
    for lane in range(LANES):
        best = min(best, out[2, lane])
    return best


@inner
def _write_two_levels(
    sums: Any, values: Values, loss: Loss, used: Floats, out: Floats, tie: float, plan: Ints
) -> None:
    """Find the splits behind the cost that `_two_levels` gives."""
    goal, root = _two_levels(sums, values, loss, used, out) + tie / 2, _1
    for k in range(len(plan)):
        plan[k] = 0
    if _leaf(sums, values, loss) <= goal:
        return
    while out[0, root] + out[1, root] > goal and root + 1 < sums.shape[2]:
        root += 1
    plan[0] = root
    goals = (out[0, root] + tie / 4, out[1, root] + tie / 4)
    for j in range(sums.shape[2] - 1, -1, -1):
        _sides(sums, values, loss, root // LANES * LANES, max(j, _1), j + 1, used, out)
        for on in range(2):
            if out[on, root] <= goals[on]:
                plan[1 + on * (len(plan) // 2)] = j


@kernel
def count_columns(words: Block, size: int, out: Block) -> None:
    """Count the rows in which each column is on."""
    for block in range(0, words.shape[1], LANES):
        total = filled(np.int32(0))
        for w in range(size):
            total = total + ones(load(words, w * words.shape[1] + block))
        store(out, block, total)


@inner
def _bound_others(counts: Block, cost: float, row_cost: float, bounds: Floats) -> None:
    """Bound all sides by a solved one's cost, less the most that the rows they lack could account for."""
    stride = len(counts)
    for block in range(0, stride if row_cost < np.inf else 0, LANES):
        on = load(counts, block)
        store(bounds, block, larger(load(bounds, block), on * -row_cost + cost))
        store(
            bounds, stride + block, larger(load(bounds, stride + block), (on - counts[0]) * row_cost + cost)
        )


@kernel
def solve(
    table: Block,
    ends: Ints,
    index: Block,
    width: int,
    values: Values,
    like: Any,
    loss: Loss,
    depth: int,
    upper: float,
    tie: float,
    known: Floats,
    plan: Ints,
) -> float:
    """Give the cost of the best tree if it is under `upper`, and otherwise a bound of at least `upper`.

    Parameters
    ----------
    table, ends, index
        The rows, as `gather` gives them.
    width
        The number of columns in `table`, without its padding.
    values, loss
    like
        An array of the type that sums have.
    depth
        The most splits on a path.
    upper, tie
        A tree replaces the best one so far if it is cheaper by half of `tie`.
    known
        Lower bounds on the off and on sides of each column, which are read and improved.
    plan
        Gets the columns of a complete tree in preorder, with 0 for a leaf and for all below it.
    """
    words, kept = distinct(table, ends[-1], width)
    stride, columns, price, half = words.shape[1], len(kept), loss.price, len(plan) // 2
    # `used` is infinite for a column that may not be split on, and otherwise 0.
    used, bounds, out = np.empty(stride), np.zeros((2, stride)), np.empty((3, stride))
    for column in range(stride):
        used[column] = 0.0 if 0 < column < columns else np.inf
        for on in range(2 if column < columns else 0):
            bounds[on, column] = max(known[on, kept[column]], price)
    flat = _aligned(3 * loss.channels * stride * columns, like)
    tables = flat.reshape(3, loss.channels, stride // LANES, columns, LANES)
    sums, small, large = tables[0], tables[1], tables[2]
    offset = tally(words, ends, index, values, loss, sums)
    best = offset + _two_levels(sums, values, loss, used, out)

    counts = np.empty(stride, np.int32)
    count_columns(words, len(words), counts)
    # A side's best tree is one of those just costed, or has three leaves or more.
    for column in range(columns if loss.kind == ERRORS else 0):
        if values is None:
            weight = counts[column] / 2
        else:
            weight = 0.0
            for group in range(len(ends)):
                weight += sums[group, 0, column, 0]
        for on in range(2):
            shallow = out[on, column] + (weight if on else offset - weight)
            if not used[column]:
                bounds[on, column] = max(bounds[on, column], min(shallow, 3 * price))

    # Roots are tried in the order of their best trees of depth two.
    order = np.empty(columns, np.int64)
    for column in range(columns):
        out[2, column] = np.floor((out[0, column] + out[1, column]) / (16 * tie) + 0.37)
    for column in range(columns if depth > 2 else 0):
        rank = 0
        for other in range(columns):
            rank += (out[2, other] < out[2, column]) | ((out[2, other] == out[2, column]) & (other < column))
        order[rank] = column
    found, cheapest, limit = best < upper, best, upper
    if found:
        limit = best - tie / 2
        _write_two_levels(sums, values, loss, used, out, tie, plan)

    part, names = _aligned(words.size, counts).reshape(words.shape), np.empty(len(index), np.int32)
    mask, inside = np.empty(len(words), np.int32), np.empty(stride, np.int32)
    stops = np.empty(len(ends), np.int64)
    trial = np.empty(len(plan), np.int64)
    # Splitting on a and then b leads where b and then a does, so bounds on grandchildren are kept.
    below = np.empty((2 * columns if depth > 3 else 0, 2, columns))
    for k in range(below.size):
        below.flat[k] = _NO_BOUND
    for column in order[: columns if depth > 2 else 0]:
        if limit <= 4 * price:  # only a tree of depth three or more could do better
            best = min(best, 4 * price)
            break
        if used[column]:
            continue
        used[column], rarer, share = np.inf, int(2 * counts[column] < counts[0]), 0.0
        lows = (bounds[0, column], bounds[1, column])
        for turn in range(2):
            on = rarer ^ turn
            if lows[0] + lows[1] >= limit:
                break
            if turn == 0 or depth > 3:
                at = _0
                for w in range(len(words)):
                    mask[w] = words[w, column] ^ (0 if on else words[w, 0])
                for group in range(len(ends)):
                    first = ends[group - 1] if group else _0
                    at = stops[group] = _append(words, index, mask, first, ends[group], part, names, at)
                count_columns(part, at, inside)
            if depth > 3:
                branch, seen = trial[1 + on * half : 1 + (on + 1) * half], below[2 * column + on]
                room = limit - lows[1 - on]
                cost = solve(
                    part, stops, names, columns, values, like, loss, depth - 1, room, tie, seen, branch
                )
                for other in range(2 * columns):
                    below[other, on, column] = seen[other & 1, other >> 1]
                if cost >= room:
                    cost = max(cost, room + tie / 64)  # so that rounding cannot make a bound look like a tree
            elif turn == 0:
                share = tally(part, stops, names, values, loss, small)
                cost = share + _two_levels(small, values, loss, used, out)
            else:
                for k in range(0, sums.size, LANES):
                    store(large, k, load(sums, k) - load(small, k))
                for k in range(0, stride, LANES):
                    store(inside, k, load(counts, k) - load(inside, k))
                cost = offset - share + _two_levels(large, values, loss, used, out)
            _bound_others(inside, cost, loss.row_cost, bounds)
            bounds[on, column] = max(bounds[on, column], cost)
            lows = (lows[0], cost) if on else (cost, lows[1])
        best = min(best, lows[0] + lows[1])
        if lows[0] + lows[1] < limit:
            found, cheapest = True, lows[0] + lows[1]
            limit, trial[0] = cheapest - tie / 2, column
            for on in range(2 if depth == 3 else 0):
                branch = trial[1 + on * half : 1 + (on + 1) * half]
                _write_two_levels(small if on == rarer else large, values, loss, used, out, tie, branch)
            for k in range(len(plan)):
                plan[k] = trial[k]
        used[column] = 0.0

    for column in range(columns):
        known[0, kept[column]], known[1, kept[column]] = bounds[0, column], bounds[1, column]
    for k in range(len(plan) if found else 0):
        plan[k] = kept[plan[k]]
    return cheapest if found else max(best, upper)
