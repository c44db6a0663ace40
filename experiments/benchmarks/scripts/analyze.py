"""Accuracy against dimension on counts, by SciPy's `eigh` in float32. It has no intervals or plots."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import linalg, sparse


def read_questions(path: str, words: list[str]) -> np.ndarray:
    """Return the rows a, b, c and the answer, of the questions whose words are all known."""
    index = {word: place for place, word in enumerate(words)}
    lines = (line.split() for line in Path(path).read_text(encoding="utf-8").lower().splitlines())
    known = [line for line in lines if len(line) == 4 and all(word in index for word in line)]
    return np.array([[index[word] for word in line] for line in known]).T


def accuracy(vectors: np.ndarray, corners: np.ndarray) -> float:
    a, b, c, answer = corners
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = (units[b] - units[a] + units[c]) @ units.T
    cosines[np.arange(len(answer)), corners[:3]] = -np.inf
    return (cosines.argmax(1) == answer).mean()


def main(source: str, questions: str, dims: Sequence[int]) -> np.ndarray:
    """Return the accuracy by target and dimension."""
    counts = sparse.load_npz(source).toarray()
    corners = read_questions(questions, np.load(source)["words"].tolist())
    sums = counts.sum(1, dtype=float)
    ratio = (counts * sums.sum() / np.outer(sums, sums)).astype(np.float32)
    accuracies = []
    for target in (ratio, np.log(ratio + 0.01)):
        values, vectors = linalg.eigh(target, subset_by_index=[len(target) - max(dims), len(target) - 1])
        vectors = (vectors * np.sqrt(values.clip(0)))[:, ::-1]
        accuracies.append([accuracy(vectors[:, :dim], corners) for dim in dims])
    return np.array(accuracies)
