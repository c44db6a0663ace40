"""What training minimises. Each objective is a sum over cells, of a loss on the score wᵢ·cⱼ + bᵢ + b′ⱼ.

Sums are scaled to grow as V rather than V², so that one learning rate suits all vocabulary sizes.
"""

import abc
from typing import TYPE_CHECKING, TypeAlias, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PyTree

from ..core.arrays import check_not_negative, floats
from ..core.choices import TARGETS, Target
from ..core.cooccurrence import Cooccurrence, HostOrDevice, is_counted, sparse_counts
from ..core.errors import fraction, number, one_of, positive, require, warn_idle
from ..linalg.operator import DenseOperator, FullOperator, MatrixLike, SparseOperator, as_operator
from ..linalg.targets import build_target, scaled_cells

Source: TypeAlias = Cooccurrence | MatrixLike
Block = Float[Array, "row word"]
Rows = Int[Array, " row"]


def _statistics(source: Source) -> Cooccurrence:
    require(hasattr(source, "joint"), "This objective needs a model or Counts, not a bare matrix.")
    return cast(Cooccurrence, source)


class Objective(eqx.Module):
    """The interface of objectives. One of your own needs the two fields and the first two methods.

    Attributes:
        tied: whether context vectors are the word vectors.
        biases: whether words and contexts have biases.
    """

    if TYPE_CHECKING:  # A type checker would take these for the first arguments of every constructor.

        @property
        def tied(self) -> bool: ...

        @property
        def biases(self) -> bool: ...

    else:
        tied: eqx.AbstractVar[bool]
        biases: eqx.AbstractVar[bool]

    @abc.abstractmethod
    def prepare(self, source: Source) -> tuple[MatrixLike, PyTree]:
        """The symmetric matrix or operator of data, and any other arrays that `losses` needs."""

    @abc.abstractmethod
    def losses(self, scores: Block, cells: Block, rows: Rows, extras: PyTree) -> Block:
        """The loss of each cell in the given rows."""

    def ideal(self, cells: Block, rows: Rows, extras: PyTree) -> Block:
        """The scores that would minimise each cell's loss, if rank were no limit."""
        return cells

    def initial_bias(self, source: Source) -> ArrayLike:
        """The bias b for which the ideal score is PMI + bᵢ + bⱼ. Training starts there."""
        return 0.0

    def spectral_target(self, source: Source) -> MatrixLike:
        """The matrix whose top eigenvectors make a spectral start."""
        if not hasattr(source, "log_ratio"):
            return cast(MatrixLike, source)
        # On text, a floor well above the usual ε keeps the many zero counts from leading the spectrum.
        return build_target(_statistics(source), "pmi", 0.3 if is_counted(source) else 0.0)


class L2(Objective):
    """‖T − WᵀW‖²/V. Its tied, unweighted minimum is the spectral embedding.

    Args:
        target: as for `target_matrix`. It has no effect on a source that is a matrix already.
        epsilon: as for `target_matrix`.
        weights: a V×V array that weights each cell. A weight of 0 holds the cell out.
    """

    target: Target = eqx.field(static=True, default="pmi")
    epsilon: float | None = eqx.field(static=True, default=None)
    weights: Float[Array, "word word"] | None = None
    tied: bool = eqx.field(static=True, default=True)
    biases: bool = eqx.field(static=True, default=False)

    def __check_init__(self) -> None:
        one_of("target", self.target, TARGETS)
        if self.epsilon is not None:
            number("epsilon", self.epsilon, 0)
            if one_of("target", self.target, TARGETS) != "pmi":
                warn_idle("epsilon", f"on the target {self.target}: it applies to pmi")

    def spectral_target(self, source: Source) -> MatrixLike:
        if not hasattr(source, "log_ratio"):
            return cast(MatrixLike, source)
        return build_target(cast(Cooccurrence, source), one_of("target", self.target, TARGETS), self.epsilon)

    def prepare(self, source: Source) -> tuple[FullOperator, PyTree]:
        if not hasattr(source, "log_ratio") and (self.target != "pmi" or self.epsilon is not None):
            warn_idle("L2's choice of target and epsilon", "on a source that is a matrix already")
        operator = as_operator(self.spectral_target(source))
        if self.weights is None:
            return operator, None
        weights = floats(self.weights, operator.dtype)
        size = operator.size
        require(weights.shape == (size, size), f"weights must be {size}×{size}; got {weights.shape}.")
        check_not_negative("A weight", weights)
        return operator, weights

    def losses(self, scores: Block, cells: Block, rows: Rows, extras: PyTree) -> Block:
        squares = (scores - cells) ** 2 / cells.shape[1]
        return squares if extras is None else extras[rows] * squares


def _scaled_joint(source: Cooccurrence, weights: HostOrDevice) -> FullOperator:
    """wᵢ·P(i,j)·wⱼ, as sparse as the source."""
    if (counts := sparse_counts(source)) is not None:
        per_count = np.asarray(weights, np.float64) / np.sqrt(float(counts.data.sum()))
        return SparseOperator(0.0, scaled_cells(counts, per_count))
    joint = floats(source.joint())
    weights = jnp.asarray(weights, joint.dtype)
    return DenseOperator(weights[:, None] * joint * weights)


def kept_shares(source: Cooccurrence, subsample: float | None) -> Array:
    marginals = floats(source.marginals)
    return jnp.ones_like(marginals) if subsample is None else jnp.minimum(1, jnp.sqrt(subsample / marginals))


@jax.custom_jvp
def _logistic_loss(scores: Array, positives: Array, negatives: Array) -> Array:
    both = (positives + negatives) * jnp.log(1 + jnp.exp(-jnp.abs(scores)))
    return both + jnp.where(scores > 0, negatives, -positives) * scores


@_logistic_loss.defjvp
def _logistic_loss_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    # Written out so that a training step stores one array for the gradient, not five.
    scores, positives, negatives = primals
    slope = (positives + negatives) * jax.nn.sigmoid(scores) - positives
    through_data = jax.nn.softplus(-scores) * tangents[1] + jax.nn.softplus(scores) * tangents[2]
    return _logistic_loss(*primals), slope * tangents[0] + through_data


class SGNS(Objective):
    """The expected loss of skip-gram with negative sampling, with no sampling left in it.

    A cell's loss is −V·[P(i,j)·log σ(score) + k·P(i)·Q(j)·log σ(−score)]. With separate context vectors,
    no smoothing and no subsampling, its minimum is at score = PMI − log k.

    Args:
        negatives: k.
        subsample: t. Each word's counts are scaled by min(1, √(t/P(i))), and P is normalised again.
        smoothing: Q(j) is proportional to P(j) to this power.
    """

    negatives: float = eqx.field(static=True, default=5)
    subsample: float | None = eqx.field(static=True, default=None)
    smoothing: float = eqx.field(static=True, default=1.0)
    tied: bool = eqx.field(static=True, default=False)
    biases: bool = eqx.field(static=True, default=True)

    def __check_init__(self) -> None:
        positive("negatives", self.negatives)
        fraction("smoothing", self.smoothing)
        if self.subsample is not None:
            positive("subsample", self.subsample)

    def prepare(self, source: Source) -> tuple[FullOperator, PyTree]:
        source = _statistics(source)
        kept = kept_shares(source, self.subsample)
        if (counts := sparse_counts(source)) is not None:
            sums = kept * floats(counts @ np.asarray(kept, np.float64) / float(counts.data.sum()))
        else:
            sums = kept * (source.joint() * kept).sum(1)
        words = sums / sums.sum()
        noise = words**self.smoothing / (words**self.smoothing).sum()
        operator = _scaled_joint(source, kept * jnp.sqrt(source.size / sums.sum()))
        return operator, (self.negatives * source.size * words, noise)

    def losses(self, scores: Block, cells: Block, rows: Rows, extras: PyTree) -> Block:
        return _logistic_loss(scores, cells, extras[0][rows, None] * extras[1])

    def ideal(self, cells: Block, rows: Rows, extras: PyTree) -> Block:
        return jnp.log(cells / (extras[0][rows, None] * extras[1]))

    def initial_bias(self, source: Source) -> ArrayLike:
        return -np.log(self.negatives) / 2


class GloVe(Objective):
    """Σ min(1, X/x_max)^power·(score − log X)²/V over the non-zero counts X (Pennington et al., 2014).

    A model has no counts, so its P(i,j) is scaled to a mean of `x_max`.
    """

    x_max: float = eqx.field(static=True, default=100.0)
    power: float = eqx.field(static=True, default=0.75)
    tied: bool = eqx.field(static=True, default=False)
    biases: bool = eqx.field(static=True, default=True)

    def __check_init__(self) -> None:
        positive("x_max", self.x_max)
        positive("power", self.power)

    def _total(self, source: Cooccurrence) -> float:
        if is_counted(source):
            return float(source.matrix.data.sum())  # type: ignore[attr-defined]
        return self.x_max * source.size**2

    def prepare(self, source: Source) -> tuple[FullOperator, PyTree]:
        source = _statistics(source)
        return _scaled_joint(source, np.full(source.size, self._total(source) ** 0.5)), None

    def initial_bias(self, source: Source) -> ArrayLike:
        source = _statistics(source)
        total = self._total(source)
        return jnp.log(jnp.maximum(floats(source.marginals) * total, 1)) - float(np.log(total)) / 2

    def losses(self, scores: Block, cells: Block, rows: Rows, extras: PyTree) -> Block:
        logs = jnp.log(jnp.where(cells > 0, cells, 1))
        weights = jnp.exp(self.power * jnp.minimum(logs - float(np.log(self.x_max)), 0))
        return jnp.where(cells > 0, weights, 0) * (scores - logs) ** 2 / cells.shape[1]

    def ideal(self, cells: Block, rows: Rows, extras: PyTree) -> Block:
        return jnp.log(cells)
