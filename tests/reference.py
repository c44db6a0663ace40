"""Independent answers, in plain float64 NumPy. Nothing here imports jaxsem."""

import itertools
from functools import reduce

import numpy as np


def words(d, levels=(1, -1)):
    return np.array(list(itertools.product(levels, repeat=d)))


def binary_ratio(strengths, asymmetry=1.0):
    pairs = zip(strengths, np.broadcast_to(asymmetry, len(strengths)), strict=True)
    return reduce(np.kron, [np.array([[1 + s, 1 - q * s], [1 - q * s, 1 + q * q * s]]) for s, q in pairs])


def ternary_ratio(strengths, f):
    def factor(s):
        return np.array(
            [
                [1 + s + f / 2, 1 - s + f / 2, 1 - f],
                [1 - s + f / 2, 1 + s + f / 2, 1 - f],
                [1 - f, 1 - f, 1 + 2 * f],
            ]
        )

    return reduce(np.kron, map(factor, strengths))


def correlated_ratio(matrix):
    signs = words(len(matrix))
    return np.array([[(1 + matrix * np.outer(a, b)).prod() for b in signs] for a in signs])


def questions(d, levels=(1, -1)):
    """Rows of base, +k, +l, +k+l and the family."""
    index = {tuple(word): number for number, word in enumerate(words(d, levels))}
    rows = []
    for family, pair in enumerate(itertools.combinations(range(d), 2)):
        for base in (word for word in index if word[pair[0]] == word[pair[1]] == -1):
            raised = [(), pair[:1], pair[1:], pair]
            rows.append(
                [*(index[tuple(1 if k in up else base[k] for k in range(d))] for up in raised), family]
            )
    return np.array(rows)


def eigh(matrix):
    values, vectors = np.linalg.eigh(np.asarray(matrix, float))
    return values[::-1], vectors[:, ::-1]


def embed(matrix):
    values, vectors = eigh(matrix)
    return vectors * np.sqrt(np.where(values > 1e-12 * np.abs(values).max(), values, 0))


def credits(vectors, rows, protocol="nearest", tie=1e-5):
    """Each question's credit, one question at a time. In float64, `tie` is 1e-13."""
    vectors, result = np.asarray(vectors, float), []
    if protocol != "nearest":
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    for a, b, c, answer in rows[:, :4]:
        if protocol == "cosmul":
            to_a, to_b, to_c = (1 + vectors[[a, b, c]] @ vectors.T) / 2
            # A word ties if cosines that are better by half the tolerance would make it the best.
            cost, least = (-(to_b + e) * (to_c + e) / (to_a - e + 1e-3) for e in (0, tie / 4))
        else:
            cost = ((vectors - (vectors[b] - vectors[a] + vectors[c])) ** 2).sum(1)
            least = cost - tie * (vectors**2).sum(1).mean()
        if protocol != "nearest":
            cost[[a, b, c]] = least[[a, b, c]] = np.inf
        tied = least <= cost.min()
        result.append(tied[answer] / tied.sum())
    return np.array(result)


def accuracy(vectors, rows, dims, protocol="nearest", tie=1e-5):
    return np.array([credits(vectors[:, :dim], rows, protocol, tie).mean() for dim in dims])


def count(documents, vocabulary, window, weight=lambda distance: 1, gaps=False):
    index = {word: number for number, word in enumerate(vocabulary)}
    counts = np.zeros((len(index), len(index)))
    for document in documents:
        tokens = [index.get(word) for word in document if gaps or word in index]
        for place, left in enumerate(tokens):
            for distance, right in enumerate(tokens[place + 1 : place + 1 + window], 1):
                if left is not None and right is not None:
                    counts[left, right] += weight(distance)
    return counts + counts.T


def ratio_of(counts):
    counts = np.asarray(counts, float)
    return counts * counts.sum() / np.outer(counts.sum(1), counts.sum(1))


def factor(name, strength, reach=0.25):
    """F of a factor such as "cycle:12", one pair of levels at a time."""
    kind, _, size = name.partition(":")
    branches, depth = map(int, size.split("x")) if kind == "tree" else (int(size or 2), 1)
    levels = branches**depth

    def similarity(u, v):
        if kind in ("cycle", "line"):
            distance = min(abs(u - v), levels - abs(u - v)) if kind == "cycle" else abs(u - v)
            return np.exp(-distance / (reach * levels))
        return sum(u // branches**up == v // branches**up for up in range(depth))

    centring = np.eye(levels) - 1 / levels
    kernel = (
        centring @ np.array([[similarity(u, v) for v in range(levels)] for u in range(levels)]) @ centring
    )
    return 1 + strength * kernel / np.abs(kernel).max()


def factor_ratio(names, strengths, reach=0.25):
    return reduce(np.kron, [factor(name, s, reach) for name, s in zip(names, strengths, strict=True)])


def turning_points(curves):
    """Where each curve over all K emerges and breaks down. At chance, those are infinity and 0."""
    points = []
    for curve in np.asarray(curves, float):
        dims, peak = np.arange(1, len(curve) + 1), curve.max()
        broken = dims[(dims > dims[curve.argmax()]) & (curve < peak / 2)]
        turns = dims[curve >= 0.9 * peak][0], broken[0] if len(broken) else np.inf
        points.append(turns if peak > 2 / len(curve) else (np.inf, 0))
    return np.array(points).T


def merits(vectors, prompt, protocol):
    """How good an answer each word is, in the units of a margin."""
    vectors = np.asarray(vectors, np.float64)
    if protocol != "nearest":
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors = vectors / np.where(lengths > 0, lengths, 1)
    a, b, c = vectors[list(prompt)]
    if protocol == "nearest":
        return -((b - a + c - vectors) ** 2).sum(1)
    if protocol == "cosadd":
        length = np.linalg.norm(b - a + c)
        return vectors @ (b - a + c) / (length if length > 1e-9 else 1)
    to_a, to_b, to_c = ((1 + vectors @ unit) / 2 for unit in (a, b, c))
    return to_b * to_c / (to_a + 1e-3)


def ranks(vectors, questions, dims, protocol, tie=1e-11):
    """The rank, the margin and the best word, each by dimension and question."""
    table = np.zeros((3, len(dims), len(questions.prompts)))
    fields = [np.asarray(array) for array in (questions.prompts, questions.answers, questions.excluded)]
    for row, dim in enumerate(dims):
        for column, (prompt, answers, excluded) in enumerate(zip(*fields, strict=True)):
            merit = merits(vectors[:, :dim], prompt, protocol)
            if protocol != "nearest":
                merit[[*prompt, *excluded[excluded >= 0]]] = -np.inf
            answers = answers[answers >= 0]
            own = merit[answers].max(initial=-np.inf)
            margin = own - np.delete(merit, answers).max()
            table[:, row, column] = 1 + (merit > own + tie).sum(), margin, merit.argmax()
    return table
