"""Defines how commands take word vectors. `query` needs nothing else, so this imports no corpus reader."""

import os
from dataclasses import dataclass
from typing import Annotated, Literal

from ..core.choices import Casing, ProtocolName, WordProtocol
from ..core.options import Unrecorded, UnusedOptions
from ..core.parsing import Count, Dims, Encoding, dimensions_up_to
from ..io.streams import storable
from ..scoring.word_questions import QuestionSource, WordQuestions, read_questions
from ..vectors.word_vectors import VectorSource, WordVectors, as_vectors
from .call import Call

VectorsOption = Annotated[
    VectorSource | None,
    "A word2vec, GloVe or .npz file, or a language model: hf:NAME or its folder. In Python, it may be "
    "`WordVectors`, or gensim's `KeyedVectors`.",
]
Tensor = Annotated[
    Unrecorded[str | None],
    "The tensor that holds a language model's token embeddings. Default: found by its name.",
]
Restriction = Annotated[Count | None, "Use only this many of the first words."]
PROTOCOL_HELP = (
    "nearest answers with the word nearest to b − a + c. cosadd and cosmul use cosines, and rule out a, "
    "b and c."
)
Protocol = Annotated[ProtocolName, PROTOCOL_HELP]


def name_of(source: object) -> str | None:
    """Return the name of the file or the model as it was given, or None for vectors that are loaded."""
    return storable(os.fspath(source)) if isinstance(source, str | os.PathLike) else None


def unused_if_loaded(source: object, *names: str) -> UnusedOptions:
    reason = "without vectors" if source is None else "on vectors that are loaded already"
    return dict.fromkeys(names, reason) if name_of(source) is None else {}


def dimensions_within(dims: Dims, width: int, flag: str = "--dims") -> tuple[int, ...]:
    return dimensions_up_to(dims, width, flag, "the vectors' {:,}")


@dataclass(frozen=True)
class Reading:
    """Says how vectors are read, and how words are found in them.

    Args:
        fold_case: Whether words match in any letter case. An exact spelling wins, and any spelling of an
            answer is right.
        casing: turkish lowers I to ı and İ to i, unlike default.
        encoding: The encoding of the words in the file. Default: utf-8.
    """

    tensor: Tensor = None
    restrict: Restriction = None
    fold_case: bool = True
    casing: Casing = "default"
    encoding: Unrecorded[Encoding | None] = None

    def unused_options(self, source: object) -> UnusedOptions:
        of_case = {} if self.fold_case else {"casing": "where the letter case is kept"}
        return unused_if_loaded(source, "tensor", "encoding") | of_case

    def load(self, source: object) -> WordVectors:
        return as_vectors(source, self.restrict, self.encoding, self.tensor)

    def questions(self, source: QuestionSource, call: Call) -> WordQuestions:
        """Read the questions. Those that were read already keep their casing, unless the call sets one."""
        return read_questions(source, casing=self.casing if "casing" in call.given else None)


@dataclass(frozen=True)
class VocabularyCut:
    """Says how vectors are cut to their first K dimensions, and scored.

    Args:
        dims: Score the vectors cut to each of these dimensions, such as 10,30,100 or all.
        order: variance cuts to the first principal components of the centred vectors. file keeps the first
            columns unchanged, which suits spectral vectors.
    """

    dims: Dims | None = None
    order: Literal["variance", "file"] = "variance"
    protocol: Annotated[WordProtocol, f"{PROTOCOL_HELP} cosavg adds the family's mean offset to c."] = (
        "cosadd"
    )
