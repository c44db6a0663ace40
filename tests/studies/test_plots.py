"""The commands' plots take the obvious flags, mark K = d, and stay legible when they are crowded."""

import json

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.collections import LineCollection, PolyCollection
from numpy.testing import assert_allclose

import jaxsem
from tests.released import cases

TRIALS = ["realization", "noise_seed"]


def stored(name):
    return jaxsem.load_result(cases.FIXTURES / "fa10467" / name / "result.nc")


@pytest.fixture(scope="module")
def sweep():
    """Return a sweep with d = 3, two targets, three noises and the dimensions 1 to 8."""
    return stored("sweep")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def texts(artists):
    return [artist.get_text() for artist in artists]


def marked_dims(ax):
    marks = [mark for mark in ax.collections if isinstance(mark, LineCollection)]
    return sorted(mark.get_segments()[0][0, 0] for mark in marks)


def test_accuracy_is_drawn_against_any_axis(sweep):
    pmi = sweep.sel(target="pmi")
    means = pmi["accuracy"].mean(TRIALS)
    ax = jaxsem.plot(pmi, "accuracy", x="noise")
    assert ax.get_xlabel() == "noise" and ax.get_ylabel().startswith("peak accuracy")
    assert_allclose(ax.lines[0].get_ydata().astype(float), means.max("dim"), 1e-6)
    by_dim = jaxsem.plot(pmi, "accuracy", x="noise", hue="dim").containers
    curves = [container.lines[0].get_ydata().astype(float) for container in by_dim]
    assert_allclose(curves, means.transpose("dim", "noise"), 1e-6)
    assert jaxsem.plot(pmi, "accuracy", x="dim").get_xlabel() == "dimension K"
    with pytest.raises(jaxsem.JaxsemError, match="x must be one of the axes"):
        jaxsem.plot(pmi, "accuracy", x="nothing")


@pytest.mark.parametrize("figure", [None, "accuracy"])
def test_x_chooses_between_the_pairs_and_the_dimension(figure):
    result = stored("pairs")
    assert jaxsem.plot(result, figure, x="pairs").get_xlabel() == "word pairs drawn"
    assert jaxsem.plot(result, figure, x="dim").get_xlabel() == "dimension K"


def test_each_panel_marks_its_own_d(sweep):
    ax = jaxsem.plot(sweep)
    assert marked_dims(ax) == [3] and texts(ax.texts) == ["K = d"]
    one = sweep.sel(target="pmi").isel(noise=0)
    both = one.expand_dims(attributes=[3, 5])
    assert list(map(marked_dims, jaxsem.plot(both, col="attributes").figure.axes)) == [[3], [5]]
    assert marked_dims(jaxsem.plot(both, hue="attributes")) == [3, 5]


def test_d_is_not_marked_outside_the_dimensions_or_if_it_is_unknown(sweep):
    assert not marked_dims(jaxsem.plot(sweep.sel(dim=[5, 6])))
    options = json.loads(sweep.attrs["options"]) | {"attributes": [3, 4]}
    assert not marked_dims(jaxsem.plot(sweep.assign_attrs(options=json.dumps(options))))


@pytest.mark.parametrize("role", ["x", "y"])
def test_a_phase_diagram_shows_d_and_the_breakdown(role, sweep):
    pmi = sweep.sel(target="pmi")
    # The three noises break down never, at K = 7 and at K = 5.
    ends = xr.DataArray([9, 7, 5], dims="noise")
    works = (pmi["dim"] >= 3) & (pmi["dim"] < ends)
    ax = jaxsem.plot(pmi.assign(accuracy=xr.zeros_like(pmi["accuracy"]) + works), "heatmap", **{role: "dim"})
    axis = getattr(ax, f"{role}axis")
    dim_at = dict(zip(axis.get_ticklocs(), texts(axis.get_ticklabels()), strict=True))
    attributes, breakdown = (line.get_xydata()[:, "xy".index(role)] for line in ax.lines)
    assert [dim_at[place] for place in attributes] == ["d = 3"] * 3
    assert np.isnan(breakdown[0]) and [dim_at[place] for place in breakdown[1:]] == ["7", "5"]


def test_bands_of_accuracy_stay_between_0_and_1(sweep):
    bands = [band for band in jaxsem.plot(sweep).collections if isinstance(band, PolyCollection)]
    heights = np.concatenate([path.vertices[:, 1] for band in bands for path in band.get_paths()])
    assert_allclose([heights.min(), heights.max()], [0, 1], atol=1e-6)


def test_no_two_curves_look_alike(sweep):
    many = sweep.isel(noise=[0] * 9).assign_coords(noise=np.arange(9.0))
    lines = jaxsem.plot(many, ax=pyplot.subplots()[1]).lines
    assert len({(line.get_color(), line.get_linestyle()) for line in lines}) == 18
    families = stored("analyze").isel(family=[0] * 14)
    assert (
        len({(line.get_color(), line.get_marker()) for line in jaxsem.plot(families, "families").lines}) == 14
    )


def test_the_y_label_fits_beside_one_row_of_panels(sweep):
    four = sweep.sel(target="pmi").isel(noise=[0] * 4).assign_coords(noise=np.arange(4.0))
    figure = jaxsem.plot(four, col="noise").figure
    (label,) = (text for text in figure.texts if text.get_text().startswith("accuracy"))
    extent = label.get_window_extent()
    assert extent.y0 >= 0 and extent.y1 <= figure.bbox.height


def test_of_many_layers_a_concept_shows_the_first_the_middle_and_the_last():
    figure = jaxsem.plot(stored("geometry").expand_dims(layer=range(13))).figure
    layers = [ax.get_title().split(":")[0].split()[-1] for ax in figure.axes[::4]]
    assert layers == ["0", "6", "12"] and figure.get_suptitle().startswith("3 of 13 layers")


def test_a_family_of_few_questions_is_drawn_thin_and_pale():
    result = stored("analyze").isel(family=[0, 1])
    sizes = ("family", [2, 586])
    small, large = jaxsem.plot(result.assign(answered=sizes, total=sizes), "families").lines
    assert small.get_linewidth() < large.get_linewidth() / 2 and small.get_alpha() < large.get_alpha() / 2
