"""Skip-gram on drawn pairs at d = 6: 64 fits at once, beside gensim on a corpus of the same model."""

from collections.abc import Iterator

import jax
import numpy as np
from gensim.models import Word2Vec

import jaxsem
from jaxsem.system.machine import usable_cores

from .harness import Finding, Setup, interleaved

DIM = 8
BATCH = 4096


def measure(setup: Setup) -> Iterator[Finding]:
    d, fits, steps, rounds = setup.size((6, 64, 250, 3), (3, 2, 2, 1))
    strengths = np.linspace(0.9, 0.15, d)
    exact = jaxsem.sample(strengths=strengths, pairs=BATCH * steps, out=setup.scratch, progress=False)
    corpus = str(setup.scratch / "corpus.txt")
    model = jaxsem.BinaryModel(strengths)
    reference = np.pad(exact.embedding.vectors, [(0, 0), (0, DIM - d)])

    def trial(key: jax.Array) -> dict[str, jax.Array]:
        fit = jaxsem.train(model, jaxsem.SGNS(), DIM, key=key, batch=BATCH, steps=steps)
        return {"error": jaxsem.gram_error(fit.embedding.vectors, reference)}

    peer = Word2Vec(vector_size=DIM, sg=1, window=1, sample=0, ns_exponent=1, workers=usable_cores())
    peer.build_vocab(corpus_file=corpus)
    epochs = setup.size(4, 1)
    read = []
    times = interleaved(
        {
            "jaxsem": lambda: jaxsem.monte_carlo(trial, realizations=fits, progress=False),
            "gensim": lambda: read.append(
                peer.train(corpus_file=corpus, total_words=2 * BATCH * steps, epochs=epochs)[0]
            ),
        },
        rounds,
    )
    # gensim trains on each line in both directions, so a word that it reads is a pair.
    ours = fits * BATCH * steps / np.array(times["jaxsem"])
    theirs = np.array(read) / np.array(times["gensim"])
    yield Finding("jaxsem, with compiling, million pairs a second", np.median(ours) / 1e6)
    yield Finding("gensim, million pairs a second", np.median(theirs) / 1e6)
    yield Finding("Times as fast as gensim", np.median(ours / theirs), at_least=1)
