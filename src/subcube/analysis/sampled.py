"""Unbiased differences of a model that is cheap to evaluate, but has no closed form."""

import logging
from itertools import combinations, islice, product
from math import comb, prod
from typing import Any

import numpy as np

from subcube.analysis.contrasts import Contrasts
from subcube.analysis.indices import Index, Table
from subcube.analysis.response import Response
from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats
from subcube.models.bits import BitMatrix

log = logging.getLogger(__name__)

BATCHES = 32
"""Independent estimates of each value. Their scatter gives its standard error."""

_EVALUATIONS = 2**23
_MOST_SETS = 2**17
_SLAB = 2**21


def _draw(chances: Floats, uniforms: Floats) -> Any:
    return np.minimum(np.searchsorted(np.cumsum(chances), uniforms, side="right"), len(chances) - 1)


class Sampler:
    """Random backgrounds, shared by all the sets whose differences are taken on them."""

    def __init__(
        self,
        response: Response,
        contrasts: Contrasts,
        index: Index,
        order: int,
        samples: int | None,
        seed: int,
    ) -> None:
        self.response, self.contrasts, self.index, self.order = response, contrasts, index, order
        self.chosen = contrasts.players.of(response.used)
        each = [contrasts.each[player] for player in self.chosen]
        slots = sum(len(contrast.slots) for contrast in each)
        if sum(comb(slots, size) for size in range(order + 1)) > _MOST_SETS:
            raise SubcubeError(
                f"On the output's scale this model must be sampled, for over {_MOST_SETS:,} sets of inputs. "
                "Ask for the latent scale, which is exact, or for a lower order."
            )
        self.exact = index.law == "zero" and all(np.count_nonzero(c.slots, axis=1).max() <= 2 for c in each)
        if samples is None:
            cost = sum(comb(slots, size) * 2**size for size in range(order + 1))
            samples = 1 if self.exact else min(max(256, _EVALUATIONS // cost), 2**16)
        self.rows = 64 * -(-samples // 64)
        self.rng = np.random.default_rng(seed)

    def backgrounds(self, chances: Any) -> BitMatrix:
        """Draw rows in which each player is present with the row's chance."""

        def levels(player: int) -> Any:
            contrast, (coins, uniforms) = self.contrasts.each[player], self.rng.random((2, self.rows))
            return np.where(
                coins < chances, _draw(contrast.present, uniforms), _draw(contrast.absent, uniforms)
            )

        return self.contrasts.players.encode(self.chosen, map(levels, self.chosen), self.rows)

    def differences(self) -> list[Table]:
        """Estimate the differences of all sets of up to `order` slots: a column for each batch."""
        from scipy.special import betaincinv

        players, strata = self.contrasts.players, self.rows // BATCHES
        # A difference is the mean over its positive weights minus that over its negative ones.
        ends = {}
        for player in self.chosen:
            for slot, weights in enumerate(self.contrasts.each[player].slots, self.contrasts.starts[player]):
                if mass := np.abs(weights).sum() / 2:
                    sides = (np.maximum(sign * weights, 0) / mass for sign in (-1, 1))
                    levels = [_draw(side, self.rng.random(self.rows)) for side in sides]
                    ends[slot] = (player, mass, np.array([players.columns(player, x) for x in levels]))
        tables = []
        for size in range(self.order + 1):
            chances = self.index.rule(size, 0)[0]
            if shape := self.index.shape(size):
                even = (np.arange(strata) + self.rng.random((BATCHES, strata))).ravel() / strata
                chances = betaincinv(shape, shape, even)
            words = self.backgrounds(chances).words
            sets = [S for S in combinations(ends, size) if len({ends[slot][0] for slot in S}) == size]
            waiting, step = iter(sets), max(1, _SLAB // max(words.size << size, self.rows << size))
            parts = [np.empty((0, BATCHES))]
            while slab := list(islice(waiting, step)):
                log.info("Sampling sets of %d inputs: %d of %d", size, (len(parts) - 1) * step, len(sets))
                parts.append(self._differences(words, [[ends[slot] for slot in S] for S in slab]))
            tables.append((np.array(sets, np.int64).reshape(len(sets), size), np.vstack(parts)))
        return tables

    def _differences(self, words: Any, sets: list[list[Any]]) -> Floats:
        corners = np.array(list(product((0, 1), repeat=len(sets[0]))), np.int64)
        tiled = np.empty((len(words), len(sets), len(corners), words.shape[1]), np.uint64)
        tiled[:] = words[:, None, None]
        for number, ends in enumerate(sets):
            for sides, (player, _, columns) in zip(corners.T, ends, strict=True):
                tiled[self.contrasts.players.members[player], number] = columns[sides].swapaxes(0, 1)
        values = self.response.evaluate(BitMatrix(tiled.reshape(len(words), -1), 64 * tiled[0].size))
        means = values.reshape(len(sets), len(corners), BATCHES, -1).mean(axis=3)
        masses = np.array([prod(mass for _, mass, _ in ends) for ends in sets])
        return np.asarray(masses[:, None] * ((2.0 * corners - 1).prod(axis=1) @ means))
