"""Define the interface of models, and which of its shortcuts still hold in a subclass."""

import abc
from collections.abc import Callable
from inspect import getattr_static
from typing import TYPE_CHECKING, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core.arrays import Readable, matmul, sequential_on_cpu
from ..core.choices import TARGETS, Order, Target
from ..core.cooccurrence import Words, word_indices
from ..core.parsing import one_of, whole
from ..core.types import Questions, Spectrum
from ..errors import JaxsemError, require
from ..linalg.eigen import eigenpairs
from ..linalg.targets import from_log_ratio
from . import modes

MAX_WORDS = 2**22
# Members that only report on a model, and what to override in order to change them.
DERIVED = {
    "ratio": "log_ratio",
    "pmi": "log_ratio",
    "joint": "log_ratio or log_weights",
    "marginals": "log_weights",
}
# A class may compute log M from a closed form, so a subclass that changes either form may change the model.
LOG_RATIO = ("log_ratio", "log_ratio_of", "interaction", "pmi_core", "factors")
_WORDS = ("size", "levels", "attributes")
_SUMMED = (*LOG_RATIO, *_WORDS, "log_weights", "features")
# A shortcut describes the class that gave it. It is not used in a subclass that redefines what it relies on.
RELIES_ON = {
    "pmi_core": (*LOG_RATIO, "features"),
    "factors": (*LOG_RATIO, *_WORDS),
    "row_sums": _SUMMED,
    "_row_sum_formula": _SUMMED,
    "_attribute_marginals": _SUMMED,
    "_copy_probabilities": _SUMMED,
    "_has_orthogonal_features": (*_WORDS, "features"),
    "family_attributes": ("questions", "all_questions"),
    "_choose_questions": ("all_questions",),
}
Result = TypeVar("Result")


class Model(Readable):
    r"""A model defines words, how often they occur together, and the analogies among them. This is the base.

    $$P(i,j) \propto w(i)\, w(j)\, M(i,j)$$

    A model of your own needs `size`, `log_ratio_of` and `all_questions`. Override `log_weights` to make some
    words more frequent than others. Override `attributes` and `family_attributes` to get results by
    attribute. Override `pmi_core` and `features`, or `factors`, to get spectra in closed form. `ratio`,
    `joint`, `marginals` and `pmi` follow from the others, so a model that overrides one of them is refused.

    In all methods, `rows`, `columns` and `words` are word indices or a mask, and None means all words.

    Attributes:
        size: The number of words, V.

    Examples:
        >>> import jax, jaxsem
        >>> class Square(jaxsem.Model):
        ...     size = 4
        ...     def log_ratio_of(self, rows, columns):
        ...         places = jax.numpy.array([[0.0, 0.0], [0.0, 1.0], [2.0, 0.0], [2.0, 1.0]])
        ...         return places[rows] @ places[columns].T
        ...     def all_questions(self):
        ...         return jaxsem.Questions(prompts=[[0, 1, 2]], answers=[3])
        >>> embedding = jaxsem.eigenpairs(Square().log_ratio()).embedding(2)
        >>> jaxsem.score(embedding, Square().questions()).accuracy.tolist()
        [1.0]
    """

    if TYPE_CHECKING:  # A type checker would take an AbstractVar for an argument of the constructor.

        @property
        def size(self) -> int: ...

    else:
        size: eqx.AbstractVar[int]

    def __check_init__(self) -> None:
        whole("The number of words in a model", self.size, 1, MAX_WORDS)
        for derived, sources in DERIVED.items():
            require(
                not redefines(self, Model, derived),
                f"{type(self).__name__} overrides {derived}, which spectra and studies never call. "
                f"Override {sources} instead, and {derived} follows.",
            )

    @abc.abstractmethod
    def log_ratio_of(
        self, rows: Int[Array, " row"], columns: Int[Array, " column"]
    ) -> Float[Array, "row column"]:
        """Return log M between the words with these indices. It must be symmetric."""

    @abc.abstractmethod
    def all_questions(self) -> Questions:
        """Return the analogies of the whole vocabulary."""

    def log_weights(self, words: Words = None) -> Float[Array, " word"]:
        """Return log w(i), which sets how frequent each word is. It is 0 unless you override it."""
        return jnp.zeros(self._indices(words).shape)

    def attributes(self, words: Words = None) -> Float[Array, "*word attribute"]:
        """Return a row of attribute values for each word. The rows are empty unless you override it."""
        return jnp.zeros((*self._indices(words).shape, 0))

    def family_attributes(self) -> Int[np.ndarray, "family 2"] | None:
        """Return the two attributes that each family of questions involves, counted from 0.

        The first is the one in which b differs from a, and the second the one in which c does. None means
        that the families do not belong to attributes.
        """
        return None

    def features(self, words: Words = None) -> Float[Array, "word feature"]:
        """Return the matrix F of `pmi_core`. By default, a word's row is a 1 and then its attributes."""
        attributes = self.attributes(words)
        return jnp.hstack([jnp.ones((len(attributes), 1), attributes.dtype), attributes])

    def pmi_core(self) -> Float[Array, "feature feature"] | None:
        """Return the small matrix C for which log M = F C Fᵀ, or None if the model has no such form."""
        return None

    def factors(self) -> modes.Factors | None:
        """Return the matrices whose Kronecker product is M, stacked or in a tuple, or None if it has none."""
        return None

    def _row_sum_formula(self) -> Array | None:
        return None

    def _attribute_marginals(self) -> modes.Factors | None:
        """Return the vectors whose Kronecker product is P(i), if `factors` gives the true ratio of P(i,j)."""
        return None

    def _copy_probabilities(self) -> Array | None:
        """Return how often each attribute copies a hidden word's, if such copying gives P(i,j)."""
        return None

    def _has_orthogonal_features(self) -> bool:
        """Return whether FᵀF = V·I."""
        return False

    def _indices(self, words: Words) -> Array:
        return jnp.arange(self.size) if words is None else jnp.asarray(word_indices(words, self.size))

    def log_ratio(self, rows: Words = None, columns: Words = None) -> Float[Array, "row column"]:
        """Return log M(i,j), from which all targets are made.

        It equals `pmi` in the binary and ternary models, and in models of factors.
        """
        return self.log_ratio_of(self._indices(rows), self._indices(columns))

    def ratio(self, rows: Words = None, columns: Words = None) -> Float[Array, "row column"]:
        """Return M(i,j): how much more often two words occur together than their weights alone predict."""
        return jnp.exp(self.log_ratio(rows, columns))

    def row_sums(self) -> Float[Array, " word"]:
        """Return Σⱼ w(i) w(j) M(i,j) for each word i. Override it if a formula spares the V² terms."""
        if (sums := shortcut(self, Model._row_sum_formula)) is not None:
            return sums
        weights = jnp.exp(self.log_weights())
        return weights * jax.lax.map(
            lambda word: (jnp.exp(self.log_ratio(word[None])[0]) * weights).sum(),
            jnp.arange(self.size),
            batch_size=256,
        )

    @property
    def marginals(self) -> Float[Array, " word"]:
        """Return P(i), the probability of each word."""
        sums = shortcut(self, Model.row_sums)
        return sums / sums.sum()

    def joint(self, rows: Words = None, columns: Words = None) -> Float[Array, "row column"]:
        """Return P(i,j), the probability of each pair. Its rows sum to P(i)."""
        return jnp.exp(log_pair_weights(self, rows, columns)) / shortcut(self, Model.row_sums).sum()

    def pmi(self, rows: Words = None, columns: Words = None) -> Float[Array, "row column"]:
        """Return log P(i,j)/(P(i) P(j)), as counts of the model would show it.

        It differs from `log_ratio` by a term for each word, which is 0 in the binary and ternary models.
        """
        sums = shortcut(self, Model.row_sums)
        terms = self.log_weights() - jnp.log(sums) + jnp.log(sums.sum()) / 2
        left = terms[self._indices(rows), None]
        right = terms[None, self._indices(columns)]
        return self.log_ratio(rows, columns) + left + right

    def questions(
        self, words: Words = None, *, sample: int | None = None, key: Array | None = None
    ) -> Questions:
        """Return the model's analogies, on all its words or on some of them.

        Args:
            words: A subset of the vocabulary. The questions then index into this subset, and those that need
                another word get the weight 0.
            sample: Ask at most this many questions, chosen at random.
            key: The random key for `sample`.

        Returns:
            The `Questions` that `score` takes.
        """
        require(sample is None or key is not None, "Sampling questions needs a key.")
        kept = None if words is None else word_indices(words, self.size)
        require(
            not isinstance(kept, np.ndarray) or len(np.unique(kept)) == len(kept) > 0,
            "words must list at least one word, and each word once.",
        )
        words = None if kept is None else jnp.asarray(kept)
        sample = None if sample is None else whole("sample", sample)
        return shortcut(self, Model._choose_questions, words, sample, key)

    def _choose_questions(self, words: Array | None, sample: int | None, key: Array | None) -> Questions:
        """Choose from a list of all questions. A subclass may know how to find a few without that."""
        questions = self.all_questions()
        prompts = questions.prompts
        answers = questions.answers
        excluded = questions.excluded
        weight = questions.weight
        if words is not None:
            # The extra slot at the end keeps the padding −1 as it is.
            position = jnp.full(self.size + 1, -1).at[words].set(jnp.arange(len(words)))
            prompts = position[prompts]
            answers = position[answers]
            excluded = position[excluded]
            weight = jnp.where((prompts >= 0).all(1) & (answers >= 0).any(1), weight, 0)
        rows = jnp.arange(len(weight))
        if sample is not None and key is not None:
            lots = jnp.where(weight > 0, jax.random.uniform(key, weight.shape, jnp.float32), 1)
            rows = jnp.argsort(lots)[:sample]
        return Questions(
            jnp.maximum(prompts[rows], 0),
            answers[rows],
            questions.family[rows],
            weight[rows],
            questions.total,
            excluded[rows],
        )

    def spectrum(
        self, target: Target = "pmi", k: int | None = None, *, order: Order = "value", words: Words = None
    ) -> Spectrum:
        """Return the top eigenpairs in closed form, without forming the matrix.

        The eigenvectors of the PMI's eigenvalue 0 are left as columns of zeros, since they add nothing to an
        embedding. If a subclass redefines log M, it does not inherit the closed form, and its own matrix is
        solved.

        Args:
            target: "pmi" for log M, or "ratio" for M.
            k: How many eigenpairs to give. By default, all.
            order: Rank the eigenvalues by "value" or by "magnitude".
            words: A subset of the vocabulary, for "pmi" only.

        Returns:
            A `Spectrum`.
        """
        target = one_of("target", target, TARGETS)
        words = None if words is None else self._indices(words)
        size = self.size if words is None else len(words)
        k = whole("k", size if k is None else k, 1, size)
        if target == "pmi" and (core := self.pmi_core()) is not None:
            if _still_holds(self, "pmi_core"):
                return modes.low_rank_spectrum(*low_rank_form(self, core, words), k, order)
        elif target == "ratio" and words is None and (factors := self.factors()) is not None:
            if _still_holds(self, "factors"):
                return modes.kronecker_spectrum(factors, k, order)
        else:
            raise JaxsemError(
                f"{type(self).__name__} has no closed form for {target!r} on these words. "
                "Use jaxsem.eigenpairs."
            )
        return eigenpairs(from_log_ratio(target, self.log_ratio(words, words)), k, order=order)


def definer(model: Model, name: str) -> type:
    """Return the class whose definition of `name` the model uses."""
    return next((base for base in type(model).__mro__ if name in vars(base)), type(model))


def redefines(model: Model, since: type, *names: str) -> bool:
    return any(
        getattr_static(type(model), name, None) is not getattr_static(since, name, None) for name in names
    )


def _still_holds(model: Model, name: str) -> bool:
    return not redefines(model, definer(model, name), *RELIES_ON[name])


def shortcut(model: Model, general: Callable[..., Result], *arguments: Array | int | None) -> Result:
    """Call the model's own version of a method of `Model` if it still holds, and else the `general` one."""
    name = general.__name__
    return getattr(model, name)(*arguments) if _still_holds(model, name) else general(model, *arguments)


def low_rank_form(model: Model, core: Array, words: Array | None) -> tuple[Array, Array]:
    """Return orthonormal columns Q and a small Θ, from the `pmi_core`, such that log M is Q Θ Qᵀ."""
    features = model.features(words)
    if words is None and shortcut(model, Model._has_orthogonal_features):
        return features / len(features) ** 0.5, core * len(features)
    basis, triangle = sequential_on_cpu(jnp.linalg.qr)(features)
    return basis, matmul(triangle, matmul(core, triangle.T))


def true_core(model: Model) -> Array | None:
    return shortcut(model, Model.pmi_core)


def closed_forms(model: Model) -> dict[Target, modes.Factors]:
    """Return the small parts that give each target's spectrum, where the model has them and they hold."""
    parts: dict[Target, modes.Factors | None]
    parts = {"pmi": true_core(model), "ratio": shortcut(model, Model.factors)}
    return {target: part for target, part in parts.items() if part is not None}


def attributes_of_families(model: Model) -> np.ndarray | None:
    return shortcut(model, Model.family_attributes)


def log_pair_weights(model: Model, rows: Words, columns: Words) -> Float[Array, "row column"]:
    """Return log P(i,j) up to a constant."""
    left = model.log_weights(rows)[:, None]
    right = model.log_weights(columns)[None]
    log_ratio = model.log_ratio(rows, columns)
    # While pairs are drawn in float64, a float32 model that inherits its weights has them in float64.
    dtype = np.promote_types(log_ratio.dtype, left.dtype)
    return log_ratio.astype(dtype) + left.astype(dtype) + right.astype(dtype)
