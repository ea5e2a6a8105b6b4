"""Simulated annealing, to improve an input that the solver had no time to prove."""

import numpy as np
from numpy.typing import NDArray

from subcube.analysis.players import Players
from subcube.analysis.response import Response
from subcube.analysis.validity import Validity
from subcube.models.bits import BitMatrix, pack

_CHAINS, _SWEEPS, _MOST_STEPS = 64, 100, 20_000


def anneal(
    row: NDArray[np.bool_], function: Response, sign: int, players: Players, validity: Validity
) -> NDArray[np.bool_]:
    """Give a valid row that is at least as good as `row`, by changing one player at a time."""
    rng, used = np.random.default_rng(0), players.of(function.used)
    words = BitMatrix.from_rows(np.tile(row, (_CHAINS, 1))).words
    scores = sign * function.evaluate(BitMatrix(words, _CHAINS))
    best, record, typical = row, scores[0], 0.0
    steps = min(_MOST_STEPS, _SWEEPS * len(used))
    for step, heat in enumerate(np.geomspace(0.4, 0.02, steps)):
        player, tried = used[step % len(used)], BitMatrix(words.copy(), _CHAINS)
        own = players.members[player]
        levels = rng.integers(players.counts[player], size=_CHAINS)
        tried.words[own] = players.columns(player, levels) if own[1:] else ~words[own]
        gains = sign * function.evaluate(tried) - scores
        typical += (np.abs(gains).mean() - typical) / min(step + 1, len(used))
        taken = (gains >= -heat * typical * rng.exponential(size=_CHAINS)) & validity.allows(tried)
        words[own] ^= (words[own] ^ tried.words[own]) & pack(taken)
        scores += taken * gains
        if scores.max() > record + 1e-9 * typical:
            best, record = BitMatrix(words, _CHAINS).to_rows()[scores.argmax()], scores.max()
    return best
