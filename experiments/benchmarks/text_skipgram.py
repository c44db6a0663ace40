"""`jaxsem embed --method sgns` from raw text, against gensim's skip-gram on ready tokens."""

from collections.abc import Iterator

from gensim.models import KeyedVectors, Word2Vec
from gensim.models.word2vec import MAX_WORDS_IN_BATCH
from gensim.test.utils import datapath

import jaxsem
from jaxsem.studies.methods import COUNTING, TEXT_SUBSAMPLE
from jaxsem.system.machine import usable_cores
from jaxsem.system.timing import seconds

from .harness import Finding, Setup, command_cost
from .plain_tokens import documents

# The defaults were chosen on the first, third, … families.
FAMILIES = {"all families": slice(None), "tuning half": slice(0, None, 2), "other half": slice(1, None, 2)}
SIMILARITY = {"WordSim-353": "wordsim353.tsv", "SimLex-999": "simlex999.txt"}


def _quality(vectors: KeyedVectors, questions: str) -> dict[str, float]:
    result = jaxsem.evaluate(jaxsem.WordVectors(vectors.index_to_key, vectors.vectors), questions)
    parts = {name: result.isel(family=chosen).sum() for name, chosen in FAMILIES.items()}
    return {name: float(part["correct"] / part["answered"]) for name, part in parts.items()} | {
        name: vectors.evaluate_word_pairs(datapath(file))[1].statistic for name, file in SIMILARITY.items()
    }


def measure(setup: Setup) -> Iterator[Finding]:
    dim, out = setup.size(100, 10), setup.scratch / "vectors.bin"
    cost = command_cost(f"embed --method sgns --vocab {setup.vocab} --dim {dim} --out", out, setup.corpus)
    ours = KeyedVectors.load_word2vec_format(out, binary=True)
    yield Finding("jaxsem, s", cost.seconds)
    yield Finding("Its peak, GB", cost.gigabytes)

    # gensim drops other words before windowing too, and would ignore the end of a long text.
    vocabulary = set(ours.index_to_key)
    known = ([word for word in text if word in vocabulary] for text in documents(setup.corpus))
    texts = [
        text[at : at + MAX_WORDS_IN_BATCH] for text in known for at in range(0, len(text), MAX_WORDS_IN_BATCH)
    ]
    options = {"window": COUNTING["sgns"]["window"], "sample": TEXT_SUBSAMPLE, "workers": usable_cores()}
    peer_seconds, peer = seconds(
        lambda: Word2Vec(texts, vector_size=dim, sg=1, epochs=5, min_count=1, **options)
    )
    yield Finding("gensim, s", peer_seconds)

    quality = {"jaxsem": _quality(ours, setup.questions), "gensim": _quality(peer.wv, setup.questions)}
    for measure_name in quality["jaxsem"]:
        for tool in quality:
            yield Finding(f"{measure_name}, {tool}", quality[tool][measure_name])
    for name in FAMILIES:
        yield Finding(
            f"Points gained, {name}", 100 * (quality["jaxsem"][name] - quality["gensim"][name]), at_least=3
        )
    yield Finding("Times as fast as gensim", peer_seconds / cost.seconds, at_least=10)
