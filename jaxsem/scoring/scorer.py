"""Counts right answers at many dimensions in one pass, by giving blocks of questions to a kernel."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import (
    Numbers,
    at_least_float32,
    ceil_div,
    check_values,
    concrete,
    extent,
    floats,
    integers_like,
    matmul,
    pad_to,
    power_of_two,
    row_at,
    unvmap_max,
)
from ..core.choices import ProtocolName, RunLength
from ..core.derivatives import without_derivative
from ..core.parsing import Several
from ..core.types import Embedding, Questions, Scores
from ..errors import require
from ..system.progress import progress_bar
from .arguments import checked_arguments
from .every_dimension import EveryDimension
from .fused import Fused
from .kernels import Job, QuestionBlock, Space
from .one_by_one import OneByOne
from .smooth import smooth_scores
from .stepwise import Stepwise, Tiled

NO_DERIVATIVE = (
    "A count of right answers has no gradient. Give score or AnalogyTrial a temperature, such as "
    "temperature=0.05, which makes the accuracy smooth."
)
# A vector this many times as large as the questions' words does not count toward the tie tolerance.
OUTLIER = 2.0**8
# Past this factor, it is shortened so that its square cannot overflow. It keeps its direction, and stays far.
FARTHEST = 2.0**40
# Questions × words: for one step of a progress bar, and in a block that is small enough to `vmap` on a CPU.
PART_CELLS = 2**28
CPU_VMAP_CELLS = 2**13
Kernel: TypeAlias = type[OneByOne | EveryDimension | Fused | Stepwise]
Outcome = TypeVar("Outcome")
# The first that supports a job runs it.
KERNELS: dict[str, Kernel] = {
    "one_by_one": OneByOne,
    "every_dimension": EveryDimension,
    "fused": Fused,
    "tiled": Tiled,
    "stepwise": Stepwise,
}


class BlockedJob(NamedTuple):
    """Holds a job with its kernel and its size of block, all static.

    A block of questions holds at most `distinct` words in its prompts.
    """

    kernel: Kernel
    job: Job
    block: int
    distinct: int

    @property
    def part(self) -> int:
        """Return the number of questions for one step of a progress bar, which fill whole blocks."""
        return self.block * ceil_div(PART_CELLS, self.block * self.job.words)


def score(
    embedding: Embedding | Numbers,
    questions: Questions,
    dims: Several[int] | None = None,
    protocol: ProtocolName = "nearest",
    *,
    echoes: bool = False,
    temperature: Numbers | None = None,
) -> Scores:
    r"""Answer analogy questions with the first K coordinates of the vectors, for each K in `dims`.

    Under the protocol "nearest", the answer to "a is to b as c is to ?" is

    $$\underset{x}{\mathrm{argmin}}\; \lVert w_x - (w_b - w_a + w_c) \rVert$$

    If n words tie and the right one is among them, the question earns 1/n. It works under `jit` and `vmap`.

    Args:
        embedding: An `Embedding`, or an array of shape (words, dim).
        questions: The `Questions`, from a model's `questions()` or from `read_questions(…).encode(words)`.
        dims: A number, a list, or text such as "1..64" or "all". By default, just the full width.
        protocol: "nearest" lets every word be the answer. "cosadd" uses unit vectors and rules out a, b and
            c, as gensim does. "cosmul" is Levy and Goldberg's 3CosMul.
        echoes: Whether to count how often one of a question's own words is the nearest.
        temperature: Makes the scores smooth, so that they work under `grad`. A question then earns its
            answer's share of softmax(−distance² / temperature), with distances in units of the vectors' root
            mean square length. For "cosmul", the softmax is of its product. As the temperature falls to 0,
            the ordinary scores come back.

    Returns:
        The `Scores` by dimension and family. Their `accuracy` is over all families.

    Examples:
        >>> import jaxsem
        >>> model = jaxsem.BinaryModel([0.9, 0.6, 0.3])
        >>> jaxsem.score(model.spectrum().embedding(), model.questions(), dims="1..4").accuracy.tolist()
        [0.25, 0.5, 1.0, 1.0]
    """
    return score_on(
        jax.default_backend(), embedding, questions, dims, protocol, echoes, temperature=temperature
    )


def score_on(
    backend: str,
    embedding: Embedding | Numbers,
    questions: Questions,
    dims: Several[int] | None,
    protocol: ProtocolName,
    echoes: bool,
    *,
    run_length: RunLength = "long",
    progress: bool = False,
    temperature: Numbers | None = None,
    drops_tolerance: Array | bool = False,
) -> Scores:
    """Return what `score` does, with the kernels of a named backend.

    Args:
        progress: whether to show a bar if it takes long. Then it cannot be traced.
        drops_tolerance: whether only equal distances tie. It applies to the kernels of sweeps.
    """
    vectors, wanted, protocol, _ = checked_arguments(embedding, questions, dims, protocol)
    ordered, positions = np.unique(wanted, return_inverse=True)
    if temperature is not None:
        require(not echoes, "Smooth scores count no echoes. Drop echoes or temperature.")
        temperature = floats(temperature)
        require(temperature.ndim == 0, "temperature is one number.")
        check_values("temperature", temperature, lambda t: np.isfinite(t) & (t > 0), "above 0")
        return smooth_scores(protocol, vectors[:, : max(wanted)], questions, np.array(wanted), temperature)

    job = Job(
        tuple(ordered.tolist()),
        protocol,
        questions.answers.shape[1],
        bool(echoes),
        len(vectors),
        backend,
        run_length,
        may_drop_tolerance=drops_tolerance is not False,
    )
    kernel = next(kernel for kernel in KERNELS.values() if kernel.supports(job))
    scores = score_with(kernel, job, vectors, questions, progress, drops_tolerance)
    counts = scores.correct, scores.echoed
    if not np.array_equal(ordered, wanted):
        counts = jax.tree.map(lambda count: count[positions], counts)
    correct, echoed = jax.tree.map(lambda count: without_derivative(NO_DERIVATIVE, count, vectors), counts)
    return Scores(correct, scores.answered, scores.total, echoed)


def blocked_job(kernel: Kernel, job: Job, questions: Questions) -> BlockedJob:
    """Return the job with the size of block that the kernel wants for these questions."""
    block = kernel.block(job, len(questions.prompts))
    # Only these kernels use the number, and each value of it is compiled anew.
    distinct = min(job.words, _most_distinct(questions.prompts, block)) if issubclass(kernel, Stepwise) else 0
    return BlockedJob(kernel, job, block, distinct)


def score_with(
    kernel: Kernel,
    job: Job,
    vectors: Array,
    questions: Questions,
    progress: bool = False,
    drops_tolerance: Array | bool = False,
) -> Scores:
    """Return the scores at the job's dimensions, as this kernel counts them."""
    blocked = blocked_job(kernel, job, questions)
    vectors = lax.stop_gradient(vectors)
    if progress and blocked.part < len(questions.prompts):
        return _score_in_parts(blocked, vectors, questions)
    return _score(blocked, vectors, questions, drops_tolerance)


def _most_distinct(prompts: Array, block: int) -> int:
    """Return the most words that a block of prompts holds.

    Real questions reuse few, which saves most products.
    """
    known = concrete(prompts)
    if known is None:
        return 3 * block
    blocks = (known[start : start + block] for start in range(0, len(known), block))
    # One more for the padding's word 0.
    return 1 + max(len(np.unique(words)) for words in blocks)


def _upper_octile(lengths: Array) -> Array:
    """Return the largest power of two that more than an eighth of the non-zero lengths reach, or 0.

    A mean would follow one stray vector, or the many that are mere round-off where eigenvectors are local.
    Finding the exponent bit by bit costs less than sorting.
    """
    info = np.finfo(lengths.dtype)
    bits = integers_like(lengths)
    ordered = lax.bitcast_convert_type(lengths, bits)
    few = (lengths > 0).sum() >> 3

    def try_bit(place: Array, leading_bits: Array) -> Array:
        top_bit = bits.type(1 << (info.bits - 2))
        higher = leading_bits | (top_bit >> jnp.asarray(place, bits))
        return jnp.where((ordered >= higher).sum() > few, higher, leading_bits)

    exponent_bits = lax.fori_loop(0, info.nexp, try_bit, bits.type(0))
    return lax.bitcast_convert_type(exponent_bits, lengths.dtype)


def common_unit(lengths: Array, questions: Questions) -> Array:
    """Return the power of two in which "nearest" measures vectors with these largest coordinates."""
    prompt_lengths = jnp.where((questions.weight > 0)[:, None], lengths[questions.prompts], 0)
    common = _upper_octile(prompt_lengths)
    return power_of_two(jnp.where(common > 0, common, lengths.max()))


def _rescaled(protocol: ProtocolName, vectors: Array, questions: Questions) -> tuple[Array, Array]:
    """Return the vectors in units of the questions' words, and each one's share of the mean squared norm."""
    lengths = jnp.abs(vectors).max(1)
    if protocol != "nearest":  # A cosine does not depend on any length, so each word is its own unit.
        return vectors / power_of_two(lengths)[:, None], jnp.full_like(lengths, 1 / len(lengths))
    unit = common_unit(lengths, questions)
    is_typical = (lengths / unit <= OUTLIER).astype(lengths.dtype)
    return vectors / jnp.maximum(unit, lengths / FARTHEST)[:, None], is_typical / is_typical.sum()


@partial(jax.jit, static_argnums=0)
def prepared(job: Job, vectors: Array, questions: Questions) -> tuple[Space, QuestionBlock, Array]:
    """Return the vectors and questions as kernels take them, and whether the vectors are finite."""
    width = job.dims[-1]
    vectors, shares = _rescaled(job.protocol, at_least_float32(vectors[:, :width]), questions)
    sizes = matmul(jnp.ones(len(vectors), vectors.dtype), jnp.abs(vectors))
    is_scored = (questions.weight > 0) & (questions.answers >= 0).any(1)
    horizon = jnp.where(is_scored, jnp.int32(width), 0)
    own_words = jnp.hstack([questions.prompts, questions.excluded])
    weight = jnp.where(horizon > 0, questions.weight, 0)
    block = QuestionBlock(own_words, questions.answers, questions.family, weight, horizon)
    return Space(vectors, shares, extent(sizes > 0)), block, jnp.isfinite(sizes).all()


def in_blocks(block: QuestionBlock, size: int) -> QuestionBlock:
    """Return the questions along a new first axis of blocks. Questions of no weight fill up the last."""
    count = ceil_div(len(block.weight), size)
    padded = (pad_to(field, count * size) for field in block)
    return QuestionBlock(*(field.reshape(count, size, *field.shape[1:]) for field in padded))


def sequential_if_large(
    blocked: BlockedJob, work: Callable[[Space, QuestionBlock], Outcome]
) -> Callable[[Space, QuestionBlock], Outcome]:
    """Return `work`, in which under `vmap` the embeddings take turns if a block fills a core's cache."""
    if blocked.job.backend == "cpu" and blocked.block * blocked.job.words > CPU_VMAP_CELLS:
        return jax.custom_batching.sequential_vmap(work)
    return work


@partial(jax.jit, static_argnums=(0, 1))
def _outcomes(blocked: BlockedJob, families: int, space: Space, block: QuestionBlock) -> Array:
    kernel = blocked.kernel(blocked.job, space, len(block.weight), blocked.distinct)
    blocks = in_blocks(kernel.arranged(block), blocked.block)
    is_needed = (blocks.horizon > 0).any(1)
    totals = lax.fori_loop(
        jnp.int32(0),
        unvmap_max(extent(is_needed)),
        lambda index, totals: kernel.add_block(
            totals, QuestionBlock(*(row_at(field, index) for field in blocks))
        ),
        kernel.no_totals(families),
    )
    return kernel.outcomes(totals)


@jax.jit
def _as_scores(outcomes: Array, is_finite: Array, questions: Questions) -> Scores:
    correct, *echoed = jnp.where(is_finite, outcomes, jnp.nan)
    answered = jax.ops.segment_sum(questions.weight, questions.family, len(questions.total))
    return Scores(correct, answered, questions.total, *echoed)


@partial(jax.jit, static_argnums=0)
def _score(
    blocked: BlockedJob, vectors: Array, questions: Questions, drops_tolerance: Array | bool
) -> Scores:
    job = blocked.job
    space, block, is_finite = prepared(job, vectors, questions)
    if job.is_sweep:
        space = space._replace(shares=jnp.where(drops_tolerance, 0, space.shares))
    outcomes = sequential_if_large(blocked, partial(_outcomes, blocked, len(questions.total)))
    return _as_scores(outcomes(space, block), is_finite, questions)


def _score_in_parts(blocked: BlockedJob, vectors: Array, questions: Questions) -> Scores:
    space, block, is_finite = prepared(blocked.job, vectors, questions)
    outcomes: np.ndarray = np.zeros((), np.float32)

    def add_part(part: QuestionBlock) -> None:
        nonlocal outcomes
        outcomes = outcomes + np.asarray(_outcomes(blocked, len(questions.total), space, part))

    for_each_part("Scoring", block, blocked.part, add_part)
    return _as_scores(outcomes, is_finite, questions)


def for_each_part(label: str, block: QuestionBlock, size: int, work: Callable[[QuestionBlock], None]) -> None:
    """Call `work` on the questions in parts of one size, under a progress bar."""
    on_host = jax.device_get(block)
    starts = range(0, len(block.weight), size)
    with progress_bar(label, len(starts), True) as advance:
        for start in starts:
            work(jax.tree.map(partial(_padded_part, start, size), on_host))
            advance(1)


def _padded_part(start: int, count: int, field: np.ndarray) -> np.ndarray:
    """Return `count` rows from `start`, padded with zeros so that one program serves all parts."""
    rows = field[start : start + count]
    widths = [(0, 0)] * rows.ndim
    widths[0] = (0, count - len(rows))
    return np.pad(rows, widths)
