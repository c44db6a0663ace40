"""Analogy accuracy at many dimensions in one pass."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..core.arrays import ceil_div, check_values, concrete, pad_to
from ..core.errors import one_of, require, whole
from ..core.questions import Questions, Scores
from ..core.spectrum import Embedding
from .kernels import GROUP, EveryDimension, Stepwise
from .protocols import PROTOCOLS

# Question × word cells in a block: a CPU wants them in its cache, an accelerator wants enough to fill it.
CPU_CELLS = 2**15
CPU_STEPWISE_CELLS = 2**21
ACCELERATOR_CELLS = 2**24


def score(
    embedding: Embedding | Any,
    questions: Questions,
    dims: Iterable[int] | int | None = None,
    protocol: str = "nearest",
    *,
    echoes: bool = False,
) -> Scores:
    """Answer `questions` with the first K coordinates of the vectors, for each K in `dims`.

    A question earns 1/n when its answer is among n tied nearest words. Works under `jit` and `vmap`.

    Args:
        embedding: an `Embedding`, or an array of shape (words, dim).
        dims: by default, just the full width.
        protocol: "nearest" (Euclidean, every word a candidate), "cosadd" (unit vectors, the question's
            words excluded, as in gensim) or "cosmul" (3CosMul).
        echoes: also count how often a question's own word is the nearest.
    """
    return score_on(jax.default_backend(), embedding, questions, dims, protocol, echoes)


def score_on(
    backend: str, embedding: Any, questions: Questions, dims: Any, protocol: str, echoes: bool
) -> Scores:
    """`score`, with block sizes for a named backend."""
    vectors = (embedding if isinstance(embedding, Embedding) else Embedding(embedding)).vectors
    size, width = vectors.shape
    protocol = one_of("protocol", protocol, PROTOCOLS)
    listed = dims if isinstance(dims, Iterable) else [width if dims is None else dims]
    wanted = [whole("A dimension", dim, 1, width) for dim in listed]
    require(wanted, "Give at least one dimension.")
    ordered, positions = np.unique(wanted, return_inverse=True)
    check_values("Every coordinate", vectors, np.isfinite, "finite")
    check_values("A prompt", questions.prompts, lambda i: (i >= 0) & (i < size), f"a word index below {size}")
    check_values(
        "An answer", questions.answers, lambda i: (i >= -1) & (i < size), f"a word index below {size}"
    )
    families = len(questions.total)
    check_values(
        "A family", questions.family, lambda i: (i >= 0) & (i < families), f"from 0 to {families - 1}"
    )

    hot = protocol == "nearest" and questions.answers.shape[1] == 1 and not echoes
    hot = hot and ordered[-1] <= GROUP * (len(ordered) + 3)
    cells = ACCELERATOR_CELLS if backend != "cpu" else CPU_CELLS if hot else CPU_STEPWISE_CELLS
    count = len(questions.prompts)
    block = ceil_div(count, ceil_div(count, max(cells // size, 16)))
    distinct = None if hot else min(size, _most_distinct(questions.prompts, block))
    scores = _score(vectors, questions, tuple(ordered.tolist()), protocol, block, distinct, echoes)
    if np.array_equal(ordered, wanted):
        return scores
    echoed = None if scores.echoed is None else scores.echoed[positions]
    return Scores(scores.correct[positions], scores.answered, scores.total, echoed)


def _most_distinct(prompts: Any, block: int) -> int:
    """The most words that a block of prompts holds. Real questions reuse few, which saves most products."""
    known = concrete(prompts)
    if known is None:
        return 3 * block
    # One more for the padding's word 0.
    return 1 + max(len(np.unique(known[start : start + block])) for start in range(0, len(known), block))


@partial(jax.jit, static_argnums=(2, 3, 4, 5, 6))
def _score(
    vectors: Any,
    questions: Questions,
    dims: tuple[int, ...],
    protocol: str,
    block: int,
    distinct: int | None,
    echoes: bool,
) -> Scores:
    vectors = vectors[:, : dims[-1]].astype(jnp.promote_types(vectors.dtype, jnp.float32))
    live = _extent((vectors != 0).any(0))
    kernel = (
        EveryDimension(vectors, live, dims)
        if distinct is None
        else Stepwise(vectors, live, dims, protocol, distinct, echoes)
    )
    blocks = ceil_div(len(questions.prompts), block)
    # A horizon of 0 marks a question that can earn nothing.
    horizon = jnp.where((questions.weight > 0) & (questions.answers >= 0).any(1), jnp.int32(dims[-1]), 0)
    own = jnp.hstack([questions.prompts, questions.excluded])
    fields = own, questions.answers, questions.family, questions.weight * (horizon > 0)
    if isinstance(kernel, EveryDimension) and blocks > 1 and dims[-1] > 4 * GROUP:
        # Questions that are lost at about the same dimension share a block, which can then stop there.
        horizon = jnp.minimum(horizon, kernel.horizons(questions.prompts, questions.answers))
        order = jnp.argsort(-horizon)
        horizon, fields = jax.tree.map(
            lambda field: jnp.take(field, order, 0, mode="clip"), (horizon, fields)
        )
    horizon, own, answers, family, weight = (
        pad_to(field, blocks * block).reshape(blocks, block, *field.shape[1:]) for field in (horizon, *fields)
    )
    horizon, families = horizon.max(1), len(questions.total)

    def add_block(index: Any, totals: Any) -> Any:
        outcomes = kernel(own[index], answers[index], horizon[index]) * weight[index, :, None, None]
        return totals + jax.ops.segment_sum(outcomes, family[index], families)

    empty = jnp.zeros((families, *kernel.outcome_shape), jnp.float32)
    totals = lax.fori_loop(0, _extent(horizon > 0), add_block, empty)[:, kernel.rows()]
    totals = jnp.where(jnp.isfinite(vectors).all(), totals, jnp.nan)
    answered = jax.ops.segment_sum(questions.weight, questions.family, families)
    return Scores(totals[..., 0].T, answered, questions.total, totals[..., 1].T if echoes else None)


def _extent(mask: Any) -> Any:
    """The length of `mask` up to its last True."""
    return jnp.where(mask, jnp.arange(1, len(mask) + 1, dtype=jnp.int32), 0).max()
