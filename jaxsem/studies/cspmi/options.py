"""The options of `cspmi`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...core.options import Option, Record
from ...core.parsing import as_given, whole_from
from ...errors import require, whole
from ...simulation.model_or_text import ModelOrText
from ..options import ModelTensor, Saving

if TYPE_CHECKING:
    from ...vectors.word_vectors import VectorSource


def _four_words(_name: str, value: object) -> tuple[str, ...]:
    words = tuple(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else ()
    require(len(words) == 4, "Give four words: A B X Y.")
    return words


class CspmiOptions(Saving, ModelTensor, ModelOrText):
    vectors: Option["VectorSource", object] = Option(
        as_given,
        "Word vectors that were made from the same text.",
        shown="spectral vectors of the PMI",
        recorded=False,
    )
    words: Option[Iterable[str | int], tuple[str, ...] | None] = Option(
        _four_words,
        "Check the theorem's conditions for A : B :: X : Y. For a model, give word indices.",
        words=4,
        metavar="A B X Y",
    )
    dim: Option[int, int | None] = Option(
        whole,
        "The dimension of the spectral vectors.",
        shown="one for each attribute, L − 1 for a factor of L levels, or 100 for text",
    )
    sample: Option[int, int] = Option(
        whole_from(3, 10**6),
        "How many word pairs to draw, among those that occur, to relate csPMI to distance.",
        10_000,
    )
    # These are options where many trials run. Here they are constants: the PMI of one trial, in float64.
    target, epsilon, dims, realizations, noise_seeds, float64 = ("pmi",), 0.0, (1,), 1, 1, True  # type: ignore[assignment]

    def validate(self) -> None:
        if self.source is None:
            self.refuse(("vectors",), "needs the counts or the corpus that they came from.")
        if self.vectors is not None:
            self.refuse(("dim",), "sets the size of spectral vectors, so it cannot go with vectors.")
        super().validate()

    def record(self) -> Record:
        return super().record() | ({"float64": True} if self.source is None else {})
