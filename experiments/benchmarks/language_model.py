"""Scoring a language model's token embeddings, against gensim on the same vectors."""

from collections.abc import Iterator

import numpy as np
from gensim.models import KeyedVectors

import jaxsem
from jaxsem.system.progress import seconds

from .harness import Finding, Setup, command_cost


def measure(setup: Setup) -> Iterator[Finding]:
    vectors = jaxsem.WordVectors.load(str(setup.language_model))  # Any download is done before the timing.
    asked = setup.language_model, "--questions", setup.questions, "--out"
    cost = command_cost("evaluate", *asked, setup.scratch / "whole")
    totals = jaxsem.load_result(setup.scratch / "whole")[["correct", "answered"]].sum()
    yield Finding("jaxsem evaluate as a whole command, with its plot, s", cost.seconds)
    yield Finding("Its peak, GB", cost.gigabytes)
    yield Finding("Its accuracy", totals["correct"] / totals["answered"])

    peer = KeyedVectors(vectors.embedding.vectors.shape[1])
    peer.add_vectors(vectors.words, np.asarray(vectors.embedding.vectors))
    peer_seconds, (_, sections) = seconds(lambda: peer.evaluate_word_analogies(str(setup.questions_file)))
    yield Finding("gensim on vectors that are loaded, s", peer_seconds)
    yield Finding("Right answers more or fewer", abs(totals["correct"] - len(sections[-1]["correct"])))
    yield Finding("Times as fast as gensim", peer_seconds / cost.seconds)
    dims = setup.size("10,30,100,300", "2,4")
    cost = command_cost(f"evaluate --dims {dims},{peer.vector_size}", *asked, setup.scratch / "dims")
    yield Finding(f"At K = {dims} and {peer.vector_size}, s", cost.seconds)
