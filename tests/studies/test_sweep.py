import re
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxsem
from tests import reference

sweep = partial(jaxsem.sweep, progress=False)
TRIALS = ["realization", "noise_seed"]


def matrices(trial):
    return {"log_m": trial.log_ratio, "kept": trial.words}


@pytest.mark.numerical
@pytest.mark.parametrize("asymmetry, float64", [(1, False), (0.4, True)])
def test_spectra_and_accuracies_agree_with_numpy(asymmetry, float64):
    result = sweep(
        attributes=4, asymmetry=asymmetry, noise="0.1,1", realizations=3, float64=float64, measure=matrices
    )
    rows, pairs = reference.questions(4), np.array(np.triu_indices(4, 1))
    tie = 1e-13 if float64 else 1e-5
    for realization in range(3):
        trial = result.sel(realization=realization, noise_seed=0)
        clean = np.log(reference.binary_ratio(trial["strengths"].values.astype(float), asymmetry))
        noise = trial["log_m"].values - clean
        # Targets and noise levels share their draws.
        assert_allclose(noise[0, 1], 10 * noise[1, 0], atol=1e-3)
        assert 0.7 < noise[0, 1].std() < 1.3
        for target, matrix in (("pmi", clean + noise[1, 0]), ("ratio", np.exp(clean + noise[0, 0]))):
            at, vectors = trial.sel(target=target, noise=0.1), reference.embed(matrix)
            values = reference.eigh(matrix)[0]
            assert_allclose(
                at["eigenvalues"], values, atol=(1e-11 if float64 else 1e-5) * np.abs(values).max()
            )
            assert_allclose(
                at["accuracy"][1:], reference.accuracy(vectors, rows, range(2, 17), tie=tie), atol=1e-6
            )
            credit = reference.credits(vectors[:, :3], rows, tie=tie)
            by_attribute = [credit[(pairs[:, rows[:, 4]] == k).any(0)].mean() for k in range(4)]
            assert_allclose(at["attribute_accuracy"].sel(dim=3), by_attribute, atol=1e-6)
    assert result["accuracy"].dims == ("target", "noise", *TRIALS, "dim")
    assert (
        result["accuracy"].dtype == (np.float64 if float64 else np.float32)
        and (result["answered"] == 24).all()
    )


# Means of 200 draws at d = 8 from an independent float64 implementation, with standard errors up to 0.02.
REFERENCE = {
    ("ratio", 0): [0.067, 0.168, 0.284, 0.320, 0.222],
    ("pmi", 0.01): [0.993, 0.973, 0.950, 0.931, 0.920],
    ("pmi", 0.1): [0.942, 0.830, 0.686, 0.506, 0.397],
    ("pmi", 1): [0.556, 0.230, 0.050, 0.003, 0.000],
}


@pytest.mark.slow
@pytest.mark.numerical
def test_reference_values_hold_in_float32():
    options = {"dims": "1..128", "realizations": 200}
    results = {
        "ratio": sweep(target="ratio", noise=0, **options),
        "pmi": sweep(target="pmi", noise="0.01,0.1,1", **options),
    }
    for (target, noise), expected in REFERENCE.items():
        at = jaxsem.summarize(results[target][["accuracy"]]).sel(
            target=target, noise=noise, dim=[8, 16, 32, 64, 128]
        )
        # Allowed: three standard errors of the difference of two such means, and the table's rounding.
        assert (abs(at["accuracy_mean"] - expected) <= 3 * 2**0.5 * at["accuracy_se"] + 5e-4).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"strengths": "0.9,0.7,0.45,0.3"},
        {"strengths": "0.9,0.7,0.45,0.3", "asymmetry": 0.5},
        {"model": "ternary", "strengths": "0.9,0.5", "neutral": "0.1,0.23"},
        {"model": "correlated", "attributes": 4, "target": "pmi", "keep": 0.8},
    ],
    ids=["by symmetry", "asymmetric", "ternary", "correlated and subsampled"],
)
def test_closed_forms_and_eigh_give_the_same_sweep(options):
    options = options | {"noise": 0, "realizations": 2, "float64": True}
    closed = sweep(**options)
    for target in closed["target"].values:
        alone = {name: options[name] for name in options.keys() - {"realizations", "float64"}} | {
            "target": target
        }
        program, size = (
            str(jax.make_jaxpr(jaxsem.AnalogyTrial(**alone))(jax.random.key(0))),
            closed.sizes["dim"],
        )
        assert not re.search(rf"\[{size},{size}\] \S+ = eigh", program)
    xr.testing.assert_allclose(closed, sweep(solver="eigh", **options), atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [{"asymmetry": 0.9}, {"noise": 0.1}, {"keep": 0.9}, {"solver": "eigh"}, {"pairs": 99}, {"epsilon": 1}],
)
def test_symmetry_is_used_only_where_it_holds(options):
    plain = {"attributes": 4, "target": "pmi", "noise": 0}
    for more in ({}, options):
        trial = jaxsem.AnalogyTrial(**plain | more)
        with jax.enable_x64():
            asked = jax.eval_shape(trial.run, jax.random.key(0)).questions
        assert (len(asked.prompts) == len(asked.total)) == (not more)  # One question for each family.


@pytest.mark.slow
def test_a_large_model_needs_no_matrix():
    result = sweep(strengths=np.linspace(0.9, 0.2, 17), target="pmi", noise=0, dims="15..17", realizations=1)
    assert result["accuracy"].values.ravel().tolist() == [0.25, 0.5, 1]


@pytest.mark.slow
def test_lanczos_and_eigh_give_the_same_sweep():
    options = {
        "attributes": 7,
        "target": "pmi",
        "noise": 0.5,
        "dims": "7,8",
        "realizations": 2,
        "questions_sample": 99,
    }
    top, dense = (sweep(solver=solver, **options) for solver in ("lanczos", "eigh"))
    xr.testing.assert_allclose(top, dense, rtol=1e-4)
    assert (top["answered"] == 99).all()


@pytest.mark.slow
def test_chunks_change_no_draw_and_a_trial_can_be_rebuilt():
    options = {
        "attributes": 4,
        "target": "pmi",
        "noise": 0.3,
        "keep": 0.8,
        "realizations": 3,
        "noise_seeds": 3,
    }
    result = sweep(**options)
    xr.testing.assert_allclose(result, sweep(chunk_size=1, **options), atol=1e-5)
    assert len(np.unique(result["eigenvalues"].sel(rank=1))) == 9
    assert not np.isin(sweep(seed=1, **options)["strengths"], result["strengths"]).any()
    trial, stored = jaxsem.rebuild_trial(result, 2, 1), result.sel(realization=2, noise_seed=1).squeeze()
    assert np.array_equal(trial.model.strengths, stored["strengths"]) and len(trial.words) == 13
    assert_allclose(reference.eigh(trial.target)[0], stored["eigenvalues"], atol=1e-4)
    assert_allclose(trial.scores.accuracy, stored["accuracy"])


@pytest.mark.slow
def test_grids_are_padded_with_nan_and_no_question_gives_nan():
    result = sweep(attributes="3,4", keep="0.2,1", target="pmi", noise=0, realizations=2).squeeze()
    small = result.sel(attributes=3, keep=1)
    assert np.array_equal(small["accuracy"][0], [0.25, 0.5, *[1] * 6, *[np.nan] * 8], equal_nan=True)
    assert np.isnan(small["strengths"][:, 3]).all()
    assert (result["answered"].sel(keep=0.2) == 0).all() and np.isnan(result["accuracy"].sel(keep=0.2)).all()


@pytest.mark.slow
def test_a_drawn_corpus_approaches_the_model_and_pruning_comes_last():
    strengths = [0.5, 0.8, 0.3]
    result = sweep(
        strengths=strengths,
        target="pmi",
        noise=0,
        pairs="1e3,1e11",
        prune_attribute="strongest,weakest,1",
        realizations=1,
        measure=matrices,
    ).squeeze()
    words = reference.words(3)
    for name, attribute in (("strongest", 1), ("weakest", 2), ("1", 0)):
        is_pruned = ((words[:, None] != words) == (np.arange(3) == attribute)).all(-1)
        expected = np.where(is_pruned, 0, np.log(reference.binary_ratio(strengths)))
        errors = np.abs(result["log_m"].sel(prune_attribute=name).values - expected).max((1, 2))
        assert errors[1] < 1e-3 and 0.1 < errors[0] < 5


class Gaussian(jaxsem.AttributeModel):
    strengths: jax.Array
    width: jax.Array

    def interaction(self, left, right):
        return -((left[:, None] - right[None]) ** 2 * self.strengths[None, None]).sum(-1) / self.width


@pytest.mark.slow
def test_ones_own_model_prior_and_perturbation(tmp_path):
    options = {
        "model": lambda key, strengths: Gaussian(strengths, 1 + jax.random.uniform(key)),
        "strengths": lambda key, d: jnp.arange(1.0, d + 1) / 10,
        "attributes": 3,
        "target": "pmi",
        "noise": 0,
        "realizations": 2,
        "out": tmp_path,
    }
    result = sweep(perturb=lambda key, log_m, attributes: 3 * log_m, **options).squeeze()
    assert_allclose(
        result["eigenvalues"][:, :3], 3 * 16 * np.outer(1 / result["width"], [0.3, 0.2, 0.1]), rtol=1e-5
    )
    with pytest.raises(jaxsem.JaxsemError, match="another function for perturb"):
        sweep(perturb=lambda key, log_m, attributes: 4 * log_m, **options)


@pytest.mark.slow
def test_a_failed_trial_is_named():
    class Skew(eqx.Module):
        def __call__(self, key, log_m, attributes):
            return jnp.triu(log_m)

    with pytest.raises(jaxsem.JaxsemError, match="realization 0, noise seed 0: .* not symmetric"):
        sweep(attributes=2, target="pmi", noise=0, realizations=1, perturb=Skew())
    with pytest.raises(jaxsem.JaxsemError, match="overflows"):
        sweep(attributes=2, target="ratio", noise=1000, realizations=1)


def test_a_study_is_serialisable():
    study = jaxsem.Study(model="ternary", strengths="normal:0.5,0.1", dims="1..3, 9", noise=[0, 1])
    assert (
        jaxsem.Study(**study.to_dict()) == study and study.dims == (1, 2, 3, 9) and study.attributes == (5,)
    )
