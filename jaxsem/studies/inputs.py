"""What the studies of text take as input: counts, a counts file, or a corpus to count."""

import os
from typing import Any

from ..analogy.question_files import WordQuestions
from ..core.errors import require
from ..corpus.counting import count
from ..corpus.counts import Counts
from ..corpus.rules import Rules
from ..engine.chunks import digest
from ..files.archives import array_names
from ..vectors.word_vectors import WordVectors

COUNTING_OPTIONS = ("vocab", *Rules.__dataclass_fields__)


def split_counting(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of `count`, and the rest."""
    counting = {name: value for name, value in options.items() if name in COUNTING_OPTIONS}
    return counting, {name: value for name, value in options.items() if name not in counting}


def _as_path(source: Any) -> Any:
    if isinstance(source, list | tuple) and len(source) == 1 and isinstance(source[0], os.PathLike):
        return source[0]
    return source if isinstance(source, str | os.PathLike) else None


def is_counted(source: Any) -> bool:
    path = _as_path(source)
    return isinstance(source, Counts) or (path is not None and bool(array_names(path)))


def as_counts(
    source: Any, counting: dict[str, Any], progress: bool, most_dims: Any = None, **defaults: Any
) -> Counts:
    """`defaults` apply only if there is text to count. `most_dims` lets a bad one fail before counting."""
    for name in counting:
        require(name in COUNTING_OPTIONS, f"Unknown option {name!r}.")
        require(
            not is_counted(source),
            f"{name} applies to text, and these are counts already. Count the text again.",
        )
    if is_counted(source):
        return source if isinstance(source, Counts) else Counts.load(_as_path(source))
    vocab = str(counting.get("vocab", 10_000))
    if isinstance(most_dims, int) and vocab.isdigit():
        require(
            most_dims <= int(vocab),
            f"The dimension {most_dims:,} is above the vocabulary of {int(vocab):,} words.",
        )
    return count(source, progress=progress, **(defaults | counting))


def as_vectors(vectors: Any, restrict: int | None = None, encoding: str | None = None) -> WordVectors:
    if not isinstance(vectors, WordVectors):
        return WordVectors.load(vectors, restrict=restrict, encoding=encoding)
    if restrict is None:
        return vectors
    require(restrict >= 1, f"restrict must be at least 1; got {restrict}.")
    return WordVectors(vectors.words[:restrict], vectors.embedding.vectors[:restrict])


def describe_text(counts: Counts, questions: WordQuestions) -> dict[str, Any]:
    """Options that identify the inputs by their content."""
    return {
        "counting": counts.settings,
        "counts_checksum": counts.fingerprint()[:16],
        "questions_checksum": digest(questions.families),
    }
