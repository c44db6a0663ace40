"""Scoring any word vectors."""

import jax
import numpy as np
import xarray as xr

from ...analogy.question_files import read_questions
from ...analogy.scorer import score_on
from ...engine.result_file import stamp
from ...vectors.word_vectors import as_vectors
from ..command import takes
from .options import EvaluateOptions


@takes(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> xr.Dataset:
    """Score word vectors on analogies: `correct`, `answered` and `total` for each family."""
    worded = read_questions(options.questions)
    loaded = as_vectors(options.vectors, options.restrict, options.encoding)
    questions = worded.encode(loaded.words, options.fold_case)
    protocol, backend = options.protocol, jax.default_backend()
    scores = score_on(
        backend, loaded.embedding, questions, None, protocol, protocol == "nearest", progress=options.progress
    )
    columns = {
        "correct": np.asarray(scores.correct[0]),
        "answered": np.asarray(scores.answered, int),
        "total": np.asarray(scores.total),
    }
    if scores.echoed is not None:
        columns["echoed"] = np.asarray(scores.echoed[0])
    result = xr.Dataset(
        {name: ("family", values) for name, values in columns.items()}, {"family": list(worded.families)}
    )
    return stamp(result, "evaluate", options.record())
