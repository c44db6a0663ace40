"""Other tools' skip-gram, on ready tokens, and one set of scores for any tool's vectors."""

from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors, Word2Vec
from gensim.models.word2vec import MAX_WORDS_IN_BATCH
from gensim.test.utils import datapath

import jaxsem
from jaxsem.studies.methods import COUNTING, TEXT_SUBSAMPLE
from jaxsem.system.machine import usable_cores
from jaxsem.system.progress import seconds

from .plain_tokens import documents

# The defaults were chosen on the first, third, … families.
FAMILIES = {"all families": slice(None), "tuning half": slice(0, None, 2), "other half": slice(1, None, 2)}
SIMILARITY = {"WordSim-353": "wordsim353.tsv", "SimLex-999": "simlex999.txt"}
WINDOW = COUNTING["sgns"]["window"]
EPOCHS = 5
Texts = list[list[str]]


def known_texts(corpus: Path, words: list[str]) -> Texts:
    """gensim drops other words before windowing too, and would ignore the end of a long text."""
    vocabulary = set(words)
    known = ([word for word in text if word in vocabulary] for text in documents(corpus))
    return [
        text[at : at + MAX_WORDS_IN_BATCH] for text in known for at in range(0, len(text), MAX_WORDS_IN_BATCH)
    ]


def gensim_skipgram(texts: Texts, dim: int) -> tuple[float, KeyedVectors]:
    options = {"window": WINDOW, "sample": TEXT_SUBSAMPLE, "workers": usable_cores(), "epochs": EPOCHS}
    taken, model = seconds(lambda: Word2Vec(texts, vector_size=dim, sg=1, min_count=1, **options))
    return taken, model.wv


def fasttext_skipgram(texts: Texts, words: list[str], dim: int, scratch: Path) -> tuple[float, KeyedVectors]:
    import fasttext

    file = scratch / "tokens.txt"
    file.write_text("".join(" ".join(text) + "\n" for text in texts), encoding="utf-8")
    options = {"ws": WINDOW, "t": TEXT_SUBSAMPLE, "thread": usable_cores(), "epoch": EPOCHS, "verbose": 0}
    taken, model = seconds(lambda: fasttext.train_unsupervised(str(file), dim=dim, minCount=1, **options))
    vectors = KeyedVectors(dim)
    vectors.add_vectors(words, np.array([model[word] for word in words]))
    return taken, vectors


def accuracy(vectors: KeyedVectors, questions: str | Path, families: slice = slice(None)) -> float:
    result = jaxsem.evaluate(jaxsem.WordVectors(vectors.index_to_key, vectors.vectors), questions)
    part = result.isel(family=families).sum()
    return float(part["correct"] / part["answered"])


def quality(vectors: KeyedVectors, questions: str) -> dict[str, float]:
    return {name: accuracy(vectors, questions, chosen) for name, chosen in FAMILIES.items()} | {
        name: vectors.evaluate_word_pairs(datapath(file))[1].statistic for name, file in SIMILARITY.items()
    }
