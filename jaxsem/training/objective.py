"""An objective is what training minimises: a sum over pairs of words, of a loss on their score."""

import abc
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PyTree

from ..core.arrays import Readable, matmul
from ..core.cooccurrence import Cooccurrence, is_counted
from ..errors import JaxsemError
from ..linalg.operator import MatrixLike
from ..linalg.targets import build_target

if TYPE_CHECKING:
    from typing_extensions import TypeIs

Source: TypeAlias = Cooccurrence | MatrixLike
RowBlock = Float[Array, "row word"]
RowIndices = Int[Array, " row"]
# Drawn words meet all contexts in blocks of about so many scores.
SCORES_AT_ONCE = 2**22


class Pairs(NamedTuple):
    """This holds a batch of drawn pairs. `Objective.pair_losses` describes its first five fields.

    Attributes:
        negative_scores: those of each pair's word with its negative samples.
        negative_weights: with these, a sum over the samples estimates one over all contexts.
        words: a row for each word of the vocabulary. Its product with one of `contexts` is a score.
    """

    scores: Float[Array, " pair"]
    cells: Float[Array, " pair"]
    rows: Int[Array, " pair"]
    columns: Int[Array, " pair"]
    size: int
    negative_scores: Float[Array, "pair negative"]
    negative_weights: Float[Array, "pair negative"]
    words: Float[Array, "word factor"]
    contexts: Float[Array, "word factor"]

    def log_normalizers(self) -> Float[Array, " pair"]:
        """Return log Σⱼ exp zᵢⱼ for each pair's word i."""

        @jax.checkpoint
        def log_normalizer(word: Array) -> Array:
            return jax.nn.logsumexp(matmul(self.contexts, word))

        def of_each_word(words: Array) -> Array:
            batch_size = int(np.clip(SCORES_AT_ONCE // self.size, 1, len(words)))
            return jax.lax.map(log_normalizer, words, batch_size=batch_size)

        is_batch_larger = len(self.rows) > self.size
        return of_each_word(self.words)[self.rows] if is_batch_larger else of_each_word(self.words[self.rows])


def has_statistic(source: Source, method: Literal["joint", "log_ratio"]) -> "TypeIs[Cooccurrence]":
    """Tell a model or counts from a bare matrix, by the method that the caller needs."""
    return hasattr(source, method)


def statistics_of(source: Source) -> Cooccurrence:
    if not has_statistic(source, "joint"):
        raise JaxsemError("This objective needs a model or Counts, not a bare matrix.")
    return source


class Objective(Readable):
    r"""An objective is what `train` minimises: a sum over pairs of words, of a loss on their score.

    $$z_{ij} = w_i \cdot c_j + b_i + b'_j$$

    An objective of your own needs the two fields below, and the methods `prepare` and `losses`. Under a
    `batch`, it gets whole rows, unless its own class also defines `pair_losses`.

    Attributes:
        tied: Whether the word vectors also serve as context vectors.
        biases: Whether words and contexts have biases.

    Examples:
        >>> import jaxsem, optax
        >>> class Huber(jaxsem.Objective):
        ...     tied, biases = True, False
        ...     def prepare(self, source):
        ...         return source.log_ratio(), None
        ...     def losses(self, scores, cells, rows, extras):
        ...         return optax.huber_loss(scores, cells)
        >>> fit = jaxsem.train(jaxsem.BinaryModel([0.6, 0.3]), Huber(), dim=2, optimizer="adam", steps=50)
        >>> bool(fit.loss[-1] < fit.loss[0])
        True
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
        """Return the source's symmetric table of data, and any other arrays that `losses` needs."""

    @abc.abstractmethod
    def losses(self, scores: RowBlock, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        """Return the loss of each cell in a block of rows.

        Args:
            scores: The scores z of these rows.
            cells: The same rows of the table from `prepare`.
            rows: Their word indices.
            extras: The other arrays from `prepare`.

        Returns:
            An array with the shape of `scores`.
        """

    def pair_losses(self, pairs: Pairs, extras: PyTree) -> Float[Array, " pair"]:
        """Return what `losses` gives for single cells, so that a batch can be made of drawn pairs.

        A subclass does not inherit this method, since it may have another loss.

        Args:
            pairs: Its `scores`, `cells`, `rows` and `columns` have an entry for each drawn pair. Its `size`
                is the number of words.
            extras: The other arrays from `prepare`.

        Returns:
            The loss of each pair.
        """
        raise NotImplementedError

    def pair_weights(self, cells: Array) -> Array | None:
        """Return, for each of these cells, a weight in proportion to which it is drawn.

        Training divides each loss by its chance, so that any weights give the same mean gradient. A weight
        may be 0 only where the loss is. The default, None, draws all cells evenly.
        """
        return None

    def _negative_weights(self, extras: PyTree) -> Float[Array, " word"] | None:
        """Return the weights by which contexts are drawn as negative samples, if pairs have any."""
        return None

    @property
    def _negatives_per_pair(self) -> float:
        return 0

    def _identifiable(self, scores: RowBlock, is_seen: Array) -> RowBlock:
        """Return the scores without any part that the loss cannot see, judged on the marked cells."""
        return scores

    def ideal(self, cells: RowBlock, rows: RowIndices, extras: PyTree) -> RowBlock:
        """Return the scores that would minimise each cell's loss if the vectors had enough dimensions."""
        return cells

    def initial_bias(self, source: Source) -> ArrayLike:
        """Return the bias b for which the ideal score is PMI + bᵢ + bⱼ. Training starts there."""
        return 0.0

    def spectral_target(self, source: Source) -> MatrixLike:
        """Return the matrix whose top eigenvectors make a spectral start."""
        if not has_statistic(source, "log_ratio"):
            return source
        # On text, a floor well above the usual ε keeps the many zero counts from leading the spectrum.
        return build_target(statistics_of(source), "pmi", 0.3 if is_counted(source) else 0.0)
