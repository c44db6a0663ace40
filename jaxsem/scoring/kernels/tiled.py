"""The kernel for real vocabularies."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ...core.arrays import ceil_div, integers_like
from ...core.batching import most_of_any_lane
from ..protocols import Ranking, least_that_ties
from .base import Asked, Job
from .groups import descending
from .stepwise import Prompts, Stepwise

CPU_TILE, ACCELERATOR_TILE = 512, 4096
CPU_CELLS = 2**21
TILES_FROM = 4096  # words


def _tile(job: Job) -> int:
    # Each tile looks up every answer, so many answers want wide tiles.
    widest = max(CPU_TILE if job.backend == "cpu" else ACCELERATOR_TILE, 16 * job.alternatives)
    return min(widest, job.words)


def _tiles(job: Job) -> int:
    return ceil_div(job.words, _tile(job))


class Findings(NamedTuple):
    """What a sweep over tiles finds, for each dimension and question.

    Attributes:
        most: the best merit in each tile.
        hope: the best merit that one of the words that earn credit would tie with.
    """

    most: Array
    hope: Array
    counts: Array


class Tiled(Stepwise):
    """Many words: thousands of questions meet them a tile at a time.

    The questions share their few words, so a tile's products stay in the cache, and no score is ever stored.
    One sweep finds each question's best merit. A second counts the words that tie with it, in the few tiles
    that hold any for a question that earns credit.
    """

    @staticmethod
    def supports(job: Job) -> bool:
        return job.words >= TILES_FROM

    @staticmethod
    def block(job: Job, questions: int) -> int:
        return job.block(questions, CPU_CELLS, max(_tile(job), len(job.dims) * _tiles(job) // 8))

    def _sweep(
        self, prompts: Prompts, sought: list[Array], tiles: Array, count: Array, best: Array, empty: Findings
    ) -> Findings:
        """Go through the first `count` of these tiles. The words that tie with `best` are counted."""
        tile = _tile(self.job)

        def add_tile(place: Array, findings: Findings) -> Findings:
            number = tiles[place]
            # The last tile ends with the vocabulary, so it starts with words that the one before holds.
            start = jnp.minimum(number * tile, self.job.words - tile)
            repeated = number * tile - start

            def visit(index: Array, ranking: Ranking, findings: Findings) -> Findings:
                (merit, lenient), level = ranking.merits(), best[index, :, None]
                is_new = jnp.arange(tile, dtype=jnp.int32)[None] >= repeated
                most, *counts = _most_and_count(merit, (lenient >= level) & is_new)
                hope = findings.hope[index]
                for words in (each - start for each in sought):
                    lenient = jnp.where(
                        (words >= repeated) & (words < tile), ranking.merits(words)[1], jnp.nan
                    )
                    counts.append((lenient >= level).sum(1, dtype=jnp.float32))
                    hope = jnp.maximum(hope, jnp.where(jnp.isnan(lenient), -jnp.inf, lenient).max(1))
                return Findings(
                    findings.most.at[number, index].set(most),
                    findings.hope.at[index].set(hope),
                    findings.counts.at[index].add(jnp.stack(counts)),
                )

            return self._each_dimension(prompts, start, tile, visit, findings)

        return lax.fori_loop(jnp.int32(0), count, add_tile, empty)

    def _counts(self, asked: Asked) -> Float[Array, "dim count question"]:
        prompts, sought, tiles = self._prompts(asked), self._sought(asked), _tiles(self.job)
        lowest = jnp.full((len(self.job.dims), len(asked.weight)), -jnp.inf, self.vectors.dtype)
        empty = Findings(jnp.broadcast_to(lowest, (tiles, *lowest.shape)), lowest, self._no_counts(asked))

        # Both sweeps are turns of one loop, so that they compile once and round alike.
        def sweep(_: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            is_needed, best, _ = state
            count = most_of_any_lane(is_needed.sum(dtype=jnp.int32))
            found = self._sweep(
                prompts, sought, descending(is_needed.astype(jnp.int32), 1), count, best, empty
            )
            best = found.most.max(0)
            least = least_that_ties(self.job.protocol, best, self.mean_norms[:, None])
            earns = (found.hope >= best) & (best > -jnp.inf) & (asked.weight > 0)[None]
            return (earns[None] & (found.most >= least[None])).any((1, 2)), best, found.counts

        return lax.fori_loop(0, 2, sweep, (jnp.ones(tiles, bool), lowest, empty.counts))[2]


def _most_and_count(values: Array, marks: Array) -> tuple[Array, Array]:
    """Each row's maximum and its number of marks, in one pass that XLA fuses with what makes them."""
    # An integer maximum vectorises, where a float one checks for NaN.
    bits = integers_like(values)
    info = np.iinfo(bits)

    def flipped(integers: Array) -> Array:
        """Floats order like their bits, once those of the negative ones are reversed."""
        return integers ^ (integers >> info.bits - 1 & info.max)

    most, count = lax.reduce(
        [flipped(lax.bitcast_convert_type(values, bits)), marks.astype(bits)],
        [bits.type(info.min), bits.type(0)],
        lambda x, y: [lax.max(x[0], y[0]), x[1] + y[1]],
        (1,),
    )
    return lax.bitcast_convert_type(flipped(most), values.dtype), count.astype(jnp.float32)


KERNEL = Tiled
