"""Grids over options, their turning points, and how they are laid out."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import jaxsem
from tests import reference

SMALL = {"attributes": 4, "target": "pmi", "noise": 0.3}
GRID = {"vary": {"asymmetry": [0.4, 0.7, 1], "strengths_low": [0.3, 0.6]}, "noise": [0.1, 0.2, 0.4, 0.8]}
sweep = partial(jaxsem.sweep, **SMALL, realizations=4, progress=False)


@pytest.fixture(scope="module")
def grid():
    return sweep(**GRID)


def scaled(key, log_m, attributes, scale=1.0, copies=1):
    return log_m * scale * jnp.ones(copies).sum()


def test_a_point_is_the_separate_sweep(grid):
    alone = sweep(asymmetry=0.7, strengths="uniform:0.6,1", noise=0.2)
    point = grid.sel(asymmetry=0.7, strengths_low=0.6, noise=[0.2], drop=True)
    for name in ("strengths", "eigenvalues", "accuracy", "attribute_accuracy"):
        xr.testing.assert_allclose(point[name], alone[name], atol=1e-5)
    assert_allclose(grid["model_asymmetry"].sel(asymmetry=0.7), 0.7)


@pytest.mark.slow
def test_traced_values_share_a_program(programs):
    vary = {"asymmetry": np.linspace(0.1, 1, 4), "strengths_sd": [0, 0.1]}
    assert programs(partial(sweep, vary=vary, dims=3)) == 1
    assert (
        programs(partial(sweep, vary={"scale": [1, 2, 3.5], "copies": [1, 2]}, perturb=scaled, dims=3)) == 2
    )


def test_a_parameter_of_your_own_function_is_an_axis():
    values = sweep(perturb=scaled, vary={"scale": [1, 2.5]})["eigenvalues"]
    assert_allclose(values.sel(scale=2.5), 2.5 * values.sel(scale=1), atol=1e-4)


def test_a_grid_extends(grid, tmp_path, computed, no_plots):
    sweep(**GRID, realizations=3, out=tmp_path)
    computed.clear()
    xr.testing.assert_allclose(sweep(**GRID, out=tmp_path), grid)
    assert len(computed) == 24
    with pytest.raises(jaxsem.JaxsemError, match="vary was"):
        sweep(**GRID | {"vary": GRID["vary"] | {"asymmetry": [0.5]}}, out=tmp_path)


@pytest.mark.parametrize(
    "vary, message",
    [
        ({"asymetry": [1]}, "Did you mean 'asymmetry'"),
        ({"seed": [1, 2]}, "seed cannot be varied"),
        ({"asymmetry": [0.5, 2]}, "got 2"),
        ({"neutral": [0.1]}, "belongs to --model ternary"),
        ({"noise": [1, 2]}, "Drop one"),
        (["zipf=1", "ZIPF=2"], "twice"),
        ("asymmetry", "NAME=V1,V2"),
        ({"zipf": range(1000), "epsilon": range(1000)}, "at most 100,000 points"),
    ],
)
def test_a_bad_axis_names_its_cause(vary, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.Study(**SMALL, vary=vary)


@pytest.mark.parametrize(
    "start, options", [("", {}), ("seed = 1\n", {"seed": 1}), ("[sweep]\nseed = 1\n", {"seed": 1})]
)
def test_a_study_file_holds_a_vary_table(start, options, tmp_path):
    (tmp_path / "study.toml").write_text(f"{start}[Vary]\nstrengths-sd = [0, 0.1]\n")
    computed, expected = (
        sweep(*arguments, **keywords, dims=3)
        for arguments, keywords in (
            ([tmp_path / "study.toml"], {}),
            ([], {"vary": "strengths_sd=0,0.1", **options}),
        )
    )
    xr.testing.assert_identical(computed, expected)


def test_a_summary_gives_turning_points_and_paired_differences(grid):
    at = {"strengths_low": 0.3, "noise": 0.4, "target": "pmi"}
    summary = jaxsem.summarize(grid, reference={"asymmetry": 1}).sel(at)
    curves = grid["accuracy"].sel(at).squeeze().values
    turns = np.array([reference.turning_points(point_curves) for point_curves in curves])
    assert_array_equal([summary["emergence"], summary["breakdown"]], np.median(turns, -1).T)
    assert_array_equal(summary["never_broke_down"], np.isinf(turns[:, 1]).sum(1))
    by_attribute = grid["attribute_accuracy"].sel(at).sel(asymmetry=1, attribute=2).squeeze().values
    expected = np.median(reference.turning_points(by_attribute)[0])
    assert summary["attribute_emergence"].sel(asymmetry=1, attribute=2) == expected
    assert_allclose(summary["accuracy_difference_mean"], (curves - curves[-1]).mean(1), atol=1e-6)
    assert_allclose(summary["accuracy_difference_se"], (curves - curves[-1]).std(1, ddof=1) / 2, atol=1e-6)


def test_a_summary_only_study_has_the_same_turning_points(grid):
    kept, full = sweep(**GRID, summary_only=True), jaxsem.summarize(grid)
    names = [name for name in full if any(word in name for word in ("emergence", "breakdown", "never"))]
    assert len(names) == 16
    xr.testing.assert_allclose(kept[names], full[names], atol=1e-5)


def test_a_grid_is_laid_out_as_asked(grid, capsys):
    panels = jaxsem.plot(grid, row="strengths_low", col="asymmetry", hue="noise").figure.axes
    assert len(panels) == 6 and panels[4].get_title() == "strengths_low = 0.6\nasymmetry = 0.7"
    means = grid["accuracy"].sel(strengths_low=0.6).squeeze().mean("realization")
    assert_allclose([line.get_ydata() for line in panels[4].lines], means.sel(asymmetry=0.7), atol=1e-6)
    cells = jaxsem.plot(grid.sel(strengths_low=0.6), "heatmap", x="asymmetry", y="noise", value="accuracy")
    assert_allclose(cells.collections[0].get_array(), means.max("dim").T, atol=1e-6)
    pyplot.close("all")
    jaxsem.report(grid, row="noise", col="strengths_low")
    row = next(line for line in capsys.readouterr().out.splitlines() if line.split()[:2] == ["0.7", "0.2"])
    assert f"{means.sel(asymmetry=0.7, noise=0.2).max():.3f}±" in row.split()[-1]


@pytest.mark.slow
def test_one_command_gives_breakdown_against_spread(cli, tmp_path):
    run = cli(
        "sweep --attributes 5 --vary strengths_sd=0,0.2 --target pmi --noise 0.5 --realizations 8 --out out"
    )
    result = jaxsem.load_result("out")
    summary = jaxsem.summarize(result).squeeze()
    assert f"{summary['breakdown'][1]:g} [{summary['breakdown_low'][1]:g}, " in run.out
    assert {"breakdown", "heatmap", "collapse"} <= {path.stem for path in tmp_path.glob("out/*.png")}
    assert_allclose(jaxsem.plot(result, "breakdown").lines[0].get_ydata().astype(float), summary["breakdown"])
    pyplot.close("all")


@pytest.mark.slow
def test_months_lie_on_a_circle():
    result = sweep(factors="binary,cycle:12", attributes=2, strengths=[0.5, 0.8], noise=0, dims=3)
    points = jaxsem.plot(result, "geometry").figure.axes[1].collections[0].get_offsets()
    # Each of the two modes has the eigenvalue 5.719, shared among 24 words.
    assert_allclose((points**2).sum(1), 2 * 5.719 / 24, rtol=1e-3)
    pyplot.close("all")
