"""jaxsem's own trial is a module that users can call, change, differentiate and study."""

import pickle

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from tests import reference

KEY = jax.random.key(0)
OPTIONS = {"attributes": 4, "dims": "2..6"}
TRIAL = jaxsem.AnalogyTrial(**OPTIONS, noise=0.3)


def test_under_jit_it_gives_what_numpy_makes_of_its_matrix():
    whole, outputs = eqx.filter_jit(lambda key: (TRIAL.run(key), TRIAL(key)))(KEY)
    matrix, clean = np.asarray(whole.target, float), np.log(reference.binary_ratio(whole.model.strengths))
    assert 0.25 < (matrix - clean).std() < 0.35
    assert_allclose(outputs["eigenvalues"], reference.eigh(matrix)[0][:6], atol=1e-4)
    expected = reference.accuracy(reference.embed(matrix), reference.questions(4), range(2, 7))
    assert_allclose(outputs["accuracy"], expected, atol=1e-6)


def test_a_sweep_is_monte_carlo_of_it_and_also_vmap_over_the_first_keys():
    grid = {"noise": [0.0, 0.3]}
    swept = jaxsem.sweep(**OPTIONS, **grid, target="pmi", realizations=3, progress=False).squeeze()
    own = jaxsem.monte_carlo(TRIAL, grid, realizations=3, progress=False)
    mapped = jax.jit(jax.vmap(TRIAL))(jax.vmap(jax.random.key)(np.arange(3)))
    for name in ("accuracy", "attribute_accuracy", "eigenvalues", "answered"):
        assert_allclose(own[name], swept[name], atol=1e-4)
        assert_allclose(mapped[name], swept[name].sel(noise=0.3), atol=1e-4)


def test_a_gradient_reaches_a_leaf_that_tree_at_replaced():
    def top_eigenvalue(strength):
        trial = jaxsem.AnalogyTrial(strengths=[0.5, 0.3, 0.2], dims=1)
        strengths = jnp.array([strength, 0.3, 0.2])
        return eqx.tree_at(lambda tree: tree.ensemble.strengths, trial, strengths)(KEY)["eigenvalues"][0]

    # The eigenvalue is 2^d artanh(s).
    assert jax.jit(jax.grad(top_eigenvalue))(0.8) == pytest.approx(8 / (1 - 0.8**2), 1e-4)


@pytest.mark.slow
def test_the_gradient_in_the_noise_is_that_of_first_order_perturbation():
    slope = jax.jit(jax.grad(lambda noise: TRIAL(KEY, noise=noise)["eigenvalues"][0]))(0.3)
    whole = eqx.filter_jit(TRIAL.run)(KEY)
    standard, top = (whole.target - whole.model.log_ratio()) / 0.3, whole.spectrum.vectors[:, 0]
    assert_allclose(slope, top @ standard @ top, 1e-3)


def test_noise_that_is_traced_and_zero_gives_no_accuracy_among_equal_eigenvalues():
    trial = jax.jit(
        lambda noise: jaxsem.AnalogyTrial(strengths=0.5, attributes=3, dims="2,3", noise=noise)(KEY)
    )
    assert_allclose(trial(0.0)["accuracy"], [np.nan, 1])
    assert np.isfinite(trial(0.01)["accuracy"]).all()


def test_a_trial_that_fails_its_checks_gives_no_numbers():
    skewed = jaxsem.AnalogyTrial(attributes=2, perturb=lambda key, log_m, attributes: jnp.triu(log_m))
    whole, outputs = eqx.filter_jit(lambda key: (skewed.run(key), skewed(key)))(KEY)
    assert not whole.spectrum.valid and all(np.isnan(values).all() for values in outputs.values())


@pytest.mark.slow
def test_a_closed_form_of_ones_own_is_checked_under_jit_too():
    class FalseCore(jaxsem.BinaryModel):
        def pmi_core(self):
            return 2 * super().pmi_core()

    trial = jaxsem.AnalogyTrial(
        model=lambda key, strengths: FalseCore(strengths), strengths=[0.9, 0.5], dims=2
    )
    with pytest.warns(UserWarning, match="pmi_core does not give"):
        assert_allclose(jax.jit(trial)(KEY)["eigenvalues"], 4 * np.arctanh([0.9, 0.5]), rtol=1e-5)


@pytest.mark.parametrize(
    "slip, cause",
    [
        (lambda: jaxsem.AnalogyTrial(noise=[0, 1]), "one value of noise"),
        (lambda: jaxsem.AnalogyTrial(target="ratio", epsilon=1), "epsilon has no effect"),
        (lambda: jaxsem.AnalogyTrial(neutral=0.2), "belongs to --model ternary"),
        (lambda: jaxsem.AnalogyTrial(model="binary", factors="binary,cycle:3"), "Drop --model"),
        (lambda: TRIAL(KEY, nois=1), "Did you mean 'noise'"),
        (lambda: eqx.tree_at(lambda tree: tree.scoring.dims, TRIAL, 0)(KEY), "dims must be a whole number"),
        (lambda: jaxsem.monte_carlo(TRIAL, {"target": "ratio", "epsilon": [0.1]}), "epsilon has no effect"),
        (lambda: jax.jit(lambda keep: TRIAL(KEY, keep=keep))(0.5), "keep .* cannot be traced"),
    ],
)
def test_a_slip_names_its_cause(slip, cause):
    with pytest.raises(jaxsem.JaxsemError, match=cause):
        slip()


def test_a_study_and_a_trial_reach_a_worker_whole():
    study = jaxsem.Study(vary={"strengths_sd": [0, 0.1]}, model="ternary")
    assert pickle.loads(pickle.dumps((study, TRIAL))) == (study, TRIAL) and "noise=0.3" in repr(TRIAL)
