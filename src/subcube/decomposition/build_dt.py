"""BuildDT (Figure 1) and its greedy variant: the tree that leaves the least influence in its leaves."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from subcube.decomposition.influence import Influences
from subcube.models.bits import BitMatrix
from subcube.models.splits import Splits
from subcube.search.driver import MAX_DEPTH, search
from subcube.search.objective import Node, Objective

MOST_NODES = 2**17
_MOST_LEAVES = 2**12


class TotalInfluence(Objective):
    """A leaf costs its share of the cube times its total influence: twice its total variation or more.

    Parameters
    ----------
    weighted : callable
        Gives each input's influence in a node, times the node's share of the cube.
    bits : BitMatrix or None
    tau, least : float
        A split needs this influence, and this weighted influence.
    most : int
        After this many nodes, `exhausted` is set and no more are split.
    deadline : float
        The same happens then.
    """

    scale = 1.0

    def __init__(
        self,
        weighted: Callable[[Node], NDArray[np.float64]],
        bits: BitMatrix | None,
        tau: float = 0.0,
        least: float = 0.0,
        most: int = MOST_NODES,
        deadline: float = np.inf,
    ) -> None:
        self.bits, self.tau, self.least, self.left = bits, tau, least, most
        self._weighted, self.deadline = weighted, deadline
        self._last: tuple[Node, NDArray[np.float64]] | None = None

    @property
    def exhausted(self) -> bool:
        """Whether the limit on nodes or time cut the search short."""
        return self.left < 0 or time.monotonic() > self.deadline

    def _of(self, node: Node) -> NDArray[np.float64]:
        if self._last is None or self._last[0] is not node:
            self._last = node, self._weighted(node)
            self.left -= 1
        return self._last[1]

    def leaf(self, node: Node) -> float:
        return float(self._of(node).sum())

    def floor(self, node: Node) -> float:
        return 0.0

    def candidates(self, node: Node) -> list[int]:
        """List the influential inputs, the most influential first."""
        weighted = self._of(node)
        count = np.count_nonzero(weighted > max(self.least, self.tau * 2.0 ** -len(node.path)))
        return [] if self.exhausted else np.argsort(-weighted, kind="stable")[:count].tolist()


def build_dt(
    influences: Influences, depth: int | None, eps: float, *, greedy: bool = False, deadline: float = np.inf
) -> tuple[Splits, bool]:
    """Find the tree of least influence among those that split only on influential inputs.

    Parameters
    ----------
    influences : Influences
    depth : int or None
        With None, the least depth at which the influence left is under `eps`.
    eps : float
        The total variation aimed at. Splits need an influence of ``eps / depth**2``.
    greedy : bool
        Try only the most influential input at each node. That is faster, but may need a deeper tree.
    deadline : float

    Returns
    -------
    splits : Splits
    finished : bool
        Whether the search ran to its end.
    """
    inputs = influences.bits.inputs
    deepest = min(inputs, MAX_DEPTH, inputs if depth is None else depth)
    objective = TotalInfluence(
        influences.weighted, influences.bits, least=eps / _MOST_LEAVES, deadline=deadline
    )
    best = None
    for levels in [deepest] if greedy or depth is not None else range(deepest + 1):
        objective.tau = eps / max(1, levels) ** 2
        width = 1 if greedy else None
        found = search(objective, objective.candidates, inputs, levels, width=width, deadline=deadline)
        best = found if best is None or found.cost < best.cost else best
        finished = found.optimal and not objective.exhausted
        if found.cost <= eps or not finished:
            break
    assert best is not None
    return best.splits, finished
