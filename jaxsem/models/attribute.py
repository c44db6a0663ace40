"""Models whose words are combinations of attribute values."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core.arrays import Numbers, floats
from ..core.cooccurrence import Words
from ..core.questions import Questions
from ..errors import require
from . import grid
from .base import MAX_WORDS, Model
from .overrides import redefines


class AttributeModel(Model):
    """The base of models that have one word for each combination of attribute values.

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
        """log M between words with the attributes `left` and words with the attributes `right`."""

    @property
    def n_attributes(self) -> int:
        """The number of attributes, d."""
        return self.strengths.shape[-1]

    @property
    def size(self) -> int:
        """The number of words, V."""
        return len(self.levels) ** self.n_attributes

    @property
    def _grid(self) -> grid.Grid:
        return grid.Grid((len(self.levels),) * self.n_attributes, (1,) * self.n_attributes)

    def attributes(self, words: Words = None) -> Float[Array, "*word attribute"]:
        """Each word's attribute values."""
        digits = grid.digits(self._indices(words), self._grid.levels)
        return jnp.asarray(self.levels, floats(self.strengths).dtype)[digits]

    def index(self, attributes: Numbers) -> Int[np.ndarray, "*word"]:
        """The indices of the words that have these rows of attribute values. It undoes `attributes`."""
        wanted, d = np.asarray(attributes), self.n_attributes
        require(wanted.shape[-1:] == (d,), f"Each word needs {d} attributes with values from {self.levels}.")
        if redefines(self, AttributeModel, "attributes"):
            matches = (wanted[..., None, :] == np.asarray(self.attributes())).all(-1)
            require(matches.any(-1).all(), "The model has no word with those attribute values.")
            return matches.argmax(-1)
        matches = wanted[..., None] == np.asarray(self.levels)
        require(matches.any(-1).all(), f"Each word needs {d} attributes with values from {self.levels}.")
        return matches.argmax(-1) @ grid.place_values(self._grid.levels)

    def log_ratio_of(self, rows: Array, columns: Array) -> Array:
        return self.interaction(self.attributes(rows), self.attributes(columns))

    def log_weights(self, words: Words = None) -> Float[Array, " word"]:
        """log w(i). Uniform unless overridden."""
        return jnp.zeros_like(self.attributes(words)[:, 0])

    def _has_orthogonal_features(self) -> bool:
        return True

    def family_attributes(self) -> np.ndarray:
        return self._grid.families

    def all_questions(self) -> Questions:
        return self._grid_questions(None, None, None)

    def _choose_questions(self, words: Array | None, sample: int | None, key: Array | None) -> Questions:
        if redefines(self, AttributeModel, "all_questions"):
            return super()._choose_questions(words, sample, key)
        # On the grid, a few questions can be found without listing them all.
        return self._grid_questions(words, sample, key)

    def _grid_questions(self, words: Array | None, sample: int | None, key: Array | None) -> Questions:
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


def per_attribute(name: str, values: Numbers, strengths: Array) -> Array:
    """One value, or one for each attribute, in the precision of the strengths."""
    given = floats(values, strengths.dtype)
    require(
        given.size == 1 or given.shape == strengths.shape,
        f"Give one {name}, or one for each of the {strengths.size} attributes; got {given.size}.",
    )
    return jnp.broadcast_to(given, strengths.shape)


@dataclass(frozen=True)
class ModelKind:
    """A model with strengths and one more parameter.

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
