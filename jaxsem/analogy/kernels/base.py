"""The interface of scoring kernels."""

import abc
from dataclasses import dataclass
from typing import ClassVar

from jaxtyping import Array, Float, Int

from ...core.choices import ProtocolName

ACCELERATOR_CELLS = 2**24


@dataclass(frozen=True)
class Job:
    """What is to be scored. It is static: each job is compiled on its own.

    Attributes:
        dims: ascending.
        alternatives: the most answers that a question has.
        echoes: whether a second outcome is wanted, the credit of a question's own words.
    """

    dims: tuple[int, ...]
    protocol: ProtocolName
    alternatives: int
    echoes: bool


class Kernel(abc.ABC):
    """Takes a block of questions through the dimensions once, and gives each question's credit.

    Attributes:
        cpu_cells: question × word cells in a block. A CPU wants them in its cache, where an accelerator
            wants enough to fill it.
        reuses_words: whether it needs to be told `distinct`.
        outcome_shape: the rows and the outcomes that a call gives for each question.
    """

    cpu_cells: ClassVar[int]
    reuses_words: ClassVar[bool] = False
    outcome_shape: tuple[int, int]

    @staticmethod
    @abc.abstractmethod
    def supports(job: Job) -> bool: ...

    @classmethod
    def block_cells(cls, backend: str) -> int:
        return cls.cpu_cells if backend == "cpu" else ACCELERATOR_CELLS

    @abc.abstractmethod
    def __init__(self, job: Job, vectors: Array, shares: Array, live: Array, distinct: int) -> None:
        """Prepare to score `vectors`.

        Args:
            shares: each word's weight in the mean squared norm, to which the tie tolerance is relative.
            live: the columns up to the last that is not all zero. A kernel stops there.
            distinct: the most words that the prompts of one block hold.
        """

    @abc.abstractmethod
    def __call__(
        self, own_words: Array, answers: Array, horizon: Array
    ) -> Float[Array, "question row outcome"]:
        """`own_words` are a, b, c and their other spellings. `horizon` is the block's largest."""

    @abc.abstractmethod
    def rows(self) -> Int[Array, " dim"]:
        """For each of the job's dimensions, the row of the outcomes that holds it."""

    def horizons(self, prompts: Array, answers: Array) -> Int[Array, " question"] | None:
        """How far each question needs following, in the kernel's own units, where that is worth knowing."""
        return None
