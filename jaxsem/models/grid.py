"""Index arithmetic on the grid of words, and the analogy questions on it.

A word's index has one digit an attribute, and the first varies slowest. A binary attribute's digit is 0
for +1 and 1 for −1.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.questions import Questions


def place_values(levels: Sequence[int]) -> np.ndarray:
    return (math.prod(levels) // np.cumprod(levels)).astype(np.int32)


def digits(words: Array, levels: Sequence[int]) -> Array:
    shape = (1,) * words.ndim + (len(levels),)
    places, sizes = (np.array(each, words.dtype).reshape(shape) for each in (place_values(levels), levels))
    return words[..., None] // places % sizes


class Grid(NamedTuple):
    """Each pair of attributes is a family, whose questions take one step in both.

    Attributes:
        levels: how many values each attribute has.
        steps: how many steps it has. Step u leads from the digit u + 1 to u, and the last of a cycle from 0.
    """

    levels: tuple[int, ...]
    steps: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.levels)

    @property
    def families(self) -> np.ndarray:
        return np.column_stack(np.triu_indices(len(self.levels), 1))

    @property
    def totals(self) -> np.ndarray:
        """The questions in each family."""
        levels, steps = (np.array(each)[self.families].prod(1) for each in self)
        return self.size // levels * steps

    def _sides(self, family: Array) -> list[tuple[Array, ...]]:
        """The place value, levels and steps of the family's first attribute, and those of its second."""
        columns = place_values(self.levels), self.levels, self.steps
        return [tuple(_look_up(np.array(each)[side], family) for each in columns) for side in self.families.T]

    def corners(self, answer: Array, family: Array) -> Array:
        """base, +k, +l and the answer +k+l, along a last axis."""
        has_cycle = any(np.equal(*self))
        first, second = (
            jnp.where(answer // place % levels == levels - 1, (1 - levels) * place, place)
            if has_cycle
            else place
            for place, levels, _ in self._sides(family)
        )
        return jnp.stack([answer + first + second, answer + second, answer + first, answer], -1)

    def numbered(self, numbers: Array) -> tuple[Array, Array]:
        """The corners and families of questions, numbered family by family."""
        totals = self.totals
        if len(set(totals)) == 1:
            family, rest = jnp.divmod(numbers, int(totals[0]))
        else:
            starts = jnp.asarray(totals.cumsum() - totals, jnp.int32)
            family = jnp.searchsorted(starts, numbers, side="right") - 1
            rest = numbers - starts[family]
        # Widen each digit from its steps to its levels.
        for place, levels, steps in self._sides(family)[::-1]:
            rest = rest // (place * steps) * place * levels + rest % (place * steps)
        return self.corners(rest, family), family

    def among(self, words: Array, count: int, key: Array | None) -> tuple[Array, Array, Array]:
        """Up to `count` questions whose four words are all in `words`: corners, families and a mask."""
        size, words = len(words), words.astype(jnp.int32)
        position = jnp.full(self.size, -1, jnp.int32).at[words].set(jnp.arange(size, dtype=jnp.int32))

        def lookup(answer: Array, family: Array) -> Array:
            return position.at[self.corners(answer, family)].get(mode="fill", fill_value=-1)

        def askable(family: Array) -> Array:
            first, second = (words // place % levels < steps for place, levels, steps in self._sides(family))
            return first & second & (lookup(words, family) >= 0).all(-1)

        # Trying each kept word as an answer costs less than listing the whole grid's questions.
        running = jnp.cumsum(jax.lax.map(askable, jnp.arange(len(self.families))).ravel(), dtype=jnp.int32)
        found = running[-1]
        slots = jnp.arange(count, dtype=jnp.int32)
        chosen = slots if key is None else jnp.where(found > count, _stratified(key, found, count), slots)
        family, answer = jnp.divmod(
            jnp.minimum(jnp.searchsorted(running, chosen + 1), running.size - 1), size
        )
        return jnp.maximum(lookup(words[answer], family), 0), family, slots < found

    def capacity(self, kept: int) -> int:
        """The most questions that so many words can hold."""
        # In a family a word answers one question. With single steps, it is in no other as a corner either.
        is_single = (np.array(self.steps)[self.families] == 1).all(1)
        return int(np.minimum(self.totals, np.where(is_single, max(1, kept // 4), kept)).sum())

    def questions(self, words: Array | None, sample: int | None, key: Array | None) -> Questions:
        population = int(self.totals.sum())
        most = self.capacity(self.size if words is None else len(words))
        count, weight = min(most, sample or most), None
        if words is not None:
            corners, family, weight = self.among(words, count, key if sample else None)
        elif count == population or key is None:
            corners, family = self.numbered(jnp.arange(count, dtype=jnp.int32))
        else:
            corners, family = self.numbered(_stratified(key, population, count))
        return Questions(corners[:, :3], corners[:, 3], family, weight, self.totals)


def _look_up(values: np.ndarray, family: Array) -> Array:
    """A value that all families share stays a constant, by which XLA divides far faster."""
    table = jnp.asarray(values, jnp.int32)
    return table[0] if len(set(values)) == 1 else table[family]


def _stratified(key: Array, population: Array | int, count: int) -> Array:
    """`count` distinct numbers below `population`, each equally likely, in O(count).

    One comes from each of `count` equal ranges. A random rotation evens out the ranges' remainders.
    """
    within, rotation = jax.random.split(key)
    width, remainder = population // count, population % count
    stratum = jnp.arange(count, dtype=jnp.int32)
    sizes = jnp.where(stratum < remainder, width + 1, width)
    numbers = stratum * width + jnp.minimum(stratum, remainder)
    numbers += jax.random.randint(within, (count,), 0, sizes, jnp.int32)
    return (numbers + jax.random.randint(rotation, (), 0, population, jnp.int32)) % jnp.maximum(population, 1)


def representative_questions(attributes: int) -> Questions:
    """One question of the binary hypercube for each family, weighted to stand for the whole family.

    This is exact only where flipping an attribute is an isometry of the embedding at every dimension:
    in the unperturbed binary model at q = 1, in the closed-form basis.
    """
    cube = Grid((2,) * attributes, (1,) * attributes)
    family = jnp.arange(len(cube.families), dtype=jnp.int32)
    corners = cube.corners(jnp.zeros_like(family), family)
    return Questions(corners[:, :3], corners[:, 3], family, cube.totals, cube.totals)
