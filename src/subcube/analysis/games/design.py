"""Which coalitions to ask about next: those that take most off the summed variance of the index."""

import numpy as np

from subcube.analysis.games.posterior import Posterior
from subcube.analysis.games.strata import among, stratified
from subcube.analysis.games.weights import Rows
from subcube.kernels.parity import Floats

_CANDIDATES = 1536
_DIRECTIONS = 64  # of more sets than this, the design looks at so many random combinations
_CAUTION = 0.5


def choose(posterior: Posterior, count: int, asked: Rows) -> Rows:
    """Pick up to `count` coalitions that are not among those `asked`."""
    surrogate, weights, pool, rng = posterior.surrogate, posterior.weights, posterior.pool, posterior.rng
    mix = (
        np.eye(weights.count)
        if weights.count <= _DIRECTIONS
        else rng.normal(size=(_DIRECTIONS, weights.count))
    )

    def mixed(rows: Rows, shares: Floats) -> Floats:
        total, first = np.zeros((len(mix), len(rows))), 0
        for block in weights.blocks(rows, shares):
            total += mix[:, first : first + len(block)] @ block
            first += len(block)
        return total

    rows, slopes = _candidates(posterior, max(_CANDIDATES, 2 * count), asked)
    if not len(rows):
        return rows
    whitened = surrogate.whiten(surrogate.covariance(rows, surrogate.rows))
    own = surrogate.heights(rows)[2] ** 2 + surrogate.jitter
    together = surrogate.covariance(rows, rows) - whitened @ whitened.T + np.diag(own)
    direct = mixed(rows, weights.own_shares(rows) * slopes)
    prior, explained = posterior.covariances(mixed(pool.rows, pool.shares * posterior.slopes), rows)
    # A bonus for a coalition's own weight guards against a process that is too sure of its neighbours.
    bonus = _CAUTION * (direct**2).sum(axis=0) * together.diagonal()
    gains = prior - explained @ whitened.T + direct * own
    return rows[_greedy(gains, together, bonus, own, min(count, len(rows)))]


def _candidates(posterior: Posterior, count: int, asked: Rows) -> tuple[Rows, Floats]:
    """Draw new rows in proportion to their weight and their roughness; give their slopes too."""
    weights, (rows, shares), slopes = posterior.weights, posterior.pool, posterior.slopes
    if not posterior.whole:
        rows, shares = stratified(weights, 3 * count + len(asked), posterior.rng)
        slopes = posterior.predict(rows)[1]
    roughness = np.hypot(*posterior.surrogate.heights(rows)[1:]) * (slopes + 0.1 * slopes.mean())
    appeal = np.maximum(weights.importance[rows.sum(axis=1)] * shares * roughness, 1e-200)
    order = np.argsort(posterior.rng.exponential(size=len(rows)) / appeal)[: count + len(asked)]
    picks = order[~among(rows[order], asked)][:count]
    return rows[picks], slopes[picks]


def _greedy(gains: Floats, together: Floats, bonus: Floats, least: Floats, count: int) -> list[int]:
    """Pick the pivots of a Cholesky factor of `together`. `gains` holds covariances with the targets."""
    variances, factor = together.diagonal().copy(), np.zeros((count, len(together)))
    picked: list[int] = []
    for turn in range(count):
        scores = np.einsum("ij,ij->j", gains, gains) / np.maximum(variances, least) + bonus
        scores[picked] = -np.inf
        picked.append(best := int(scores.argmax()))
        deviation, room = np.sqrt(max(variances[best], least[best])), np.sqrt(np.maximum(variances, 0))
        # Rounding must not explain more of a row than is left of it.
        factor[turn] = np.clip(
            (together[best] - factor[:turn, best] @ factor[:turn]) / deviation, -room, room
        )
        gains -= np.outer(gains[:, best] / deviation, factor[turn])
        variances -= factor[turn] ** 2
    return picked
