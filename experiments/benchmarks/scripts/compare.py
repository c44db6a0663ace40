"""Vectors learned by SciPy's L-BFGS, against the spectral ones. It keeps no course, and does not plot."""

import numpy as np
from scipy.optimize import minimize

from . import binary


def loss_and_gradient(flat: np.ndarray, pmi: np.ndarray) -> tuple[float, np.ndarray]:
    vectors = flat.reshape(len(pmi), -1)
    residual = vectors @ vectors.T - pmi
    return (residual**2).sum() / len(pmi), (4 / len(pmi) * residual @ vectors).ravel()


def main(attributes: int, realizations: int) -> np.ndarray:
    """Return the Gram error and the accuracy of each fit."""
    rng = np.random.default_rng(0)
    corners = binary.questions(attributes)
    fits = []
    for _ in range(realizations):
        pmi = binary.pmi(rng.random(attributes))
        start = rng.normal(0, 0.01, len(pmi) * attributes)
        fit = minimize(loss_and_gradient, start, (pmi,), "L-BFGS-B", jac=True, tol=1e-14)
        learned = fit.x.reshape(len(pmi), -1)
        spectral = binary.embed(pmi)[:, :attributes]
        gram = spectral @ spectral.T
        error = np.linalg.norm(learned @ learned.T - gram) / np.linalg.norm(gram)
        fits.append([error, *binary.accuracy(learned, corners, [attributes])])
    return np.array(fits)
