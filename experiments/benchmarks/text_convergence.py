"""`jaxsem compare` on text, from a random start: conjugate gradients against L-BFGS."""

from collections.abc import Iterator

import jaxsem

from .harness import Finding, Setup, command_cost


def measure(setup: Setup) -> Iterator[Finding]:
    dim, steps = setup.size((100, 100), (10, 3))
    line, times = f"compare --vocab {setup.vocab} --dims {dim} --steps {steps}", {}
    for optimizer in ("cg", "lbfgs"):
        out = setup.scratch / optimizer
        more = "--optimizer", optimizer, "--questions", setup.questions, "--out", out
        times[optimizer] = command_cost(line, setup.corpus, *more).seconds
        result = jaxsem.load_result(out).squeeze()
        yield Finding(f"{optimizer}, s", times[optimizer])
        yield Finding("Its Gram error", result["gram_error"], at_most=0.02 if optimizer == "cg" else None)
        yield Finding("Its accuracy", result["accuracy"])
    yield Finding("The spectral accuracy", result["spectral_accuracy"])
    yield Finding("Times as fast as L-BFGS", times["lbfgs"] / times["cg"], at_least=1)
