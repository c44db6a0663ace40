"""The options of `cspmi`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...core.choices import Target
from ...core.errors import require, whole
from ...core.options import Option, Record
from ...core.parsing import Dims, PathLike, Several, as_given, whole_from
from ..options import Idle, ModelTensor, Saving
from ..simulation.model_or_text import ModelOrText
from ..simulation.options import TrialOptions

if TYPE_CHECKING:
    from ...vectors.word_vectors import WordVectors

# Python accepts these options of a study, and they change nothing here.
UNUSED = ("target", "epsilon", "dims", "realizations", "noise_seeds", "float64")
NO_EFFECT = {"flag": False, "help": "It has no effect here."}


def _four_words(_name: str, value: object) -> tuple[str, ...]:
    words = tuple(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else ()
    require(len(words) == 4, "Give four words: A B X Y.")
    return words


class CspmiOptions(Saving, ModelTensor, ModelOrText):
    vectors: Option["WordVectors | PathLike", object] = Option(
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
        lambda name, value: whole(name, value, 0),
        "The dimension of the spectral vectors.",
        shown="one for each attribute, L − 1 for a factor of L levels, or 100 for text",
    )
    sample: Option[int, int] = Option(
        whole_from(3, 10**6),
        "How many word pairs to draw, among those that occur, to relate csPMI to distance.",
        10_000,
    )
    target: Option[Several[Target], tuple[Target, ...]] = TrialOptions.varied("target", **NO_EFFECT)
    epsilon: Option[float, float] = TrialOptions.varied("epsilon", **NO_EFFECT)
    dims: Option[Several[int], Dims] = TrialOptions.varied("dims", **NO_EFFECT)
    realizations: Option[int, int] = TrialOptions.varied("realizations", **NO_EFFECT)
    noise_seeds: Option[int, int] = TrialOptions.varied("noise_seeds", **NO_EFFECT)
    float64: Option[bool, bool] = TrialOptions.varied("float64", **NO_EFFECT)

    def validate(self) -> None:
        if self.source is None:
            self.refuse(("vectors",), "needs the counts or the corpus that they came from.")
        else:
            self.refuse(UNUSED, "applies to a model, not to text.")
            require(self.dim != 0, "dim must be at least 1; got 0.")
        if self.vectors is not None:
            self.refuse(("dim",), "sets the size of spectral vectors, so it cannot go with vectors.")
        super().validate()

    def idle(self) -> Idle:
        yield from super().idle()
        yield from (
            (name, "on cspmi, which studies the PMI of one trial in float64, at one dim") for name in UNUSED
        )

    def record(self) -> Record:
        return super().record() | ({"float64": True} if self.source is None else {})
