"""A folder or a result is never taken for that of another function."""

import shutil
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxsem
from tests.released import cases

pytestmark = pytest.mark.usefixtures("no_plots")
sweep = partial(jaxsem.sweep, attributes=5, target="pmi", noise=0, dims=5, realizations=2, progress=False)


def one_at(place):
    return (np.arange(2000) == place).astype(np.float32)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: lambda x: jnp.where(one_at(1000 + n) > 0, 0, x),
        lambda n: lambda x: x * (1 + 1e-6 * n),
        lambda n: lambda x: jax.jit(lambda x: x + jnp.asarray(one_at(1000 + n)))(x),
        lambda n: lambda x: jax.lax.cond(x[0] > 0, lambda: x, lambda: x * one_at(1000 + n)),
        lambda n: lambda x: jax.lax.scan(lambda total, item: (total + n * item, None), 0.0, x)[0],
        lambda n: partial(lambda key, x: jax.nn.relu(x + jax.random.normal(key)), jax.random.key(n)),
        lambda n: lambda x: x**n,
        lambda n: lambda x: {f"name{n}": x},
    ],
)
def test_a_study_knows_every_constant_of_a_function_and_nothing_else(make, tmp_path):
    def study(number):
        function = make(number)

        def trial(key):
            outputs = function(jax.random.uniform(key, (2000,)))
            return outputs if isinstance(outputs, dict) else {"y": outputs.sum()}

        return jaxsem.monte_carlo(trial, realizations=1, out=tmp_path, progress=False)

    xr.testing.assert_equal(study(1), study(1))
    with pytest.raises(jaxsem.JaxsemError, match="another function"):
        study(2)


def test_another_mask_is_refused_and_the_same_one_resumes(tmp_path, computed):
    mask = np.eye(32, dtype=bool)

    def perturb(key, log_m, attributes):
        return jnp.where(mask, 0, log_m)

    first = sweep(perturb=perturb, out=tmp_path)
    renamed = sweep(perturb=lambda *arguments: perturb(*arguments), out=tmp_path, chunk_size=1)
    assert computed == [0, 1] and renamed["accuracy"].equals(first["accuracy"])
    mask = ~mask
    with pytest.raises(jaxsem.JaxsemError, match="another function for perturb"):
        sweep(perturb=perturb, out=tmp_path)


def scaled(factor):
    return lambda key, log_m, _: jax.pure_callback(
        lambda x: factor * x, log_m, log_m, vmap_method="sequential"
    )


@pytest.mark.slow
def test_a_noiseless_trial_that_calls_back_runs_in_float32_as_a_sweep_does():
    trial = jaxsem.AnalogyTrial(attributes=5, noise=0, dims=5, perturb=scaled(2))
    result = jaxsem.monte_carlo(trial, realizations=2, progress=False)
    assert result.precision == "float32"
    assert (result["accuracy"] == 1).all()
    assert_allclose(result["eigenvalues"], 2 * sweep()["eigenvalues"].squeeze(), atol=1e-3)


@pytest.mark.slow
def test_a_function_that_calls_back_is_judged_by_a_stored_trial(tmp_path):
    first = sweep(perturb=scaled(2), out=tmp_path)
    with pytest.raises(jaxsem.JaxsemError, match="other numbers"):
        sweep(perturb=scaled(3), out=tmp_path)
    assert_allclose(
        sweep(perturb=scaled(3), out=tmp_path, force=True)["eigenvalues"], 1.5 * first["eigenvalues"], 1e-4
    )


@pytest.mark.parametrize(
    "kept, changes",
    [
        ("chunks", {"perturb": cases.masking(1)}),
        ("chunks", {"measure": lambda trial: {"trace": trial.target.sum()}}),
        ("result", {"perturb": cases.masking(1)}),
        ("compare", {"perturb": cases.masking(1)}),
    ],
)
@pytest.mark.slow
def test_a_version_1_folder_refuses_another_function(kept, changes, tmp_path):
    name = "unfinished-own-compare" if kept == "compare" else "unfinished-own-code"
    if kept == "result":
        shutil.copy(cases.FIXTURES / "d833a6c" / "own-code.nc", tmp_path / "result.nc")
    else:
        shutil.copytree(cases.FIXTURES / "d833a6c" / name, tmp_path, dirs_exist_ok=True)
    with pytest.raises(jaxsem.JaxsemError, match="other numbers"):
        cases.run_study(name, out=tmp_path, **changes)
    if kept == "result":
        assert cases.run_study(name, out=tmp_path).format_version == 4


@pytest.mark.slow
def test_a_summary_keeps_one_trial_to_judge_such_a_function_by(tmp_path, computed):
    run = partial(sweep, summary_only=True, out=tmp_path)
    first = run(perturb=scaled(2))
    with pytest.raises(jaxsem.JaxsemError, match="other numbers"):
        run(perturb=scaled(3), realizations=3)
    assert (run(perturb=scaled(2), realizations=3)["accuracy_count"] == 3).all() and computed == [0, 1, 2]
    with pytest.raises(jaxsem.JaxsemError, match="holds no single trial"):
        jaxsem.rebuild_trial(first, perturb=scaled(2))


@pytest.mark.slow
def test_rebuilding_needs_the_studys_own_functions():
    result = sweep(perturb=cases.masking(0))
    trial = jaxsem.rebuild_trial(result.sel(realization=1), perturb=cases.masking(0))
    assert np.array_equal(trial.model.strengths, result["strengths"][1])
    for functions, message in [
        ({}, "Pass it as perturb="),
        ({"perturb": cases.masking(1)}, "another function as perturb"),
        (
            {"perturb": cases.masking(0), "strengths": jaxsem.UniformPrior(0, 0.5)},
            "used no strengths function",
        ),
    ]:
        with pytest.raises(jaxsem.JaxsemError, match=message):
            jaxsem.rebuild_trial(result, **functions)


@pytest.mark.slow
def test_rebuilding_from_version_1_checks_the_stored_numbers():
    result = jaxsem.load_result(cases.FIXTURES / "d833a6c" / "own-code.nc")
    functions = {name: value for name, value in cases.MEASURED.items() if callable(value)}
    assert_allclose(
        jaxsem.rebuild_trial(result, 1, **functions).target.trace(), result["trace"][0, 0, 1, 0], 1e-4
    )
    with pytest.raises(jaxsem.JaxsemError, match="not be one of its own"):
        jaxsem.rebuild_trial(result, 1, **functions | {"perturb": cases.masking(1)})


small_sweep = partial(jaxsem.sweep, attributes=2, target="pmi", noise=0.5, realizations=3, progress=False)


@pytest.mark.slow
def test_a_summary_gives_the_trials_of_its_recorded_options():
    trial = jaxsem.rebuild_trial(small_sweep(seed=1, summary_only=True), 2)
    assert np.array_equal(trial.model.strengths, small_sweep(seed=1)["strengths"][2])


@pytest.mark.slow
def test_a_slice_of_joined_studies_is_refused():
    parts = [small_sweep(seed=seed) for seed in (0, 1)]
    joined = xr.concat(parts, "study")
    assert jaxsem.rebuild_trial(joined.isel(study=0), 7).target.shape == (4, 4)
    with pytest.raises(jaxsem.JaxsemError, match="several studies were joined"):
        jaxsem.rebuild_trial(joined.isel(study=1))


@pytest.mark.slow
def test_a_function_that_swaps_what_it_does_at_two_points_is_another(tmp_path):
    def scaling(factors):
        return lambda key, log_m, attributes, level: log_m * factors[level]

    run = partial(sweep, attributes=2, dims=2, vary={"level": ["weak", "strong"]}, out=tmp_path)
    run(perturb=scaling({"weak": 0.1, "strong": 0.9}))
    with pytest.raises(jaxsem.JaxsemError, match="another function for perturb"):
        run(perturb=scaling({"weak": 0.9, "strong": 0.1}))
