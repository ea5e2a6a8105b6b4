"""Compiling a formula to a binary decision diagram, with OxiDD, and laying it out as flat arrays."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from subcube.access.formula import Clause, Formula
from subcube.errors import SubcubeError

# Every order is tried in a small space first, since a bad order is slow to fail in a large one.
_CAPACITIES = (2**14, 2**18, 2**22)

T = TypeVar("T")


class Diagram(NamedTuple):
    """Nodes, children first and the root last. Node 0 is false and node 1 is true.

    ``nodes[u]`` holds the input that u tests, then its children where that is off and on.
    """

    nodes: NDArray[np.int64]
    root: int


def compile_formula(formula: Formula, positions: Sequence[int]) -> Diagram:
    """Compile `formula`, whose variable v is input ``positions[v - 1]``, or is left open if that is -1."""
    return _with_diagram(formula, positions, _flatten)


def implied_clauses(formula: Formula, positions: Sequence[int], most: int) -> list[Clause]:
    """Restate `formula` as clauses over the inputs alone. If `most` are returned, more may be needed."""

    def cover(whole: Any, inputs: dict[int, int]) -> list[Clause]:
        manager, left = whole.manager, ~whole
        clauses: list[Clause] = []
        while len(clauses) < most and (point := left.pick_cube()) is not None:
            # Widen one invalid point into a subcube without solutions, which one clause rules out.
            fixed = [(level, on) for level, on in enumerate(point) if on is not None]
            tests = [manager.var(level) if on else manager.not_var(level) for level, on in fixed]
            later = list(accumulate(reversed(tests), operator.and_, initial=manager.true()))[-2::-1]
            kept, clause = manager.true(), []
            for (level, on), test, rest in zip(fixed, tests, later, strict=True):
                if (kept & rest & whole).satisfiable():
                    kept &= test
                    clause.append((inputs[level] + 1) * (-1 if on else 1))
            clauses.append(tuple(sorted(clause, key=abs)))
            left &= ~kept
            if manager.approx_num_inner_nodes() > _CAPACITIES[1]:
                manager.gc()
        return clauses

    return _with_diagram(formula, positions, cover)


def _with_diagram(formula: Formula, positions: Sequence[int], use: Callable[[Any, dict[int, int]], T]) -> T:
    """Call `use` with OxiDD's diagram and the input at each level, in a space that has room for both."""
    try:
        import oxidd  # noqa: F401
    except ImportError:
        raise SubcubeError("Constraints need OxiDD: pip install 'subcube[constraints]'.") from None

    for capacity in _CAPACITIES:
        for levels in _orders(formula):
            with suppress(MemoryError):
                whole = _compile(formula, positions, levels.tolist(), capacity)
                return use(whole, dict(zip(levels.tolist(), positions, strict=True)))
    raise SubcubeError(
        f"These constraints need over {_CAPACITIES[-1]:,} nodes as a decision diagram. Number related "
        "variables next to each other, or give a table of valid rows in their place."
    )


def _orders(formula: Formula) -> Iterator[NDArray[np.int64]]:
    """Propose a level for each variable: as written, then with those of each clause drawn together."""
    count = len(formula.names)
    yield np.arange(count)
    if formula.gates or not formula.clauses:
        return
    from scipy.sparse import csgraph, csr_array

    variables = np.array([abs(v) - 1 for clause in formula.clauses for v in clause], np.int64)
    starts = np.cumsum([0, *map(len, formula.clauses)])
    holds = csr_array((np.ones(len(variables)), variables, starts), (len(starts) - 1, count))
    sizes, degrees = np.maximum(holds.sum(axis=1), 1), np.maximum(holds.sum(axis=0), 1)

    # A feature model is mostly a tree, which a depth-first walk of its strongest ties lays out well.
    ties = (holds.T @ holds).tocsr()
    ties.data = 1 / ties.data
    forest = csgraph.minimum_spanning_tree(ties)
    roots = np.unique(csgraph.connected_components(forest, directed=False)[1], return_index=True)[1]
    walked = np.argsort(np.concatenate([csgraph.depth_first_order(forest, r, False, False) for r in roots]))
    yield walked
    for levels in (np.arange(count), walked):
        for _ in range(50):  # the FORCE heuristic: move each variable to the centre of its clauses
            levels = np.argsort(np.argsort(holds.T @ (holds @ levels / sizes) / degrees, kind="stable"))
        yield levels


def _compile(formula: Formula, positions: Sequence[int], levels: list[int], capacity: int) -> Any:
    from oxidd.bdd import BDDManager

    manager = BDDManager(capacity, capacity // 4, 1)
    manager.add_vars(len(levels))
    gates: dict[int, Any] = {}

    def value(literal: int) -> Any:
        v = abs(literal)
        function = manager.var(levels[v - 1]) if v <= len(levels) else gates.pop(v)
        return function if literal > 0 else ~function

    def tidy() -> None:
        if manager.approx_num_inner_nodes() > 0.6 * capacity and manager.gc() < 0.1 * capacity:
            raise MemoryError

    def level(literal: int) -> int:
        return levels[abs(literal) - 1] if abs(literal) <= len(levels) else -1

    for g, (is_xor, a, b) in enumerate(formula.gates, len(levels) + 1):
        gates[g] = value(a) ^ value(b) if is_xor else value(a) & value(b)
        tidy()
    whole = manager.true()
    # From the bottom up, so that each clause rebuilds only the top of the diagram.
    for clause in sorted(formula.clauses, key=lambda c: min(map(level, c), default=0), reverse=True):
        whole &= reduce(operator.or_, map(value, sorted(clause, key=level, reverse=True)), manager.false())
        tidy()
    open_levels = sorted((at for at, position in zip(levels, positions, strict=True) if position < 0))
    return whole.exists(reduce(operator.and_, map(manager.var, reversed(open_levels)), manager.true()))


def _flatten(root: Any, inputs: dict[int, int]) -> Diagram:
    numbers = {root.manager.false(): 0, root.manager.true(): 1}
    nodes = [(0, 0, 0), (0, 1, 1)]
    stack = [root]
    while stack:
        if (node := stack[-1]) in numbers:
            stack.pop()
            continue
        on, off = node.cofactors()
        if on in numbers and off in numbers:
            numbers[node] = len(nodes)
            nodes.append((inputs[node.node_var()], numbers[off], numbers[on]))
        else:
            stack += [off, on]
    return Diagram(np.array(nodes, np.int64), numbers[root])
