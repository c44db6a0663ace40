"""A corpus whose word pairs are drawn from a binary model, so that its analogies are known."""

import numpy as np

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
