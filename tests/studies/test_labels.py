"""Points and outputs stay apart in tables, plots and files, and their labels are guarded against damage."""

import io
import json
import re
import shutil
import unicodedata

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot

import jaxsem
from jaxsem.reports.results import writers
from jaxsem.reports.tables import labels

AXES = {
    "dates": [20240101, 20240102],
    "dates as floats": [202401011.0, 202401012.0],
    "close": [1.0, 1.00000001],
    "close and small": [-1.0000000002e-9, -1.0000000001e-9],
    "huge": [2**60, 2**60 + 1],
    "infinite": [0.5, np.inf],
    "both infinite": [-np.inf, np.inf],
}


def trial(key, a, b):
    return {"y": a + b + jax.random.normal(key)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("labels")
    jaxsem.monte_carlo(trial, {"a": [1.0, 2.0], "b": [1.0, 2.0]}, realizations=3, out=out, progress=False)
    return out


@pytest.fixture
def result(folder):
    yield jaxsem.load_result(folder)
    pyplot.close("all")


def texts(artists):
    return [artist.get_text() for artist in artists]


def assert_shows(shown, values):
    """Assert that the texts read back as exactly these values."""
    assert [type(value)(text) for text, value in zip(shown, values, strict=True)] == values


@pytest.mark.parametrize("values", AXES.values(), ids=AXES)
def test_tables_tell_points_apart(result, values, capsys, tmp_path):
    result = result.assign_coords(a=values)
    for layout, step in (({}, 2), ({"row": "a", "col": "b"}, 1)):
        jaxsem.report(result, **layout)
        rows = [line.split()[0] for line in capsys.readouterr().out.splitlines() if re.search(r"\d±", line)]
        assert_shows(rows[::step], values)
    writers(result.kind, result.options)["summary.csv"](result, tmp_path / "summary.csv")
    assert_shows(pd.read_csv(tmp_path / "summary.csv", dtype=str)["a"].unique(), values)


@pytest.mark.parametrize("values", AXES.values(), ids=AXES)
def test_plots_tell_points_apart(result, values):
    result = result.assign_coords(a=values)
    ax = jaxsem.plot(result, x="a", hue="b")
    assert_shows(texts(ax.get_xticklabels()), values)
    assert ax.containers[0].lines[0].get_xdata().tolist() == ax.get_xticks().tolist()
    assert_shows(texts(jaxsem.plot(result, x="b", hue="a").get_legend().get_texts()), values)
    panels = jaxsem.plot(result, x="b", col="a").figure.axes
    assert_shows([panel.get_title().removeprefix("a = ") for panel in panels], values)
    assert_shows(texts(jaxsem.plot(result, "heatmap", x="b", y="a").get_yticklabels()), values)


def test_long_words_that_differ_at_their_ends_stay_apart(result):
    paths = result.assign_coords(a=[f"{'folder/' * 12}{name}" for name in ("one", "two")])
    shown = texts(jaxsem.plot(paths, x="b", hue="a").get_legend().get_texts())
    assert [text[-3:] for text in shown] == ["one", "two"]


@pytest.mark.parametrize("figure", ["y", "heatmap"])
def test_the_infinite_ends_of_a_long_axis_are_named(result, figure):
    long = result.isel(a=[0, 1] * 6).assign_coords(a=[np.inf, *range(10), -np.inf])
    ax = jaxsem.plot(long, figure, x="a")
    ax.figure.savefig(io.BytesIO(), dpi=20)
    shown = texts(ax.get_xticklabels())
    assert [shown[0], shown[-1]] == ["-inf", "inf"]


@given(st.lists(st.floats(allow_nan=False) | st.floats(1, 1 + 1e-9), unique=True))
def test_any_floats_get_labels_that_differ(values):
    shown = labels(values)
    assert len(set(shown)) == len(values)
    np.testing.assert_allclose([float(text) for text in shown], values, rtol=1e-5)


def test_ordinary_values_keep_short_labels():
    assert labels([0, 1 / 3, 0.1 * 3, 1e6, 10**7]) == ["0", "0.333333", "0.3", "1e+06", "1e+07"]


@pytest.mark.parametrize("kind", ["monte_carlo", "geometry"])
@pytest.mark.parametrize(
    "names",
    [
        ["report", "Report", "layers"],
        ["K", "k", "k-2"],
        ["nul", "COM1"],
        ["\u00e9", "e\u0301", "\u00c9"],
        ["x" * 300, "x" * 301],
    ],
)
def test_no_two_plots_share_a_file_on_any_file_system(kind, names):
    names = [*names, "overlap"]
    options = {"outputs": dict.fromkeys(names, ()), "concept": names, "shuffles": 1}
    options |= dict.fromkeys(["layer", "prompt", "raw_states", "tokens", "prune_within", "dim"])
    files = writers(kind, json.dumps(options))
    folded = {unicodedata.normalize("NFC", file).lower() for file in files}
    assert len(folded - {"summary.csv", "report.png", "nul.png", "com1.png"}) == len(names)
    assert max(map(len, files)) < 200
    assert "overlap.png" in files


def test_each_output_is_drawn_to_its_own_file(tmp_path, no_plots):
    def outputs(key):
        return dict.fromkeys(["report", "K", "k", "layers"], jax.random.normal(key))

    result = jaxsem.monte_carlo(outputs, realizations=3, out=tmp_path, progress=False)
    drawn = {path.name: path.read_text() for path in tmp_path.glob("*.png")}
    assert drawn == {"report-2.png": "report", "K.png": "K", "k-2.png": "k", "layers.png": "layers"}
    for name in drawn.values():
        assert jaxsem.plot(result, name).get_xlabel() == name
    pyplot.close("all")


@pytest.fixture(scope="module")
def worded(tmp_path_factory):
    def named(key, colour):
        return {"height": jax.random.normal(key)}

    out = tmp_path_factory.mktemp("worded")
    jaxsem.monte_carlo(named, {"colour": ["crimson"]}, realizations=2, out=out, progress=False)
    return out / "result.nc"


def test_a_flipped_bit_in_any_text_is_noticed(worded, tmp_path):
    content = worded.read_bytes()
    for text in (b"crimson", b"height", b"realizations", b"monte_carlo", b"float32"):
        assert text in content
        for match in re.finditer(text, content):
            damaged = bytearray(content)
            damaged[match.start()] ^= 1
            (tmp_path / "result.nc").write_bytes(damaged)
            with pytest.raises(jaxsem.JaxsemError, match="is damaged"):
                jaxsem.load_result(tmp_path)


@pytest.mark.parametrize("load", [jaxsem.load_result, xr.load_dataset])
def test_a_result_that_a_user_edits_with_xarray_still_opens(worded, load, tmp_path):
    edited = load(worded).isel(realization=[1]).assign_coords(colour=["teal"]).assign_attrs(by="me")
    edited.to_netcdf(tmp_path / "edited.nc")
    xr.testing.assert_identical(jaxsem.load_result(tmp_path / "edited.nc"), edited)


@pytest.mark.parametrize("addition", [xr.Dataset(attrs={"device": "mine"}), xr.Dataset({"extra": 1.0})])
def test_a_result_that_a_user_edits_in_place_still_opens(worded, addition, tmp_path):
    path = shutil.copy(worded, tmp_path)
    addition.to_netcdf(path, mode="a")
    opened = jaxsem.load_result(path)
    assert addition.attrs.items() <= opened.attrs.items()
    assert set(opened) == {"height", *addition}
