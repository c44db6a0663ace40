"""Reads what commands take as input: counts, questions, or a model in place of a corpus."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

from ..core.choices import TEXT_EPSILON, ProtocolName, Target
from ..core.options import Record, UnusedOptions, options_of
from ..core.parsing import Fraction, NotNegative, Positive, as_keyword, dimensions_up_to
from ..errors import require
from ..linalg.operator import FullOperator
from ..linalg.targets import build_target
from ..montecarlo.grid import digest
from ..scoring.word_questions import QuestionSource, WordQuestions
from ..simulation.axes import PRIOR_PARTS
from ..simulation.ensemble import Ensemble
from ..simulation.sample import Perturbations
from ..text.counts import Counts
from ..text.rules import CountingOptions
from .call import Call
from .count import counts_of, require_room_for_dims
from .samples import Samples
from .vector_inputs import PROTOCOL_HELP

USUAL_DIM = 100
CorpusOption = Annotated[
    object, "A counts file, or a corpus, which is counted first. In Python, it may be `Counts`."
]
QuestionsOption = Annotated[
    QuestionSource,
    "The analogy questions: a file or folder in Google's or BATS's format. google downloads Google's. In "
    "Python, it may be anything that `read_questions` takes.",
]


def seen_counts(
    source: object, counting: CountingOptions, call: Call, progress: bool, most_dims: object = None
) -> Counts:
    """Return the counts without the words that have no pair, whose vectors would be arbitrary."""
    require_room_for_dims(source, most_dims, counting)
    return counts_of(source, counting, call, progress)._without_unseen_words()


def asked_of(counts: Counts | Samples, questions: WordQuestions) -> tuple[WordQuestions, Record]:
    """Return the questions, folding letter case as the counting did, and what a result records of both."""
    if counts.settings.get("casing") == "turkish":
        questions = replace(questions, casing="turkish")
    # Where a word has several spellings, stored solves that took the first are no part of this study.
    has_variants = len(questions.lookup(counts.words).indices) < len(counts.words)
    return questions, {
        **({"spelling": "as asked"} if has_variants else {}),
        "counting": counts.settings,
        "counts_checksum": counts.fingerprint()[:16],
        "questions_checksum": digest(questions.families),
    }


def spectral_dim(dim: int | None, counts: Counts) -> int:
    dim = dim or min(USUAL_DIM, counts.size)
    return dimensions_up_to((dim,), counts.size, "--dim")[0]


@dataclass(frozen=True)
class TargetShape:
    """Holds the parameters of the targets of counts.

    Args:
        epsilon: The ε in pmi, log(M + ε). It keeps unseen pairs finite.
        shift: The shift in ppmi, max(log(M/shift), 0).
        smoothing: The power to which ppmi raises the words' probabilities.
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


MODEL_OPTIONS = (*options_of(Ensemble), *options_of(Perturbations), "noise_seeds")
CorpusOrModel = Annotated[
    object, "A counts file or a corpus. Without it, a model is studied. In Python, it may be `Counts`."
]
OpenProtocol = Annotated[
    ProtocolName | None, f"{PROTOCOL_HELP} Default: nearest for a model, cosadd for text."
]


def check_subject(source: object, call: Call) -> None:
    """Refuse the options of a model if the source is a corpus, and those of a corpus if there is none."""
    require(
        not hasattr(source, "all_questions"),
        "A model is not given as the source. Pass model=lambda key, strengths: your_model.",
    )
    call.values["protocol"] = call.values["protocol"] or ("nearest" if source is None else "cosadd")
    if source is None:
        call.refuse(options_of(CountingOptions), "applies to text. Give a corpus.")
        call.mark_unused({"questions": "on a model, which has its own"})
        return
    vary = call.values.get("vary")
    varied = [as_keyword(name) for name in vary] if isinstance(vary, Mapping) else []
    for name in [*call.given, *varied]:
        require(name not in (*MODEL_OPTIONS, *PRIOR_PARTS), f"{name} applies to a model, not to text.")
    call.options = {name: option for name, option in call.options.items() if name not in MODEL_OPTIONS}
