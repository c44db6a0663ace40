"""Any trial is a study. The answers come from a plain loop over the documented keys."""

import itertools
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import jaxsem

GRID = {"scale": [0.5, 2], "law": ["normal", "uniform"]}
run = partial(jaxsem.monte_carlo, realizations=7, seed=3, progress=False)


def trial(key, scale, law):
    draws = scale * getattr(jax.random, law)(key, (3,))
    return {"total": draws.sum(), "ranked": jnp.sort(draws), "is_large": draws[0] > 0.6}


study = partial(run, trial, axes={"ranked": "rank"})


@pytest.fixture(scope="module")
def whole():
    return study(GRID)


def test_the_result_is_that_of_a_loop_over_the_keys(whole):
    assert list(whole) == ["total", "ranked", "is_large"]
    assert whole["ranked"].dims == ("scale", "law", "realization", "rank")
    for scale, law, number in itertools.product(*GRID.values(), range(7)):
        at = whole.sel(scale=scale, law=law, realization=number)
        with jax.threefry_partitionable(True):
            expected = trial(jax.random.wrap_key_data(np.array([3, number], np.uint32)), scale, law)
        for name, value in expected.items():
            assert_allclose(at[name], value, atol=1e-6)


def test_floats_share_a_program_and_other_values_are_static():
    seen = set()

    class Power(eqx.Module):
        base: jax.Array

        def __call__(self, key, x, n):
            seen.add((isinstance(x, jax.core.Tracer), n))
            return {"y": x * self.base**n, "large": 2**24 + n}

    result = run(Power(jnp.array(2.0)), {"x": np.array([1.0, 3.0]), "n": range(1, 3)}, realizations=1)
    assert seen == {(True, 1), (True, 2)} and result["y"].values[..., 0].tolist() == [[2, 4], [6, 12]]
    assert result["large"].values[0, :, 0].tolist() == [2**24 + 1, 2**24 + 2]


def test_means_and_paired_errors_are_numpys_with_or_without_the_trials(whole):
    values = whole["ranked"].values.astype(float)
    for summary in (jaxsem.summarize(whole), jaxsem.summarize(study(GRID, summary_only=True, chunk_size=2))):
        assert "realization" not in summary.dims and (summary["ranked_count"] == 7).all()
        assert_allclose(summary["ranked_mean"], values.mean(2), atol=1e-6)
        assert_allclose(summary["ranked_se"], values.std(2, ddof=1) / 7**0.5, atol=1e-6)
    paired = jaxsem.summarize(whole, reference={"scale": 0.5})["ranked_difference_se"]
    assert_allclose(paired[1], (values[1] - values[0]).std(1, ddof=1) / 7**0.5, atol=1e-6)


@pytest.mark.parametrize("summary_only", [False, True])
def test_a_mean_leaves_out_a_few_values_that_are_not_finite_but_not_many(summary_only, capsys):
    def risky(key):
        draw = jax.random.uniform(key)
        safe = jnp.where(draw < 0.005, jnp.inf, jnp.where(draw > 0.995, jnp.nan, draw))
        return {"draw": draw, "safe": safe, "wait": jnp.where(draw > 0.19, jnp.inf, draw)}

    draws = run(lambda key: {"draw": jax.random.uniform(key)}, realizations=500)["draw"].values
    kept = draws[(draws >= 0.005) & (draws <= 0.995)]
    with pytest.warns(UserWarning, match=(line := f"safe is not finite in {500 - len(kept)} of its 500")):
        result = run(risky, realizations=500, summary_only=summary_only)
    (row,) = jaxsem.table(result).itertuples()
    assert (row.safe_count, row.draw_count, row.safe_mean) == (len(kept), 500, pytest.approx(kept.mean()))
    assert np.isnan([row.wait_mean, row.wait_se]).all() and row.wait_count == (draws <= 0.19).sum()
    assert np.isnan(result["wait_mean"]) if summary_only else np.isinf(result["wait"]).any()
    jaxsem.report(result)
    printed = capsys.readouterr().out
    assert line in printed and "–*" in printed and printed.count("no mean") == 1


@pytest.mark.parametrize("summary_only", [False, True])
def test_errors_are_right_on_any_scale_that_float32_holds(summary_only, tmp_path, no_plots):
    def scaled(key, scale):
        return {"y": scale * jax.random.uniform(key)}

    scales = np.array([1.0, 1e-30, 1e-25, 1e19, 3e38])
    draws = run(scaled, {"scale": 1.0})["y"].values.astype(float)
    for part in range(2):
        run(scaled, {"scale": scales}, summary_only=summary_only, shard=(part, 2), out=tmp_path / str(part))
    summary = jaxsem.summarize(jaxsem.merge(sorted(tmp_path.iterdir()), progress=False))
    assert_allclose(summary["y_mean"], scales * draws.mean(), 1e-6)
    assert_allclose(summary["y_se"], scales * draws.std(ddof=1) / 7**0.5, 1e-6)


@pytest.mark.parametrize("summary_only", [False, True])
def test_the_values_of_an_outputs_axis_are_its_coordinate(summary_only, tmp_path, no_plots):
    def course(key):
        return {"y": jax.random.uniform(key, (2,)), "z": jnp.ones((2, 2))}

    axes = {"y": {"step": [50, 25]}, "z": {"step": None, "side": ["left", "right"]}}
    saved = partial(run, course, axes=axes, summary_only=summary_only)
    saved(out=tmp_path / "whole", realizations=3, axes={"y": {"step": [1, 2]}})
    for part in range(2):
        saved(shard=(part, 2), out=tmp_path / str(part))
    merge = partial(jaxsem.merge, [tmp_path / "0", tmp_path / "1"], progress=False)
    for result in (saved(out=tmp_path / "whole"), jaxsem.load_result(tmp_path / "whole"), merge()):
        assert result["step"].values.tolist() == [50, 25] and result["side"].values.tolist() == [
            "left",
            "right",
        ]
        line = jaxsem.plot(result, "y", Figure().subplots()).lines[0]
        assert line.get_xdata().tolist() == [25, 50]
        assert_allclose(line.get_ydata().astype(float), jaxsem.summarize(result)["y_mean"][::-1])
    saved(shard=(1, 2), out=tmp_path / "1", axes=axes | {"y": {"step": [50, 26]}})
    with pytest.raises(jaxsem.JaxsemError, match="different studies: coordinates"):
        merge()


def test_a_folder_has_the_table_and_a_plot_of_each_output(whole, cli, tmp_path):
    study(GRID, out="out")
    xr.testing.assert_equal(jaxsem.load_result("out"), whole)
    frame = jaxsem.table(whole)
    pd.testing.assert_frame_equal(pd.read_csv("out/summary.csv"), frame, check_dtype=False)
    assert list(frame)[:4] == ["scale", "law", "rank", "total_mean"] and len(frame) == 12
    assert {path.stem for path in tmp_path.glob("out/*.png")} == set(whole)
    curves = jaxsem.plot(whole, "total", Figure().subplots()).containers
    assert_allclose(
        np.array([curve[0].get_ydata() for curve in curves], float),
        whole["total"].mean("realization").T,
        1e-5,
    )
    assert f"{whole['total'][1, 1].mean().item():.3f}±" in cli("report out").out


def test_outputs_with_different_axes_get_their_own_rows():
    result = run(lambda key: {"one": 1.0, "row": jnp.arange(2), "block": jnp.eye(3)}, axes={"row": ["at"]})
    frame = jaxsem.table(result)
    assert len(frame) == 2 + 9 and (frame["one_mean"] == 1).all() and frame["row_mean"].count() == 2
    assert jaxsem.plot(result, "block", Figure().subplots()).collections[0].get_array().trace() == 3
    assert sum(bar.get_height() for bar in jaxsem.plot(result, ax=Figure().subplots()).patches) == 7


def test_a_changed_trial_is_another_study_also_while_its_grid_grows(tmp_path, no_plots):
    def with_limit(limit):
        return lambda key, x, n: {"y": jnp.minimum(x, limit) * n}

    run(with_limit(5.0), {"x": [1.0, 9.0], "n": 1}, out=tmp_path)
    with pytest.raises(jaxsem.JaxsemError, match="another function for the trial at n 1"):
        run(with_limit(6.0), {"x": [1.0, 9.0], "n": [1, 2]}, out=tmp_path)


def test_the_options_for_running_work_here_too(capsys):
    tiny = partial(run, lambda key, x: {"y": x / 3}, {"x": [1.0, 2.0]})
    assert tiny(float64=True)["y"][0, 0] == 1 / 3 != tiny()["y"].values[0, 0].item()
    assert tiny(dry_run=True)["trials"] == 14
    jaxsem.report(tiny(col="x"))
    assert "y:" in capsys.readouterr().out
    with pytest.raises(jaxsem.JaxsemError, match="One trial"):
        run(lambda key: {"y": jax.random.normal(key, (10**4, 10**4)).sum()}, memory=0.1)


@pytest.mark.parametrize(
    "function, options, cause",
    [
        (
            lambda key, x: {"y": 1 if jax.random.normal(key) > x else 2},
            {},
            "cannot be traced .*Tracer.* traced=False",
        ),
        (lambda key, x: {"y": np.sin(jax.random.normal(key))}, {}, "cannot be traced .* jax.numpy"),
        (lambda key: {"y": 1}, {}, r"unexpected keyword.* trial\(key, x=…\)"),
        (
            lambda key, x: {"y": jnp.ones(x)},
            {"grid": {"x": [2, 3]}},
            r"\(2,\)\} at x 2, and .*\(3,\)\} at x 3",
        ),
        (lambda key, x: x, {}, "returns a dict"),
        (lambda key, x: {"y": 1j}, {}, "real numbers"),
        (lambda key, x: {"y": key}, {}, "real numbers"),
        (lambda key, x: {"x": x}, {}, "both named x"),
        (lambda key, x: {"y": x, "y_count": 2}, {}, "needs the name y_count"),
        (lambda key, x: {"../y": x}, {}, "cannot have the name"),
        (lambda key, x: {"y": x}, {"axes": {"z": ["rank"]}}, "returns only y"),
        (lambda key, x: {"y": x}, {"axes": {"y": ["rank"]}}, "0 distinct names"),
        (lambda key, x: {"y": jnp.ones(2), "z": jnp.ones(3)}, {"axes": {"y": "at", "z": "at"}}, "length"),
        (lambda key, x: {"y": x}, {"grid": {"x": [1.0, 1]}}, "labels that differ"),
        (lambda key, x: {"y": x}, {"grid": {"x": [True, 1]}}, "labels that differ"),
        (lambda key, x: {"y": x}, {"grid": {"x": [np.nan]}}, "finite"),
        (lambda key, x: {"y": x}, {"grid": {"x": []}}, "empty"),
        (lambda key, x: {"y": x}, {"grid": {"x": range(10**9)}}, "over 100,000 values"),
        (lambda key, x: {"y": x}, {"grid": {"x": itertools.count()}}, "over 100,000 values"),
        (lambda key, x: {"y": 1}, {"grid": {"x": [1, 2**70]}}, "64 bits"),
        (lambda key, x: {"y": 1}, {"grid": {"x": [-1, 2**63]}}, "64 bits"),
        (lambda key, x: {"y": 1}, {"grid": {"x": ["a\0b"]}}, "NUL"),
        (lambda key, x: {"y": 1}, {"grid": {"x": ["a", "\udcff"]}}, "lone surrogate"),
        (lambda key, x: {"y": jnp.ones(1)}, {"axes": {"y": {"at": ["\0"]}}}, "NUL"),
        (lambda key, x: {"y": jnp.ones(2)}, {"axes": {"y": {"at": [1, 2, 3]}}}, "length 2 along at"),
        (lambda key, x: {"y": jnp.ones(2)}, {"axes": {"y": {"at": [1, 1]}}}, "labels that differ"),
        (lambda key, x: {"y": jnp.ones(2)}, {"axes": {"y": 2}}, "names for the axes of y"),
        (
            lambda key, x: {"y": jnp.ones(2), "z": jnp.ones(2)},
            {"axes": {"y": {"at": [1, 2]}, "z": {"at": [1, 3]}}},
            "differ in the values",
        ),
        (lambda key, x: {"y": {"z": x}}, {}, "y is a dict, and outputs cannot be nested"),
        (lambda key, x: {"y": [x, jnp.ones(2)]}, {}, "y must be a number or one array; got list"),
        (lambda key, x: {"y": None}, {}, "y must be a number or one array"),
        (lambda key, x: {"y": x}, {"shard": "3/3"}, "counted from 0"),
        (lambda key, x: {"y": x}, {"shard": "0/8"}, "at least as many realizations"),
    ],
)
def test_a_bad_trial_or_grid_names_its_cause(function, options, cause):
    with pytest.raises(jaxsem.JaxsemError, match=cause):
        run(function, **{"grid": {"x": [1.0]}} | options)


@pytest.mark.parametrize(("width", "reference_width"), [(3, 3), (2, 5), (5, 2), (8, 1)])
def test_the_errors_between_embeddings_are_numpys(width, reference_width):
    generator = np.random.default_rng(0)
    vectors = generator.standard_normal((6, width))
    reference = generator.standard_normal((6, reference_width))
    gram = reference @ reference.T
    expected = np.linalg.norm(vectors @ vectors.T - gram) / np.linalg.norm(gram)
    assert jaxsem.gram_error(vectors, reference) == pytest.approx(expected, 1e-5)
    squares = (vectors**2).sum() + (reference**2).sum() - 2 * np.linalg.norm(vectors.T @ reference, "nuc")
    assert jax.jit(jaxsem.procrustes_error)(vectors, reference) ** 2 == pytest.approx(
        squares / (reference**2).sum(), 1e-5
    )


@pytest.mark.parametrize("error", [jaxsem.gram_error, jaxsem.procrustes_error])
@pytest.mark.parametrize("shape", [(5, 3), (6,)])
def test_the_errors_between_embeddings_need_the_same_words(error, shape):
    with pytest.raises(jaxsem.JaxsemError, match="with the same words"):
        error(np.ones((6, 3)), np.ones(shape))


def test_an_axis_keeps_its_values_whatever_its_name():
    assert run(lambda key, rank: {"x": rank}, {"rank": [2.0, 8.0]})["rank"].values.tolist() == [2, 8]
    result = run(lambda key, self: {"x": self}, {"self": [8.0, 2.0]})
    assert jaxsem.plot(result, ax=Figure().subplots()).lines[0].get_ydata().tolist() == [2, 8]
