"""Seeded functions, each with the distribution of its inputs. Values are -1 and +1."""

from collections.abc import Callable
from typing import Any

import numpy as np

import subcube as sc
from benchmarks.families import random_tree
from benchmarks.query_tasks import decision_tree
from benchmarks.tasks import hashed

Function = Callable[[Any], Any]
Task = tuple[Function, Any]

_BINARY = [0, 1, 2, -1, -1, 2, -1, -1, 1, 2, -1, -1, 2, -1, -1]
_MASSES = (1, 2, 4, 8, 3, 6, 12, 24)


def _chain(masses: tuple[float, ...], inputs: int) -> Any:
    """Leaf j has its first input off at position j."""
    return sc.TreeDistribution([v for j in range(len(masses) - 1) for v in (j, -1)] + [-1], masses, inputs)


def _products(X: Any, members: Any) -> Any:
    """Multiply, for each row, the -1/+1 inputs at its own positions."""
    return np.take_along_axis(2.0 * X - 1, members, axis=1).prod(axis=1)


def _alternating(X: Any) -> Any:
    return np.sign((2.0 * X[:, :9] - 1) @ (-1.0) ** np.arange(9))


def skew(seed: int) -> Task:
    """A: one majority everywhere, under a skewed distribution."""
    weights = np.array([1, -1, 1, 1, 1, 1, 1, 1, -1])
    return lambda X: np.sign((2.0 * X[:, :9] - 1) @ weights), _chain((0.05, 0.05, 0.1, 0.8), 20)


def rule_per_leaf(seed: int) -> Task:
    """B: each leaf takes the majority of its own three products of pairs."""
    rng = np.random.default_rng([seed, 2])
    pairs = np.array([3 + rng.permutation(27)[:6] for _ in range(8)]).reshape(8, 3, 2)

    def function(X: Any) -> Any:
        own = pairs[X[:, :3] @ [4, 2, 1]]
        return np.sign(sum(_products(X, own[:, k]) for k in range(3)))

    return function, sc.TreeDistribution(_BINARY, _MASSES, 30)


def parity_per_leaf(seed: int) -> Task:
    """C: each leaf has its own parity of eight inputs."""
    rng = np.random.default_rng([seed, 3])
    members = np.array([5 + rng.permutation(25)[:8] for _ in range(6)])
    return lambda X: _products(X, members[X[:, :5].cumprod(axis=1).sum(axis=1)]), _chain(
        (0.04,) * 5 + (0.8,), 30
    )


def other_branches(seed: int) -> Task:
    """B's distribution, with a product of a pair that three other inputs select."""
    pairs = 6 + np.array([np.random.default_rng([seed, 4, k]).permutation(24)[:2] for k in range(8)])
    return lambda X: _products(X, pairs[X[:, 3:6] @ [4, 2, 1]]), sc.TreeDistribution(_BINARY, _MASSES, 30)


def biased_bits(seed: int) -> Task:
    """A majority of nine with alternating signs, under 20 independent inputs that are on 80% of the time."""
    return _alternating, sc.TreeDistribution([-1], [1], 20, chances=np.full((1, 20), 0.8))


def flipped_tree(seed: int, region: bool) -> tuple[Function, Any, Function]:
    """A depth-4 tree under a depth-3 distribution, with 10% of the mass flipped; and the tree itself.

    The flips fall at random, or on all the rows nearest to one point in 13 of the inputs.
    """
    clean, distribution = decision_tree(30, 4, seed), random_tree(30, 3, seed)
    rng = np.random.default_rng([seed, 5])
    inputs, centre, weights = rng.permutation(30)[:13], rng.random(13) < 0.5, rng.uniform(1, 2, 13)

    def place(X: Any) -> Any:
        return (X[:, inputs] != centre) @ weights if region else hashed(X, seed)[0]

    cut = np.quantile(place(distribution.sample(20_000, rng)), 0.1)
    return lambda X: np.where(place(X) < cut, -1, 1) * clean(X), distribution, clean


def mixed(distribution: Any, share: float, count: int, seed: Any) -> Any:
    """Draw rows of which a `share` come from independent inputs with biases of their own."""
    rng = np.random.default_rng(seed)
    biases = np.random.default_rng(0).choice([0.1, 0.9], distribution.inputs)
    other = rng.random((count, distribution.inputs)) < biases
    return np.where(rng.random((count, 1)) < share, other, distribution.sample(count, rng))


def dnf(inputs: int, terms: int, width: int, seed: int) -> Function:
    """An OR of ANDs of random literals."""
    rng = np.random.default_rng([seed, 6])
    members = np.array([rng.permutation(inputs)[:width] for _ in range(terms)])
    wanted = rng.random(members.shape) < 0.5
    return lambda X: 2.0 * (X[:, members] == wanted).all(axis=2).any(axis=1) - 1


def junta(inputs: int, size: int, kind: str, seed: int) -> tuple[Function, Any]:
    """A function of `size` random inputs, and those inputs."""
    rng, cells = np.random.default_rng([seed, 7]), np.arange(2**size)
    members, cells = rng.permutation(inputs)[:size], cells ^ rng.integers(2**size)
    table = {
        "random": rng.choice([-1.0, 1.0], 2**size),
        "numbers": rng.normal(size=2**size),
        "parity": (-1.0) ** np.bitwise_count(cells),
        "and": np.where(cells == 0, 1.0, -1.0),
        "one input, but for one cell": np.where((cells & 1) | (cells == 0), 1.0, -1.0),
    }[kind]
    return lambda X: table[X[:, members] @ (1 << np.arange(size))], members
