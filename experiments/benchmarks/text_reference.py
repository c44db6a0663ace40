"""`jaxsem analyze` from raw text under two protocols, and the scorer against gensim's."""

from collections.abc import Iterator

from gensim.models import KeyedVectors

import jaxsem
from jaxsem.system.progress import seconds

from .harness import Finding, Setup, command_cost


def measure(setup: Setup) -> Iterator[Finding]:
    dims = setup.size("10,30,100,300,1000", "3,10,30")
    for protocol in ("cosadd", "nearest"):
        out = setup.scratch / protocol
        line = f"analyze --vocab {setup.vocab} --dims {dims} --protocol {protocol} --out"
        cost = command_cost(line, out, "--questions", setup.questions, setup.corpus)
        yield Finding(f"analyze under {protocol}, s", cost.seconds)
        totals = jaxsem.load_result(out)[["correct", "answered"]].sum("family")
        for (target, dim), accuracy in (totals["correct"] / totals["answered"]).to_series().items():  # type: ignore[misc,has-type]
            yield Finding(f"Accuracy of {target} at K = {dim}", accuracy)

    path = setup.scratch / "vectors.bin"
    vectors = jaxsem.embed(setup.corpus, vocab=setup.vocab, dim=setup.size(100, 10), out=path, progress=False)
    theirs = KeyedVectors.load_word2vec_format(path, binary=True)
    peer_seconds, (_, sections) = seconds(lambda: theirs.evaluate_word_analogies(setup.questions_file))
    yield Finding("gensim's evaluator, s", peer_seconds)
    yield Finding(
        "jaxsem's, compiling included, s", seconds(lambda: jaxsem.evaluate(vectors, setup.questions))[0]
    )
    scores = jaxsem.evaluate(vectors, {name: sections[-1][name] for name in ("correct", "incorrect")})
    right, wrong = scores["correct"].values
    yield Finding("Questions that gensim answers", scores["total"].sum())
    yield Finding("Those on which the two disagree", len(sections[-1]["correct"]) - right + wrong, at_most=0)
