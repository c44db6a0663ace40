"""A first `jaxsem.evaluate` on 100,000 words, against blocked NumPy products and gensim."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import jaxsem
from jaxsem.system.progress import seconds

from .harness import Finding, Setup, python_cost

BLOCK = 500
FIRST_CALL = """
import pathlib, sys, time, jaxsem
vectors, evaluate = jaxsem.WordVectors.load(sys.argv[1]), jaxsem.evaluate
began = time.perf_counter()
evaluate(vectors, sys.argv[2])
pathlib.Path(sys.argv[3]).write_text(str(time.perf_counter() - began))
"""


def numpy_answers(vectors: np.ndarray, prompts: np.ndarray) -> np.ndarray:
    """One product and one argmax for each block of questions."""
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    best = []
    for block in np.split(prompts, range(BLOCK, len(prompts), BLOCK)):
        a, b, c = unit[block.T]
        scores = (b - a + c) @ unit.T
        np.put_along_axis(scores, block, -np.inf, 1)
        best.append(scores.argmax(1))
    return np.concatenate(best)


def _against_gensim(vectors: jaxsem.WordVectors, asked: jaxsem.Questions, path: str) -> Iterator[Finding]:
    from gensim.models import KeyedVectors

    keyed = KeyedVectors(vectors.embedding.vectors.shape[1])
    keyed.add_vectors(list(vectors.words), np.asarray(vectors.embedding.vectors))
    elapsed, (_, sections) = seconds(lambda: keyed.evaluate_word_analogies(path))
    yield Finding("gensim, s", elapsed)
    right = set(sections[-1]["correct"])
    corners = np.hstack([asked.prompts, asked.answers[:, :1]])
    theirs = np.array([tuple(vectors.words[word].upper() for word in row) in right for row in corners])
    one_per_family = jaxsem.Questions(
        asked.prompts, asked.answers, np.arange(len(corners)), excluded=asked.excluded
    )
    ours = np.asarray(jaxsem.score(vectors.embedding, one_per_family, protocol="cosadd").correct[0])
    is_tie = (ours > 0) & (ours < 1)
    yield Finding("Accuracy", ours.mean())
    yield Finding("Questions that end in a tie", is_tie.sum())
    yield Finding("Others on which gensim disagrees", (ours != theirs)[~is_tie].sum(), at_most=0)


def measure(setup: Setup) -> Iterator[Finding]:
    vocab, targets = setup.size((100_000, {100: 1.5, 300: 1.0}), (250, {10: 1.5}))
    widest = jaxsem.embed(setup.corpus, vocab=vocab, dim=max(targets), progress=False)
    asked = jaxsem.read_questions(setup.questions).encode(widest.words)
    yield Finding("Questions answered", len(asked.prompts))
    file = setup.scratch / "vectors.npz"
    timing = setup.scratch / "seconds"
    for dim, target in targets.items():
        table = np.ascontiguousarray(widest.embedding.vectors[:, :dim])
        (vectors := jaxsem.WordVectors(widest.words, table)).save(file)
        ours = []
        theirs = []
        for _ in range(setup.size(3, 1)):
            python_cost("-c", FIRST_CALL, file, setup.questions_file, timing)
            ours.append(float(timing.read_text()))
            theirs.append(seconds(partial(numpy_answers, table, np.asarray(asked.prompts)))[0])
        yield Finding(f"K = {dim}, a first evaluate, s", np.median(ours))
        yield Finding("NumPy, s", np.median(theirs))
        yield Finding("evaluate over NumPy", np.median(np.divide(ours, theirs)), at_most=target)
        if dim == min(targets):  # gensim takes minutes, so it runs once.
            yield from _against_gensim(vectors, asked, setup.questions_file)
