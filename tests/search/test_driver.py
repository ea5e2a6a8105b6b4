import math
import signal
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subcube.search import driver
from subcube.search.driver import search
from subcube.search.objective import Objective
from subcube.workers import Workers
from tests import naive


class Arbitrary(Objective):
    """Small whole costs with no structure, so that ties are common; some leaves are forbidden."""

    def __init__(self, seed, bounded=False):
        self.seed, self.bounded = seed, bounded

    def cost(self, path):
        drawn = hash((self.seed, *sorted(path))) % 1009
        return math.inf if path and drawn % 11 == 0 else float(drawn % (1 + (24 >> len(path))))

    def leaf(self, node):
        return self.cost(node.path)

    def floor(self, node):
        return 0.0 if self.bounded else -math.inf


@given(st.integers(0, 999), st.integers(0, 4), st.sampled_from([0, 0.5, 2]), st.booleans(), st.booleans())
def test_any_objective_matches_brute_force(seed, depth, leaf_cost, bounded, ranked):
    objective = Arbitrary(seed, bounded)
    found = search(objective, (lambda node: range(5)) if ranked else range(5), 5, depth, leaf_cost=leaf_cost)
    cost, size = naive.best_tree(objective.cost, 5, depth, leaf_cost)
    assert (found.cost, found.splits.size) == (pytest.approx(cost, abs=1e-9), size)
    assert sum(map(objective.cost, found.splits.paths)) + leaf_cost * size == cost
    assert found.optimal and found.lower_bound == found.cost


def test_workers_and_a_tiny_cache_change_nothing(monkeypatch):
    def trees(**options):
        return [search(Arbitrary(seed, True), range(6), 6, 4, **options).splits for seed in range(8)]

    expected = trees()
    assert trees(workers=Workers(3)) == expected
    monkeypatch.setattr(driver, "_CACHE_ENTRIES", 8)
    assert trees() == expected


def test_each_node_is_asked_once():
    asked = []

    class Counted(Arbitrary):
        def leaf(self, node):
            asked.append(node.path)
            return super().leaf(node)

    search(Counted(0), range(5), 5, 3)
    assert len(asked) == len(set(asked)) > 50


def test_width_one_follows_the_first_candidate():
    class Deeper(Objective):
        def leaf(self, node):
            return 4.0 ** -len(node.path)

    assert search(Deeper(), lambda node: [3, 1, 0], 4, 2, width=1).splits.preorder == (
        3,
        1,
        -1,
        -1,
        1,
        -1,
        -1,
    )


def test_a_past_deadline_gives_the_greedy_tree():
    found = search(Arbitrary(1, True), range(9), 9, 5, deadline=time.monotonic())
    assert found.splits == search(Arbitrary(1, True), range(9), 9, 5, width=1).splits
    assert not found.optimal and found.lower_bound == 0 < found.cost


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_keeps_the_best_tree(threads):
    class Interrupted(Arbitrary):
        calls = 0

        def leaf(self, node):
            self.calls += 1
            if self.calls == 500:
                signal.raise_signal(signal.SIGINT)
            return super().leaf(node)

    found = search(Interrupted(1), range(30), 30, 8, workers=Workers(threads), catch_interrupt=True)
    assert found.interrupted and not found.optimal
    assert found.cost <= search(Arbitrary(1), range(30), 30, 8, width=1).cost
    with pytest.raises(KeyboardInterrupt):
        search(Interrupted(1), range(30), 30, 8, workers=Workers(threads))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
