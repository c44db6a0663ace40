"""Runs the stages of a trial in plain NumPy, as a careful user would. Benchmarks compare with these."""

from collections.abc import Sequence

import numpy as np


def attributes(d: int, dtype: type) -> np.ndarray:
    return (1 - 2 * (np.arange(2**d)[:, None] >> np.arange(d)[::-1] & 1)).astype(dtype)


def pmi(strengths: np.ndarray) -> np.ndarray:
    """Return the PMI of the binary model at q = 1."""
    signs = attributes(len(strengths), strengths.dtype.type)
    return np.log1p(-(strengths**2)).sum() / 2 + (signs * np.arctanh(strengths)) @ signs.T


def noisy_pmi(rng: np.random.Generator, d: int, noise: float) -> np.ndarray:
    """Draw a fresh realization with strengths uniform on [0, 1), in float32."""
    upper = np.triu(rng.standard_normal((2**d, 2**d), np.float32))
    return pmi(rng.random(d, np.float32)) + noise * (upper + np.triu(upper, 1).T)


def embed(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors[:, ::-1] * np.sqrt(np.maximum(values[::-1], 0))


def accuracy(
    vectors: np.ndarray, prompts: np.ndarray, answers: np.ndarray, stop_early: bool = False
) -> np.ndarray:
    """Score each dimension by one matrix product and an argmax. `stop_early` skips the columns of zeros."""
    size, width = vectors.shape
    a, b, c = vectors[prompts.T]
    # A first column of ones against −‖w‖²/2 turns the nearest word into the largest product.
    targets = np.column_stack([np.ones(len(prompts), vectors.dtype), b - a + c])
    words = np.column_stack([np.zeros(size, vectors.dtype), vectors])
    live = max(int(vectors.any(0).sum()), 1) if stop_early else width
    result = np.empty(width)
    for dim in range(1, live + 1):
        words[:, 0] -= words[:, dim] ** 2 / 2
        result[dim - 1] = ((targets[:, : dim + 1] @ words[:, : dim + 1].T).argmax(1) == answers).mean()
    result[live:] = result[live - 1]
    return result


def l2_step(vectors: np.ndarray, matrix: np.ndarray, rate: float) -> np.ndarray:
    """Take one step of gradient descent on ‖T − WWᵀ‖²/V."""
    return vectors - rate * 4 / len(matrix) * ((vectors @ vectors.T - matrix) @ vectors)


def credits(vectors: np.ndarray, corners: np.ndarray, dims: Sequence[int], protocol: str) -> np.ndarray:
    """Return the mean credit at each K, in float64, with ties shared. `corners` has rows a, b, c, answer."""
    tie = 1e-13 if vectors.dtype == np.float64 else 1e-5
    (a, b, c, answer) = corners
    rows = np.arange(corners.shape[1])
    result = []
    for dim in dims:
        words = vectors[:, :dim].astype(float)
        if protocol == "nearest":
            norms = (words**2).sum(1)
            merit = 2 * (words[b] - words[a] + words[c]) @ words.T - norms
            lenient = merit + tie * norms.mean()
        else:
            words /= np.linalg.norm(words, axis=1, keepdims=True)
            to_a, to_b, to_c = (words[prompt] @ words.T for prompt in (a, b, c))
            if protocol == "cosadd":
                merit, lenient = (to_b - to_a + to_c + slack for slack in (0, tie / 2))
            else:
                merit, lenient = ((1 + to_b + e) * (1 + to_c + e) / (1.002 + to_a - e) for e in (0, tie / 2))
            merit[rows, corners[:3]] = lenient[rows, corners[:3]] = -np.inf
        tied = lenient >= merit.max(1, keepdims=True)
        result.append((tied[rows, answer] / tied.sum(1)).mean())
    return np.array(result)


def loss(objective: str, scores: np.ndarray, log_ratio: np.ndarray) -> float:
    """Return an objective's loss with its default settings, for a model of equally frequent words."""
    size = len(scores)
    if objective == "l2":
        return ((scores - log_ratio) ** 2).sum() / size
    joint = np.exp(log_ratio) / np.exp(log_ratio).sum()
    if objective == "sgns":
        return size * (joint * np.logaddexp(0, -scores) + 5 / size**2 * np.logaddexp(0, scores)).sum()
    counts = 100 * size**2 * joint
    return (np.minimum(counts / 100, 1) ** 0.75 * (scores - np.log(counts)) ** 2).sum() / size
