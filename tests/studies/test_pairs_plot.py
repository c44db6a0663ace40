"""A sweep over several numbers of pairs is drawn against them, beside the theory where that applies."""

import json
from functools import partial

import jax
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from numpy.testing import assert_allclose

import jaxsem
from jaxsem import theory
from tests.released import cases

PAIRS = [300, 10**5, 10**6]
sweep = partial(jaxsem.sweep, attributes=6, target="pmi", strengths="uniform:0.1,0.4", progress=False)


@pytest.fixture(scope="module")
def result():
    return sweep(pairs=PAIRS[::-1], noise=[0, 0.3], dims=[5, 7, 8, 9], realizations=4)


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def drawn(shown, **layout):
    """Return the measured curves and the predicted ones, of all panels."""
    lines = [line for ax in jaxsem.plot(shown, **layout).figure.axes for line in ax.lines]
    lines = [line for line in lines if len(line.get_xdata())]
    predicted = [line.get_ydata() for line in lines if line.get_color() == "black"]
    return [line.get_ydata() for line in lines if line.get_color() != "black"], predicted


@jax.jit
def formula(strengths, pairs, noise):
    shrunk, own = theory.equivalent_noise(strengths, pairs)
    return theory.predicted_accuracy(shrunk, (own**2 + noise**2) ** 0.5, [7, 8])


def expected(rows, noise):
    return np.mean([[formula(row, float(pairs), float(noise)) for pairs in PAIRS] for row in rows], 0).T


def with_options(result, **options):
    return result.assign_attrs(options=json.dumps(json.loads(result.attrs["options"]) | options))


def test_the_default_plot_has_the_means_and_the_mean_prediction(result):
    ax = jaxsem.plot(result)
    assert ax.get_xscale() == "log" and ax.lines[0].get_xdata().tolist() == PAIRS
    means = result["accuracy"].mean(["realization", "noise_seed"]).sortby("pairs").squeeze("target")
    theories = np.vstack([expected(result["strengths"].values, noise) for noise in (0, 0.3)])
    for shown in (result, jaxsem.summarize(result)):
        measured, predicted = drawn(shown)
        assert_allclose(measured, means.transpose("noise", "dim", "pairs").values.reshape(8, 3), atol=1e-6)
        assert_allclose(predicted, theories, atol=1e-4)
        assert_allclose(np.array(predicted)[:, 1:], np.array(measured)[[1, 2, 5, 6], 1:], atol=0.1)


def test_a_slice_gets_its_own_prediction(result):
    part = result.sel(noise=0.3, dim=8).isel(realization=2, drop=True)
    assert_allclose(drawn(part)[1], expected(result["strengths"].values[2:3], 0.3)[1:], atol=1e-4)
    # Without its label, nothing says which noise the slice has.
    assert not drawn(result.sel(noise=0.3, drop=True))[1]


@pytest.mark.parametrize(
    "options",
    [
        *[{"model": "ternary"}, {"model": None}, {"factors": ["cycle:4"]}, {"asymmetry": [1, 0.5]}],
        *[{"zipf": 1}, {"merge": 0.1}, {"keep": [0.5]}, {"pseudocount": 1}, {"prune_attribute": [1]}],
        *[{"perturb": "<f>"}, {"epsilon": 0.01}, {"order": "magnitude"}, {"protocol": "cosadd"}],
        {"target": ["ratio"]},
    ],
    ids=str,
)
def test_there_is_no_prediction_where_the_formula_does_not_apply(result, options):
    measured, predicted = drawn(with_options(result.sel(noise=0).squeeze("target", drop=True), **options))
    assert len(measured) == 4 and not predicted


def test_on_a_further_axis_only_the_points_that_meet_the_assumptions_get_one(result):
    axis = xr.DataArray([0.5, 2], dims="pseudocount", name="pseudocount")
    joined = with_options(xr.concat([result.sel(noise=0)] * 2, axis), vary={"pseudocount": [0.5, 2]})
    assert list(map(len, drawn(joined))) == [8, 2]


@pytest.mark.parametrize("layout", [{"row": "noise"}, {"hue": "noise"}, {"col": "dim", "col_wrap": 2}])
def test_any_layout_has_all_curves(result, layout):
    assert list(map(len, drawn(result, **layout))) == [8, 4]


def test_the_default_is_against_the_dimension_if_the_pairs_cannot_be_across(result):
    one = result.sel(pairs=300)
    for ax in (jaxsem.plot(one), jaxsem.plot(result.sel(noise=0), hue="pairs")):
        assert ax.get_xlabel() == "dimension K"
    with pytest.raises(jaxsem.JaxsemError, match="several --pairs"):
        jaxsem.plot(one, "pairs")
    # What the study itself asked for still serves its tables and its other plots.
    recorded = result.sel(noise=0).assign_attrs(layout='{"hue": "pairs"}')
    assert jaxsem.plot(recorded).get_xlabel() == "word pairs drawn"


def test_each_model_shows_a_few_dimensions_from_its_own_d_on():
    both = sweep(attributes=[2, 4], pairs=[100, 1000], noise=0, dims="all", realizations=2)
    panels = jaxsem.plot(both).figure.axes
    labels = [[line.get_label() for line in ax.lines if np.isfinite(line.get_ydata()).any()] for ax in panels]
    assert labels == [["2", "4"], ["4", "8", "16"]]


def test_the_folder_holds_it_beside_the_other_plots(tmp_path, no_plots):
    for pairs, added in (([100], []), ([100, 1000], ["pairs"])):
        sweep(attributes=2, pairs=pairs, noise=0, realizations=2, out=tmp_path)
        assert sorted(path.stem for path in tmp_path.glob("*.png")) == ["accuracy", "eigenvalues", *added]


def test_results_of_earlier_releases_are_drawn_against_pairs_too():
    paths = sorted(cases.FIXTURES.glob("*/pairs/result.nc"))
    assert paths
    for path in paths:
        ax = jaxsem.plot(jaxsem.load_result(path))
        assert ax.get_xlabel() == "word pairs drawn" and ax.has_data()
