from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from jaxsem.models import banded
from tests import reference

STRENGTHS = [0.9, 0.7, 0.5, 0.3, 0.1]
sweep = partial(
    jaxsem.sweep, solver="banded", target="pmi", strengths=STRENGTHS, noise=1, dims=8, progress=False
)


@pytest.mark.numerical
@pytest.mark.parametrize(
    "size, k, order", [(12, 9, "value"), pytest.param(200, 3, "magnitude", marks=pytest.mark.slow)]
)
def test_the_draws_have_the_law_of_the_dense_matrix(size, k, order):
    rng, draws, noise = np.random.default_rng(0), 600, 0.7
    basis = np.linalg.qr(rng.standard_normal((size, 3)))[0]
    core = np.array([[3, 1, 0], [1, 0.5, 0.3], [0, 0.3, -2]]) * noise * size**0.5
    draw = partial(
        banded.banded_spectrum,
        basis=jnp.asarray(basis),
        core=jnp.asarray(core),
        noise=noise,
        k=k,
        order=order,
    )
    spectra = jax.jit(jax.vmap(draw))(jax.random.split(jax.random.key(0), draws))
    assert spectra.valid.all()
    assert_allclose(
        spectra.vectors.mT @ spectra.vectors, np.broadcast_to(np.eye(k), (draws, k, k)), atol=1e-3
    )

    def statistics(values, vectors):
        # Some cells of the matrix that the pairs rebuild depend on both the band and the random directions.
        rebuilt = (vectors[:, :3] * values[:, None]) @ vectors[:, :3].mT
        parts = [np.abs(values), (basis.T @ vectors) ** 2, vectors[:, 0] ** 2, rebuilt, rebuilt**2]
        return np.hstack([part.reshape(draws, -1) for part in parts])

    square = rng.standard_normal((draws, size, size))
    values, vectors = np.linalg.eigh(basis @ core @ basis.T + noise * (square + square.mT) / 2**0.5)
    top = np.argsort(-np.abs(values) if order == "magnitude" else -values)[:, :k]
    dense = statistics(np.take_along_axis(values, top, 1), np.take_along_axis(vectors, top[:, None], 2))
    drawn = statistics(np.asarray(spectra.values, float), np.asarray(spectra.vectors, float))
    errors = np.sqrt((dense.var(0) + drawn.var(0)) / draws)
    assert np.abs((dense.mean(0) - drawn.mean(0)) / errors).max() < 4.5


@pytest.mark.slow
@pytest.mark.parametrize(
    "options, ratio",
    [
        ({"asymmetry": 0.4, "keep": 0.8}, reference.binary_ratio(STRENGTHS, 0.4)),
        ({"model": "ternary", "strengths": STRENGTHS[:3]}, reference.ternary_ratio(STRENGTHS[:3], 0.1)),
    ],
    ids=["binary, some words", "ternary"],
)
def test_without_noise_it_gives_the_models_own_embedding(options, ratio):
    study = jaxsem.Study(
        **{"solver": "banded", "target": "pmi", "noise": 0, "dims": 8, "strengths": STRENGTHS} | options
    )
    trial = jaxsem.rebuild_trial(study)
    computed, expected = (
        trial.embedding.vectors,
        reference.embed(np.log(ratio)[np.ix_(trial.words, trial.words)]),
    )
    assert_allclose(computed @ computed.T, expected @ expected.T, atol=1e-4)


@pytest.mark.slow
def test_a_trial_is_rebuilt_without_matrices_and_more_dimensions_change_no_draw():
    options = {"strengths": np.linspace(0.9, 0.2, 9).tolist(), "questions_sample": 50, "realizations": 3}
    result = sweep(dims="4,12", **options)
    trial = jaxsem.rebuild_trial(result, realization=2)
    assert trial.target is None and trial.log_ratio is None
    assert_allclose(trial.scores.accuracy, result["accuracy"].values[0, 0, 2, 0], atol=1e-6)
    wider = jaxsem.rebuild_trial(jaxsem.Study(solver="banded", target="pmi", noise=1, dims=20, **options), 2)
    assert_allclose(wider.embedding.vectors[:, :12], trial.embedding.vectors, atol=0.01)


@pytest.mark.slow
def test_too_few_rows_are_noticed(monkeypatch):
    monkeypatch.setattr(banded, "rows_needed", lambda size, rank, k: 20)
    with pytest.raises(jaxsem.JaxsemError, match="did not hold its eigenvectors"):
        sweep(realizations=2, dims=7)


class Bent(jaxsem.BinaryModel):
    def log_ratio_of(self, rows, columns):
        return jnp.tanh(super().log_ratio_of(rows, columns))


@pytest.mark.parametrize(
    "options, reason",
    [
        ({"target": "pmi,ratio"}, "any target but pmi"),
        ({"epsilon": 0.1}, "epsilon above 0"),
        ({"pairs": 1e6}, "drawn pairs"),
        ({"prune_attribute": 1}, "pruning"),
        ({"perturb": lambda key, log_ratio, attributes: log_ratio}, "own perturbation"),
        ({"dims": None}, "Give --dims"),
        ({"dims": 27}, "at most 26 dimensions"),
        ({"model": lambda key, strengths: Bent(strengths), "realizations": 1}, "PMI of low rank"),
        ({"measure": lambda trial: {"trace": trial.target.trace()}}, "draws no matrix"),
        ({"solver": "auto", "strengths": 0.5, "attributes": 16, "target": "ratio"}, "--solver banded"),
        ({"solver": "eigh", "strengths": 0.5, "attributes": 16}, "--solver banded"),
    ],
)
def test_refusals_give_the_reason(options, reason):
    with pytest.raises(jaxsem.JaxsemError, match=reason):
        sweep(**options)


@pytest.mark.slow
@pytest.mark.parametrize("rank, order", [(2, "magnitude"), (5, "value")])
def test_a_long_band_gives_the_eigenpairs_of_its_dense_form(rank, order, x64):
    size, k, key = 2**13, 6, jax.random.key(0)
    assert banded.shifts_for(size, rank, k, order) is not None
    # One signal is barely above the noise.
    basis, signal = jnp.eye(size, rank), np.array([1.05, -3, 40, 0.5, 2][:rank]) * size**0.5
    spectrum = jax.jit(partial(banded.banded_spectrum, k=k, order=order))(key, basis, jnp.diag(signal), 1.0)
    band = np.asarray(banded.draw_band(jax.random.split(key)[0], size, rank, 900, float))
    lower = sum(np.diag(band[: 900 - j, j], -j) for j in range(rank + 1))
    values, vectors = np.linalg.eigh(lower + np.diag(np.pad(signal, (0, 900 - rank))))
    top = np.argsort(-np.abs(values) if order == "magnitude" else -values)[:k]
    assert spectrum.valid
    assert_allclose(spectrum.values, values[top], rtol=1e-7)
    assert_allclose(np.abs(spectrum.vectors[:rank]), np.abs(vectors[:rank, top]), atol=1e-4)
