"""From raw text to 300-dimensional vectors of 100,000 words."""

from collections.abc import Iterator

import jaxsem

from .harness import Finding, Setup, command_cost


def measure(setup: Setup) -> Iterator[Finding]:
    vocab, dim = setup.size((100_000, 300), (250, 10))
    out = setup.scratch / "vectors.bin"
    cost = command_cost(f"embed --vocab {vocab} --dim {dim} --out", out, setup.corpus)
    yield Finding("jaxsem embed, s", cost.seconds)
    yield Finding("Its peak, GB", cost.gigabytes, at_most=8)
    totals = jaxsem.evaluate(out, setup.questions).sum("family")
    yield Finding("Questions answered", totals["answered"])
    yield Finding("Accuracy", totals["correct"] / totals["answered"])
