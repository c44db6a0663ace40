"""Exact statements, checked against NumPy's `eigh` in float64."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

import jaxsem

from ..run import Run
from .claim import Claim, at_least, at_most, near

EXACT = 1e-9


def descending_eigh(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def claims(run: Run) -> list[Claim]:
    with jax.enable_x64(True):
        return [*_theorems(run.d), *_cspmi(run.d)]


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

    values, vectors = descending_eigh(pmi)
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
    small, large = (
        descending_eigh(jaxsem.BinaryModel(np.linspace(0.9, 0.2, n)).log_ratio())[0][0] for n in (d, d + 2)
    )
    yield near(
        "The PMI's eigenvalues grow as 2^d.",
        "The factor by which the top one grows with two more attributes.",
        "K25 Result 4",
        large / small,
        4,
        0.01,
    )


def _cspmi(d: int) -> Iterator[Claim]:
    strengths = np.linspace(0.9, 0.2, d)
    for name, asymmetry in (("q = 1", 1), ("q ≠ 1", np.linspace(0.2, 0.9, d))):
        result = jaxsem.cspmi(strengths=strengths, asymmetry=asymmetry, progress=False).sel(bound="estimate")
        yield at_least(
            f"In the model with {name}, analogies are exact.",
            "The accuracy of the worst family.",
            "E19 premise" if name == "q = 1" else "`cspmi`",
            result["accuracy"].min(),
            0.999,
        )
        # At q ≠ 1, the vectors' inner products are not the PMI plus a constant, as the theorem assumes.
        has_premise = name == "q = 1"
        start = f"With {name}," if has_premise else f"With {name}, which breaks the theorem's premise,"
        spread = result["cspmi_variance"].max() ** 0.5
        yield at_most(
            f"{start} all pairs of a family have the same csPMI.",
            "The largest standard deviation of csPMI within a family.",
            "E19 theorem" if has_premise else "`cspmi`",
            spread,
            1e-6,
        )
        yield at_least(
            f"{start} −csPMI is linear in the squared distance.",
            "Their correlation r over pairs of words.",
            "E19 corollary" if has_premise else "`cspmi`",
            result["distance_r"],
            0.999,
        )
