"""The formulas of Korchinski et al. (2025), and our theory of their noisy model, as differentiable functions.

Whole spectra come from `Model.spectrum`. Where a printed formula is off, these follow the
mathematics; the manual's theory page lists those places. Where a formula does not hold, they give NaN.
"""

from ..models.binary import pmi_coefficients
from .learning import half_learned_step, learning_curves
from .noisy import NoisySpectrum, noisy_spectrum, predicted_accuracy
from .sampling_noise import equivalent_noise, pairs_needed
from .spectra import (
    RatioModes,
    breakdown_dimension,
    factor_eigensystem,
    marchenko_pastur_edges,
    noise_edge,
    ratio_modes,
    weak_signal_eigensystem,
    weyl_bound,
)
from .topic_sequences import next_word, next_word_loss

__all__ = [
    "NoisySpectrum",
    "RatioModes",
    "breakdown_dimension",
    "equivalent_noise",
    "factor_eigensystem",
    "half_learned_step",
    "learning_curves",
    "marchenko_pastur_edges",
    "next_word",
    "next_word_loss",
    "noise_edge",
    "noisy_spectrum",
    "pairs_needed",
    "pmi_coefficients",
    "predicted_accuracy",
    "ratio_modes",
    "weak_signal_eigensystem",
    "weyl_bound",
]
