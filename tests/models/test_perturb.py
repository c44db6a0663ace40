import dataclasses

import equinox as eqx
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jaxsem
from tests import reference

KEY = jax.random.key(0)


def over_keys(function, count):
    return np.asarray(jax.jit(jax.vmap(function))(jax.random.split(KEY, count)))


@pytest.mark.parametrize("size", [5, 6])
def test_noise_is_symmetric_with_independent_entries_of_one_variance(size):
    draws = over_keys(lambda key: jaxsem.add_noise(key, np.ones((size, size), np.float32), 0.5) - 1, 8000)
    assert np.array_equal(draws, draws.swapaxes(1, 2))
    entries = draws[:, *np.triu_indices(size)]
    assert_allclose(np.cov(entries.T), 0.25 * np.eye(entries.shape[1]), atol=0.02)


def test_kept_words_are_exact_in_number_and_uniform():
    kept = over_keys(lambda key: jaxsem.keep_words(key, 16, 0.3), 4000)
    assert kept.shape[1] == 5 and (np.diff(kept) > 0).all()
    assert_allclose(np.bincount(kept.ravel()) / 4000, 5 / 16, atol=0.03)


def test_drawn_pairs_have_multinomial_mean_and_variance_at_1e10(x64):
    joint, pairs = reference.binary_ratio([0.6, 0.3]) / 16, 1e10
    counts = over_keys(lambda key: jaxsem.draw_pairs(key, joint, pairs), 2000)
    assert (counts.sum((1, 2)) == 2 * pairs).all() and np.array_equal(counts, counts.swapaxes(1, 2))
    share = 2 * joint[0, 1]
    standard = (counts[:, 0, 1] - pairs * share) / np.sqrt(pairs * share * (1 - share))
    assert abs(standard.mean()) < 0.1 and abs(standard.var() - 1) < 0.12


def test_pairs_are_drawn_in_float64_or_not_at_all():
    joint = np.full((4, 4), 1 / 16)
    assert jaxsem.draw_pairs(KEY, joint, 10**12 + 1).sum() == 2 * 10**12 + 2
    with pytest.raises(jaxsem.JaxsemError, match="enable_x64"):
        jax.jit(jaxsem.draw_pairs)(KEY, joint, 100)


@pytest.mark.parametrize("levels", [(1, -1), (1, -1, 0)])
def test_pruning_zeroes_just_the_pairs_that_differ_in_one_attribute(levels):
    words = reference.words(3, levels)
    pruned = jax.jit(jaxsem.prune_pairs)(np.ones((len(words), len(words))), 1.0 * words, 2)
    assert np.array_equal(pruned == 0, ((words[:, None] != words) == [False, True, False]).all(-1))


@pytest.mark.parametrize(
    "prior, law",
    [
        (jaxsem.UniformPrior(0.2, 0.6), stats.uniform(0.2, 0.4)),
        (jaxsem.NormalPrior(0.9, 0.5), stats.truncnorm(-1.8, 0.2, 0.9, 0.5)),
    ],
)
def test_priors_follow_their_laws_inside_the_valid_range(prior, law):
    draws = np.asarray(jax.jit(prior, static_argnums=1)(KEY, 5000))
    assert draws.min() >= 0 and draws.max() < 1
    assert stats.kstest(draws, law.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    "prior", [jaxsem.UniformPrior(0.2, 0.6), jaxsem.NormalPrior(0.3, 0.2), jaxsem.FixedPrior((0.1, 0.7, 0.3))]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_prior_draws_the_same_when_its_numbers_are_traced(prior, dtype):
    with jax.enable_x64(dtype is np.float64):
        known = jax.jit(lambda key: prior(key, 3))(KEY)
        traced = jax.jit(lambda traced_prior: dataclasses.replace(traced_prior)(KEY, 3))(
            jax.tree.map(dtype, prior)
        )
    # XLA rounds a normal prior's error function otherwise where it folds constants.
    assert_allclose(traced, known, rtol=0, atol=1e-6 * isinstance(prior, jaxsem.NormalPrior))


@pytest.mark.parametrize("sd", [0.0, 0.01])
def test_a_prior_is_a_value_with_a_gradient(sd):
    prior = jaxsem.NormalPrior(0.5, sd)
    assert repr(prior) == f"NormalPrior(mean=0.5, sd={sd})"
    assert len({prior, jaxsem.NormalPrior(0.5, sd), eqx.tree_at(lambda tree: tree.mean, prior, 0.4)}) == 2
    gradient = jax.jit(jax.grad(lambda tree: tree(KEY, 1)[0]))(prior)
    standard = (jaxsem.NormalPrior(0.5, 0.01)(KEY, 1)[0] - 0.5) / 0.01
    assert_allclose([gradient.mean, gradient.sd], [1, standard], rtol=1e-4)
