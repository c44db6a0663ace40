"""`jaxsem count` from raw text, against hyperhyper on ready tokens, a direct count, and ten copies."""

import shutil
from collections import Counter
from collections.abc import Iterator
from typing import Any

import hyperhyper
import numpy as np

import jaxsem
from jaxsem.system.progress import seconds

from .harness import Finding, Setup, command_cost
from .plain_tokens import documents

WINDOW = 5


def direct_count(texts: list[list[str]], words: tuple[str, ...]) -> np.ndarray:
    index = {word: number for number, word in enumerate(words)}
    counts = np.zeros((len(words), len(words)), np.int64)
    for text in texts:
        known = np.array([index[word] for word in text if word in index], int)
        for distance in range(1, WINDOW + 1):
            np.add.at(counts, (known[:-distance], known[distance:]), 1)
    return counts + counts.T


def _as_it_is(texts: Any) -> Any:
    return texts


def measure(setup: Setup) -> Iterator[Finding]:
    out = setup.scratch / "counts.npz"
    line = f"count --vocab {setup.vocab} --window {WINDOW} --force --out"
    # A file is counted once, however often it is named or linked.
    copies = [shutil.copytree(setup.corpus, setup.scratch / f"copy-{number}") for number in range(10)]
    tenfold = command_cost(line, out, *copies)
    once = sorted(command_cost(line, out, setup.corpus) for _ in range(3))[1]
    yield Finding("jaxsem count, median of three, s", once.seconds)
    yield Finding("Its peak, GB", once.gigabytes)
    yield Finding("Ten copies, times the time", tenfold.seconds / once.seconds, at_most=12)
    yield Finding("Ten copies, times the memory", tenfold.gigabytes / once.gigabytes, at_most=1.5)

    counts = jaxsem.Counts.load(out)
    texts = list(documents(setup.corpus))
    frequencies = Counter(word for text in texts for word in text)
    words = tuple(sorted(frequencies, key=lambda word: (-frequencies[word], word))[: setup.vocab])
    differing = np.count_nonzero(direct_count(texts, words) != counts.matrix.toarray())
    yield Finding("Cells that differ from a direct count", differing, at_most=0)

    def peer() -> Any:
        # By itself, hyperhyper would rank words by the number of documents that hold them.
        corpus = hyperhyper.Corpus.from_sents(
            texts, preproc_func=_as_it_is, keep_n=len(words), keep_tokens=words
        )
        bunch = hyperhyper.Bunch(setup.scratch / "bunch", corpus)
        return bunch.pair_counts(window=WINDOW, dynamic_window=None, subsample=None, delete_oov=True)

    peer_seconds, matrix = seconds(peer)
    yield Finding("hyperhyper, s", peer_seconds)
    yield Finding("Its total count over ours", matrix.data.sum(dtype=float) / counts.matrix.data.sum())
    yield Finding("Times as fast as hyperhyper", peer_seconds / once.seconds, at_least=15)
