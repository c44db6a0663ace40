"""Define words made of binary, categorical, cyclic, ordered and tree-shaped factors."""

import math
import re
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Float
from scipy.linalg import helmert

from ..core.arrays import Numbers, check_values, floats, matmul
from ..core.cooccurrence import Words
from ..core.parsing import Several, listed, whole
from ..core.types import Questions
from ..errors import require
from . import modes
from .attribute import LevelGrid, check_strengths
from .base import MAX_WORDS, Model

MAX_LEVELS = 2048
Matrix = TypeVar("Matrix", Array, np.ndarray)
SPELLINGS = "binary, category:L, cycle:L, line:L or tree:BxD"


def decay(distances: Matrix, reach: float | Array) -> Matrix:
    """Return exp(−distance / reach) − 1. Centring removes the 1 anyway, and this loses no digits."""
    return distances.__array_namespace__().expm1(-distances / reach)


def centred(kernel: Matrix) -> Matrix:
    means = kernel.mean(0)
    return kernel - (means[:, None] + means[None]) + means.mean()


def around(gaps: np.ndarray, period: float) -> np.ndarray:
    return np.minimum(gaps, period - gaps)


@dataclass(frozen=True)
class Shape:
    """A shape is the leaves of a tree whose nodes have `branches` children. A category has depth 1."""

    name: str
    branches: int
    depth: int = 1
    has_reach = False
    has_exact_modes = True

    @property
    def levels(self) -> int:
        return self.branches**self.depth

    @property
    def steps(self) -> int:
        return self.levels - 1

    def similarity(self, reach: Array) -> Array:
        """Return the number of ancestors that two leaves share below the root, the leaf included."""
        ancestors = np.arange(self.levels)[:, None] // self.branches ** np.arange(self.depth)
        return jnp.asarray((ancestors[:, None] == ancestors).sum(-1), reach.dtype)

    def contrasts(self) -> np.ndarray:
        """Return orthogonal rows of mean 0 and variance 1. With `has_exact_modes`, they are log F's modes."""
        splits = helmert(self.branches) * self.branches**0.5
        parts = [
            (
                np.eye(self.branches**above) * self.branches ** (above / 2),
                splits,
                np.ones((1, self.branches**below)),
            )
            for above, below in enumerate(range(self.depth)[::-1])
        ]
        return np.vstack([reduce(np.kron, part) for part in parts])

    def factor(self, strength: Array, reach: Array) -> Array:
        """Return F = 1 + s·C, where C is the similarity, centred and scaled to a largest magnitude of 1."""
        kernel = centred(self.similarity(reach))
        return 1 + strength * (kernel / jnp.abs(kernel).max())


class Line(Shape):
    has_reach = True
    has_exact_modes = False

    def distances(self) -> np.ndarray:
        return np.abs(np.arange(self.levels)[:, None] - np.arange(self.levels))

    def similarity(self, reach: Array) -> Array:
        return decay(jnp.asarray(self.distances(), reach.dtype), reach * self.levels)

    def contrasts(self) -> np.ndarray:
        places = (np.arange(self.levels) + 0.5) / self.levels
        return 2**0.5 * np.cos(np.pi * np.arange(1, self.levels)[:, None] * places)


class Cycle(Line):
    has_exact_modes = True

    @property
    def steps(self) -> int:
        return self.levels

    def distances(self) -> np.ndarray:
        return around(super().distances(), self.levels)

    def contrasts(self) -> np.ndarray:
        """Return a cosine and a sine of each frequency. For an even size, the last has no sine."""
        turns, is_sine = np.divmod(np.arange(2, self.levels + 1)[:, None], 2)
        waves = np.cos(2 * np.pi * (turns * np.arange(self.levels) / self.levels - is_sine / 4))
        return waves / waves.std(1, keepdims=True)


def shape_of(name: str, value: object) -> Shape:
    """Return the shape that text such as "cycle:12" names, in any letter case."""
    match = re.fullmatch(
        r"(binary)|(category|cycle|line):(\d{1,9})|tree:(\d{1,9})[x×](\d{1,2})", str(value).strip().lower()
    )
    require(match, f"Each of the {name} is {SPELLINGS}, with no spaces; got {value!r}.")
    assert match is not None
    is_binary, kind, levels, branches, depth = match.groups()
    if is_binary:
        return Shape("binary", 2)
    if kind:
        count = whole(f"The number of levels of a {kind}", levels, 3 if kind == "cycle" else 2, MAX_LEVELS)
        return {"category": Shape, "cycle": Cycle, "line": Line}[kind](f"{kind}:{count}", count)
    sizes = whole("The number of a tree's branches", branches, 2), whole("A tree's depth", depth)
    tree = Shape("tree:{}x{}".format(*sizes), *sizes)
    require(
        tree.levels <= MAX_LEVELS, f"{tree.name} has more than the {MAX_LEVELS:,} leaves that a factor can."
    )
    return tree


def shapes_of(name: str, value: object) -> tuple[Shape, ...]:
    shapes = listed(name, value, shape_of, distinct=False)
    require(len(shapes) >= 2, f"An analogy needs at least 2 {name}, such as binary,{shapes[0].name}.")
    require(
        math.prod(shape.levels for shape in shapes) <= MAX_WORDS,
        f"These {name} make more words than the limit of {MAX_WORDS:,}. Use fewer, or fewer levels.",
    )
    return shapes


class FactorModel(Model):
    r"""In this model, the attributes are categories, cycles, lines or trees, with any number of levels.

    $$M = \bigotimes_{k=1}^{d} \left(1 + s_k C_k\right)$$

    There is a word for each combination of levels. C says how alike two levels are. It is centred, which
    makes all words equally frequent, and scaled to a largest magnitude of 1.

    Each pair of factors is a family of questions, which take a step from level u + 1 to level u in both. The
    method `attributes` gives each word's levels, counted from 0, or ±1 for a binary factor.

    Args:
        factors: A list of "binary", "category:L", "cycle:L", "line:L" and "tree:BxD". L is the number of
            levels, and a tree has B^D leaves.
        strengths: The strength s in [0, 1). Give one value, or one for each factor.
        reach: The share of a cycle or a line over which similarity falls by the factor e.

    Examples:
        >>> import jaxsem
        >>> model = jaxsem.FactorModel("binary,cycle:12", strengths=[0.5, 0.8])
        >>> [round(value, 2) for value in model.spectrum("pmi", 4).values.tolist()]
        [13.18, 5.72, 5.72, 0.75]
    """

    strengths: Float[Array, " attribute"]
    reach: Float[Array, ""]
    _shapes: tuple[Shape, ...] = eqx.field(static=True)

    def __init__(self, factors: Several[str], strengths: Numbers, reach: Numbers = 0.25) -> None:
        self._shapes = shapes_of("factors", factors)
        given = floats(strengths)
        count = len(self._shapes)
        require(
            given.shape in ((), (1,), (count,)),
            f"Give one strength, or one for each of the {count} factors; got shape {given.shape}.",
        )
        self.strengths = jnp.broadcast_to(given, (count,))
        self.reach = floats(reach, given.dtype)
        require(self.reach.ndim == 0, f"reach is one number; got shape {self.reach.shape}.")
        check_strengths(self.strengths)
        check_values("reach", self.reach, lambda share: np.isfinite(share) & (share > 0), "above 0")

    @property
    def _grid(self) -> LevelGrid:
        return LevelGrid(*zip(*((shape.levels, shape.steps) for shape in self._shapes), strict=True))

    @property
    def size(self) -> int:
        """Return the number of words, V."""
        return self._grid.size

    def _digits(self, words: Words) -> Array:
        return modes.digits(self._indices(words), self._grid.levels)

    def attributes(self, words: Words = None) -> Array:
        digits = self._digits(words)
        is_binary = np.array([shape.name == "binary" for shape in self._shapes])
        return jnp.where(is_binary, 1 - 2 * digits, digits).astype(self.strengths.dtype)

    def factors(self) -> tuple[Array, ...]:
        return tuple(
            shape.factor(s, self.reach) for shape, s in zip(self._shapes, self.strengths, strict=True)
        )

    def log_ratio_of(self, rows: Array, columns: Array) -> Array:
        return modes.log_kronecker(self.factors(), rows, columns)

    def log_weights(self, words: Words = None) -> Array:
        return jnp.zeros(self._indices(words).shape, self.strengths.dtype)

    def features(self, words: Words = None) -> Array:
        """Return a constant, then L − 1 contrasts between the levels of each factor."""
        parts = [
            jnp.asarray(shape.contrasts().T, self.strengths.dtype)[levels]
            for shape, levels in zip(self._shapes, self._digits(words).T, strict=True)
        ]
        return jnp.hstack([jnp.ones_like(parts[0][:, :1]), *parts])

    def pmi_core(self) -> Array:
        constant = jnp.zeros_like(self.reach)
        borders = []
        blocks = []
        for shape, factor in zip(self._shapes, self.factors(), strict=True):
            logs = jnp.log(factor)
            basis = jnp.asarray(shape.contrasts() / shape.levels, factor.dtype)
            block = matmul(basis, matmul(logs, basis.T))
            border = matmul(basis, logs.mean(1))
            # Dropping round-off keeps the core diagonal, and so fixes the basis among equal eigenvalues.
            blocks.append(jnp.diag(jnp.diagonal(block)) if shape.has_exact_modes else block)
            borders.append(jnp.zeros_like(border) if shape.has_exact_modes else border)
            constant += logs.mean()
        border = jnp.concatenate(borders)
        return block_diag(constant, *blocks).at[0, 1:].set(border).at[1:, 0].set(border)

    def _has_orthogonal_features(self) -> bool:
        return True

    def _row_sum_formula(self) -> Array:
        return jnp.full(self.size, self.size, self.strengths.dtype)

    def _attribute_marginals(self) -> tuple[Array, ...]:
        return tuple(jnp.full(levels, 1 / levels, self.strengths.dtype) for levels in self._grid.levels)

    def _copy_probabilities(self) -> Array | None:
        if any(shape.has_reach or shape.depth > 1 for shape in self._shapes):
            return None
        return jnp.sqrt(self.strengths / jnp.asarray(self._grid.steps, self.strengths.dtype))

    def family_attributes(self) -> np.ndarray:
        return self._grid.families

    def all_questions(self) -> Questions:
        return self._grid.questions(None, None, None)

    def _choose_questions(self, words: Array | None, sample: int | None, key: Array | None) -> Questions:
        return self._grid.questions(words, sample, key)
