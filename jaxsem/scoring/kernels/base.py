"""The interface of scoring kernels."""

import abc
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
from jaxtyping import Array, Float

from ...core.arrays import ceil_div, pad_to
from ...core.choices import ProtocolName

ACCELERATOR_CELLS = 2**24


@dataclass(frozen=True)
class Job:
    """What is to be scored. It is static: each job is compiled on its own.

    Attributes:
        dims: ascending.
        alternatives: the most answers that a question has.
        echoes: whether a second outcome is wanted, the credit of a question's own words.
        is_brief: whether it will run so little that compiling quickly matters more than running quickly.
    """

    dims: tuple[int, ...]
    protocol: ProtocolName
    alternatives: int
    echoes: bool
    words: int
    backend: str
    is_brief: bool = False

    def block(self, questions: int, cpu_cells: int, cells_each: int) -> int:
        """The size of even blocks of questions.

        A CPU wants a block in its cache, where an accelerator wants enough work to fill it.
        """
        cells = cpu_cells if self.backend == "cpu" else ACCELERATOR_CELLS
        return ceil_div(questions, ceil_div(questions, max(cells // cells_each, 16)))


class Space(NamedTuple):
    """The vectors as kernels take them.

    Attributes:
        shares: each word's weight in the mean squared norm, to which the tie tolerance is relative.
        live: the columns up to the last that is not all zero. A kernel stops there.
    """

    vectors: Array
    shares: Array
    live: Array


class Asked(NamedTuple):
    """Questions as kernels take them.

    Attributes:
        own_words: a, b, c and their other spellings.
        horizon: how far each question needs searching, in the kernel's own units. At 0 it earns nothing.
    """

    own_words: Array
    answers: Array
    family: Array
    weight: Array
    horizon: Array

    def in_blocks(self, block: int) -> "Asked":
        blocks = ceil_div(len(self.weight), block)
        return Asked(
            *(pad_to(field, blocks * block).reshape(blocks, block, *field.shape[1:]) for field in self)
        )

    def at(self, index: Array | int) -> "Asked":
        return jax.tree.map(lambda field: field[index], self)


class Kernel(abc.ABC):
    """Takes a block of questions through the dimensions once, and adds their credits to their families.

    Attributes:
        reuses_words: whether it needs to be told `distinct`.
    """

    reuses_words: ClassVar[bool] = False

    @staticmethod
    @abc.abstractmethod
    def supports(job: Job) -> bool: ...

    @staticmethod
    @abc.abstractmethod
    def block(job: Job, questions: int) -> int:
        """How many of the questions to take at once."""

    @abc.abstractmethod
    def __init__(self, job: Job, space: Space, questions: int, distinct: int) -> None:
        """`distinct` is the most words that the prompts of one block hold."""

    @abc.abstractmethod
    def no_totals(self, families: int) -> tuple[Array, ...]:
        """The totals before any block, in a layout of the kernel's own."""

    @abc.abstractmethod
    def add_block(self, totals: tuple[Array, ...], asked: Asked) -> tuple[Array, ...]: ...

    @abc.abstractmethod
    def outcomes(self, totals: tuple[Array, ...]) -> Float[Array, "outcome dim family"]:
        """The credit of the answers, and then that of the questions' own words if the job wants it."""

    def arranged(self, asked: Asked) -> Asked:
        """All questions, in the order in which they are best dealt into blocks, with their horizons."""
        return asked
