import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import jaxsem
from jaxsem.core.spectrum import Spectrum
from jaxsem.embedding import agreement
from jaxsem.embedding.balancing import balanced
from tests import reference

STRENGTHS = [0.9, 0.7, 0.5]
PMI = np.log(reference.binary_ratio(STRENGTHS, 0.5))
pytestmark = pytest.mark.usefixtures("x64")


def gram(vectors):
    return np.asarray(vectors) @ np.asarray(vectors).T


def products(embedding):
    vectors, context, bias, context_bias = map(np.asarray, jax.tree.leaves(embedding))
    return vectors @ context.T + bias[:, None] + context_bias


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam", optax.sgd(0.05)], ids=["lbfgs", "adam", "plain"])
def test_l2_reaches_the_spectral_solution(optimizer):
    result = jaxsem.train(PMI, jaxsem.L2(), 3, optimizer=optimizer)
    values = reference.eigh(PMI)[0]
    assert_allclose(gram(result.embedding.vectors), gram(reference.embed(PMI)), atol=1e-5)
    assert_allclose(result.loss[-1], values[-1] ** 2 / 8)
    assert_allclose(result.singular_values[-1], values[:3] ** 0.5, rtol=1e-5)
    assert result.converged and result.steps_taken < 2000


def test_held_out_cells_are_ignored_and_predicted():
    target, weights = gram(np.random.default_rng(0).standard_normal((12, 2))), np.ones((12, 12))
    damaged = target.copy()
    damaged[[0, 5], [5, 0]], weights[[0, 5], [5, 0]] = 100, 0
    assert_allclose(
        gram(jaxsem.train(damaged, jaxsem.L2(weights=weights), 2).embedding.vectors), target, atol=1e-5
    )


def test_sgns_at_full_rank_is_shifted_pmi():
    result = jaxsem.train(jaxsem.BinaryModel(STRENGTHS, 0.5), jaxsem.SGNS(negatives=3), 8)
    assert_allclose(products(result.embedding), PMI - np.log(3), atol=1e-4)


@pytest.mark.parametrize("method", ["sgns", "glove"])
def test_losses_over_uneven_blocks_of_sparse_counts_follow_their_formulas(method):
    rng = np.random.default_rng(0)
    half = rng.integers(1, 200, (11, 11)) * (np.eye(11) + (rng.random((11, 11)) < 0.2))
    counts, start = (
        half + half.T,
        jaxsem.Embedding(*rng.standard_normal((2, 11, 2)), *rng.standard_normal((2, 11))),
    )
    scores = products(start)
    if method == "sgns":
        objective, kept = (
            jaxsem.SGNS(4, 0.07, 0.75),
            np.minimum(1, (0.07 * counts.sum() / counts.sum(1)) ** 0.5),
        )
        joint = counts * np.outer(kept, kept) / (kept @ counts @ kept)
        negative = 4 * np.outer(joint.sum(1), joint.sum(1) ** 0.75) / (joint.sum(1) ** 0.75).sum()
        expected = 11 * (joint * np.logaddexp(0, -scores) + negative * np.logaddexp(0, scores)).sum()
    else:
        objective = jaxsem.GloVe()
        expected = (
            np.minimum(1, counts / 100) ** 0.75 * (scores - np.log(np.maximum(counts, 1))) ** 2
        ).sum() / 11
    result = jaxsem.train(
        jaxsem.Counts(counts), objective, 2, init=start, block_rows=4, optimizer="adam", steps=50
    )
    assert_allclose(result.loss[0], expected, rtol=1e-10)
    assert result.loss[-1] < result.loss[0]


def test_training_vmaps_over_seeds_and_models():
    def fit(key, strengths):
        return jaxsem.train(jaxsem.BinaryModel(strengths, 0.5), jaxsem.L2("pmi"), 3, key=key, block_rows=3)

    batch = np.array([STRENGTHS, [0.8, 0.3, 0.2]])
    results = jax.jit(jax.vmap(fit))(jax.random.split(jax.random.key(0)), batch)
    for vectors, strengths in zip(results.embedding.vectors, batch, strict=True):
        assert_allclose(
            gram(vectors), gram(reference.embed(np.log(reference.binary_ratio(strengths, 0.5)))), atol=1e-5
        )


def test_a_loss_that_turns_nan_stops_with_the_cause():
    with pytest.raises(jaxsem.JaxsemError, match="NaN or infinite at step .* learning rate"):
        jaxsem.train(PMI, jaxsem.L2(), 3, optimizer="sgd", learning_rate=50)


def test_balancing_keeps_the_scores_and_undoes_any_stretch():
    rng = np.random.default_rng(0)
    (words, contexts), biases = rng.standard_normal((2, 9, 3)), rng.standard_normal((2, 9))
    stretch, start = rng.standard_normal((3, 3)), jaxsem.Embedding(words, contexts, *biases)
    stretched = jaxsem.Embedding(words @ stretch + 5, contexts @ np.linalg.inv(stretch).T, *biases)
    assert_allclose(products(balanced(start)), products(start))
    assert_allclose(gram(balanced(stretched).vectors), gram(balanced(start).vectors))


def test_agreement_measures_match_scipy():
    rng = np.random.default_rng(0)
    target = reference.embed(PMI)[:, :3]
    vectors = target @ np.linalg.qr(rng.standard_normal((3, 3)))[0] + 0.1 * rng.standard_normal((8, 3))
    turned, norm = vectors @ linalg.orthogonal_procrustes(vectors, target)[0], np.linalg.norm
    for measure, expected in (
        (agreement.gram_error, norm(gram(vectors) - gram(target)) / norm(gram(target))),
        (agreement.procrustes_error, norm(turned - target) / norm(target)),
        (agreement.subspace_angles, linalg.subspace_angles(vectors, target)),
    ):
        assert_allclose(jax.jit(measure)(vectors, target), expected)
    assert_allclose(jax.jit(agreement.proportionality)(vectors, -2 * vectors), [-2, 0], atol=1e-12)


def test_only_a_subspace_of_a_cut_band_is_optimal():
    spectrum = Spectrum(np.array([9.0, 4, 4, 1]), np.eye(4), np.zeros(4), True)
    error = jax.jit(
        lambda vectors: agreement.gram_error(vectors, agreement.nearest_optimum(spectrum, vectors))
    )
    assert error(np.array([[3, 0, 0, 0], [0, 1.2, 1.6, 0]]).T) < 1e-12
    assert error(np.array([[3, 0, 0, 0], [0, 1.2, 0, 1.6]]).T) > 0.1
