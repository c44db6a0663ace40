"""Compute the best prediction of the next word in a topic sequence, and its expected loss."""

import itertools
import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import gammaln

from ..core.arrays import Numbers, check_values, is_traced, matmul
from ..core.parsing import Several, listed, whole_from
from ..errors import require
from ..models.base import Model
from ..models.modes import digits, kronecker
from ..models.sequences import topic_form
from ..system.machine import device_memory, require_memory

# The loss sums over the ways to share a context among an attribute's levels. This bounds ways × levels.
MOST_CELLS = 2**23
LONGEST_CONTEXT = 10_000


def next_word(model: Model, words: Numbers) -> Float[Array, "place word"]:
    r"""Predict the next word after each place of a topic sequence, as well as any predictor can.

    Attributes are independent, and each follows from Bayes' rule on its hidden level. At q = 1, after words
    whose attribute k sums to S, the next word has +1 with the probability

    $$\tfrac12 \left(1 + c_k \tanh(S \, \mathrm{artanh}\, c_k)\right), \qquad c_k = \sqrt{s_k}$$

    Args:
        model: A model for which `draw_sequences` has the process "topic".
        words: The word indices of one sequence. For several, use `jax.vmap`.

    Returns:
        A row of probabilities for each place t, which is the law of word t + 1 given the words up to t.

    Examples:
        >>> import jaxsem
        >>> predicted = jaxsem.theory.next_word(jaxsem.BinaryModel([0.64]), [0, 0, 1])
        >>> [round(value, 3) for value in predicted[:, 0].tolist()]
        [0.82, 0.89, 0.82]
    """
    marginals, transitions = topic_form(model)
    indices = jnp.asarray(words) if is_traced(words) else np.asarray(words)
    require(
        indices.ndim == 1 and indices.size and indices.dtype.kind in "iu",
        f"words must be the word indices of one sequence; got {indices.dtype} of shape {indices.shape}.",
    )
    check_values("A word", indices, lambda i: (i >= 0) & (i < model.size), f"an index below {model.size:,}")
    require_memory(
        2 * len(indices) * model.size * marginals[0].dtype.itemsize,
        f"Predicting {model.size:,} words at {len(indices):,} places",
        "Give a shorter sequence.",
        device_memory(),
    )
    return _next_word(marginals, transitions, jnp.asarray(indices, jnp.int32))


@jax.jit
def _next_word(marginals: list[Array], transitions: list[Array], words: Array) -> Array:
    levels = digits(words, [len(marginal) for marginal in marginals]).T
    laws = []
    for marginal, transition, seen in zip(marginals, transitions, levels, strict=True):
        level_counts = jnp.cumsum(jnp.eye(len(marginal), dtype=jnp.int32)[seen], 0).astype(marginal.dtype)
        # A word makes its own level likelier as the hidden one by a fixed gain, and leaves the others alike.
        gains = jnp.log(transition.max(0) / transition.min(0))
        # Counting from the commonest level keeps the digits that decide in a long, even sequence.
        most = level_counts.max(1, keepdims=True)
        evidence = (level_counts - most) * gains[None] + most * (gains - gains[0])[None]
        hidden = jax.nn.softmax(jnp.log(marginal)[None] + evidence)
        laws.append(matmul(hidden, transition).T)
    return kronecker(laws).T


def next_word_loss(model: Model, contexts: Several[int]) -> Float[Array, " context"]:
    r"""Find the expected loss of `next_word` in nats, which no predictor of topic sequences can beat.

    With n words of context, it is a sum over the attributes of the conditional entropy

    $$H(\alpha_{n+1} \mid \alpha_1, \dots, \alpha_n)$$

    That is an exact average over how often each level occurs in the context. Row t of `next_word`, counted
    from 0, has t + 1 words of context.

    Args:
        model: A model for which `draw_sequences` has the process "topic".
        contexts: The lengths of context, from 0: a number, a list, or text such as "1..16".

    Returns:
        The loss for each length.

    Examples:
        >>> import jaxsem
        >>> model = jaxsem.BinaryModel([0.8, 0.65, 0.5, 0.35, 0.2])
        >>> [round(loss, 3) for loss in jaxsem.theory.next_word_loss(model, [0, 1, 16]).tolist()]
        [3.466, 2.655, 2.049]
    """
    marginals, transitions = topic_form(model)
    lengths = listed("contexts", contexts, whole_from(0, LONGEST_CONTEXT), distinct=False)
    ways = {levels: _ways(lengths, levels) for levels in set(map(len, marginals))}
    losses = [
        _expected_entropy(marginal, transition, *ways[len(marginal)], len(lengths))
        for marginal, transition in zip(marginals, transitions, strict=True)
    ]
    return jnp.stack(losses).sum(0)


def _ways(lengths: tuple[int, ...], levels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return every tally of the levels in contexts of these lengths, its log multiplicity and its context."""
    counts = [math.comb(length + levels - 1, length) for length in lengths]
    require(
        sum(counts) * levels <= MOST_CELLS,
        f"These contexts can be shared among {levels:,} levels in too many ways to sum over. Ask for fewer "
        "or shorter ones, or average the loss of next_word over drawn sequences.",
    )
    parts = []
    for length in lengths:
        # Each choice of places for the bars between the levels is one tally.
        bars = np.array(list(itertools.combinations(range(length + levels - 1), levels - 1)))
        parts.append(np.diff(bars, axis=1, prepend=-1, append=length + levels - 1) - 1)
    level_counts = np.vstack(parts)
    log_orders = gammaln(level_counts.sum(1) + 1) - gammaln(level_counts + 1).sum(1)
    return level_counts, log_orders, np.repeat(np.arange(len(lengths), dtype=np.int32), counts)


@partial(jax.jit, static_argnums=5)
def _expected_entropy(
    marginal: Array, transitions: Array, level_counts: Array, log_orders: Array, context: Array, contexts: int
) -> Array:
    log_joint = jnp.log(marginal)[None] + matmul(level_counts.astype(marginal.dtype), jnp.log(transitions).T)
    weights = jnp.exp(log_orders.astype(marginal.dtype) + jax.nn.logsumexp(log_joint, 1))
    predicted = matmul(jax.nn.softmax(log_joint), transitions)
    entropies = -(predicted * jnp.log(predicted)).sum(1)
    # The weights of a context sum to 1. Dividing by their sum cancels most of their round-off.
    totals = jax.ops.segment_sum(jnp.column_stack([weights * entropies, weights]), context, contexts)
    return totals[:, 0] / totals[:, 1]
