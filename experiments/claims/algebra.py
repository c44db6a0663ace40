"""Exact statements, checked against NumPy's `eigh` in float64."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

import jaxsem
from jaxsem import theory

from ..run import Run
from .claim import SAME, Claim, at_least, at_most, near

EXACT = 1e-9


def _eigh(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def claims(run: Run) -> list[Claim]:
    with jax.enable_x64(True):
        return [*_theorems(run.d), *_printed_formulas(run.d), *_cspmi(run.d)]


def _theorems(d: int) -> Iterator[Claim]:
    model = jaxsem.BinaryModel(np.linspace(0.9, 0.2, d), np.linspace(0.2, 0.9, d))
    ratio, pmi, joint = (np.asarray(matrix) for matrix in (model.ratio(), model.log_ratio(), model.joint()))
    modes = model.spectrum("ratio")
    residual = np.abs(ratio @ modes.vectors - modes.vectors * modes.values).max() / modes.values[0]
    yield at_most(
        "The eigenpairs of M are Kronecker products.",
        "The largest residual of a pair, divided by the top eigenvalue.",
        "K25 theorem",
        residual,
        EXACT,
    )

    a, b, c = np.asarray(model.questions().prompts).T
    answers = np.asarray(model.questions().answers[:, 0])
    logs = np.log(joint / joint.sum(1, keepdims=True))
    gap = np.abs(logs[answers] - logs[c] - logs[b] + logs[a]).max()
    yield at_most(
        "The two pairs of an analogy have equal ratios of probabilities.",
        "The largest gap between the logarithms of the ratios.",
        "K25 Eq. 2",
        gap,
        EXACT,
    )

    values, vectors = _eigh(pmi)
    is_real = np.abs(values) > EXACT * np.abs(values).max()
    yield at_most(
        "The PMI has rank d + 1 or less.", "The rank of the PMI.", "K25 Result 1", is_real.sum(), d + 1
    )
    features = np.asarray(model.features()) / model.size**0.5
    outside = np.abs(vectors[:, is_real] - features @ (features.T @ vectors[:, is_real])).max()
    yield at_most(
        "The PMI's eigenvectors are affine in the attributes.",
        "The largest entry that an affine fit leaves over.",
        "K25 Result 2",
        outside,
        EXACT,
    )
    words = vectors[:, :d] * np.sqrt(values[:d])
    miss = np.abs(words[b] - words[a] + words[c] - words[answers]).max()
    yield at_most(
        "The PMI's analogies are exact at any strengths.",
        "The largest gap between a coordinate of b − a + c and the answer's.",
        "K25 Result 3",
        miss,
        EXACT,
    )
    small, large = (_eigh(jaxsem.BinaryModel(np.linspace(0.9, 0.2, n)).log_ratio())[0][0] for n in (d, d + 2))
    yield near(
        "The PMI's eigenvalues grow as 2^d.",
        "The factor by which the top one grows with two more attributes.",
        "K25 Result 4",
        large / small,
        4,
        0.01,
    )


def _printed_formulas(d: int) -> Iterator[Claim]:
    """Each formula as printed, then as corrected."""
    s, q = 1e-4, 0.5
    attribute_value = _eigh(jaxsem.BinaryModel(np.full(d, s), q).ratio())[0][1]
    exponent = np.log2(attribute_value / (s * (1 + q) ** 2))
    yield near(
        "An attribute's eigenvalue in M is 2^x·s(1+q)², with x = −(d − 2).",
        "The exponent x, for a weak attribute.",
        "K25 §5",
        exponent,
        2 - d,
        0.01,
    )
    yield near("The exponent is x = d − 2.", SAME, "corrected", exponent, d - 2, 0.01)
    top = np.abs(_eigh(jaxsem.BinaryModel([s], q).ratio())[1][:, 0])
    tilt = (top[0] - top[1]) / 2**0.5 / s
    yield near(
        "The eigenvector v₊ tilts by s·(q² − 1)/4.",
        "The tilt divided by s, at q = 0.5.",
        "K25 Eq. 10",
        tilt,
        (q**2 - 1) / 4,
        1e-3,
    )
    yield near("It tilts by s·(1 − q²)/4.", SAME, "corrected", tilt, (1 - q**2) / 4, 1e-3)

    model = jaxsem.BinaryModel(np.linspace(0.9, 0.2, d))
    values = _eigh(model.log_ratio())[0]
    place = 1 + np.abs(values - model.size * theory.pmi_coefficients(model.strengths)[0].sum()).argmin()
    yield near(
        "The PMI's top eigenvalue is 2^d·δ.",
        "The place of that eigenvalue, counted from the top.",
        "K25 §6",
        place,
        1,
        0,
    )
    yield near("It is the bottom eigenvalue.", SAME, "corrected", place, model.size, 0)
    floor = np.linalg.norm(np.minimum(values, 0)) / np.linalg.norm(values)
    yield at_most(
        "WᵀW can equal the PMI.", "The least relative error that any W leaves.", "K25 §6", floor, 0.01
    )

    factor, contrast = np.asarray(jaxsem.BinaryModel([0.3]).ratio()), np.array([1, -1]) / 2**0.5
    yield near(
        "At q = 1, the eigenvalue λ₋ is 2.",
        "That eigenvalue, at s = 0.3.",
        "K25 A1",
        contrast @ factor @ contrast,
        2,
        EXACT,
    )
    yield near("It is 2s.", SAME, "corrected", contrast @ factor @ contrast, 0.6, EXACT)
    third = _eigh(jaxsem.TernaryModel([0.5], 0.1).ratio())[0][2]
    yield near(
        "The third eigenvalue of a ternary attribute is 6f.",
        "That eigenvalue, at f = 0.1.",
        "K25 A3",
        third,
        0.6,
        0.01,
    )
    yield near("It is 3f.", SAME, "corrected", third, 0.3, EXACT)
    values, vectors = _eigh(jaxsem.BinaryModel([0.6, 0.3]).ratio())
    scale = np.abs(vectors[0, 0]) * values[0] ** 0.5
    yield near(
        "At d = 2 the vectors are x·(1, ±√s₁, ±√s₂), with x = 2.",
        "The factor x.",
        "K25 Table 1",
        scale,
        2,
        0.01,
    )
    yield near("The factor is x = 1.", SAME, "corrected", scale, 1, EXACT)


def _cspmi(d: int) -> Iterator[Claim]:
    strengths = np.linspace(0.9, 0.2, d)
    for name, asymmetry in (("q = 1", 1), ("q ≠ 1", np.linspace(0.2, 0.9, d))):
        result = jaxsem.cspmi(strengths=strengths, asymmetry=asymmetry, progress=False).sel(bound="estimate")
        yield at_least(
            f"In the model with {name}, analogies are exact.",
            "The accuracy of the worst family.",
            "E19 premise",
            result["accuracy"].min(),
            0.999,
        )
        spread = result["cspmi_variance"].max() ** 0.5
        yield at_most(
            f"With {name}, all pairs of a family therefore have the same csPMI.",
            "The largest standard deviation of csPMI within a family.",
            "E19 theorem",
            spread,
            1e-6,
        )
        yield at_least(
            f"With {name}, −csPMI is linear in the squared distance.",
            "Their correlation r over pairs of words.",
            "E19 corollary",
            result["distance_r"],
            0.999,
        )
