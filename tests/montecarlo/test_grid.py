"""Which values on an axis are traced, which are one point, and which outputs can be stored."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxsem
from tests.trivial import assert_holds, draw, draws, merge, monte_carlo, or_refused, refused, study_of, trial

pytestmark = pytest.mark.usefixtures("no_plots")
sweep = partial(jaxsem.sweep, attributes=2, target="pmi", noise=0.5, realizations=2, progress=False)


def scaled(drawn, x):
    return x * drawn


def is_traced(value):
    return isinstance(value, jax.core.Tracer)


@pytest.mark.parametrize(
    "values, traced, program_count",
    [
        ([None, 1.0, 2.0], [False, True, True], 2),
        ([1.0, "off", 2.0, "all"], [True, False, True, False], 3),
        ([1, 2.5, 3], [True, True, True], 1),
        ([1, 2], [False, False], 2),
        ([1, 2.5, None], [False, True, False], 3),
    ],
)
def test_a_float_is_traced_whatever_its_neighbours_are(values, traced, program_count, compiled):
    def telling(key, x):
        return {"is_traced": is_traced(x), "x_or_zero": 0.0 if x is None or isinstance(x, str) else x}

    result = monte_carlo(telling, {"x": values}, realizations=1)
    assert len(compiled) == program_count
    assert result["is_traced"].values.ravel().tolist() == traced
    numbers = [value if isinstance(value, int | float) else 0 for value in values]
    assert result["x_or_zero"].values.ravel().tolist() == numbers


@pytest.mark.parametrize(
    "needing",
    [lambda x: 5.0 if x > 1.5 else 7.0, lambda x: jnp.ones(round(2 * x)).sum(), np.sin],
    ids=["a branch", "a shape", "NumPy"],
)
def test_a_float_whose_value_is_needed_is_static_and_the_others_share_a_program(needing, compiled):
    def function(drawn, before, x, after):
        return before * drawn + after + needing(x)

    grid = {"before": [1.0, 2.0], "x": [1.0, 2.0], "after": [0.5, 4.0]}
    assert_holds(study_of("traced", function, grid), function, grid)
    assert len(compiled) == 2


def test_two_floats_may_be_needed_and_only_at_some_points():
    def function(drawn, mode, x, z):
        return drawn * x * z if mode == "smooth" else drawn + np.sin(x) + (1 if z > 1.5 else 0)

    grid = {"mode": ["smooth", "rough"], "x": [1.0, 2.0], "z": [1.0, 2.0]}
    assert_holds(study_of("traced", function, grid), function, grid)


def test_a_static_float_is_stored_with_its_own_trace(tmp_path, computed):
    def stepping(high):
        return lambda drawn, x: drawn * (high if x > 1.5 else 1.0)

    study_of("traced", stepping(2.0), {"x": [1.0, 2.0]}, out=tmp_path)
    grid = {"x": [0.5, 1.0, 2.0]}
    with refused(tmp_path, "another function"):
        study_of("traced", stepping(3.0), grid, out=tmp_path)
    assert_holds(study_of("traced", stepping(2.0), grid, out=tmp_path), stepping(2.0), grid)
    assert len(computed) == 3 * 6


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:attribute_accuracy is not finite")
def test_an_analogy_trial_takes_keep_from_an_axis(compiled):
    options = {"attributes": 3, "target": "pmi", "dims": 3}
    grid = {"keep": [0.8, 1.0], "noise": [0.3, 0.6]}
    result = monte_carlo(jaxsem.AnalogyTrial(**options), grid, realizations=2)
    assert len(compiled) == 2
    swept = sweep(**options, **grid).squeeze(["target", "noise_seed"], drop=True)
    for name in ("accuracy", "eigenvalues"):
        assert_allclose(result[name], swept[name].transpose("keep", "noise", ...), atol=1e-4)


@pytest.mark.slow
def test_a_float_that_a_sweeps_function_needs_is_static_too(compiled):
    def measure(trial, scale, level):
        return {"y": scale * (2.0 if level > 1 else 3.0), "is_traced": is_traced(scale)}

    result = sweep(measure=measure, vary={"scale": [0.5, 4], "level": [0.5, 1.5]}, realizations=1).squeeze()
    assert len(compiled) == 2
    assert result["y"].transpose("scale", "level").values.tolist() == [[1.5, 1], [12, 8]]
    assert result["is_traced"].all()


@pytest.mark.slow
@pytest.mark.parametrize("neighbour", ["off", None])
def test_a_float_of_a_sweeps_function_is_traced_whatever_its_neighbours_are(neighbour):
    def measure(trial, scale):
        return {"y": scale if is_traced(scale) else 0.0}

    result = sweep(measure=measure, vary={"scale": [neighbour, 0.5, 4.0]}, realizations=1)
    assert result["y"].values.ravel().tolist() == [0, 0.5, 4]


def test_infinity_is_a_value_on_an_axis(tmp_path, computed):
    def capped(drawn, x):
        return jnp.clip(drawn, max=jnp.abs(x))

    study_of("traced", capped, {"x": [2.0, np.inf]}, out=tmp_path)
    grid = {"x": [-np.inf, 2.0, np.inf]}
    assert_holds(study_of("traced", capped, grid, out=tmp_path), capped, grid)
    assert len(computed) == 3 * 6
    assert jaxsem.load_result(tmp_path)["x"].values.tolist() == grid["x"]


@pytest.mark.parametrize("values", [[1.0, np.nan], [None, np.nan]])
def test_nan_on_an_axis_is_refused(values, tmp_path):
    with refused(tmp_path, "(?i)nan"):
        study_of("traced", lambda drawn, x: drawn, {"x": values}, out=tmp_path)


def test_dtypes_are_values_on_an_axis():
    def rounded(key, dtype):
        return {"y": jnp.asarray(2049.0, dtype).astype(jnp.float32)}

    result = monte_carlo(rounded, {"dtype": [np.dtype("float16"), np.dtype("float32")]}, realizations=1)
    assert result["y"].values.ravel().tolist() == [2048, 2049]
    assert result["dtype"].values.tolist() == ["float16", "float32"]


@pytest.mark.parametrize("unit, summary_only", [(0.1, False), (1e-21, True)])
def test_a_folder_grows_by_a_range_with_other_round_off(unit, summary_only, tmp_path, computed):
    run = partial(study_of, "traced", scaled, summary_only=summary_only, out=tmp_path)
    multiples = (unit * np.arange(1, 8)).tolist()
    written = [float(f"{value:.3g}") for value in multiples]
    assert written != multiples
    run({"x": written[:-1]})
    for spelling in (multiples, written):
        result = run({"x": spelling})
        assert result["x"].values.tolist() == spelling
        assert_holds(result, scaled, {"x": spelling})
    assert len(computed) == 7 * 6


@pytest.mark.parametrize("summary_only", [False, True])
def test_a_merge_has_one_point_for_two_spellings(summary_only, tmp_path, computed):
    run = partial(study_of, "traced", scaled, summary_only=summary_only)
    run({"x": [0.1, 0.2, 0.3]}, out=tmp_path / "low")
    run({"x": 0.1 * np.arange(3, 6)}, out=tmp_path / "high")
    grid = {"x": [0.1, 0.2, 0.3, 0.4, 0.5]}
    assert_holds(merge([tmp_path / "low", tmp_path / "high"], out=tmp_path / "whole"), scaled, grid)
    computed.clear()
    assert_holds(run(grid, out=tmp_path / "whole"), scaled, grid)
    assert computed == []


def test_shards_may_differ_in_spelling(tmp_path):
    for index, x in enumerate([0.3, 0.1 * 3]):
        study_of("traced", scaled, {"x": x}, shard=(index, 2), out=tmp_path / str(index))
    assert_holds(merge(sorted(tmp_path.iterdir())), scaled, {"x": [0.3]})


def test_a_reference_is_found_despite_round_off():
    scales = np.linspace(0, 1, 11)
    result = monte_carlo(trial, {"scale": scales}, realizations=4)
    for reference in (0.3, 0.7):
        assert reference not in scales
        differences = jaxsem.summarize(result, reference={"scale": reference})["y_difference_mean"]
        assert_allclose(differences, (scales - reference) * draws(4).mean(), atol=1e-6)
    with pytest.raises(jaxsem.JaxsemError, match="scale"):
        jaxsem.summarize(result, reference={"scale": 0.3000001})


def test_a_trial_is_rebuilt_despite_round_off():
    study = jaxsem.Study(attributes=2, target="pmi", noise=[0.1, 0.1 * 3])
    spelled = jaxsem.rebuild_trial(study, noise=0.3)
    assert np.array_equal(spelled.target, jaxsem.rebuild_trial(study, noise=0.1 * 3).target)
    with pytest.raises(jaxsem.JaxsemError, match="noise"):
        jaxsem.rebuild_trial(study, noise=0.3000001)


def test_one_point_cannot_stand_twice_on_an_axis(tmp_path):
    with or_refused(tmp_path):
        result = study_of("traced", scaled, {"x": [0.3, 0.1 * 3]}, float64=True, out=tmp_path)
        assert_holds(result, scaled, {"x": [0.3]})


@pytest.mark.parametrize(
    "values", [[1.0, 1.00000001], [20240101.0, 20240100.0], [None, 1.0, 1.00000001], [1e39], [1e-50]]
)
def test_floats_that_float32_cannot_hold_need_float64(values, tmp_path):
    run = partial(monte_carlo, lambda key, x: {"y": 0.0 if x is None else x}, {"x": values}, realizations=1)
    with refused(tmp_path, "float64"):
        run(out=tmp_path)
    assert run(float64=True)["y"].values.ravel().tolist() == [value or 0 for value in values]


@pytest.mark.parametrize(
    "dtype, summary_only", [(jnp.bfloat16, False), (jnp.bfloat16, True), (jnp.float8_e4m3fn, False)]
)
def test_outputs_of_few_bits_are_kept_and_resume(dtype, summary_only, tmp_path, computed):
    run = partial(monte_carlo, lambda key: {"y": draw(key).astype(dtype)}, summary_only=summary_only)
    run(realizations=4, out=tmp_path)
    result = run(realizations=6, out=tmp_path)
    assert computed == list(range(6))
    xr.testing.assert_equal(jaxsem.load_result(tmp_path), result)
    assert_allclose(jaxsem.summarize(result)["y_mean"], draws(6).astype(dtype).astype(float).mean(), 1e-6)


@pytest.mark.parametrize(
    "value, options",
    [
        (np.int64(2**53 + 1), {"float64": True}),
        (np.int64(-(2**53) - 1), {"float64": True, "summary_only": True}),
        (np.uint64(2**64 - 1), {"float64": True}),
        (np.int64(2**53 + 1), {"traced": False}),
        (2**70 + 1, {"traced": False}),
    ],
)
def test_a_whole_number_that_would_be_rounded_is_refused(value, options, tmp_path):
    with pytest.raises(jaxsem.JaxsemError, match="count"):
        monte_carlo(lambda key: {"count": value}, realizations=2, out=tmp_path, **options)
    assert not list(tmp_path.rglob("*.n[cp]*"))


def test_a_whole_number_that_float64_holds_is_kept():
    result = monte_carlo(lambda key: {"y": np.int64(2**53 - 1)}, realizations=1, float64=True)
    assert int(result["y"].item()) == 2**53 - 1
