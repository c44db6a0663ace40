import jax
import numpy as np
import optax
import pytest
from gensim.models import Word2Vec
from numpy.testing import assert_allclose
from scipy import linalg, sparse

import jaxsem
from jaxsem.linalg.operator import as_operator
from jaxsem.scoring import agreement
from jaxsem.training.balancing import balanced
from jaxsem.training.conjugate import ConjugateGradient
from jaxsem.training.convergence import is_local_minimum
from jaxsem.training.objectives import kept_shares
from jaxsem.training.problem import Problem
from tests import reference

STRENGTHS, WEAK = [0.9, 0.7, 0.5], [0.9, 0.7, 0.05]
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


@pytest.mark.slow
def test_sgns_at_full_rank_is_shifted_pmi():
    result = jaxsem.train(jaxsem.BinaryModel(STRENGTHS, 0.5), jaxsem.SGNS(negatives=3), 8)
    assert_allclose(products(result.embedding), PMI - np.log(3), atol=1e-4)
    assert_allclose(products(result.raw), products(result.embedding), atol=1e-10)
    centring = np.eye(8) - 1 / 8
    assert_allclose(gram(result.embedding.vectors), centring @ PMI @ centring, atol=1e-3)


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
        objective, ratios = jaxsem.SGNS(4, 0.03, 0.75), 0.03 * counts.sum() / counts.sum(1)
        kept = np.minimum(1, ratios**0.5 + ratios)
        assert kept.min() < kept.max() == 1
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


@pytest.mark.slow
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
        (jaxsem.gram_error, norm(gram(vectors) - gram(target)) / norm(gram(target))),
        (jaxsem.procrustes_error, norm(turned - target) / norm(target)),
        (agreement.subspace_angles, linalg.subspace_angles(vectors, target)),
    ):
        assert_allclose(jax.jit(measure)(vectors, target), expected)
    assert_allclose(jax.jit(agreement.proportionality)(vectors, -2 * vectors), [-2, 0], atol=1e-12)


def test_only_a_subspace_of_a_cut_band_is_optimal():
    spectrum = jaxsem.Spectrum(np.array([9.0, 4, 4, 1]), np.eye(4), np.zeros(4), True)
    error = jax.jit(lambda vectors: jaxsem.gram_error(vectors, agreement.nearest_optimum(spectrum, vectors)))
    assert error(np.array([[3, 0, 0, 0], [0, 1.2, 1.6, 0]]).T) < 1e-12
    assert error(np.array([[3, 0, 0, 0], [0, 1.2, 0, 1.6]]).T) > 0.1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_conjugate_gradients_pass_a_large_negative_mode_and_a_small_gap(form):
    modes = np.linalg.qr(np.random.default_rng(0).standard_normal((60, 60)))[0]
    values = np.concatenate([[100, 30, 10, 9.5], np.linspace(9, -3, 55), [-5000]])
    target = (modes * values) @ modes.T
    target = (target + target.T) / 2
    result = jaxsem.train(form(target), jaxsem.L2(), 4, optimizer="cg", steps=150)
    assert_allclose(gram(result.embedding.vectors), gram(modes[:, :4] * values[:4] ** 0.5), atol=1e-4)
    assert_allclose(result.loss[-1], (values[4:] ** 2).sum() / 60)


def test_a_grid_of_rates_and_scales_is_plain_descent_on_each():
    def fit(rate, scale):
        options = {"optimizer": "sgd", "steps": 20, "record": [0], "observe": lambda at: at.vectors}
        return jaxsem.train(PMI, jaxsem.L2(), 3, learning_rate=rate, init_scale=scale, **options)

    rates, scales = np.array([0.01, 0.05, 40]), np.array([0.1, 0.5, 0.1])
    grid = jax.vmap(fit)(rates, scales)
    assert grid.valid.tolist() == [True, True, False]
    assert_allclose(grid.observed[1, 0], 5 * grid.observed[0, 0])
    for rate, (vectors, last) in zip(rates[:2], np.asarray(grid.observed), strict=False):
        for _ in range(20):
            vectors = vectors - rate * 4 * (gram(vectors) - PMI) @ vectors / 8
        assert_allclose(last, vectors, atol=1e-10)


@pytest.mark.parametrize("surface", ["any loss", "cg"])
def test_a_local_minimum_is_told_from_a_saddle_and_a_slope(surface):
    (values, modes), target = reference.eigh(PMI), as_operator(PMI)
    surface = ConjugateGradient.of(target) if surface == "cg" else Problem(jaxsem.L2(), target.table(8), None)
    is_minimum = jax.jit(lambda vectors: is_local_minimum(surface, jaxsem.Embedding(vectors)))
    roots = modes[:, :3] * values[None, :3] ** 0.5
    assert is_minimum(roots[:, :2]) and not is_minimum(roots[:, 1:]) and not is_minimum(1.01 * roots[:, :2])


@pytest.mark.slow
def test_a_plateau_from_a_small_start_is_not_convergence():
    def fit(scale, rate):
        options = {"optimizer": "sgd", "steps": 20_000, "learning_rate": rate, "init_scale": scale}
        return jaxsem.train(jaxsem.BinaryModel(WEAK), jaxsem.L2(), 3, **options)

    with jax.enable_x64(False):
        alone = fit(1e-4, 0.02)
        grid = jax.jit(jax.vmap(fit))(*np.float32([[1e-4, 0.1, 0.1], [0.02, 0.02, 1e-9]]))
    assert alone.converged and alone.steps_taken < 20_000
    assert_allclose(alone.singular_values[-1] ** 2, 8 * np.arctanh(WEAK), atol=1e-3)
    assert grid.converged.tolist() == [True, True, False] and grid.steps_taken[2] == 20_000
    assert_allclose(grid.singular_values[0], alone.singular_values, atol=0.01)


@pytest.mark.parametrize(
    "objective, optimizer", [(jaxsem.L2(), "adam"), (jaxsem.SGNS(), "lbfgs")], ids=["adam", "sgns"]
)
@pytest.mark.slow
def test_only_fits_at_the_optimum_have_converged_whatever_their_start(objective, optimizer):
    def fit(key, scale):
        options = {"key": key, "optimizer": optimizer, "init_scale": scale, "record": [0]}
        return jaxsem.train(jaxsem.BinaryModel(WEAK), objective, 4 - objective.tied, **options)

    with jax.enable_x64(False):
        fits = jax.vmap(fit)(jax.random.split(jax.random.key(0), 6), np.float32([1e-4, 1e-8] * 3))
    # The biases of sgns take the constant mode, and its balanced vectors hold the same modes as those of l2.
    misses = np.abs(np.asarray(fits.singular_values)[:, -1, :3] ** 2 - 8 * np.arctanh(WEAK)).max(1)
    assert fits.converged.any() and (misses[np.asarray(fits.converged)] < 0.01).all()


def test_a_start_on_a_saddle_never_converges():
    values, modes = reference.eigh(np.diag([4.0, 2.0, 1.0]))
    start = jaxsem.Embedding(modes[:, 2:] * values[2] ** 0.5)
    fit = jaxsem.train(np.diag(values), jaxsem.L2(), 1, optimizer="sgd", init=start, steps=50)
    assert not fit.converged and fit.steps_taken == 50


def test_words_are_kept_as_often_as_gensim_keeps_them():
    frequencies = {f"w{rank}": 100_000 // rank**2 for rank in range(1, 40)}
    peer = Word2Vec(vector_size=1, min_count=1, sample=1e-3)
    peer.build_vocab_from_freq(frequencies)
    theirs = [peer.wv.get_vecattr(word, "sample_int") / (2**32 - 1) for word in frequencies]
    assert_allclose(kept_shares(jaxsem.Counts(np.diag([*frequencies.values()])), 1e-3), theirs, rtol=1e-6)
    with pytest.raises(jaxsem.JaxsemError, match="is a probability"):
        jaxsem.SGNS(subsample=5)


def test_tied_vectors_are_centred_against_their_biases():
    rng = np.random.default_rng(0)
    words, bias = rng.standard_normal((9, 3)) + 2, rng.standard_normal(9)
    balanced_words, balanced_bias = map(
        np.asarray, jax.tree.leaves(balanced(jaxsem.Embedding(words, None, bias)))
    )
    assert_allclose(balanced_words, words - words.mean(0))
    assert_allclose(
        gram(balanced_words) + np.add.outer(balanced_bias, balanced_bias),
        gram(words) + np.add.outer(bias, bias),
    )


def test_weighted_balancing_keeps_the_scores_and_shares_out_the_spectrum():
    rng = np.random.default_rng(0)
    start = jaxsem.Embedding(*rng.standard_normal((2, 30, 3)), *rng.standard_normal((2, 30)))
    weights = rng.random(30) + 0.1
    result = balanced(start, weights, 0.25)
    assert_allclose(products(result), products(start), atol=1e-10)
    words, contexts = (np.cov(side.T, aweights=weights) for side in (result.vectors, result.context))
    assert_allclose(weights @ result.vectors, 0, atol=1e-10)
    assert_allclose(words, np.diag(np.diag(words)), atol=1e-10)
    assert_allclose(np.diag(words / words[0, 0]) ** 3, np.diag(contexts / contexts[0, 0]))


def test_a_step_of_l2_follows_the_gradient_of_its_loss():
    start = np.random.default_rng(0).standard_normal((8, 2))
    fit = jaxsem.train(PMI, jaxsem.L2(), 2, init=jaxsem.Embedding(start), optimizer=optax.sgd(0.01), steps=1)
    residual = gram(start) - PMI
    assert_allclose(fit.loss[0], (residual**2).sum() / 8)
    assert_allclose(fit.raw.vectors, start - 0.01 * 4 * residual @ start / 8)


@pytest.mark.parametrize("block_rows", [8, 3])
def test_the_gradient_and_curvature_of_l2_are_those_of_its_formula(block_rows):
    vectors, direction = np.random.default_rng(0).standard_normal((2, 8, 2))
    problem = Problem(jaxsem.L2(), as_operator(PMI).table(block_rows), None)
    at = jaxsem.Embedding(vectors)
    residual = gram(vectors) - PMI
    change = direction @ vectors.T + vectors @ direction.T
    assert_allclose(problem.gradient(at).vectors, 4 * residual @ vectors / 8)
    curvature = problem.hessian_times(at, jaxsem.Embedding(direction)).vectors
    assert_allclose(curvature, 4 * (residual @ direction + change @ vectors) / 8)


def test_the_records_after_a_fit_has_stopped_repeat_its_last():
    fit = jax.jit(lambda target: jaxsem.train(target, jaxsem.L2(), 3))(PMI)
    is_after = np.asarray(fit.step >= fit.steps_taken)
    assert 1 < is_after.sum() < len(is_after)
    values = reference.eigh(PMI)[0]
    assert_allclose(fit.loss[is_after], values[-1] ** 2 / 8)
    assert_allclose(fit.singular_values[is_after], np.tile(values[:3] ** 0.5, (is_after.sum(), 1)), rtol=1e-5)
