"""Prepares for scoring the vectors of a corpus that lacks some words of its vocabulary."""

import numpy as np

from ..core.choices import ProtocolName
from ..core.types import Questions

# A word that is so many times as far out as any other is never the nearest.
FAR = 2.0**20


def without_lacking_words(
    vectors: np.ndarray, questions: Questions, lacking: np.ndarray | None, protocol: ProtocolName
) -> tuple[np.ndarray, Questions]:
    """Return vectors and questions of the same shapes, so that all corpora share one compiled scorer.

    A question gets the weight 0 if one of its prompts, or each of its answers, is among the `lacking` words.
    Such a word has the zero vector, whose cosine with any other is 0. Under "nearest" it lies far away.
    """
    if lacking is None or not lacking.any():
        return vectors, questions
    prompts = np.asarray(questions.prompts)
    answers = np.asarray(questions.answers)
    answers = np.where(lacking[answers], -1, answers)
    is_asked = ~lacking[prompts].any(1) & (answers >= 0).any(1)
    weight = is_asked.astype(np.float32)
    asked = Questions(prompts, answers, questions.family, weight, questions.total, questions.excluded)
    placeholder = FAR * np.abs(vectors).max() if protocol == "nearest" else 0
    return np.where(lacking[:, None], placeholder, vectors).astype(vectors.dtype), asked
