"""A corpus whose word pairs are drawn from a binary model, so that its analogies are known."""

from pathlib import Path

import numpy as np
from gensim.test.utils import datapath

from tests import reference

STRENGTHS = (0.8, 0.7, 0.6, 0.5)
WORDS = ["".join("pm"[sign < 0] for sign in word) for word in reference.words(len(STRENGTHS)).tolist()]


def corpus(pairs=40_000):
    joint = reference.binary_ratio(STRENGTHS).ravel()
    cells = np.random.default_rng(0).choice(len(joint), pairs, p=joint / joint.sum())
    return "".join(f"{WORDS[cell // len(WORDS)]} {WORDS[cell % len(WORDS)]}\n" for cell in cells)


def questions():
    rows, lines = reference.questions(len(STRENGTHS)), []
    for family in np.unique(rows[:, 4]):
        lines.append(f": family-{family}")
        lines += [" ".join(WORDS[word] for word in row[:4]) for row in rows[rows[:, 4] == family]]
    return "\n".join([*lines, ": unknown", "Athens Greece Oslo Norway", ""])


def google_vectors(width=12):
    """Noisy vectors for the words of Google's questions, with an offset for each family."""
    rng, vectors = np.random.default_rng(0), {}
    for line in Path(datapath("questions-words.txt")).read_text().splitlines():
        a, b = line.split()[:2]
        if a == ":":
            offset = rng.standard_normal(width)
        elif b not in vectors:
            start = vectors.setdefault(a, rng.standard_normal(width))
            vectors[b] = start + offset + 0.5 * rng.standard_normal(width)
    return vectors
