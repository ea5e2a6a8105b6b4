"""The tree search: dynamic programming over subcubes, with a cache and bounds.

It makes passes of rising cost, each bounded by the best tree so far: greedy, then over ever more of each
node's best candidates and ever more levels, and last over everything. So it can stop at any time.

Among trees of equal cost and size, each node keeps the shallower one, then its earlier candidate. Bounds
and the cache only skip work, so the answer does not depend on what other workers have found.
"""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from subcube.errors import SubcubeError
from subcube.models.splits import LEAF, Splits
from subcube.search.cache import Cache
from subcube.search.objective import TIE, Candidates, Node, Objective, Solution
from subcube.workers import SERIAL, Workers

log = logging.getLogger(__name__)

MAX_DEPTH = 64

_LONGEST_CALL = 0.5  # seconds in a compiled solver, during which Ctrl-C is not seen
_LONGEST_ROOT = 0.05  # seconds, above which the root is worth sharing out
_CACHE_ENTRIES = 2**19
_GREEDY = 0  # as a width: one candidate for each node, and no compiled solver


@dataclass(frozen=True)
class Found:
    """The outcome of a search.

    Attributes
    ----------
    splits : Splits
    cost : float
        The summed costs of the leaves, with `leaf_cost` for each.
    lower_bound : float
        No tree that the search could have returned costs less.
    optimal : bool
        Whether the search ran to its end.
    interrupted : bool
        Whether Ctrl-C ended it.
    """

    splits: Splits
    cost: float
    lower_bound: float
    optimal: bool
    interrupted: bool = False


def search(
    objective: Objective,
    candidates: Candidates,
    inputs: int,
    depth: int,
    *,
    leaf_cost: float = 0.0,
    width: int | None = None,
    deadline: float | None = None,
    workers: Workers = SERIAL,
    catch_interrupt: bool = False,
) -> Found:
    """Find the cheapest tree, and among the cheapest the smallest.

    Parameters
    ----------
    objective : Objective
    candidates : sequence of int, or function of a Node
        The inputs to try at a node, best first. Those that the node has fixed are skipped.
    inputs : int
    depth : int
        The most splits on a path.
    leaf_cost : float
        Added for each leaf.
    width : int, optional
        Try only this many candidates at each node above the objective's own solver; 1 is greedy.
    deadline : float, optional
        When to stop, on the clock of `time.monotonic`. The greedy tree is always finished.
    workers : Workers
        They share out the root's candidates. With more than one, `objective` and `candidates` are called
        from several threads, or pickled.
    catch_interrupt : bool
        Whether Ctrl-C returns the best tree so far, instead of raising.

    Examples
    --------
    >>> class Surprise(Objective):
    ...     def leaf(self, node):
    ...         return 0.0 if (2, False) in node.path or {0, 2} <= dict(node.path).keys() else 1.0
    >>> search(Surprise(), range(3), inputs=3, depth=3).splits
    Splits([2, -1, 0, -1, -1], inputs=3)
    """
    depth = min(depth, inputs)
    if depth > MAX_DEPTH:
        raise SubcubeError(f"A tree can be searched to a depth of {MAX_DEPTH} at most, not {depth}.")
    root = Node() if objective.bits is None else Node((), objective.bits.valid)
    state = _Search(objective, candidates, root, leaf_cost, deadline)
    run, optimal = _Run(state, root, workers), False
    try:
        with _on_interrupt(state.interrupt):
            run.all_passes(depth, width)
        optimal = True
    except _Stopped:
        pass
    except KeyboardInterrupt:
        if not catch_interrupt:
            raise
        # The greedy tree is still owed, and is in the cache if it was finished. A second Ctrl-C raises.
        state.interrupted = False
        run.one_pass(depth, _GREEDY)
        state.interrupt()
    best = run.sweep.best
    splits = Splits(best.preorder or (), inputs)
    cost = _rounded(float(best.cost) - splits.size * state.tie, state.tie)
    lower = cost if optimal else min(cost, state.floor(root) + (run.proved + 2) * leaf_cost)
    return Found(splits, cost, lower, optimal, state.interrupted)


def _rounded(cost: float, tie: float) -> float:
    """Drop the digits that are rounding error, so that a whole number of errors reads as one."""
    return round(cost, -math.floor(math.log10(tie)) - 1) + 0.0


class _Run:
    """The passes over the root. No tree of depth `proved` or less is better than the best of `sweep`."""

    def __init__(self, state: "_Search", root: Node, workers: Workers) -> None:
        self.state, self.root, self.workers, self.proved = state, root, workers, 0
        self.sweep = _Sweep(state, root, 0, None, Solution(state.leaf(root), (LEAF,)), math.inf)

    def one_pass(self, depth: int, width: int | None) -> None:
        sweep = self.sweep = _Sweep(self.state, self.root, depth, width, self.sweep.best, math.inf)
        sweep.offer(
            self.state.solve_at_once(self.root, depth, width, sweep.limit(0)) or sweep.run(self.workers)
        )

    def all_passes(self, depth: int, width: int | None) -> None:
        state, root = self.state, self.root
        if depth == 0:
            return
        if state.seconds > 0 and (whole := state.solve_at_once(root, depth, width, math.inf)):
            self.sweep.offer(whole)
            return
        for levels, breadth in _passes(depth, width, len(state.variables(root)), callable(state.candidates)):
            best = self.sweep.best
            leaves = (best.preorder or ()).count(LEAF)
            if state.affordable(root, best.cost - state.tie / 2) < self.proved + 1:
                return  # a better tree would be deeper than those ruled out, and have too many leaves
            # Once only the size can improve, the exact passes prune far better than the narrow ones.
            if breadth in (width, _GREEDY) or state.affordable(root, best.cost - state.tie / 2) > leaves:
                self.one_pass(levels, breadth)
                self.proved = levels if breadth is None else self.proved
            if time.monotonic() > state.started + 1:
                log.info("Searching: the best tree so far costs %.6g", self.sweep.best.cost)


def _passes(depth: int, width: int | None, choices: int, ranked: bool) -> list[tuple[int, int | None]]:
    """List the depth and width of each pass, cheapest first."""

    def effort(levels: int, breadth: int | None) -> float:
        lowest = min(levels, 3)
        return lowest * math.log(2 * choices + 1) + (levels - lowest) * math.log(2 * (breadth or choices) + 1)

    passes: list[tuple[int, int | None]] = [(levels, None) for levels in range(2, depth) if width is None]
    if ranked and depth > 3:
        passes += [(depth, 2**power) for power in range(8) if 2 ** (power + 3) <= (width or choices)]
    return [(depth, _GREEDY), *sorted(passes, key=lambda each: effort(*each)), (depth, width)]


class _Stopped(Exception):
    """Time is up."""


@contextmanager
def _on_interrupt(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` at Ctrl-C before anything unwinds, since a pool waits for its threads as it does."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return

    def handler(number: int, frame: Any) -> None:
        try:
            previous(number, frame)
        except KeyboardInterrupt:
            notify()
            raise

    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


class _Search:
    """What all nodes share: the problem, the cache and the clock."""

    def __init__(
        self,
        objective: Objective,
        candidates: Candidates,
        root: Node,
        leaf_cost: float,
        deadline: float | None,
    ) -> None:
        self.objective, self.candidates = objective, candidates
        self.cache = Cache(_CACHE_ENTRIES)
        scale = objective.scale or abs(self._recall(objective.leaf, root, "leaf"))
        self.tie = TIE * ((scale if 0 < scale < math.inf else 1.0) + leaf_cost)
        self.price = leaf_cost + self.tie
        self.started = time.monotonic()
        left = math.inf if deadline is None else deadline - self.started
        self.ends = time.time() + left  # other machines share only the wall clock
        self.seconds = min(_LONGEST_CALL, left / 20)
        self.last_call = 0.0
        self.interrupted = False

    def interrupt(self) -> None:
        self.interrupted = True

    def _recall(self, function: Callable[[Node], Any], node: Node, name: str) -> Any:
        key = (self.objective.key(node), name)
        if (value := self.cache.get(key)) is None:
            self.cache.put(key, value := function(node))
        return value

    def leaf(self, node: Node) -> float:
        return float(self._recall(self.objective.leaf, node, "leaf")) + self.price

    def floor(self, node: Node) -> float:
        return float(self._recall(self.objective.floor, node, "floor"))

    def variables(self, node: Node) -> list[int]:
        listed = (
            self._recall(self.candidates, node, "splits") if callable(self.candidates) else self.candidates
        )
        fixed = dict(node.path)
        return [variable for variable in map(int, listed) if variable not in fixed]

    def affordable(self, node: Node, upper: float) -> float:
        """Give the depth of the deepest tree that might cost less than `upper`."""
        return (upper - self.floor(node)) / self.price - 1

    def lower(self, node: Node, depth: int) -> float:
        """Bound a node by what is known already."""
        known = self.cache.get((self.objective.key(node), depth, None))
        return known.cost if known else self.floor(node) + self.price

    def check(self, width: int | None) -> None:
        if self.interrupted or (width != _GREEDY and time.time() + self.last_call > self.ends):
            raise _Stopped

    def solve_at_once(self, node: Node, depth: int, width: int | None, upper: float) -> Solution | None:
        """Answer from the cache or the objective's solver, if either can."""
        self.check(width)
        name = self.objective.key(node)
        solution = self.cache.get((name, depth, width))
        if solution is None or (solution.preorder is None and solution.cost < upper):
            if width == _GREEDY:
                return None
            started, seconds = time.monotonic(), min(self.seconds, math.inf if node.path else _LONGEST_ROOT)
            if not (solution := self.objective.solve(node, depth, self.price, upper, seconds)):
                return None
            self.last_call = min(max(time.monotonic() - started, 0.9 * self.last_call), 4 * self.seconds)
            for each in {width, None}:
                self.cache.put((name, depth, each), solution)
        return solution if solution.cost < upper else Solution(solution.cost)

    def solve(self, node: Node, depth: int, width: int | None, upper: float) -> Solution:
        """Give the best subtree if it costs less than `upper`, and otherwise a lower bound."""
        if depth and (reach := self.affordable(node, upper)) < depth and width is None:
            depth = max(0, int(reach))
            solution = self.solve(node, depth, width, upper)
            deeper = max(upper, self.floor(node) + (depth + 2) * self.price)
            return solution if solution.preorder else Solution(min(solution.cost, deeper))
        if depth == 0:
            self.check(width)
            cost = self.leaf(node)
            return Solution(cost, (LEAF,) if cost < upper else None)
        if known := self.solve_at_once(node, depth, width, upper):
            return known
        shallower = self.solve(node, depth - 1 if width is None else 0, width, upper)
        solution = _Sweep(self, node, depth, width, shallower, upper).run(SERIAL)
        self.cache.put((self.objective.key(node), depth, width), solution)
        return solution


class _Sweep:
    """One node's trial of its candidates. Threads share it; a copy in another process only prunes less."""

    def __init__(
        self, state: _Search, node: Node, depth: int, width: int | None, start: Solution, upper: float
    ) -> None:
        self.state, self.node, self.depth, self.width, self.upper = state, node, depth, width, upper
        self.lower = start.cost
        self._offers = [(start, -1)] if start.preorder else []
        self._leader = (start, -1)

    @property
    def best(self) -> Solution:
        """The cheapest subtree offered and, among equals, the earliest candidate's."""
        best, rank = self._offers[0] if self._offers else self._leader
        for offer, position in self._offers[1:]:
            if offer.cost < best.cost + (0.5 if position < rank else -0.5) * self.state.tie:
                best, rank = offer, position
        self._leader = (best, rank)
        return best

    def offer(self, solution: Solution, position: int = 0) -> Solution:
        if solution.preorder:
            self._offers.append((solution, position))
        return self.best

    def limit(self, position: int) -> float:
        """Give the cost that the candidate at `position` has to get under."""
        best, rank = self._leader
        margin = (0.5 if position < rank else -0.5) * self.state.tie
        return min(self.upper, best.cost + margin) if best.preorder else self.upper

    def run(self, workers: Workers) -> Solution:
        state = self.state
        least = state.floor(self.node) + 2 * state.price
        if least >= self.limit(0) or not self.depth:
            return self.best if self.best.preorder else Solution(min(self.lower, least))
        self.variables = state.variables(self.node)[: 1 if self.width == _GREEDY else self.width]
        self.bounds = np.full((2, len(self.variables)), -math.inf)
        outcomes = workers.map(_attempt, range(len(self.variables)), self)
        for position, outcome in enumerate(outcomes):
            if outcome is not None:
                self.lower = min(self.lower, outcome.cost)
                if outcome.preorder:
                    self.offer(outcome, position)
        if None in outcomes:
            raise _Stopped
        return self.best if self.best.preorder else Solution(self.lower)

    def attempt(self, position: int) -> Solution:
        state, variable, upper = self.state, self.variables[position], self.limit(position)
        state.check(self.width)
        lows = self.bounds[:, position].tolist()
        if lows[0] + lows[1] >= upper:
            return Solution(lows[0] + lows[1])
        sides = self.node.split(variable, state.objective.bits)
        if self.width is None:
            lows = [
                max(low, state.lower(side, self.depth - 1)) for low, side in zip(lows, sides, strict=True)
            ]
        else:
            lows = [state.floor(side) + state.price for side in sides]
        order = (1, 0) if sides[1].size > sides[0].size else (0, 1)
        if self.width is None and self.depth > 3 and state.affordable(self.node, upper) < 2**self.depth:
            # Few leaves are affordable, so showing that one side needs several makes the other shallower.
            for on in order[::-1]:
                few = min(upper - lows[1 - on], state.floor(sides[on]) + 4 * state.price + state.tie / 2)
                if lows[on] < few:
                    lows[on] = state.solve(sides[on], self.depth - 1, None, few).cost
        parts: list[tuple[int, ...]] = [(), ()]
        for on in order:
            if lows[0] + lows[1] >= upper:
                return Solution(lows[0] + lows[1])
            solution = state.solve(sides[on], self.depth - 1, self.width, upper - lows[1 - on])
            lows[on] = solution.cost
            self._bound_others(sides[on], solution.cost)
            if solution.preorder is None:
                return Solution(max(upper, lows[0] + lows[1]))
            parts[on] = solution.preorder
        solution = Solution(lows[0] + lows[1], (variable, *parts[0], *parts[1]))
        self.offer(solution, position)
        return solution

    def _bound_others(self, side: Node, cost: float) -> None:
        """Bound each candidate's sides by `cost`, less the most that the rows they lack could account for."""
        objective = self.state.objective
        if self.width is None and objective.bits is not None and objective.row_cost < math.inf:
            on = np.bitwise_count(objective.bits.words[self.variables] & side.rows).sum(
                axis=1, dtype=np.int64
            )
            np.maximum(
                self.bounds, cost - objective.row_cost * np.array([on, side.size - on]), out=self.bounds
            )


def _attempt(position: int, sweep: _Sweep) -> Solution | None:
    try:
        return sweep.attempt(position)
    except _Stopped:
        return None
