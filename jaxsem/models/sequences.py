"""Draw sequences of words whose pairs have a model's co-occurrences. The theory page defines them."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal, get_args

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core.parsing import one_of, whole
from ..errors import JaxsemError, require, require_type
from .base import Model, shortcut
from .modes import place_values

Process = Literal["topic", "chain"]
# For each attribute, the probability of each level in its columns, given the level in its rows.
Transitions = Sequence[Float[Array, "level level"]]
# A chain of any model weighs about so many candidates at a time.
CANDIDATES_AT_ONCE = 2**22
# Random numbers are most of the cost, so attributes with at most so many levels together share one.
GROUP_LEVELS = 16
MOST_WORDS = 2**31 - 1


def has_independent_attributes(model: Model) -> bool:
    """Return whether P(i,j) is known to be a product over the attributes, so that draws need no table."""
    marginals = shortcut(model, Model._attribute_marginals)
    return marginals is not None and shortcut(model, Model.factors) is not None


def topic_form(model: Model) -> tuple[Sequence[Float[Array, " level"]], Transitions]:
    """Return each attribute's marginal, and the law of a word's level given that of the hidden word."""
    require_type(model, Model, "a model, such as a BinaryModel.")
    marginals = shortcut(model, Model._attribute_marginals)
    copies = shortcut(model, Model._copy_probabilities)
    if marginals is None or copies is None:
        raise JaxsemError(
            f"This {type(model).__name__} has no topic process, which needs independent binary or "
            "categorical attributes, and no other weights for its words. The process chain suits any model."
        )
    transitions = [
        copy * jnp.eye(len(marginal), dtype=marginal.dtype) + (1 - copy) * marginal[None]
        for marginal, copy in zip(marginals, copies, strict=True)
    ]
    return list(marginals), transitions


def draw_sequences(
    key: Array, model: Model, count: int, length: int, process: Process = "topic"
) -> Int[Array, "count length"]:
    r"""Draw sequences of words whose pairs have the model's P(i,j).

    Under "topic", each sequence has a hidden word z from P(i). Each attribute of each of its words copies
    that of z with the probability

    $$c_k = \sqrt{q_k s_k}$$

    and is otherwise drawn afresh. Any two places then have P(i,j), however far apart they are, and
    `theory.next_word` gives the best prediction. It exists for the binary model, and for models of binary and
    categorical factors.

    Under "chain", each word is drawn from P(j | i), given the last. Only neighbours then have P(i,j). It
    exists for any model.

    It works under `jit` and `vmap`. In the binary and ternary models and in models of factors, a word costs
    at most one random number for each attribute. In any other, it costs one for each word of the vocabulary.

    Args:
        key: The random key.
        model: The model.
        count: How many sequences to draw.
        length: The number of words in each.
        process: "topic" or "chain".

    Returns:
        The indices of the words, with a row for each sequence.

    Examples:
        >>> import jax, jaxsem
        >>> model = jaxsem.BinaryModel([0.9, 0.6, 0.3])
        >>> jaxsem.draw_sequences(jax.random.key(0), model, count=4, length=16).shape
        (4, 16)
    """
    require_type(model, Model, "a model, such as a BinaryModel.")
    count = whole("count", count)
    length = whole("length", length)
    require(count * length <= MOST_WORDS, f"One call draws at most {MOST_WORDS:,} words. Lower count.")
    if one_of("process", process, get_args(Process)) == "topic":
        return _topics(key, model, count, length)
    return _chains(key, model, count, length)


def _grouped(laws: Sequence[Array]) -> list[Array]:
    """Join the laws of neighbouring attributes into those of groups with up to `GROUP_LEVELS` levels."""
    groups = [laws[0]]
    for law in laws[1:]:
        if len(groups[-1]) * len(law) <= GROUP_LEVELS:
            groups[-1] = jnp.kron(groups[-1], law)
        else:
            groups.append(law)
    return groups


def _lower_edges(laws: Sequence[Array]) -> Float[Array, "attribute given level"]:
    """Return where each level's share of [0, 1) starts, padded with infinity to a power of two of levels."""
    rows = max(len(law) for law in laws)
    width = 1 << (max(law.shape[1] for law in laws) - 1).bit_length()
    padded = jnp.stack([jnp.pad(law, ((0, rows - len(law)), (0, width - law.shape[1]))) for law in laws])
    is_level = np.arange(width) < np.array([law.shape[1] for law in laws])[:, None, None]
    return jnp.where(is_level, jnp.cumsum(padded, 2) - padded, jnp.inf)


def _levels(edges: Array, given: Array, shares: Array) -> Array:
    """Return the levels into which uniform `shares` fall. Attributes are on the first axis."""
    attribute = jnp.arange(len(edges), dtype=jnp.int32).reshape(-1, *[1] * (shares.ndim - 1))
    if edges.shape[2] <= GROUP_LEVELS:
        # A few comparisons in vector registers cost less than the scattered reads of a bisection.
        return (shares[..., None] >= edges[attribute, given][..., 1:]).sum(-1, dtype=jnp.int32)
    levels = jnp.zeros((1,) * shares.ndim, jnp.int32)
    step = edges.shape[2] // 2
    while step:
        higher = levels + step
        levels = jnp.where(shares >= edges[attribute, given, higher], higher, levels)
        step //= 2
    return levels


def _first_levels(marginals: Sequence[Array], shares: Array) -> Array:
    edges = _lower_edges([marginal[None] for marginal in marginals])
    return _levels(edges, jnp.zeros(shares.shape, jnp.int32), shares)


def _as_words(levels: Array, marginals: Sequence[Array]) -> Array:
    places = place_values([len(marginal) for marginal in marginals])
    # On a CPU, XLA fuses these additions with the draws, and a sum over the axis runs slower.
    return reduce(jnp.add, [level * place for level, place in zip(levels, places.tolist(), strict=True)])


@eqx.filter_jit
def _topics(key: Array, model: Model, count: int, length: int) -> Array:
    marginals, transitions = map(_grouped, topic_form(model))
    shares = jax.random.uniform(key, (len(marginals), count, 1 + length), marginals[0].dtype)
    hidden = _first_levels(marginals, shares[:, :, :1])
    return _as_words(_levels(_lower_edges(transitions), hidden, shares[:, :, 1:]), marginals)


@eqx.filter_jit
def _chains(key: Array, model: Model, count: int, length: int) -> Array:
    known = shortcut(model, Model._attribute_marginals)
    factors = shortcut(model, Model.factors)
    if known is None or factors is None:
        return _chains_of_any_model(key, model, count, length)

    # Independent attributes each follow a chain of their own.
    marginals = list(known)
    edges = _lower_edges(
        [factor * marginal[None] for factor, marginal in zip(factors, marginals, strict=True)]
    )
    shares = jax.random.uniform(key, (length, len(marginals), count), marginals[0].dtype)

    def step(last: Array, shares: Array) -> tuple[Array, Array]:
        levels = _levels(edges, last, shares)
        return levels, levels

    first = _first_levels(marginals, shares[0])
    _, later = jax.lax.scan(step, first, shares[1:])
    return _as_words(jnp.concatenate([first[None], later]).transpose(1, 2, 0), marginals)


def _chains_of_any_model(key: Array, model: Model, count: int, length: int) -> Array:
    log_weights = model.log_weights()
    log_marginals = jnp.log(model.marginals)

    def step(last: Array, key: Array) -> tuple[Array, Array]:
        log_ratio = model.log_ratio(last[None])[0]
        word = jax.random.categorical(key, log_ratio + log_weights.astype(log_ratio.dtype)).astype(jnp.int32)
        return word, word

    def chain(keys: Array) -> Array:
        first = jax.random.categorical(keys[0], log_marginals).astype(jnp.int32)
        _, later = jax.lax.scan(step, first, keys[1:])
        return jnp.concatenate([first[None], later])

    at_once = int(np.clip(CANDIDATES_AT_ONCE // model.size, 1, count))
    return jax.lax.map(chain, jax.random.split(key, (count, length)), batch_size=at_once)
