"""With `traced=False`, a trial is plain Python, and its study is like any other."""

from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import jaxsem
from tests.trivial import (
    assert_holds,
    assert_same_study,
    draws,
    host_draw,
    merge,
    monte_carlo,
    realization_of,
    refused,
    study_of,
    without_replays,
)

on_host = partial(monte_carlo, traced=False, realizations=6)
GRID = {"x": [0.5, 2.0], "law": ["plain", "log"]}


def branching(drawn, x, law):
    if law == "log":
        return np.log(x + drawn)
    return x * drawn if drawn > 2 else x


def test_it_gets_the_keys_of_a_traced_trial():
    def words(key):
        return {"words": jax.random.key_data(key), "y": jax.random.uniform(key)}

    result = on_host(words, seed=5)
    assert result["words"].values.tolist() == [[5, realization] for realization in range(6)]
    xr.testing.assert_equal(result, monte_carlo(words, seed=5, realizations=6))


def test_it_gets_plain_python_values():
    seen = set()

    def noting(key, x, n, word):
        assert not isinstance(key, jax.core.Tracer)
        seen.add((type(x), x, type(n), n, word))
        return {"y": 1}

    on_host(noting, {"x": np.array([0.1]), "n": np.arange(2, 3), "word": ["a", None]})
    assert seen == {(float, 0.1, int, 2, "a"), (float, 0.1, int, 2, None)}


def test_numbers_and_arrays_are_kept_in_float64(tmp_path, no_plots):
    def mixed(key, x):
        return {"y": x, "row": host_draw(key) * np.array([1e-300, 1e300]), "whole": 2**40 + 1, "flag": True}

    values = [1.0, 1.00000001]
    on_host(mixed, {"x": values}, out=tmp_path, axes={"row": {"size": ["tiny", "huge"]}})
    result = jaxsem.load_result(tmp_path)
    assert result["y"].values[:, 0].tolist() == values
    assert_allclose(result["row"][0], np.outer(draws(6), [1e-300, 1e300]), 1e-14)
    assert result["size"].values.tolist() == ["tiny", "huge"]
    assert (result["whole"] == 2**40 + 1).all()
    assert (result["flag"] == 1).all()


def test_an_array_that_the_trial_uses_again_is_copied():
    buffer = np.zeros(2)

    def reusing(key):
        buffer[:] = host_draw(key)
        return {"y": buffer}

    assert_allclose(on_host(reusing)["y"][:, 0], draws(6), 1e-14)


@pytest.mark.parametrize("summary_only", [False, True])
@pytest.mark.parametrize("fault", [ZeroDivisionError, KeyboardInterrupt])
def test_it_resumes_after_an_exception_and_grows(fault, summary_only, tmp_path, no_plots):
    finished = []
    faults = {(2.0, 20): fault}

    def fragile(key, x):
        place = (x, int(realization_of(key)))
        if place in faults:
            raise faults.pop(place)
        finished.append(place)
        return {"y": x * host_draw(key)}

    run = partial(on_host, fragile, summary_only=summary_only, out=tmp_path)
    with pytest.raises(fault):
        run({"x": [1.0, 2.0]}, realizations=24)
    run({"x": [1.0, 2.0]}, realizations=24)
    grid = {"x": [1.0, 2.0, 3.0]}
    assert_holds(run(grid, realizations=26), lambda drawn, x: x * drawn, grid, 26)
    for x in grid["x"]:
        realizations = [realization for at, realization in finished if at == x]
        assert without_replays(realizations) == without_replays(range(26))


def test_a_summary_has_numpys_means_and_errors():
    trials = study_of("host", branching, GRID)
    assert_holds(trials, branching, GRID)
    summary = study_of("host", branching, GRID, summary_only=True)
    assert_allclose(summary["y_mean"], trials["y"].values.mean(-1), 1e-12)
    assert_allclose(summary["y_se"], trials["y"].values.std(-1, ddof=1) / 6**0.5, 1e-9)


@pytest.mark.parametrize("summary_only", [False, True])
def test_shards_merge_into_one_run_that_can_be_extended(summary_only, tmp_path, no_plots):
    run = partial(study_of, "host", branching, GRID, summary_only=summary_only)
    parts = [tmp_path / str(index) for index in range(3)]
    for index, part in enumerate(parts):
        run(shard=(index, 3), out=part)
    assert_same_study(merge(parts, out=tmp_path / "whole"), run())
    assert_holds(run(realizations=8, out=tmp_path / "whole"), branching, GRID, 8)


@pytest.mark.parametrize("summary_only", [False, True])
def test_each_point_stops_at_its_error(summary_only):
    def scaled(key, x):
        return {"y": x * host_draw(key)}

    result = monte_carlo(scaled, {"x": [1.0, 2.0]}, traced=False, until_error=0.1, summary_only=summary_only)
    # The draws have a variance of 1/2, so at x = 2 the error is reached after 200 of them.
    assert result["stopped_at"].values.tolist() == [128, 224]
    assert_allclose(jaxsem.summarize(result)["y_mean"], [draws(128).mean(), 2 * draws(224).mean()], 1e-12)


def test_a_dry_run_calls_it_a_few_times_and_writes_nothing(tmp_path):
    calls = []

    def counting(key, x, law):
        calls.append(x)
        return {"y": x}

    estimate = on_host(counting, GRID, realizations=10**5, dry_run=True, out=tmp_path / "new")
    assert estimate["trials"] == 4 * 10**5
    assert estimate["disk_bytes"] >= 8 * 4 * 10**5
    assert 0 < len(calls) < 100
    assert not list(tmp_path.iterdir())


def test_it_has_tables_and_plots(tmp_path, capsys):
    result = study_of("host", branching, GRID, out=tmp_path)
    means = result["y"].values.mean(-1)
    assert_allclose(pd.read_csv(tmp_path / "summary.csv")["y_mean"], means.ravel(), 1e-6)
    assert (tmp_path / "y.png").read_bytes().startswith(b"\x89PNG")
    curves = jaxsem.plot(result, "y", Figure().subplots()).containers
    assert_allclose(np.array([curve[0].get_ydata() for curve in curves], float), means.T)
    jaxsem.report(result)
    assert f"{means[1, 1]:.3f}±" in capsys.readouterr().out


@pytest.mark.parametrize("summary_only", [False, True])
@pytest.mark.parametrize(
    "outputs",
    [
        lambda realization, x: {"y": np.ones(2 if realization < 5 else 1)},
        lambda realization, x: {"y": np.ones(2 if realization < 5 else 3)},
        lambda realization, x: {"y": np.ones(2) if x < 2 else 1.0},
        lambda realization, x: {"y" if realization < 5 else "z": 1.0},
    ],
    ids=["shorter", "longer", "at another point", "another name"],
)
def test_outputs_whose_shapes_change_are_refused(outputs, summary_only):
    def changing(key, x):
        return outputs(int(realization_of(key)), x)

    with pytest.raises(jaxsem.JaxsemError, match="shape"):
        on_host(changing, {"x": [1.0, 2.0]}, summary_only=summary_only)


@pytest.mark.parametrize("output", ["text", None, 1j, {"z": 1.0}])
def test_an_output_that_is_no_real_number_is_refused(output):
    with pytest.raises(jaxsem.JaxsemError, match="output y"):
        on_host(lambda key: {"y": output})


@pytest.mark.parametrize("option", ["chunk_size", "memory"])
def test_an_option_for_compiled_calls_is_refused(option, tmp_path):
    with refused(tmp_path, option.replace("_", ".")):
        on_host(lambda key: {"y": 1.0}, out=tmp_path, **{option: 2})
