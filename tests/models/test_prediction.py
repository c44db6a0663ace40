"""The theory of the noisy PMI, and gradients through a trial, against NumPy and finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from jaxsem import theory
from tests import reference

pytestmark = pytest.mark.usefixtures("x64")
STRENGTHS, NOISE, DIMS = np.linspace(0.8, 0.3, 10), 2.0, [10, 12, 16, 24, 40]


def differences(function, point, step=1e-6):
    return [
        (function(point + move) - function(point - move)) / (2 * step) for move in step * np.eye(len(point))
    ]


@pytest.mark.slow
@pytest.mark.numerical
def test_the_theory_meets_simulation():
    rng, signs, rows = np.random.default_rng(0), reference.words(10) / 32, reference.questions(10)
    measured = []
    for _ in range(2):
        noise = np.triu(rng.normal(0, NOISE, (1024, 1024)))
        values, vectors = reference.eigh(
            np.log(reference.binary_ratio(STRENGTHS)) + noise + np.triu(noise, 1).T
        )
        values, vectors = values[:40], vectors[:, :40]
        accuracy = reference.accuracy(vectors * values**0.5, rng.choice(rows, 600, replace=False), DIMS)
        measured.append((values, ((vectors.T @ signs) ** 2)[:10].sum(1), accuracy))
    values, overlaps, accuracy = (np.mean(draws, 0) for draws in zip(*measured, strict=True))
    spectrum, predicted = jax.jit(
        lambda s: (theory.noisy_spectrum(s, NOISE, 40), theory.predicted_accuracy(s, NOISE, DIMS))
    )(STRENGTHS)
    assert_allclose(spectrum.values, values, rtol=0.02)
    assert_allclose(spectrum.overlaps[:10].sum(1), overlaps, atol=0.005)
    assert_allclose(predicted, accuracy, atol=0.05)


@pytest.mark.slow
def test_the_prediction_has_a_gradient_even_without_noise():
    both = jax.jit(jax.value_and_grad(lambda x: theory.predicted_accuracy(x[1:], x[0], [6, 8]).mean()))
    point = np.array([0.3, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3])
    assert_allclose(both(point)[1], differences(lambda x: both(x)[0], point), rtol=1e-5, atol=1e-8)
    value, gradient = both(np.array([0] + [0.5] * 6))
    assert_allclose([value, *gradient], [1] + [0] * 7, atol=1e-9)


def test_the_prediction_is_nan_where_it_does_not_hold():
    predict = jax.jit(lambda s, noise: theory.predicted_accuracy(s, noise, [2, 4, 6, 8, 32, 33]))
    even, nan = np.full(8, 0.5), np.nan
    assert_allclose(predict(even, 0.1), [nan, nan, nan, 1, 1, nan], atol=1e-3)
    assert_allclose(predict(even, 0.0), [nan, nan, nan, 1, 1, 1])
    # Without noise, words that differ in an attribute of no strength tie.
    assert np.isnan(predict(np.append(even[1:], 0), 0.0)).all()


def test_the_noisy_spectrum_is_nan_where_the_words_are_too_few():
    spectrum = jax.jit(lambda s, noise: theory.noisy_spectrum(s, noise, 9))
    strengths = np.array([0.9, 0.8, 0.7, 0.6, 0.6, 0.4, 0.3, 0.2])
    values, overlaps = spectrum(strengths, 0.3)
    # The two equal attributes mix at random.
    assert np.isfinite(values).all() and np.flatnonzero(np.isnan(overlaps).any(1)).tolist() == [3, 4]
    assert all(np.isnan(part).all() for part in spectrum(strengths, 3.0))


def test_the_gradient_of_a_trial_matches_finite_differences():
    def smooth(x):
        model = jaxsem.BinaryModel(x[1:])
        spectrum = jaxsem.eigenpairs(jaxsem.add_noise(jax.random.key(0), model.log_ratio(), x[0]), 6)
        return jaxsem.score(spectrum.embedding(), model.questions(), [4], temperature=0.2).accuracy[0]

    both = jax.jit(jax.value_and_grad(smooth))
    for point in ([0.3, 0.8, 0.6, 0.5, 0.4], [0.3, 0.5, 0.5, 0.5, 0.5], [0, 0.5, 0.5, 0.5, 0.5]):
        gradient = both(np.array(point))[1]
        assert np.abs(gradient).max() > 1e-3
        assert_allclose(gradient, differences(lambda x: both(x)[0], np.array(point)), rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("protocol", ["nearest", "cosadd", "cosmul"])
def test_a_cold_softmax_gives_the_ordinary_accuracy(protocol):
    rng, rows = np.random.default_rng(1), reference.questions(4)
    vectors = np.hstack([reference.words(4), np.zeros((16, 2))]) + rng.normal(0, 0.5, (16, 6))
    asked = jaxsem.Questions(rows[:, :3], rows[:, 3], rows[:, 4])
    smooth = jaxsem.score(jnp.asarray(vectors), asked, [3, 6], protocol, temperature=1e-7)
    assert_allclose(smooth.accuracy, reference.accuracy(vectors, rows, [3, 6], protocol), atol=1e-9)
