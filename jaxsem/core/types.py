"""Defines what passes from step to step: a spectrum, its word vectors, questions and their scores."""

from typing import TYPE_CHECKING

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..errors import require
from .arrays import (
    Numbers,
    Readable,
    check_not_negative,
    check_values,
    floats,
    is_traced,
    quotient,
    rank_tolerance,
)
from .choices import ORDERS, Order
from .parsing import one_of, whole


class Embedding(Readable):
    """Holds a vector for each word. Training can add context vectors and biases.

    Attributes:
        vectors: The word vectors, with a row for each word.
        context: The context vectors, or None if the word vectors serve as these too.
        bias: Each word's bias, or None.
        context_bias: Each context's bias, or None.

    Examples:
        >>> import jaxsem
        >>> jaxsem.Embedding([[1, 0], [0, 1], [1, 1]]).vectors.shape
        (3, 2)
    """

    vectors: Float[Array, "word dim"] = eqx.field(converter=floats)
    context: Float[Array, "word dim"] | None = None
    bias: Float[Array, " word"] | None = None
    context_bias: Float[Array, " word"] | None = None

    if TYPE_CHECKING:  # A type checker does not see the converter.

        def __init__(
            self,
            vectors: Numbers,
            context: Array | None = None,
            bias: Array | None = None,
            context_bias: Array | None = None,
        ) -> None: ...

    def __check_init__(self) -> None:
        require(self.vectors.ndim == 2, f"vectors must have shape (words, dim); got {self.vectors.shape}.")


class Spectrum(Readable):
    """Holds the leading eigenpairs of a target. `eigenpairs` and a model's `spectrum` return it.

    Attributes:
        values: The eigenvalues, largest first by `order`. Those that are mere round-off are set to zero.
        vectors: The unit eigenvectors, as columns.
        residuals: ‖Tv − λv‖ for each pair if the solver iterates, and otherwise zero.
        valid: False if the solver failed or did not converge.
        order: Whether the eigenvalues are ranked by "value" or by "magnitude".

    Examples:
        >>> import jaxsem
        >>> spectrum = jaxsem.eigenpairs([[4.0, 0.0], [0.0, 9.0]])
        >>> spectrum.values.tolist()
        [9.0, 4.0]
        >>> abs(spectrum.embedding(1).vectors).tolist()
        [[0.0], [3.0]]
    """

    values: Float[Array, " rank"]
    vectors: Float[Array, "word rank"]
    residuals: Float[Array, " rank"]
    valid: Bool[Array, ""]
    order: Order = eqx.field(static=True, default="value")

    def embedding(self, dim: int | None = None) -> Embedding:
        r"""Return the word vectors whose inner products come nearest to the target.

        $$w_{ik} = \sqrt{\max(\lambda_k, 0)}\; v_{ik}$$

        In the order "magnitude", |λ| takes the place of max(λ, 0).

        Args:
            dim: How many coordinates to keep. By default there is one for each eigenpair.

        Returns:
            An `Embedding` with `dim` columns.
        """
        held = self.values.shape[-1]
        dim = held if dim is None else whole(f"With {held} eigenpairs, dim", dim, 1, held)
        weights = sort_key(self.values[:dim], self.order)
        # Two `where`s keep the gradient finite at zero.
        roots = jnp.where(weights > 0, jnp.sqrt(jnp.where(weights > 0, weights, 1)), 0)
        vectors = self.vectors[:, :dim] * roots[None]
        # A word that is all round-off has no direction for a cosine to use. Its gradient is real, and stays.
        lengths = jnp.abs(vectors).max(1, keepdims=True)
        is_round_off = lengths < rank_tolerance(vectors.dtype) * lengths.max()
        return Embedding(vectors - jnp.where(is_round_off, jax.lax.stop_gradient(vectors), 0))


def vectors_of(embedding: Embedding | Numbers, for_words: str) -> Array:
    """Return the vectors of an embedding or an array.

    `for_words` is the function that takes `WordVectors`.
    """
    require(not isinstance(embedding, Spectrum), "Got a Spectrum. Give spectrum.embedding().")
    require(not hasattr(embedding, "words"), f"Got WordVectors. Give their .embedding, or use {for_words}.")
    return (embedding if isinstance(embedding, Embedding) else Embedding(embedding)).vectors


def sort_key(values: Array, order: Order) -> Array:
    return jnp.abs(values) if one_of("order", order, ORDERS) == "magnitude" else values


def leading(values: Array, k: int, order: Order) -> tuple[Float[Array, " k"], Int[Array, " k"]]:
    """Return the first k of `values`, with round-off set to zero, and where they stood."""
    negligible = jnp.abs(values) < rank_tolerance(values.dtype) * jnp.abs(values).max()
    values = jnp.where(negligible, 0, values)
    positions = jnp.argsort(-sort_key(values, order), stable=True)[:k]
    return values[positions], positions


def direct_spectrum(values: Array, vectors: Array, order: Order) -> Spectrum:
    """Return a spectrum from a direct method, whose only way to fail is NaN."""
    valid = jnp.isfinite(values).all() & jnp.isfinite(vectors.sum())
    return Spectrum(values, vectors, jnp.zeros_like(values), valid, one_of("order", order, ORDERS))


class Questions(Readable):
    """Holds questions "a is to b as c is to ?", as word indices.

    A model makes its own with `questions()`, and `read_questions` makes them from words.

    Args:
        prompts: The words a, b and c of each question. The answer should lie near b − a + c.
        answers: One answer for each question, or a row of alternatives that is padded with −1.
        family: Each question's family, counted from 0. By default all are in one.
        weight: How many questions each row stands for. A row of weight 0 is not scored.
        total: The number of questions in each family, whether they can be answered or not. By default it is
            the number of the family's rows.
        excluded: Other spellings of each question's a, b and c, padded with −1. The cosine protocols rule
            these out as answers too.

    Examples:
        >>> import jaxsem
        >>> questions = jaxsem.Questions(prompts=[[0, 1, 2], [0, 2, 1]], answers=[3, 3], family=[0, 1])
        >>> questions.total.tolist()
        [1, 1]
    """

    prompts: Int[Array, "question 3"]
    answers: Int[Array, "question alternative"]
    family: Int[Array, " question"]
    weight: Float[Array, " question"]
    total: Int[Array, " family"]
    excluded: Int[Array, "question variant"]

    def __init__(
        self,
        prompts: Numbers,
        answers: Numbers,
        family: Numbers | None = None,
        weight: Numbers | None = None,
        total: Numbers | None = None,
        excluded: Numbers | None = None,
    ) -> None:
        for name, indices in (("A prompt", prompts), ("An answer", answers), ("A family", family)):
            if indices is not None and not is_traced(indices):
                require(
                    np.asarray(indices).dtype.kind in "iuf", "Give words by index, or use read_questions."
                )
                check_values(name, indices, lambda index: index == index.astype(np.int32), "an index")
        self.prompts = jnp.asarray(prompts, jnp.int32)
        require(
            self.prompts.ndim == 2 and self.prompts.shape[1] == 3 and len(self.prompts) > 0,
            f"prompts must have shape (questions, 3); got {self.prompts.shape}.",
        )
        count = len(self.prompts)
        answers = jnp.asarray(answers, jnp.int32)
        self.answers = answers[:, None] if answers.ndim == 1 else answers
        self.family = jnp.zeros(count, jnp.int32) if family is None else jnp.asarray(family, jnp.int32)
        self.weight = jnp.ones(count, jnp.float32) if weight is None else jnp.asarray(weight, jnp.float32)
        require(
            self.answers.shape[:1] == self.family.shape == self.weight.shape == (count,),
            f"answers, family and weight must each have one row for each of the {count} questions.",
        )
        check_not_negative("A weight", self.weight)
        if total is None:
            require(
                not is_traced(family), "With traced families, give `total`, which says how many there are."
            )
            check_values("A family", 0 if family is None else family, lambda index: index >= 0, "at least 0")
            total = [count] if family is None else np.bincount(np.asarray(family, int))
        self.total = jnp.asarray(total, jnp.int32)
        self.excluded = self.prompts[:, :0] if excluded is None else jnp.asarray(excluded, jnp.int32)


def one_family_each(questions: Questions) -> Questions:
    """Return the questions with a family each, so that the scorer gives the credit of each single one."""
    family = np.arange(len(questions.prompts))
    return Questions(questions.prompts, questions.answers, family, questions.weight, None, questions.excluded)


class Scores(Readable):
    """Counts how many questions an embedding answers, for each dimension and family. `score` returns it.

    Attributes:
        correct: The questions that were answered rightly. It can be a fraction, since tied words share the
            credit.
        answered: The questions whose words are all in the vocabulary.
        total: All questions.
        echoed: The questions whose nearest word is one of their own a, b and c. It is None unless `score` was
            asked for `echoes`.

    Examples:
        >>> import jaxsem
        >>> model = jaxsem.BinaryModel([0.9, 0.6, 0.3])
        >>> scores = jaxsem.score(model.spectrum().embedding(), model.questions(), dims=3)
        >>> scores.correct.tolist(), scores.answered.tolist()
        ([[2.0, 2.0, 2.0]], [2.0, 2.0, 2.0])
    """

    correct: Float[Array, "dim family"]
    answered: Float[Array, " family"]
    total: Int[Array, " family"]
    echoed: Float[Array, "dim family"] | None = None

    def __repr__(self) -> str:
        # Traced scores have no numbers, and stacked or mapped ones no single count of questions.
        if is_traced(self) or not isinstance(self.total, Array | np.ndarray) or self.total.ndim != 1:
            return super().__repr__()
        accuracy = np.array2string(np.asarray(self.accuracy), precision=4, threshold=32, separator=", ")
        return f"Scores(accuracy={accuracy}, answered={self.answered.sum():.0f}, total={self.total.sum()})"

    @property
    def accuracy(self) -> Float[Array, " dim"]:
        """Return `correct` over `answered` by dimension, over all families. It is NaN if `answered` is 0."""
        return quotient(self.correct.sum(-1), self.answered.sum().astype(self.correct.dtype))


class Ranks(Readable):
    """Holds how each answer stands among the candidates, at each dimension. `rank_answers` returns it.

    A question of weight 0 is not scored, and has the rank 0, the margin NaN and the best word −1. So has
    every question if the vectors are not finite, which under `jit` or `vmap` cannot be refused.

    Attributes:
        rank: 1 plus the number of candidates that beat the answer. A word that ties with it does not count.
        margin: The answer's lead over the best candidate that is no answer. It is negative if the rank is
            above 1, and 0 in a tie. It is −inf if no answer is a candidate, and inf if no other word is.
        best: The index of the best candidate. It is an answer if the rank is 1, and −1 if there is none.

    Examples:
        >>> import jaxsem
        >>> questions = jaxsem.Questions(prompts=[[0, 1, 2]], answers=[3])
        >>> ranks = jaxsem.rank_answers([[0], [1], [4], [7]], questions)
        >>> ranks.rank.item(), ranks.margin.item(), ranks.best.item()
        (2, -3.0, 2)
    """

    rank: Int[Array, "dim question"]
    margin: Float[Array, "dim question"]
    best: Int[Array, "dim question"]
