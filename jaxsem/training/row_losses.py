"""The losses of `SGNS` and `GloVe` for the solver of rows: on the non-zero cells, in units of a count."""

from typing import NamedTuple, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import ArrayLike, PyTree
from scipy import sparse

from ..core.cooccurrence import Cooccurrence, sparse_counts
from ..linalg.operator import MatrixLike, SparseOperator
from .objectives import SGNS, Block, GloVe, Objective, Rows, Source, kept_shares

# This weighs GloVe's counts against the prior. Accuracy is level from 0.1 to 1, and similarity best below.
GLOVE_CURVATURE = 0.2


class Logistic(eqx.Module):
    """`unit` turns the objective's scaled cells back into counts."""

    unit: Array

    def __call__(self, scores: Array, cells: Array, expected: Array) -> tuple[Array, Array]:
        positives, chance = self.unit * cells, jax.nn.sigmoid(scores)
        both = (positives + expected) * chance
        return both - positives, both * (1 - chance)


class Squared(eqx.Module):
    """GloVe's loss, scaled so that a single count has the curvature `GLOVE_CURVATURE`."""

    objective: GloVe

    def __call__(self, scores: Array, cells: Array, expected: Array) -> tuple[Array, Array]:
        weights = GLOVE_CURVATURE * jnp.minimum(cells, self.objective.x_max) ** self.objective.power
        return weights * (scores - jnp.log(jnp.where(cells > 0, cells, 1))), weights


class Corner(NamedTuple):
    """The counts among some of the words, and the objective's terms there, as the whole corpus sets them."""

    counts: Cooccurrence
    cells: SparseOperator
    extras: PyTree


class OnCorner(Objective):
    """Lets `train` fit a `Corner`."""

    whole: SGNS | GloVe

    @property
    def tied(self) -> bool:
        return self.whole.tied

    @property
    def biases(self) -> bool:
        return self.whole.biases

    def prepare(self, source: Source) -> tuple[SparseOperator, PyTree]:
        return cast(Corner, source)[1:]

    def losses(self, scores: Block, cells: Block, rows: Rows, extras: PyTree) -> Block:
        return self.whole.losses(scores, cells, rows, extras)

    def initial_bias(self, source: Source) -> ArrayLike:
        return self.whole.initial_bias(cast(Corner, source).counts)

    def spectral_target(self, source: Source) -> MatrixLike:
        return self.whole.spectral_target(cast(Corner, source).counts)


class RowLoss(NamedTuple):
    """Cell (i, j) expects `negatives[i] * noise[j]` negatives. Both are 0 for GloVe."""

    cells: sparse.csr_array
    derivatives: Logistic | Squared
    negatives: np.ndarray
    noise: np.ndarray

    def corner(self, counts: Cooccurrence, words: np.ndarray) -> Source:
        """A source for `OnCorner`, from the counts among these words."""
        cells, extras = self.cells[words][:, words], None
        if isinstance(self.derivatives, Logistic):
            # Scaled as for a vocabulary of this size, so that the same learning rates suit it.
            share = len(words) / len(self.noise)
            cells *= share
            negatives = jnp.asarray(self.negatives[words]) * share / self.derivatives.unit
            extras = negatives, jnp.asarray(self.noise[words])
        return cast(Source, Corner(counts, SparseOperator(0.0, cells), extras))


def is_symmetric(objective: SGNS | GloVe) -> bool:
    """Whether the loss treats words and contexts alike."""
    return isinstance(objective, GloVe) or objective.smoothing == 1


def suits_rows(source: Cooccurrence, objective: Objective) -> bool:
    """A tied vector under an asymmetric loss has two roles, and its row holds only one of them."""
    return (
        isinstance(objective, SGNS | GloVe)
        and sparse_counts(source) is not None
        and (is_symmetric(objective) or not objective.tied)
    )


def row_loss(source: Cooccurrence, objective: SGNS | GloVe) -> RowLoss:
    operator, extras = objective.prepare(source)
    cells = cast(SparseOperator, operator).offsets
    if isinstance(objective, GloVe):
        zeros = np.zeros(source.size, cells.dtype)
        return RowLoss(cells, Squared(objective), zeros, zeros)
    kept = np.asarray(kept_shares(source, objective.subsample), float)
    unit = cells.dtype.type(kept @ (sparse_counts(source) @ kept) / source.size)
    return RowLoss(cells, Logistic(jnp.asarray(unit)), unit * np.asarray(extras[0]), np.asarray(extras[1]))
