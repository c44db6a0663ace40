"""Analogy accuracy at many dimensions in one pass."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import Numbers, ceil_div, check_values, concrete, pad_to, power_of_two
from ..core.choices import PROTOCOLS, ProtocolName
from ..core.errors import one_of, require, require_type
from ..core.parsing import Several, listed, whole_from
from ..core.questions import Questions, Scores
from ..core.spectrum import Embedding, Spectrum
from .kernels import KERNELS
from .kernels.base import Job, Kernel

# A vector this many times as large as the questions' words does not count toward the tie tolerance.
OUTLIER = 2.0**8
# Past this factor, it is shortened so that its square cannot overflow. It keeps its direction, and stays far.
FARTHEST = 2.0**40


def score(
    embedding: Embedding | Numbers,
    questions: Questions,
    dims: Several[int] | None = None,
    protocol: ProtocolName = "nearest",
    *,
    echoes: bool = False,
) -> Scores:
    """Answer `questions` with the first K coordinates of the vectors, for each K in `dims`.

    A question earns 1/n when its answer is among n tied nearest words. Works under `jit` and `vmap`.

    Args:
        embedding: an `Embedding`, or an array of shape (words, dim).
        dims: a number, a list, or text such as "1..64" or "all". By default, just the full width.
        protocol: "nearest" (Euclidean, every word a candidate), "cosadd" (unit vectors, the question's
            words excluded, as in gensim) or "cosmul" (3CosMul).
        echoes: also count how often a question's own word is the nearest.
    """
    return score_on(jax.default_backend(), embedding, questions, dims, protocol, echoes)


def score_on(
    backend: str,
    embedding: Embedding | Numbers,
    questions: Questions,
    dims: Several[int] | None,
    protocol: ProtocolName,
    echoes: bool,
) -> Scores:
    """`score`, with block sizes for a named backend."""
    require(not isinstance(embedding, Spectrum), "Got a Spectrum. Score spectrum.embedding().")
    require(
        not hasattr(embedding, "words"), "Got WordVectors. Score their .embedding, or use jaxsem.evaluate."
    )
    require_type(questions, Questions, "Questions: model.questions(), or read_questions(…).encode(words).")
    vectors = (embedding if isinstance(embedding, Embedding) else Embedding(embedding)).vectors
    size, width = vectors.shape
    protocol = one_of("protocol", protocol, PROTOCOLS)
    dims = range(1, width + 1) if isinstance(dims, str) and dims.strip().lower() == "all" else dims
    wanted = listed("A dimension", width if dims is None else dims, whole_from(1, width), distinct=False)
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

    job = Job(tuple(ordered.tolist()), protocol, questions.answers.shape[1], bool(echoes))
    kernel = next(kernel for kernel in KERNELS.values() if kernel.supports(job))
    scores = score_with(kernel, job, backend, vectors, questions)
    if np.array_equal(ordered, wanted):
        return scores
    echoed = None if scores.echoed is None else scores.echoed[positions]
    return Scores(scores.correct[positions], scores.answered, scores.total, echoed)


def score_with(kernel: type[Kernel], job: Job, backend: str, vectors: Array, questions: Questions) -> Scores:
    size, count = len(vectors), len(questions.prompts)
    block = ceil_div(
        count, ceil_div(count, max(kernel.block_cells(backend) // max(size, job.alternatives), 16))
    )
    distinct = min(size, _most_distinct(questions.prompts, block)) if kernel.reuses_words else 0
    return _score(vectors, questions, kernel, job, block, distinct)


def _most_distinct(prompts: Array, block: int) -> int:
    """The most words that a block of prompts holds. Real questions reuse few, which saves most products."""
    known = concrete(prompts)
    if known is None:
        return 3 * block
    # One more for the padding's word 0.
    return 1 + max(len(np.unique(known[start : start + block])) for start in range(0, len(known), block))


def _large_but_common(lengths: Array) -> Array:
    """The largest power of two that more than an eighth of the non-zero lengths reach, or 0.

    A mean would follow one stray vector, or the many that are mere round-off where eigenvectors are local.
    Finding the exponent bit by bit costs less than sorting.
    """
    info, bits = np.finfo(lengths.dtype), np.dtype(f"int{8 * lengths.dtype.itemsize}")
    ordered, few = lax.bitcast_convert_type(lengths, bits), (lengths > 0).sum() // 8

    def try_bit(place: Array, found: Array) -> Array:
        higher = found | (bits.type(1 << info.bits - 2) >> jnp.asarray(place, bits))
        return jnp.where((ordered >= higher).sum() > few, higher, found)

    return lax.bitcast_convert_type(lax.fori_loop(0, info.nexp, try_bit, bits.type(0)), lengths.dtype)


def _rescaled(vectors: Array, questions: Questions) -> tuple[Array, Array]:
    """The vectors in units of the questions' words, and each one's share of the mean squared norm."""
    lengths = jnp.abs(vectors).max(1)
    asked = jnp.where((questions.weight > 0)[:, None], lengths[questions.prompts], 0)
    common = _large_but_common(asked)
    unit = power_of_two(jnp.where(common > 0, common, lengths.max()))
    is_typical = (lengths / unit <= OUTLIER).astype(lengths.dtype)
    return vectors / jnp.maximum(unit, lengths / FARTHEST)[:, None], is_typical / is_typical.sum()


@partial(jax.jit, static_argnums=(2, 3, 4, 5))
def _score(
    vectors: Array, questions: Questions, kind: type[Kernel], job: Job, block: int, distinct: int
) -> Scores:
    dims = job.dims
    vectors = vectors[:, : dims[-1]].astype(jnp.promote_types(vectors.dtype, jnp.float32))
    kernel = kind(job, *_rescaled(vectors, questions), _extent((vectors != 0).any(0)), distinct)
    blocks = ceil_div(len(questions.prompts), block)
    # A horizon of 0 marks a question that can earn nothing.
    horizon = jnp.where((questions.weight > 0) & (questions.answers >= 0).any(1), jnp.int32(dims[-1]), 0)
    own_words = jnp.hstack([questions.prompts, questions.excluded])
    fields = own_words, questions.answers, questions.family, questions.weight * (horizon > 0)
    if blocks > 1 and (reach := kernel.horizons(questions.prompts, questions.answers)) is not None:
        # Questions that are lost at about the same dimension share a block, which can then stop there.
        horizon = jnp.minimum(horizon, reach)
        order = jnp.argsort(-horizon)
        horizon, fields = jax.tree.map(
            lambda field: jnp.take(field, order, 0, mode="clip"), (horizon, fields)
        )
    horizon, own_words, answers, family, weight = (
        pad_to(field, blocks * block).reshape(blocks, block, *field.shape[1:]) for field in (horizon, *fields)
    )
    horizon, families = horizon.max(1), len(questions.total)

    def add_block(index: Array, totals: Array) -> Array:
        outcomes = kernel(own_words[index], answers[index], horizon[index]) * weight[index, :, None, None]
        return totals + jax.ops.segment_sum(outcomes, family[index], families)

    empty = jnp.zeros((families, *kernel.outcome_shape), jnp.float32)
    totals = lax.fori_loop(0, _extent(horizon > 0), add_block, empty)[:, kernel.rows()]
    totals = jnp.where(jnp.isfinite(vectors).all(), totals, jnp.nan)
    answered = jax.ops.segment_sum(questions.weight, questions.family, families)
    return Scores(totals[..., 0].T, answered, questions.total, totals[..., 1].T if job.echoes else None)


def _extent(mask: Array) -> Array:
    """The length of `mask` up to its last True."""
    return jnp.where(mask, jnp.arange(1, len(mask) + 1, dtype=jnp.int32), 0).max()
