"""What the studies of word vectors share: their names, their dimensions and their questions."""

import os
from typing import cast

from ..core.parsing import Dims, PathLike, dimensions_up_to
from ..io.streams import storable
from ..scoring.word_questions import WordQuestions, read_questions
from .options import Asking


def name_of(source: object) -> str | None:
    """The file or the model, as it was given."""
    return storable(os.fspath(cast(PathLike, source))) if isinstance(source, str | os.PathLike) else None


def dimensions_within(dims: Dims, width: int, flag: str = "--dims") -> tuple[int, ...]:
    return dimensions_up_to(dims, width, flag, "the vectors' {:,}")


def asked_questions(options: Asking) -> WordQuestions:
    """Questions that were read already keep their casing, unless the options set one."""
    return read_questions(
        options.questions, casing=vars(options)["casing"] if "casing" in options.given else None
    )
