"""Misprints in the formulas of Korchinski et al. Each correction is checked against NumPy in float64."""

from collections.abc import Iterator

import jax
import numpy as np

import jaxsem
from jaxsem import theory

from ..run import Run
from .algebra import EXACT, descending_eigh
from .claim import Claim, near


def claims(run: Run) -> list[Claim]:
    with jax.enable_x64(True):
        corrections = list(_corrections(run.d))
    if run.corpus:
        families = len(jaxsem.read_questions(run.questions).families)
        text = "Google's questions have 14 families, and not 13."
        corrections.append(near(text, "Their number.", "K25 §6", families, 14, 0))
    return corrections


def _corrections(d: int) -> Iterator[Claim]:
    s = 1e-4
    q = 0.5
    values, _ = descending_eigh(jaxsem.BinaryModel(np.full(d, s), q).ratio())
    yield near(
        "An attribute's eigenvalue in M is 2^x·s(1+q)², with x = d − 2 and not −(d − 2).",
        "The exponent x, for a weak attribute.",
        "K25 §5",
        np.log2(values[1] / (s * (1 + q) ** 2)),
        d - 2,
        0.01,
    )
    _, vectors = descending_eigh(jaxsem.BinaryModel([s], q).ratio())
    top = np.abs(vectors[:, 0])
    yield near(
        "The eigenvector v₊ tilts by s·(1 − q²)/4, and not by s·(q² − 1)/4.",
        "The tilt divided by s, at q = 0.5.",
        "K25 Eq. 10",
        (top[0] - top[1]) / 2**0.5 / s,
        (1 - q**2) / 4,
        1e-3,
    )

    model = jaxsem.BinaryModel(np.linspace(0.9, 0.2, d))
    values, _ = descending_eigh(model.log_ratio())
    of_constant_mode = model.size * theory.pmi_coefficients(model.strengths)[0].sum()
    yield near(
        "2^d·δ is the PMI's bottom eigenvalue, and not its top one.",
        "The place of that eigenvalue, counted from the top.",
        "K25 §6",
        1 + np.abs(values - of_constant_mode).argmin(),
        model.size,
        0,
    )

    factor = np.asarray(jaxsem.BinaryModel([0.3]).ratio())
    contrast = np.array([1, -1]) / 2**0.5
    yield near(
        "At q = 1, the eigenvalue λ₋ is 2s, and not 2.",
        "That eigenvalue, at s = 0.3.",
        "K25 A1",
        contrast @ factor @ contrast,
        0.6,
        EXACT,
    )
    values, _ = descending_eigh(jaxsem.TernaryModel([0.5], 0.1).ratio())
    yield near(
        "The third eigenvalue of a ternary attribute is 3f, and not 6f.",
        "That eigenvalue, at f = 0.1.",
        "K25 A3",
        values[2],
        0.3,
        EXACT,
    )
    values, vectors = descending_eigh(jaxsem.BinaryModel([0.6, 0.3]).ratio())
    yield near(
        "At d = 2 the vectors are x·(1, ±√s₁, ±√s₂), with x = 1 and not 2.",
        "The factor x.",
        "K25 Table 1",
        np.abs(vectors[0, 0]) * values[0] ** 0.5,
        1,
        EXACT,
    )
