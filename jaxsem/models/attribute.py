"""Define models whose words are combinations of attribute values, and the analogies on that grid of words.

A word's index has one digit an attribute, and the first varies slowest. A binary attribute's digit is 0
for +1 and 1 for −1.
"""

import abc
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core.arrays import Numbers, check_values, floats
from ..core.cooccurrence import Words
from ..core.types import Questions
from ..errors import require
from .base import MAX_WORDS, Model, redefines
from .modes import digits, place_values

# So many questions are worked out on the host. As constants of a program, they leave it less to compile.
MOST_CONSTANT_QUESTIONS = 2**13
Indices = TypeVar("Indices", Array, np.ndarray)


class LevelGrid(NamedTuple):
    """In this grid of words, each pair of attributes is a family, whose questions take one step in both.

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
        """Return the number of questions in each family."""
        levels = np.array(self.levels)[self.families].prod(1)
        steps = np.array(self.steps)[self.families].prod(1)
        return self.size // levels * steps

    def _sides(self, family: Indices) -> list[tuple[Indices, ...]]:
        """Return the place value, levels and steps of the family's first attribute, and of its second."""
        columns = place_values(self.levels), self.levels, self.steps
        return [
            tuple(_look_up(np.array(column)[side], family) for column in columns) for side in self.families.T
        ]

    def corners(self, answer: Indices, family: Indices) -> Indices:
        """Return base, +k, +l and the answer +k+l, along a last axis."""
        xp = answer.__array_namespace__()
        has_cycle = any(np.equal(*self))
        first, second = (
            xp.where(answer // place % levels == levels - 1, (1 - levels) * place, place)
            if has_cycle
            else place
            for place, levels, _ in self._sides(family)
        )
        return xp.stack([answer + first + second, answer + second, answer + first, answer], -1)

    def numbered(self, numbers: Indices) -> tuple[Indices, Indices]:
        """Return the corners and families of questions, which are numbered family by family."""
        xp = numbers.__array_namespace__()
        totals = self.totals
        if len(set(totals)) == 1:
            family, rest = xp.divmod(numbers, int(totals[0]))
        else:
            starts = xp.asarray(totals.cumsum() - totals, np.int32)
            family = xp.searchsorted(starts, numbers, side="right") - 1
            rest = numbers - starts[family]
        # Widen each digit from its steps to its levels.
        for place, levels, steps in self._sides(family)[::-1]:
            rest = rest // (place * steps) * place * levels + rest % (place * steps)
        return self.corners(rest, family), family

    def among(self, words: Array, count: int, key: Array | None) -> tuple[Array, Array, Array]:
        """Return the corners, families and mask of up to `count` questions within `words`."""
        size = len(words)
        words = words.astype(jnp.int32)
        position = jnp.full(self.size, -1, jnp.int32).at[words].set(jnp.arange(size, dtype=jnp.int32))

        def lookup(answer: Array, family: Array) -> Array:
            return position.at[self.corners(answer, family)].get(mode="fill", fill_value=-1)

        def askable(family: Array) -> Array:
            first, second = (words // place % levels < steps for place, levels, steps in self._sides(family))
            return first & second & (lookup(words, family) >= 0).all(-1)

        # Trying each kept word as an answer costs less than listing the whole grid's questions.
        is_askable = jax.lax.map(askable, jnp.arange(len(self.families)))
        running = jnp.cumsum(is_askable.ravel(), dtype=jnp.int32)
        available = running[-1]
        slots = jnp.arange(count, dtype=jnp.int32)
        chosen = (
            slots
            if key is None
            else jnp.where(available > count, _stratified_sample(key, available, count), slots)
        )
        flat_index = jnp.minimum(jnp.searchsorted(running, chosen + 1), running.size - 1)
        family, answer = jnp.divmod(flat_index, size)
        return jnp.maximum(lookup(words[answer], family), 0), family, slots < available

    def capacity(self, kept: int) -> int:
        """Return the most questions that so many words can hold."""
        # In a family a word answers one question. With single steps, it is in no other as a corner either.
        is_single = (np.array(self.steps)[self.families] == 1).all(1)
        return int(np.minimum(self.totals, np.where(is_single, max(1, kept // 4), kept)).sum())

    def questions(self, words: Array | None, sample: int | None, key: Array | None) -> Questions:
        population = int(self.totals.sum())
        most = self.capacity(self.size if words is None else len(words))
        count = min(most, sample or most)
        weight = None
        if words is not None:
            corners, family, weight = self.among(words, count, key if sample else None)
        elif count == population or key is None:
            xp = np if count <= MOST_CONSTANT_QUESTIONS else jnp
            corners, family = self.numbered(xp.arange(count, dtype=np.int32))
        else:
            corners, family = self.numbered(_stratified_sample(key, population, count))
        return Questions(corners[:, :3], corners[:, 3], family, weight, self.totals)


def _look_up(values: np.ndarray, family: Indices) -> Indices:
    """Return each family's value. One that all share stays a constant, by which XLA divides far faster."""
    table = family.__array_namespace__().asarray(values, np.int32)
    return table[0] if len(set(values)) == 1 else table[family]


def _stratified_sample(key: Array, population: Array | int, count: int) -> Array:
    """Draw `count` distinct numbers below `population`, each equally likely, in O(count).

    One comes from each of `count` equal ranges. A random rotation evens out the ranges' remainders.
    """
    within, rotation = jax.random.split(key)
    width = population // count
    remainder = population % count
    stratum = jnp.arange(count, dtype=jnp.int32)
    sizes = jnp.where(stratum < remainder, width + 1, width)
    numbers = stratum * width + jnp.minimum(stratum, remainder)
    numbers += jax.random.randint(within, (count,), 0, sizes, jnp.int32)
    return (numbers + jax.random.randint(rotation, (), 0, population, jnp.int32)) % jnp.maximum(population, 1)


def representative_questions(attributes: int) -> Questions:
    """Return one question of the binary hypercube for each family, weighted to stand for all of it.

    This is exact only where flipping an attribute is an isometry of the embedding at every dimension:
    in the unperturbed binary model at q = 1, in the closed-form basis.
    """
    cube = LevelGrid((2,) * attributes, (1,) * attributes)
    family = np.arange(len(cube.families), dtype=np.int32)
    corners = cube.corners(np.zeros_like(family), family)
    return Questions(corners[:, :3], corners[:, 3], family, cube.totals, cube.totals)


class AttributeModel(Model):
    """This is the base of models that have one word for each combination of attribute values.

    Words are in Kronecker order: attribute 1 varies slowest, and +1 comes first. Each pair of attributes k <
    l is a family of questions, in the order (1,2), (1,3), …. A question starts from a word a that has both at
    −1. Its b has k switched to +1, its c has l switched, and its answer has both.

    A model of your own needs the field `strengths` and the method `interaction`. If it has only some of the
    combinations, also override `size`, `attributes` and `all_questions`.

    Attributes:
        strengths: One number for each attribute.
        levels: The values that an attribute can take. By default, +1 and −1.

    Examples:
        >>> import jax, jaxsem
        >>> class Linear(jaxsem.AttributeModel):
        ...     strengths: jax.Array
        ...     def interaction(self, left, right):
        ...         return (left * self.strengths[None]) @ right.T
        >>> Linear(jax.numpy.array([0.5, 0.25])).log_ratio()[0].tolist()
        [0.75, 0.25, -0.25, -0.75]
    """

    strengths: eqx.AbstractVar[Array]
    levels: ClassVar[tuple[int, ...]] = (1, -1)

    def __check_init__(self) -> None:
        shape = jnp.shape(self.strengths)
        require(len(shape) == 1 and shape[0] > 0, f"Give one strength for each attribute; got shape {shape}.")
        if not redefines(self, AttributeModel, "size"):
            check_size(len(self.levels), shape[0])

    if TYPE_CHECKING:

        def __init__(self, *parameters: Numbers) -> None: ...

    @abc.abstractmethod
    def interaction(self, left: Float[Array, "n d"], right: Float[Array, "m d"]) -> Float[Array, "n m"]:
        """Return log M between words with the attributes `left` and words with the attributes `right`."""

    @property
    def n_attributes(self) -> int:
        """Return the number of attributes, d."""
        return self.strengths.shape[-1]

    @property
    def size(self) -> int:
        """Return the number of words, V."""
        return len(self.levels) ** self.n_attributes

    @property
    def _grid(self) -> LevelGrid:
        return LevelGrid((len(self.levels),) * self.n_attributes, (1,) * self.n_attributes)

    def attributes(self, words: Words = None) -> Float[Array, "*word attribute"]:
        """Return each word's attribute values."""
        values = jnp.asarray(self.levels, floats(self.strengths).dtype)
        return values[digits(self._indices(words), self._grid.levels)]

    def index(self, attributes: Numbers) -> Int[np.ndarray, "*word"]:
        """Return the indices of the words with these rows of attribute values. It undoes `attributes`."""
        wanted = np.asarray(attributes)
        d = self.n_attributes
        require(wanted.shape[-1:] == (d,), f"Each word needs {d} attributes with values from {self.levels}.")
        if redefines(self, AttributeModel, "attributes"):
            matches = (wanted[..., None, :] == np.asarray(self.attributes())).all(-1)
            require(matches.any(-1).all(), "The model has no word with those attribute values.")
            return matches.argmax(-1)
        matches = wanted[..., None] == np.asarray(self.levels)
        require(matches.any(-1).all(), f"Each word needs {d} attributes with values from {self.levels}.")
        return matches.argmax(-1) @ place_values(self._grid.levels)

    def log_ratio_of(self, rows: Array, columns: Array) -> Array:
        return self.interaction(self.attributes(rows), self.attributes(columns))

    def log_weights(self, words: Words = None) -> Float[Array, " word"]:
        """Return log w(i), which is uniform unless you override it."""
        return jnp.zeros_like(self.attributes(words)[:, 0])

    def _has_orthogonal_features(self) -> bool:
        return True

    def family_attributes(self) -> np.ndarray:
        return self._grid.families

    def all_questions(self) -> Questions:
        return self._choose_questions(None, None, None)

    def _choose_questions(self, words: Array | None, sample: int | None, key: Array | None) -> Questions:
        require(self.n_attributes >= 2, "An analogy needs at least 2 attributes.")
        require(
            self.levels[:2] == (1, -1) and self.size == len(self.levels) ** self.n_attributes,
            "A model must have every combination of its levels, which start with 1, -1, or it must override "
            "all_questions.",
        )
        return self._grid.questions(words, sample, key)


def check_size(levels: int, attributes: int) -> None:
    most = int(np.log(MAX_WORDS + 0.5) / np.log(levels))
    require(
        attributes <= most,
        f"{attributes} attributes make {levels}^{attributes} words, past the limit of {MAX_WORDS:,}. "
        f"Use at most {most} attributes.",
    )


def check_strengths(strengths: Numbers) -> None:
    check_values(
        "A strength", strengths, lambda s: (s >= 0) & (s < 1), "in [0, 1), since at 1 the PMI is infinite"
    )


def per_attribute(name: str, values: Numbers, strengths: Array) -> Array:
    """Return a value for each attribute, from one or from all, in the precision of the strengths."""
    given = floats(values, strengths.dtype)
    require(
        given.size == 1 or given.shape == strengths.shape,
        f"Give one {name}, or one for each of the {strengths.size} attributes; got {given.size}.",
    )
    return jnp.broadcast_to(given, strengths.shape)


@dataclass(frozen=True)
class ModelKind:
    """This describes a model with strengths and one more parameter.

    Attributes:
        model: the class, which takes those two.
        parameter: the name of the second, which is also its option.
        help: the sentence that documents that option.
        per_attribute: whether the option takes one value or one for each attribute, rather than just one.
        check: refuses a bad value of that option.
        from_free: maps d and `free_count(d)` unconstrained numbers to both parameters, so that all
            probabilities are positive. Zeros give independent words.
        draw: the second parameter of one realization, from a key, d and the option.
        has_exact_ties: whether, for this value of the option, words that share their first K coordinates
            do so exactly.
    """

    model: type[AttributeModel]
    parameter: str
    default: float
    help: str
    per_attribute: bool
    check: Callable[[np.ndarray], None]
    from_free: Callable[[int, Array], tuple[Array, Array]]
    has_exact_ties: Callable[[np.ndarray], bool]
    free_count: Callable[[int], int] = lambda d: 2 * d
    draw: Callable[[Array, int, Array], Array] = lambda key, d, value: value
    default_attributes: int = 8
