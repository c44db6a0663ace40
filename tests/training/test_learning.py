"""When each mode is learned, by formula and by training."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from jaxsem import theory
from tests import reference

STRENGTHS = np.linspace(0.9, 0.15, 6)


def test_the_curves_follow_descent_in_numpy():
    pmi = np.log(reference.binary_ratio(np.array([0.9, 0.6, 0.3])))
    spectrum, start = jaxsem.eigenpairs(pmi), np.random.default_rng(0).normal(0, 1e-5, (8, 3))
    values, modes = (array[..., ::-1][..., :3] for array in np.linalg.eigh(pmi))
    vectors, shares = start, []
    for _ in range(4000):
        shares.append(((modes.T @ vectors) ** 2).sum(1) / values)
        vectors = vectors + 0.004 * 4 / 8 * (pmi - vectors @ vectors.T) @ vectors
    assert_allclose(theory.learning_curves(spectrum, 0.004, start, np.arange(4000)), shares, atol=0.01)
    assert_allclose(
        theory.half_learned_step(spectrum, 0.004, start), (np.array(shares) < 0.5).sum(0), atol=1.5
    )


@pytest.mark.parametrize(
    "values, rate, scale, known",
    [
        ([9, 4, 1, 0], 0.01, 1e-4, [1, 1, 1]),
        ([9, 4, 4, 0], 0.01, 1e-4, [1, 0, 0]),
        ([9, 8.9, 1, 0], 0.01, 1e-4, [0, 0, 1]),
        ([9, 4, 1, 1], 0.01, 1e-4, [1, 1, 0]),
        ([9, 4, 0, -1], 0.01, 1e-4, [1, 1, 0]),
        ([900, 40, 0.01, 0], 1e-4, 0.03, [1, 1, 0]),
        ([9, 4, 1, 0], 0.2, 1e-4, [0, 0, 0]),
    ],
    ids=["apart", "equal", "close", "a rival past K", "zero", "large start", "unstable"],
)
def test_there_is_no_prediction_where_the_formula_does_not_hold(values, rate, scale, known):
    start = scale * np.array([[1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 0, 1]])
    steps = theory.half_learned_step(jaxsem.eigenpairs(np.diag(np.array(values, float))), rate, start)
    assert np.isfinite(steps).tolist() == known


@pytest.mark.slow
def test_compare_predicts_every_mode_of_every_fit_and_shows_it(capsys):
    options = {"optimizer": "sgd", "learning_rate": 0.016, "init_scale": 1e-4, "progress": False}
    result = jaxsem.compare(strengths=STRENGTHS, realizations=30, **options)
    assert (abs(result["predicted_step"] / result["learned_step"] - 1) < 0.03).sum() == 180
    last = result["attribute_accuracy_course"].isel(step=-1)
    assert last.sizes["attribute"] == 6 and (last == 1).all()
    jaxsem.report(result)
    assert "180" in capsys.readouterr().out.split()
    assert len(jaxsem.plot(result, "learning").lines) == 12


@pytest.mark.slow
def test_batches_get_no_prediction_and_come_nearer_as_they_grow(tmp_path):
    options = {"optimizer": "sgd", "realizations": 2, "out": tmp_path, "progress": False}
    result = jaxsem.compare(strengths=[0.9, 0.5], vary={"batch": [4, 256]}, **options)
    assert result["predicted_step"].isnull().all() and result["learned_step"].notnull().all()
    small, large = result["gram_error"].mean("realization").values.ravel()
    assert small > 3 * large and (tmp_path / "distance.png").exists()


def test_a_training_has_a_table_a_report_and_plots(capsys):
    fit = jaxsem.train([[4.0, 0.0], [0.0, 1.0]], jaxsem.L2(), dim=1, optimizer="sgd", steps=4)
    assert_allclose(jaxsem.table(fit)["loss"], fit.loss)
    assert_allclose(jaxsem.plot(fit).lines[0].get_ydata(), fit.singular_values[1:, 0])
    assert_allclose(jaxsem.plot(fit, "loss").lines[0].get_ydata(), fit.loss[1:])
    jaxsem.report(fit)
    assert "After 4 steps" in (printed := capsys.readouterr().out) and f"{fit.loss[-1]:.5g}" in printed
    with pytest.raises(jaxsem.JaxsemError, match="several fits"):
        jaxsem.plot(jax.tree.map(lambda leaf: np.stack([leaf] * 2), fit))
