"""What commands take as input: counts, vectors, questions, or a model in place of a corpus."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from ..core.options import Record, Unrecorded, UnusedOptions, options_of
from ..core.parsing import (
    TEXT_EPSILON,
    Casing,
    Count,
    Dims,
    Encoding,
    Fraction,
    NotNegative,
    Positive,
    ProtocolName,
    Target,
    WordProtocol,
    as_keyword,
    dimensions_up_to,
)
from ..errors import require
from ..io.streams import storable
from ..linalg.operator import FullOperator
from ..linalg.targets import build_target
from ..montecarlo.grid import digest
from ..scoring.word_questions import QuestionSource, WordQuestions, read_questions
from ..simulation.axes import PRIOR_PARTS
from ..simulation.ensemble import Ensemble
from ..simulation.sample import Perturbations
from ..text.counts import Counts
from ..text.rules import Rules
from ..vectors.word_vectors import VectorSource, WordVectors, as_vectors
from .call import Call
from .count import counts_of

USUAL_DIM = 100
Corpus = Annotated[
    object, "A counts file, or a corpus, which is counted first. In Python, it may be `Counts`."
]
Asked = Annotated[
    QuestionSource,
    "The analogy questions: a file or folder in Google's or BATS's format. google downloads Google's. In "
    "Python, it may be anything that `read_questions` takes.",
]
Vectors = Annotated[
    VectorSource | None,
    "A word2vec, GloVe or .npz file, or a language model: hf:NAME or its folder. In Python, it may be "
    "`WordVectors`, or gensim's `KeyedVectors`.",
]
Tensor = Annotated[
    Unrecorded[str | None],
    "The tensor that holds a language model's token embeddings. Default: found by its name.",
]
Restriction = Annotated[Count | None, "Use only this many words, from the start of the vectors."]
_PROTOCOLS = (
    "How an answer is chosen. nearest takes the word nearest to b − a + c. cosadd and cosmul use cosines, "
    "and rule out a, b and c."
)
Protocol = Annotated[ProtocolName, _PROTOCOLS]


def seen_counts(source: object, rules: Rules, call: Call, progress: bool, most_dims: object = None) -> Counts:
    """Without the words that have no pair, whose vectors would be made up."""
    return counts_of(source, rules, call, progress, most_dims)._without_unseen_words()


def asked_of(counts: Counts, questions: WordQuestions) -> tuple[WordQuestions, Record]:
    """The questions, which fold their letter case as the counting did, and what a result records of both."""
    if counts.settings.get("casing") == "turkish":
        questions = replace(questions, casing="turkish")
    # Where a word has several spellings, stored solves that took the first are no part of this study.
    has_variants = len(questions.lookup(counts.words).indices) < counts.size
    return questions, {
        **({"spelling": "as asked"} if has_variants else {}),
        "counting": counts.settings,
        "counts_checksum": counts.fingerprint()[:16],
        "questions_checksum": digest(questions.families),
    }


def spectral_dim(dim: int | None, counts: Counts) -> int:
    return dimensions_up_to((dim or min(USUAL_DIM, counts.size),), counts.size, "--dim")[0]


@dataclass(frozen=True)
class TargetShape:
    """What shapes the targets of counts.

    Args:
        epsilon: The ε in the target pmi, which is log(M + ε). It keeps pairs that never occur finite.
        shift: The shift in the target ppmi, which is max(log(M/shift), 0).
        smoothing: The power to which the target ppmi raises the words' probabilities.
    """

    epsilon: NotNegative = TEXT_EPSILON
    shift: Positive = 1.0
    smoothing: Fraction = 1.0

    def unused_options(self, targets: tuple[Target, ...]) -> UnusedOptions:
        owners = {"epsilon": "pmi", "shift": "ppmi", "smoothing": "ppmi"}
        reason = f"on the target {' or '.join(targets)}: it applies to"
        return {name: f"{reason} {owner}" for name, owner in owners.items() if owner not in targets}

    def build(self, counts: Counts, target: Target) -> FullOperator:
        return build_target(counts, target, self.epsilon, self.shift, self.smoothing)


def name_of(source: object) -> str | None:
    """The file or the model, as it was given. None for vectors that are loaded already."""
    return storable(os.fspath(source)) if isinstance(source, str | os.PathLike) else None


def unused_if_loaded(source: object, *names: str) -> UnusedOptions:
    reason = "without vectors" if source is None else "on vectors that are loaded already"
    return dict.fromkeys(names, reason) if name_of(source) is None else {}


def dimensions_within(dims: Dims, width: int, flag: str = "--dims") -> tuple[int, ...]:
    return dimensions_up_to(dims, width, flag, "the vectors' {:,}")


@dataclass(frozen=True)
class Reading:
    """How vectors are read, and how words are found in them.

    Args:
        fold_case: Whether words match in any letter case. The spelling that was asked for wins, and
            any spelling of an answer is right.
        casing: How capitals are lowered: default, or turkish, which turns I into ı and İ into i.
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
        """Questions that were read already keep their casing, unless the call sets one."""
        return read_questions(source, casing=self.casing if "casing" in call.given else None)


@dataclass(frozen=True)
class Cutting:
    """How vectors are cut to their first K dimensions, and scored.

    Args:
        dims: Cut the vectors to each of these dimensions, such as 10,30,100 or all, and score each.
        order: How the vectors are cut. variance keeps the first principal components of the centred vectors.
            file keeps the first columns as they are, which suits spectral vectors.
    """

    dims: Dims | None = None
    order: Literal["variance", "file"] = "variance"
    protocol: Annotated[WordProtocol, f"{_PROTOCOLS} cosavg adds the family's mean offset to c."] = "cosadd"


MODEL_OPTIONS = (*options_of(Ensemble), *options_of(Perturbations), "noise_seeds")
CorpusOrModel = Annotated[
    object, "A counts file or a corpus. Without it, a model is studied. In Python, it may be `Counts`."
]
OpenProtocol = Annotated[ProtocolName | None, f"{_PROTOCOLS} Default: nearest for a model, cosadd for text."]


def check_subject(source: object, call: Call) -> None:
    """Of a command that studies either a corpus or a model. The options of the other are refused."""
    require(
        not hasattr(source, "all_questions"),
        "A model is not given as the source. Pass model=lambda key, strengths: your_model.",
    )
    call.values["protocol"] = call.values["protocol"] or ("nearest" if source is None else "cosadd")
    if source is None:
        call.refuse(options_of(Rules), "applies to text. Give a corpus.")
        call.mark_unused({"questions": "on a model, which has its own"})
        return
    vary = call.values.get("vary")
    varied = [as_keyword(name) for name in vary] if isinstance(vary, Mapping) else []
    for name in [*call.given, *varied]:
        require(name not in (*MODEL_OPTIONS, *PRIOR_PARTS), f"{name} applies to a model, not to text.")
    call.options = {name: option for name, option in call.options.items() if name not in MODEL_OPTIONS}
