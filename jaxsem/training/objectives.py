"""This module defines the built-in objectives.

Sums are scaled to grow as V rather than V², so that one learning rate suits all vocabulary sizes.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PyTree

from ..core.arrays import check_not_negative, floats
from ..core.choices import TARGETS, Target
from ..core.cooccurrence import Cooccurrence, HostOrDevice, is_counted, sparse_counts
from ..core.parsing import fraction, number, one_of, positive
from ..errors import refuse_unused, require
from ..linalg.operator import DenseOperator, FullOperator, MatrixLike, SparseOperator, as_operator
from ..linalg.targets import build_target, scaled_cells
from .objective import Objective, Pairs, RowBlock, RowIndices, Source, has_statistic, statistics_of


class L2(Objective):
    r"""Minimise the squared error against a target T. By default, the minimum is the spectral embedding.

    $$L = \frac{1}{V} \sum_{i,j} \left(z_{ij} - T_{ij}\right)^2$$

    Args:
        target: The target, as for `target_matrix`. It has no effect on a source that is a matrix already.
        epsilon: The ε of "pmi", as for `target_matrix`.
        weights: A V×V array that weights each cell. A weight of 0 leaves the cell out.
        tied: Whether the word vectors also serve as context vectors.
        biases: Whether words and contexts have biases.

    Examples:
        >>> import jaxsem
        >>> fit = jaxsem.train([[4.0, 0.0], [0.0, 1.0]], jaxsem.L2(), dim=1)
        >>> round(fit.singular_values[-1].item(), 2)  # the root of the top eigenvalue
        2.0
    """

    target: Target = eqx.field(static=True, default="pmi")
    epsilon: float | None = eqx.field(static=True, default=None)
    weights: Float[Array, "word word"] | None = None
    tied: bool = eqx.field(static=True, default=True)
    biases: bool = eqx.field(static=True, default=False)

    def __check_init__(self) -> None:
        target = one_of("target", self.target, TARGETS)
        if self.epsilon is not None:
            number("epsilon", self.epsilon, 0)
            if target != "pmi":
                refuse_unused("epsilon", f"on the target {self.target}: it applies to pmi")

    def spectral_target(self, source: Source) -> MatrixLike:
        if not has_statistic(source, "log_ratio"):
            return source
        target = one_of("target", self.target, TARGETS)
        return build_target(source, target, self.epsilon)

    def prepare(self, source: Source) -> tuple[FullOperator, PyTree]:
        if not has_statistic(source, "log_ratio") and (self.target != "pmi" or self.epsilon is not None):
            refuse_unused("L2's choice of target and epsilon", "on a source that is a matrix already")
        operator = as_operator(self.spectral_target(source))
        if self.weights is None:
            return operator, None
        weights = floats(self.weights, operator.dtype)
        size = operator.size
        require(weights.shape == (size, size), f"weights must be {size}×{size}; got {weights.shape}.")
        check_not_negative("A weight", weights)
        return operator, weights

    def losses(self, scores: RowBlock, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        squares = (scores - cells) ** 2 / cells.shape[1]
        return squares if extras is None else extras[rows] * squares

    def pair_losses(self, pairs: Pairs, extras: PyTree) -> Array:
        squares = (pairs.scores - pairs.cells) ** 2 / pairs.size
        return squares if extras is None else extras[pairs.rows, pairs.columns] * squares


def is_plain_l2(objective: Objective) -> bool:
    """Return whether it is ‖T − WWᵀ‖², with tied vectors and neither biases nor weights."""
    return type(objective) is L2 and objective.tied and not objective.biases and objective.weights is None


def _scaled_joint(source: Cooccurrence, weights: HostOrDevice) -> FullOperator:
    """Return wᵢ·P(i,j)·wⱼ, as sparse as the source."""
    if (counts := sparse_counts(source)) is not None:
        per_count = np.asarray(weights, np.float64) / np.sqrt(float(counts.data.sum()))
        return SparseOperator(0.0, scaled_cells(counts, per_count))
    joint = floats(source.joint())
    weights = jnp.asarray(weights, joint.dtype)
    return DenseOperator(weights[:, None] * joint * weights[None])


def kept_shares(source: Cooccurrence, subsample: float | None) -> Array:
    """Return the share of its counts that each word keeps under subsampling.

    This is the rule of word2vec's code and of gensim. The word2vec paper leaves out its second term.
    """
    marginals = floats(source.marginals)
    if subsample is None:
        return jnp.ones_like(marginals)
    return jnp.minimum(1, jnp.sqrt(subsample / marginals) + subsample / marginals)


def _check_subsample(subsample: float | None) -> None:
    is_valid = subsample is None or positive("subsample", subsample) < 1
    require(is_valid, f"subsample is a probability below 1, such as 1e-4; got {subsample}.")


def _subsampled_marginals(source: Cooccurrence, subsample: float | None) -> tuple[Array, Array]:
    """Return the share of its counts that each word keeps, and the row sums of P(i,j) that are then left."""
    kept = kept_shares(source, subsample)
    if (counts := sparse_counts(source)) is not None:
        row_sums = counts @ np.asarray(kept, np.float64) / float(counts.data.sum())
        return kept, kept * floats(row_sums)
    return kept, kept * (source.joint() * kept[None]).sum(1)


def _subsampled_joint(source: Cooccurrence, subsample: float | None) -> tuple[FullOperator, Array]:
    """Return V·P(i,j) and P(i), both normalised again after subsampling."""
    kept, sums = _subsampled_marginals(source, subsample)
    weights = kept * jnp.sqrt(source.size / sums.sum())
    return _scaled_joint(source, weights), sums / sums.sum()


def _with_negatives(
    source: Source, negatives: float, subsample: float | None, smoothing: float
) -> tuple[FullOperator, PyTree]:
    """Return V·P(i,j), and two vectors whose outer product has the negatives that each cell expects."""
    operator, marginals = _subsampled_joint(statistics_of(source), subsample)
    noise = marginals**smoothing / (marginals**smoothing).sum()
    return operator, (negatives * operator.size * marginals, noise)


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
    r"""Minimise the loss of skip-gram with negative sampling, averaged exactly over its samples.

    $$L = -V \sum_{i,j} \Big[ P(i,j) \log \sigma(z_{ij}) + k\, P(i)\, Q(j) \log \sigma(-z_{ij}) \Big]$$

    Here σ is the logistic function. With separate context vectors, no smoothing and no subsampling, the
    minimum is at z = PMI − log k.

    Args:
        negatives: The number k of negative samples for each pair.
        subsample: word2vec's threshold t. As in its code and in gensim, each word's counts are scaled by
            min(1, √(t/P(i)) + t/P(i)). P is then normalised again.
        smoothing: Q(j) is proportional to P(j) to this power.
        tied: Whether the word vectors also serve as context vectors.
        biases: Whether words and contexts have biases.

    Examples:
        >>> import jaxsem
        >>> model = jaxsem.BinaryModel([0.6])
        >>> fit = jaxsem.train(model, jaxsem.SGNS(negatives=1, biases=False), dim=2).embedding
        >>> round((fit.vectors[0] @ fit.context[0]).item(), 2), round(model.pmi()[0, 0].item(), 2)
        (0.47, 0.47)
    """

    negatives: float = eqx.field(static=True, default=5)
    subsample: float | None = eqx.field(static=True, default=None)
    smoothing: float = eqx.field(static=True, default=1.0)
    tied: bool = eqx.field(static=True, default=False)
    biases: bool = eqx.field(static=True, default=True)

    def __check_init__(self) -> None:
        positive("negatives", self.negatives)
        fraction("smoothing", self.smoothing)
        _check_subsample(self.subsample)

    def prepare(self, source: Source) -> tuple[FullOperator, PyTree]:
        return _with_negatives(source, self.negatives, self.subsample, self.smoothing)

    @property
    def _negatives_per_pair(self) -> float:
        return self.negatives

    def _negative_weights(self, extras: PyTree) -> Array:
        return extras[1]

    def pair_weights(self, cells: Array) -> Array:
        return cells

    def pair_losses(self, pairs: Pairs, extras: PyTree) -> Array:
        # As in word2vec, a pair's word also meets its negatives.
        negative_loss = (pairs.negative_weights * jax.nn.softplus(pairs.negative_scores)).sum(1)
        return pairs.cells * (jax.nn.softplus(-pairs.scores) + self.negatives * negative_loss)

    def losses(self, scores: RowBlock, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        return _logistic_loss(scores, cells, jnp.outer(extras[0][rows], extras[1]))

    def ideal(self, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        return jnp.log(cells / jnp.outer(extras[0][rows], extras[1]))

    def initial_bias(self, source: Source) -> ArrayLike:
        return -np.log(self.negatives) / 2


class Softmax(Objective):
    r"""Minimise the cross-entropy of a language model with one word of context: skip-gram's full loss.

    $$L = -V \sum_{i,j} P(i,j) \log \mathrm{softmax}_j(w_i \cdot c_j + b'_j)$$

    So L/V is in nats for each word. At the minimum, the scores are log P(j | i) plus any constant for each
    word i, and the product of the balanced vectors is the PMI, centred in its rows and columns. The bias of a
    word, unlike that of a context, has no effect.

    Args:
        subsample: word2vec's threshold, as for `SGNS`.
        tied: Whether the word vectors also serve as context vectors.
        biases: Whether contexts have biases.

    Examples:
        >>> import jaxsem
        >>> model = jaxsem.BinaryModel([0.6])
        >>> fit = jaxsem.train(model, jaxsem.Softmax(), dim=2)
        >>> round(fit.loss[-1].item() / 2, 3), round(jaxsem.theory.next_word_loss(model, 1).item(), 3)
        (0.5, 0.5)
    """

    subsample: float | None = eqx.field(static=True, default=None)
    tied: bool = eqx.field(static=True, default=False)
    biases: bool = eqx.field(static=True, default=True)

    def __check_init__(self) -> None:
        _check_subsample(self.subsample)

    def prepare(self, source: Source) -> tuple[FullOperator, PyTree]:
        operator, _ = _subsampled_joint(statistics_of(source), self.subsample)
        return operator, None

    def losses(self, scores: RowBlock, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        return -cells * jax.nn.log_softmax(scores)

    def pair_weights(self, cells: Array) -> Array:
        return cells

    def pair_losses(self, pairs: Pairs, extras: PyTree) -> Array:
        return pairs.cells * (pairs.log_normalizers() - pairs.scores)

    def ideal(self, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        return jnp.log(cells / cells.sum(1, keepdims=True))

    def initial_bias(self, source: Source) -> ArrayLike:
        _, marginals = _subsampled_marginals(statistics_of(source), self.subsample)
        relative = marginals / marginals.mean()
        # A word that never occurs starts as rare as the rarest that does.
        return jnp.log(jnp.maximum(relative, relative.min(where=relative > 0, initial=1)))

    def _identifiable(self, scores: RowBlock, is_seen: Array) -> RowBlock:
        return scores - scores.mean(1, keepdims=True, where=is_seen)


class QWEM(Objective):
    r"""Minimise skip-gram's loss to second order in the scores, as in Karkada et al. (2025).

    $$L = \frac{V}{4} \sum_{i,j} \big(P(i,j) + P(i) P(j)\big) \left(z_{ij} - M^*_{ij}\right)^2$$

    Args:
        subsample: word2vec's threshold, as for `SGNS`.
        tied: Whether the word vectors also serve as context vectors.
        biases: Whether words and contexts have biases.

    Examples:
        >>> import jaxsem
        >>> fit = jaxsem.train(jaxsem.Counts([[3, 1], [1, 3]]), jaxsem.QWEM(tied=False), dim=2).embedding
        >>> round((fit.vectors[0] @ fit.context[0]).item(), 2)  # M = 1.5, so M* = 0.4
        0.4
    """

    subsample: float | None = eqx.field(static=True, default=None)
    tied: bool = eqx.field(static=True, default=True)
    biases: bool = eqx.field(static=True, default=False)

    def __check_init__(self) -> None:
        _check_subsample(self.subsample)

    def prepare(self, source: Source) -> tuple[FullOperator, PyTree]:
        return _with_negatives(source, 1, self.subsample, 1.0)

    @property
    def _negatives_per_pair(self) -> float:
        return 1

    def _negative_weights(self, extras: PyTree) -> Array:
        return extras[1]

    def pair_weights(self, cells: Array) -> Array:
        return cells

    def pair_losses(self, pairs: Pairs, extras: PyTree) -> Array:
        expected = extras[0][pairs.rows] * extras[1][pairs.columns]
        positive_loss = (pairs.scores / 2 - 1) ** 2 - 4 * expected / (pairs.cells + expected)
        negative_loss = (pairs.negative_weights * (pairs.negative_scores / 2 + 1) ** 2).sum(1)
        return pairs.cells * (positive_loss + negative_loss)

    def losses(self, scores: RowBlock, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        weights = cells + jnp.outer(extras[0][rows], extras[1])
        return weights * (scores - self.ideal(cells, rows, extras)) ** 2 / 4

    def ideal(self, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        negatives = jnp.outer(extras[0][rows], extras[1])
        return 2 * (cells - negatives) / jnp.where(cells + negatives > 0, cells + negatives, 1)


class GloVe(Objective):
    r"""Minimise the weighted squared error against the logarithms of the counts X (Pennington et al., 2014).

    $$L = \frac{1}{V} \sum_{X_{ij} > 0} \min(1, X_{ij} / x_\text{max})^p\, (z_{ij} - \log X_{ij})^2$$

    A model has no counts, so its P(i,j) is scaled to a mean of `x_max`.

    Args:
        x_max: The count from which a pair gets its full weight.
        power: The power p of the weights.
        tied: Whether the word vectors also serve as context vectors.
        biases: Whether words and contexts have biases.

    Examples:
        >>> import jaxsem
        >>> fit = jaxsem.train(jaxsem.Counts([[90, 10], [10, 40]]), jaxsem.GloVe(), dim=1)
        >>> round(fit.loss[-1].item(), 3)
        0.0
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
        source = statistics_of(source)
        return _scaled_joint(source, np.full(source.size, self._total(source) ** 0.5)), None

    def initial_bias(self, source: Source) -> ArrayLike:
        source = statistics_of(source)
        total = self._total(source)
        return jnp.log(jnp.maximum(floats(source.marginals) * total, 1)) - float(np.log(total)) / 2

    def pair_weights(self, cells: Array) -> Array:
        logs = jnp.log(jnp.where(cells > 0, cells, 1))
        return jnp.where(cells > 0, jnp.exp(self.power * jnp.minimum(logs - float(np.log(self.x_max)), 0)), 0)

    def _weighted_squares(self, scores: Array, cells: Array) -> Array:
        return self.pair_weights(cells) * (scores - jnp.log(jnp.where(cells > 0, cells, 1))) ** 2

    def losses(self, scores: RowBlock, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        return self._weighted_squares(scores, cells) / cells.shape[1]

    def pair_losses(self, pairs: Pairs, extras: PyTree) -> Array:
        return self._weighted_squares(pairs.scores, pairs.cells) / pairs.size

    def ideal(self, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        return jnp.log(cells)
