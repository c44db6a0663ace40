"""Scoring and querying any word vectors."""

from typing import Any

import numpy as np
import xarray as xr

from ...analogy.protocols import COSMUL_EPSILON, PROTOCOLS
from ...analogy.question_files import Lookup, read_questions
from ...analogy.scorer import score
from ...core.errors import one_of, whole
from ..inputs import as_vectors
from ..results import stamp


def evaluate(
    vectors: Any,
    questions: Any = "google",
    *,
    protocol: str = "cosadd",
    restrict: int | None = None,
    fold_case: bool = True,
    encoding: str | None = None,
) -> xr.Dataset:
    """Score word vectors on analogies: `correct`, `answered` and `total` for each family.

    Args:
        vectors: `WordVectors`, or a file that `WordVectors.load` reads with `encoding`.
        questions: as for `read_questions`.
        restrict: use only the first so many words, both in questions and as candidates.
        fold_case: match words in any letter case. The first variant stands for a question's word, and any
            variant of the answer is right, as in gensim.
    """
    protocol = one_of("protocol", protocol, PROTOCOLS)
    worded = read_questions(questions)
    loaded = as_vectors(vectors, restrict, encoding)
    scores = score(
        loaded.embedding, worded.encode(loaded.words, fold_case), None, protocol, echoes=protocol == "nearest"
    )
    columns = {
        "correct": scores.correct[0],
        "answered": np.asarray(scores.answered, int),
        "total": scores.total,
    }
    if scores.echoed is not None:
        columns["echoed"] = scores.echoed[0]
    result = xr.Dataset(
        {name: ("family", np.asarray(values)) for name, values in columns.items()},
        {"family": list(worded.families)},
    )
    return stamp(result, "evaluate", {"protocol": protocol, "restrict": restrict, "fold_case": fold_case})


def query(
    vectors: Any,
    a: str,
    b: str,
    c: str,
    *,
    top: int = 10,
    protocol: str = "cosadd",
    restrict: int | None = None,
    fold_case: bool = True,
    encoding: str | None = None,
) -> list[tuple[str, float]]:
    """The best answers to "a is to b as c is to ?", with their scores. The options are those of `evaluate`.

    The score is the cosine with b − a + c under "cosadd", 3CosMul under "cosmul", and the distance under
    "nearest".
    """
    protocol, top = one_of("protocol", protocol, PROTOCOLS), whole("top", top)
    loaded = as_vectors(vectors, restrict, encoding)
    lookup = Lookup(loaded.words, fold_case)
    asked = [lookup.first(word) for word in (a, b, c)]
    table, signs = np.asarray(loaded.embedding.vectors), np.array([-1, 1, 1], np.float32)
    if protocol == "nearest":
        scores = np.linalg.norm(table - signs @ table[asked], axis=1)
        ranked = np.argsort(scores, kind="stable")
    else:
        table = _unit(table)
        if protocol == "cosadd":
            scores = table @ _unit(signs @ table[asked])
        else:
            to_a, to_b, to_c = (1 + table[asked] @ table.T) / 2
            scores = to_b * to_c / (to_a + COSMUL_EPSILON)
        ranked = np.argsort(-scores, kind="stable")
        ranked = ranked[~np.isin(ranked, [index for word in (a, b, c) for index in lookup.variants(word)])]
    return [(loaded.words[index], float(scores[index])) for index in ranked[:top]]


def _unit(vectors: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)
