"""Training on 100,000 words from raw text: its growth, and against gensim and, if installed, fastText."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from gensim.models import KeyedVectors

import jaxsem
from jaxsem.studies.methods import COUNTING

from .harness import Cost, Finding, Setup, command_cost
from .peers import accuracy, fasttext_skipgram, gensim_skipgram, known_texts, quality


def _embed(setup: Setup, method: str, vocab: int, dim: int) -> tuple[Cost, KeyedVectors]:
    out = setup.scratch / f"{method}-{vocab}.bin"
    line = f"embed --method {method} --vocab {vocab} --dim {dim} {setup.training} --out"
    cost = command_cost(line, out, setup.corpus)
    return cost, KeyedVectors.load_word2vec_format(out, binary=True)


def _bands(setup: Setup, words: list[str]) -> dict[str, Path]:
    """Files of the questions, by the rank of their rarest word."""
    ranks = {word: rank for rank, word in enumerate(words, 1)}
    lines = Path(setup.questions_file).read_text(encoding="utf-8").lower().splitlines()
    questions = [line for line in lines if line.strip() and not line.startswith(":")]
    rarest = {line: max(ranks.get(word, len(words) + 1) for word in line.split()) for line in questions}
    edges = setup.size((0, 10_000, 30_000, len(words)), (0, len(words)))
    files = {}
    for low, high in zip(edges, edges[1:], strict=False):
        file = files[f"rarest word of rank {low + 1:,} to {high:,}"] = setup.scratch / f"band-{high}.txt"
        chosen = [line for line in questions if low < rarest[line] <= high]
        file.write_text("\n".join([": band", *chosen]), encoding="utf-8")
    return files


def measure(setup: Setup) -> Iterator[Finding]:
    few, many, dim = setup.size((25_000, 100_000, 100), (100, 250, 10))
    cost, ours = _embed(setup, "sgns", many, dim)
    yield Finding("jaxsem's sgns, s", cost.seconds)
    yield Finding("Its peak, GB", cost.gigabytes, at_most=8)
    smaller = _embed(setup, "sgns", few, dim)[0]
    cells = [jaxsem.count(setup.corpus, vocab=size, **COUNTING["sgns"]).matrix.nnz for size in (few, many)]  # type: ignore[arg-type]
    yield Finding(f"At {few:,} words, s", smaller.seconds)
    yield Finding("Its peak there, GB", smaller.gigabytes)
    yield Finding("Growth of the non-zero counts", cells[1] / cells[0])
    for name, before, after in zip(("time", "memory"), smaller, cost, strict=True):
        yield Finding(f"Growth of {name}, over theirs", after / before * cells[0] / cells[1], at_most=1.5)

    words = ours.index_to_key
    other_questions = _bands(setup, words) | ({"BATS": setup.bats} if setup.bats else {})
    overall = {}

    def scores(tool: str, vectors: KeyedVectors) -> Iterator[Finding]:
        qualities = quality(vectors, setup.questions)
        qualities |= {name: accuracy(vectors, path) for name, path in other_questions.items()}
        overall[tool] = qualities["all families"]
        yield from (Finding(f"{tool}: {name}", value) for name, value in qualities.items())

    yield from scores("sgns", ours)
    glove_cost, glove = _embed(setup, "glove", many, dim)
    yield Finding("jaxsem's glove, s", glove_cost.seconds)
    yield from scores("glove", glove)
    texts = known_texts(setup.corpus, words)
    peer_seconds, peer = gensim_skipgram(texts, dim)
    yield Finding("gensim, s", peer_seconds)
    yield from scores("gensim", peer)
    yield Finding("Points gained on gensim", 100 * (overall["sgns"] - overall["gensim"]), at_least=1)
    yield Finding("Times as fast as gensim", peer_seconds / cost.seconds, at_least=8)
    if find_spec("fasttext"):
        peer_seconds, peer = fasttext_skipgram(texts, words, dim, setup.scratch)
        yield Finding("fastText, s", peer_seconds)
        yield from scores("fastText", peer)
