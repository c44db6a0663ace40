"""Index arithmetic on the grid of words, and the analogy questions on it.

A word's index, written in base `levels`, has one digit an attribute: 0 for +1 and 1 for −1.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..core.questions import Questions


def place_values(levels: int, attributes: int) -> np.ndarray:
    return (levels ** np.arange(attributes - 1, -1, -1)).astype(np.int32)


def digits(words: Array, levels: int, attributes: int) -> Array:
    return words[..., None] // place_values(levels, attributes) % levels


def question_count(levels: int, attributes: int) -> int:
    return math.comb(attributes, 2) * levels ** (attributes - 2)


def _steps(levels: int, attributes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each family, by how much its two attributes move a word's index."""
    first, second = np.triu_indices(attributes, 1)
    places = place_values(levels, attributes)
    return places[first], places[second]


def _corners(answer: ArrayLike, first: ArrayLike, second: ArrayLike) -> Array:
    """base, +k, +l and the answer +k+l, along a last axis."""
    answer = jnp.asarray(answer)
    return jnp.stack(
        jnp.broadcast_arrays(answer + first + second, answer + second, answer + first, answer), -1
    )


def _numbered(numbers: Array, levels: int, attributes: int) -> tuple[Array, Array]:
    """The corners and families of questions, numbered family by family."""
    family, rest = jnp.divmod(numbers, levels ** (attributes - 2))
    first, second = (jnp.asarray(step)[family] for step in _steps(levels, attributes))
    for step in (second, first):  # insert a zero digit at each of the family's two places
        rest = rest // step * step * levels + rest % step
    return _corners(rest, first, second), family


def _stratified(key: Array, population: Array | int, count: int) -> Array:
    """`count` distinct numbers below `population`, each equally likely, in O(count).

    One comes from each of `count` equal ranges. A random rotation evens out the ranges' remainders.
    """
    within, rotation = jax.random.split(key)
    width, remainder = population // count, population % count
    stratum = jnp.arange(count, dtype=jnp.int32)
    numbers = stratum * width + jnp.minimum(stratum, remainder)
    numbers += jax.random.randint(within, (count,), 0, width + (stratum < remainder), jnp.int32)
    return (numbers + jax.random.randint(rotation, (), 0, population, jnp.int32)) % jnp.maximum(population, 1)


def _among(
    words: Array, levels: int, attributes: int, count: int, key: Array | None
) -> tuple[Array, Array, Array]:
    """Up to `count` questions whose four words are all in `words`: corners, families and a mask."""
    size = len(words)
    position = jnp.full(levels**attributes, -1, jnp.int32).at[words].set(jnp.arange(size, dtype=jnp.int32))
    first, second = (jnp.asarray(step) for step in _steps(levels, attributes))

    def lookup(answer: Array, family: Array) -> Array:
        return position.at[_corners(answer, first[family], second[family])].get(mode="fill", fill_value=-1)

    def askable(family: Array) -> Array:
        is_answer = (words // first[family] % levels == 0) & (words // second[family] % levels == 0)
        return is_answer & (lookup(words, family) >= 0).all(-1)

    # Trying each kept word as an answer costs less than listing the whole grid's questions.
    running = jnp.cumsum(jax.lax.map(askable, jnp.arange(len(first))).ravel(), dtype=jnp.int32)
    found = running[-1]
    slots = jnp.arange(count, dtype=jnp.int32)
    chosen = slots if key is None else jnp.where(found > count, _stratified(key, found, count), slots)
    family, answer = jnp.divmod(jnp.minimum(jnp.searchsorted(running, chosen + 1), running.size - 1), size)
    return jnp.maximum(lookup(words[answer], family), 0), family, slots < found


def _capacity(levels: int, attributes: int, kept: int, sample: int | None) -> int:
    """The number of rows, padding included, that `questions` returns."""
    # Each question has four corners, and in one family no word serves two questions.
    most = min(question_count(levels, attributes), max(1, kept // 4) * math.comb(attributes, 2))
    return min(most, sample or most)


def questions(
    levels: int, attributes: int, words: Array | None, sample: int | None, key: Array | None
) -> Questions:
    population = question_count(levels, attributes)
    count = _capacity(levels, attributes, levels**attributes if words is None else len(words), sample)
    weight = None
    if words is not None:
        corners, family, weight = _among(words, levels, attributes, count, key if sample else None)
    else:
        numbers = (
            jnp.arange(count) if count == population or key is None else _stratified(key, population, count)
        )
        corners, family = _numbered(numbers, levels, attributes)
    total = np.full(math.comb(attributes, 2), levels ** (attributes - 2))
    return Questions(corners[:, :3], corners[:, 3], family, weight, total)


def representative_questions(attributes: int) -> Questions:
    """One question of the binary hypercube for each family, weighted to stand for the whole family.

    This is exact only where flipping an attribute is an isometry of the embedding at every dimension:
    in the unperturbed binary model at q = 1, in the closed-form basis.
    """
    corners = _corners(0, *_steps(2, attributes))
    total = np.full(len(corners), 2 ** (attributes - 2))
    return Questions(corners[:, :3], corners[:, 3], np.arange(len(corners)), total, total)
