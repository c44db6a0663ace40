"""Analogy questions and their scores."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..errors import require
from .arrays import Numbers, Readable, check_not_negative, check_values, is_traced


class Questions(Readable):
    """Questions "a is to b as c is to ?", as word indices.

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
    """The scorer adds up by family, so with these it gives the credit of each single question."""
    family = np.arange(len(questions.prompts))
    return Questions(questions.prompts, questions.answers, family, excluded=questions.excluded)


class Scores(Readable):
    """How many questions an embedding answers, for each dimension and family. `score` returns it.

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

    @property
    def accuracy(self) -> Float[Array, " dim"]:
        """`correct` over `answered` at each dimension, over all families. NaN if none was answered."""
        return self.correct.sum(-1) / self.answered.sum(-1, keepdims=True).astype(self.correct.dtype)
