"""`jaxsem embed --method sgns` from raw text, against gensim's skip-gram on ready tokens."""

from collections.abc import Iterator

from gensim.models import KeyedVectors

from .harness import Finding, Setup, command_cost
from .peers import FAMILIES, gensim_skipgram, known_texts, quality


def measure(setup: Setup) -> Iterator[Finding]:
    dim = setup.size(100, 10)
    out = setup.scratch / "vectors.bin"
    line = f"embed --method sgns --vocab {setup.vocab} --dim {dim} {setup.training} --out"
    cost = command_cost(line, out, setup.corpus)
    ours = KeyedVectors.load_word2vec_format(out, binary=True)
    yield Finding("jaxsem, s", cost.seconds)
    yield Finding("Its peak, GB", cost.gigabytes)
    peer_seconds, peer = gensim_skipgram(known_texts(setup.corpus, ours.index_to_key), dim)
    yield Finding("gensim, s", peer_seconds)

    scores = {"jaxsem": quality(ours, setup.questions), "gensim": quality(peer, setup.questions)}
    for measure_name in scores["jaxsem"]:
        for tool in scores:
            yield Finding(f"{measure_name}, {tool}", scores[tool][measure_name])
    for name in FAMILIES:
        yield Finding(
            f"Points gained, {name}", 100 * (scores["jaxsem"][name] - scores["gensim"][name]), at_least=3
        )
    yield Finding("Times as fast as gensim", peer_seconds / cost.seconds, at_least=10)
