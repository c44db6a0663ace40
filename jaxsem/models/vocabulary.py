"""Define models that change another's words: their frequencies, or the senses that they join."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jaxtyping import Array, Float, Int

from ..core.arrays import Numbers, check_not_negative, floats
from ..core.choices import Order, Target
from ..core.cooccurrence import Words
from ..core.parsing import number
from ..core.types import Questions, Spectrum
from ..errors import require, require_type
from .base import LOG_RATIO, Model, attributes_of_families, redefines, shortcut, true_core
from .modes import Factors


class Reworded(Model):
    """This model has other words, or other frequencies, than its `base`."""

    base: Model

    @property
    def strengths(self) -> Array:
        """Return the strengths of `base`."""
        return self.base.strengths  # type: ignore[attr-defined]


def innermost(model: Model) -> Model:
    return innermost(model.base) if isinstance(model, Reworded) else model


def _shuffled(base: Model, key: Array) -> Array:
    require_type(base, Model, "a model, such as a BinaryModel.")
    return jax.random.permutation(key, jnp.arange(base.size, dtype=jnp.int32))


class ZipfModel(Reworded):
    r"""Give any model word frequencies that follow Zipf's law.

    $$w(i) = w_\text{base}(i) \cdot \mathrm{rank}(i)^{-A}$$

    M stays as it is, and so do its spectra. The frequencies matter once pairs are drawn from `joint`.

    Args:
        base: The model whose words get these weights.
        exponent: The exponent A, at least 0.
        key: The random key that gives the words their ranks.

    Attributes:
        ranks: Each word's rank, from 1.

    Examples:
        >>> import jax, jaxsem
        >>> model = jaxsem.ZipfModel(jaxsem.BinaryModel([0.9, 0.5]), 1.0, key=jax.random.key(0))
        >>> sorted(model.ranks.tolist())
        [1, 2, 3, 4]
    """

    exponent: Float[Array, ""]
    ranks: Int[Array, " word"]

    def __init__(self, base: Model, exponent: Numbers, *, key: Array) -> None:
        self.base = base
        self.exponent = floats(exponent)
        self.ranks = 1 + _shuffled(base, key)
        require(self.exponent.ndim == 0, f"The exponent is one number; got shape {self.exponent.shape}.")
        check_not_negative("The exponent", self.exponent)

    @property
    def size(self) -> int:
        """Return the number of words, which is that of `base`."""
        return self.base.size

    def log_weights(self, words: Words = None) -> Array:
        logs = self.base.log_weights(words)
        ranks = self.ranks[self._indices(words)].astype(self.exponent.dtype)
        return logs - (self.exponent * jnp.log(ranks)).astype(logs.dtype)

    def log_ratio_of(self, rows: Array, columns: Array) -> Array:
        return self.base.log_ratio(rows, columns)

    def attributes(self, words: Words = None) -> Array:
        return self.base.attributes(words)

    def features(self, words: Words = None) -> Array:
        return self.base.features(words)

    def pmi_core(self) -> Array | None:
        return true_core(self.base)

    def factors(self) -> Factors | None:
        return shortcut(self.base, Model.factors)

    def _has_orthogonal_features(self) -> bool:
        return shortcut(self.base, Model._has_orthogonal_features)

    def spectrum(
        self, target: Target = "pmi", k: int | None = None, *, order: Order = "value", words: Words = None
    ) -> Spectrum:
        spectrum = super().spectrum if redefines(self, ZipfModel, *LOG_RATIO) else self.base.spectrum
        return spectrum(target, k, order=order, words=words)

    def family_attributes(self) -> np.ndarray | None:
        return attributes_of_families(self.base)

    def all_questions(self) -> Questions:
        return self.base.questions()

    def _choose_questions(self, words: Array | None, sample: int | None, key: Array | None) -> Questions:
        return self.base.questions(words, sample=sample, key=key)


class MergedModel(Reworded):
    """Join some of any model's words in pairs, so that each pair is one word with two senses.

    A joined word's row and column of P(i,j) are the sums of those of its senses. The questions stay, and name
    the joined word for either sense. Its attributes are those of its first sense.

    Args:
        base: The model whose words are joined.
        fraction: The share of its words that get a partner, from 0 to 1.
        key: The random key that chooses the pairs.

    Attributes:
        senses: For each word, its two words of `base`. A word with one sense has that one twice.

    Examples:
        >>> import jax, jaxsem
        >>> jaxsem.MergedModel(jaxsem.BinaryModel([0.9, 0.7, 0.5]), 0.5, key=jax.random.key(0)).size
        6
    """

    senses: Int[Array, "word 2"]

    def __init__(self, base: Model, fraction: float, *, key: Array) -> None:
        share = number("fraction", fraction)
        require(0 <= share <= 1, f"fraction must be in [0, 1]; got {share:g}.")
        order = _shuffled(base, key)
        count = min(round(share * base.size / 2), base.size // 2)
        joined = jnp.sort(order[: 2 * count].reshape(count, 2))
        single = order[2 * count :]
        senses = jnp.vstack([joined, jnp.column_stack([single, single])])
        self.base = base
        self.senses = senses[jnp.argsort(senses[:, 0])]

    @property
    def size(self) -> int:
        """Return the number of words, with each joined pair counted once."""
        return self.senses.shape[-2]

    def _sense_weights(self, words: Array) -> Array:
        senses = self.senses[words]
        logs = jnp.column_stack([self.base.log_weights(column) for column in senses.T])
        # A single sense is listed twice, so each entry gets half its weight.
        return jnp.where(senses[:, :1] == senses[:, 1:], logs - float(np.log(2)), logs)

    def log_weights(self, words: Words = None) -> Array:
        return logsumexp(self._sense_weights(self._indices(words)), 1)

    def log_ratio_of(self, rows: Array, columns: Array) -> Array:
        left, right = (jax.nn.log_softmax(self._sense_weights(words)) for words in (rows, columns))

        def term(i: int, j: int) -> Array:
            shares = left[:, i, None] + right[None, :, j]
            return self.base.log_ratio(self.senses[rows, i], self.senses[columns, j]) + shares

        return jnp.logaddexp(jnp.logaddexp(term(0, 0), term(1, 1)), jnp.logaddexp(term(0, 1), term(1, 0)))

    def attributes(self, words: Words = None) -> Array:
        return self.base.attributes(self.senses[self._indices(words), 0])

    def _renamed(self, questions: Questions) -> Questions:
        # The extra slot at the end keeps the padding −1 as it is.
        word = jnp.full(self.base.size + 1, -1).at[self.senses].set(jnp.arange(self.size)[:, None])
        return Questions(
            word[questions.prompts],
            word[questions.answers],
            questions.family,
            questions.weight,
            questions.total,
            word[questions.excluded],
        )

    def family_attributes(self) -> np.ndarray | None:
        return attributes_of_families(self.base)

    def all_questions(self) -> Questions:
        return self._renamed(self.base.questions())

    def _choose_questions(self, words: Array | None, sample: int | None, key: Array | None) -> Questions:
        if words is None:
            return self._renamed(self.base.questions(sample=sample, key=key))
        return super()._choose_questions(words, sample, key)
