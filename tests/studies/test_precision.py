"""By default a sweep gives float64's accuracy at every K, however faint its noise."""

import json
import shutil

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from tests import reference
from tests.released import cases


def assert_as_in_float64(result, d, protocol="nearest", slack=1e-6):
    """Each trial's matrix is drawn again in float64, and then solved and scored by NumPy."""
    options = jaxsem.Study(**json.loads(result.options) | {"float64": True})
    dims = result["dim"].values
    for noise in result["noise"].values:
        # With noise, no two words are equally near.
        tie = 0 if noise or options.pairs else 1e-13
        for realization in result["realization"].values:
            matrix = np.asarray(jaxsem.rebuild_trial(options, realization, noise=noise).target)
            expected = reference.accuracy(
                reference.embed(matrix), reference.questions(d), dims, protocol, tie
            )
            accuracy = result["accuracy"].sel(noise=noise, realization=realization).squeeze()
            assert_allclose(accuracy, expected, atol=slack, err_msg=f"at noise {noise}")


def sweep(**options):
    return jaxsem.sweep(**{"target": "pmi", "realizations": 2, "progress": False} | options)


def test_faint_noise_is_not_taken_for_ties():
    assert_as_in_float64(sweep(attributes=5, asymmetry=0.9, noise=[1e-5, 0.001], dims="1..6"), 5)


@pytest.mark.slow
@pytest.mark.numerical
@pytest.mark.parametrize("asymmetry", [1, 0.9, 0.5])
def test_from_no_noise_to_a_little_every_dimension_agrees(asymmetry):
    result = sweep(attributes=6, asymmetry=asymmetry, noise=[0, 1e-6, 1e-3, 0.01, 0.1])
    # From 0.01 on, float32 serves, and its round-off may tip one of the 240 questions.
    assert_as_in_float64(result.sel(noise=[0, 1e-6, 1e-3]), 6)
    assert_as_in_float64(result.sel(noise=[0.01, 0.1]), 6, slack=1.01 / 240)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "cosadd", "noise": 0.003, "dims": "2..6"},
        {"noise": 0.01, "dims": "2,4,60"},
        {"noise": 0, "pairs": 1e10, "dims": "1..6"},
        {"noise": 1e-4, "dims": "1..6", "target": "ratio"},
        {"noise": 1e-4, "dims": "1..6", "solver": "lanczos"},
    ],
    ids=["cosines", "few dimensions", "many pairs", "ratio", "lanczos"],
)
def test_so_do_the_other_ways_to_draw_solve_and_score(options):
    result = sweep(attributes=6, asymmetry=0.9, **options)
    assert_as_in_float64(result, 6, options.get("protocol", "nearest"))


@pytest.mark.slow
def test_nearly_equal_strengths_have_an_accuracy_at_every_dimension():
    result = sweep(attributes=6, strengths="normal:0.5,0.001", target="ratio", noise=0)
    assert result["accuracy"].notnull().all()
    assert_as_in_float64(result, 6)


def test_a_chosen_precision_is_kept_and_gives_no_number_that_it_cannot_decide():
    accuracy = sweep(attributes=3, asymmetry=0.9, noise=1e-6, dims="1..4", float64=False)["accuracy"]
    assert accuracy.sel(dim=[1, 2, 3]).isnull().all() and (accuracy.sel(dim=4) == 1).all()


def test_a_device_without_float64_stays_in_float32(monkeypatch, x64):
    study = jaxsem.Study(attributes=2, target="pmi", noise=0)
    assert jaxsem.rebuild_trial(study).embedding.vectors.dtype == np.float64
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    trial = jaxsem.rebuild_trial(study)
    assert trial.embedding.vectors.dtype == np.float32


@pytest.mark.slow
def test_monte_carlo_gives_an_analogy_trial_the_precision_that_it_needs():
    trial = jaxsem.AnalogyTrial(attributes=4, asymmetry=0.9, dims="1..4")
    result = jaxsem.monte_carlo(trial, {"noise": [0.0, 1e-6]}, realizations=2, progress=False)
    expected = sweep(attributes=4, asymmetry=0.9, dims="1..4", noise=[0, 1e-6])["accuracy"]
    assert expected.notnull().all()
    assert_allclose(result["accuracy"], expected.squeeze(), atol=1e-6)


@pytest.mark.slow
def test_all_points_share_the_draws_of_a_users_own_prior():
    def prior(key, d):
        return jax.random.uniform(key, (d,), maxval=0.9)

    result = sweep(
        attributes=3, strengths=prior, noise=[0, 0.1], measure=lambda trial: {"s": trial.model.strengths}
    )
    assert_allclose(result["s"].sel(noise=0), result["s"].sel(noise=0.1), rtol=0)


@pytest.mark.slow
def test_sweeps_under_the_earlier_rules_are_not_merged_with_todays(tmp_path, no_plots):
    old = shutil.copytree(cases.FIXTURES / "fa10467" / "sweep", tmp_path / "old")
    jaxsem.sweep(attributes=3, noise=0.5, realizations=2, float64=False, out=tmp_path / "new", progress=False)
    with pytest.raises(jaxsem.JaxsemError, match="old is from an earlier jaxsem"):
        jaxsem.merge([old, tmp_path / "new"], progress=False)


@pytest.mark.parametrize("noise, is_doubted", [([0, 0.1, 1], False), ([0, 0.001, 1], True)])
def test_the_report_of_an_earlier_sweep_with_faint_noise_says_to_run_it_again(noise, is_doubted, capsys):
    old = jaxsem.load_result(cases.FIXTURES / "fa10467" / "sweep")
    options = json.dumps(json.loads(old.options) | {"noise": noise})
    jaxsem.report(old.assign_coords(noise=noise).assign_attrs(options=options))
    assert ("took faint noise for ties" in capsys.readouterr().out) == is_doubted
