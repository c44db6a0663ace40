import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads
from numpy.testing import assert_allclose

import jaxsem
from jaxsem import theory
from tests import reference

pytestmark = pytest.mark.usefixtures("x64")
spectrum_of = jax.jit(lambda model, target, words=None: model.spectrum(target, words=words), static_argnums=1)
KEPT = np.array([0, 1, 3, 4, 6, 7])


def three(low, high):
    return st.lists(st.floats(low, high), min_size=3, max_size=3).map(np.array)


def assert_diagonalises(spectrum, matrix):
    values, vectors = np.asarray(spectrum.values), np.asarray(spectrum.vectors)
    tolerance = 1e-9 * max(1, np.abs(values).max())
    assert_allclose(values, reference.eigh(matrix)[0], atol=tolerance)
    assert_allclose(vectors * values @ vectors.T, matrix, atol=tolerance)
    used = vectors[:, values != 0]
    assert_allclose(used.T @ used, np.eye(used.shape[1]), atol=1e-9)


def assert_closed_forms(model, ratio, has_ratio=True):
    assert_diagonalises(spectrum_of(model, "pmi"), np.log(ratio))
    assert_diagonalises(spectrum_of(model, "pmi", KEPT), np.log(ratio)[KEPT][:, KEPT])
    if has_ratio:
        assert_diagonalises(spectrum_of(model, "ratio"), ratio)


@given(three(0, 0.99), three(0.01, 1))
def test_binary(strengths, asymmetry):
    assert_closed_forms(
        jaxsem.BinaryModel(strengths, asymmetry), reference.binary_ratio(strengths, asymmetry)
    )


@given(three(0, 0.99), st.floats(0, 0.95))
def test_ternary(strengths, neutral):
    assert_closed_forms(jaxsem.TernaryModel(strengths, neutral), reference.ternary_ratio(strengths, neutral))


@given(three(0, 0.99), three(-0.5, 0.5))
def test_correlated(strengths, couplings):
    upper = np.zeros((3, 3))
    upper[np.triu_indices(3, 1)] = couplings
    matrix = np.diag(strengths) + upper + upper.T
    assert_closed_forms(jaxsem.CorrelatedModel(strengths, matrix), reference.correlated_ratio(matrix), False)


def gram_feature(kind, target, words, k):
    def feature(strengths, second):
        vectors = kind(strengths, second).spectrum(target, k, words=words).embedding().vectors
        return jnp.sin(vectors @ vectors.T).sum()

    return feature


@pytest.mark.parametrize(
    "kind, second, target, words, k",
    [
        (jaxsem.BinaryModel, 0.6, "pmi", None, 3),
        (jaxsem.BinaryModel, 0.6, "pmi", KEPT, 3),
        (jaxsem.BinaryModel, 0.6, "ratio", None, 4),
        (jaxsem.TernaryModel, 0.05, "pmi", None, 3),
        (jaxsem.CorrelatedModel, 0.05, "pmi", None, 3),
    ],
)
def test_gradients_match_finite_differences_and_are_finite_at_equal_strengths(kind, second, target, words, k):
    both = jax.jit(jax.value_and_grad(lambda x: gram_feature(kind, target, words, k)(x[:3], x[3])))
    at = np.array([0.7, 0.55, 0.45, second])
    differences = [(both(at + step)[0] - both(at - step)[0]) / 2e-6 for step in 1e-6 * np.eye(4)]
    assert_allclose(both(at)[1], differences, rtol=1e-5, atol=1e-6)
    assert np.isfinite(both(np.array([0.5, 0.5, 0.5, second]))[1]).all()


@given(st.floats(1e-3, 0.99), st.floats(0.01, 1))
def test_factor_eigensystem_and_pmi_coefficients(s, q):
    factor = reference.binary_ratio([s], q)
    values, vectors = map(np.asarray, jax.jit(theory.factor_eigensystem)(s, q))
    assert_allclose(values, reference.eigh(factor)[0], atol=1e-12)
    assert_allclose(vectors * values @ vectors.T, factor, atol=1e-12)
    (delta, eta, gamma), signs = map(float, jax.jit(theory.pmi_coefficients)(s, q)), np.array([1, -1])
    assert_allclose(
        delta + eta * (signs[:, None] + signs) + gamma * np.outer(signs, signs), np.log(factor), atol=1e-12
    )


def test_the_weak_signal_expansion_is_right_to_first_order():
    exact, weak = (
        jax.jit(form)(1e-4, 0.4) for form in (theory.factor_eigensystem, theory.weak_signal_eigensystem)
    )
    for ours, theirs in zip(weak, exact, strict=True):
        assert_allclose(ours, theirs, atol=1e-8, rtol=0)


def test_formulas_give_no_number_outside_their_range():
    values, vectors = jax.jit(theory.weak_signal_eigensystem)(np.array([0.1, 0.9]), 0.2)
    assert np.isnan(values).all(1).tolist() == np.isnan(vectors).all((1, 2)).tolist() == [False, True]
    assert np.isnan(jax.jit(theory.weyl_bound)(np.triu(np.ones((2, 2)))))
    assert np.isnan([theory.noise_edge(-1, 4), theory.breakdown_dimension(-1, 4)]).all()
    assert_allclose(theory.marchenko_pastur_edges(8, 2), [0, 9])


def test_labelled_modes_have_bands_and_gradients_at_equal_strengths():
    modes = jax.jit(theory.ratio_modes)(jaxsem.BinaryModel([0.9, 0.5, 0.2]))
    assert_allclose(modes.values, 8 * np.where(modes.attributes, [0.9, 0.5, 0.2], 1).prod(1))
    assert np.bincount(modes.band).tolist() == [1, 3, 3, 1]
    values = jax.jit(lambda s, q: theory.ratio_modes(jaxsem.BinaryModel(s, q)).values)
    check_grads(values, (np.full(3, 0.5), np.full(3, 0.7)), 1, modes=["fwd"])


def test_the_constant_mode_is_negative_and_magnitude_order_puts_it_first():
    model = jaxsem.BinaryModel(np.linspace(0.9, 0.2, 8))
    by_magnitude, asked = jax.jit(lambda: (model.spectrum("pmi", 9, order="magnitude"), model.questions()))()
    assert np.round(by_magnitude.values[:2]).tolist() == [-563, 377]
    assert_allclose(jaxsem.score(by_magnitude.embedding(), asked, [8, 9]).accuracy, [0.5, 1])


def test_random_matrix_scales():
    rng = np.random.default_rng(0)
    upper = np.triu(0.3 * rng.standard_normal((400, 400)))
    noise = upper + np.triu(upper, 1).T
    assert_allclose(jax.jit(theory.weyl_bound)(noise), np.linalg.norm(noise, 2))
    assert_allclose(theory.noise_edge(0.3, 400), np.linalg.norm(noise, 2), rtol=0.03)
    signs = rng.choice([-1, 1], (2000, 200))
    assert_allclose(
        theory.marchenko_pastur_edges(200, 2000),
        reference.eigh(signs.T @ signs / 2000)[0][[-1, 0]],
        rtol=0.05,
    )
    assert theory.breakdown_dimension(0.5, 8) == 32
