"""What each release stored opens whole, and its studies resume and extend."""

import json
import shutil
import warnings
from functools import cache

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

import jaxsem
from jaxsem.io.results import FORMAT_VERSION
from tests.released import cases
from tests.released.reported import rows_of, shows
from tests.released.test_released import assert_same, recorded

FINISHED = sorted(f"{path.parts[-3]}/{path.parts[-2]}" for path in cases.FIXTURES.glob("*/*/result.nc"))
UNFINISHED = sorted(f"{path.parent.name}/{path.name}" for path in cases.FIXTURES.glob("*/unfinished-*/"))
# The trials that are computed for a third realization. Where a correction changed the stored ones, all are.
COMPUTED = {
    "unfinished-sweep": [4, 5] * 2,
    "unfinished-summary": [0, 1, 2, 3, 4, 5] * 2,
    "unfinished-own-code": [2],
    "unfinished-ties": [0, 1, 2] * 2,
    "unfinished-compare": [0, 1, 2],
    "unfinished-own-compare": [0, 1, 2],
}
# The same for the folders of fa10467, whose trials fewer corrections have changed.
COMPUTED_SINCE_FORMAT_3 = COMPUTED | {
    "unfinished-summary": [4, 5] * 2,
    "unfinished-own-summary": [0, 1, 2],
    "unfinished-own-trial": [2] * 2,
    "unfinished-ties": [2] * 2,
    "unfinished-faint-noise": [0, 1, 2],
}


@pytest.mark.parametrize("name", FINISHED)
def test_a_result_opens_whole_and_is_reported(name, capsys):
    result = jaxsem.load_result(cases.FIXTURES / name)
    with xr.open_dataset(cases.FIXTURES / name / "result.nc") as stored:
        xr.testing.assert_identical(result, stored.load())
    jaxsem.report(result)
    lines = capsys.readouterr().out.splitlines()
    rows = rows_of(stored)
    assert rows
    for label, numbers in rows:
        assert any(label in line and shows(line, numbers) for line in lines), (label, numbers)


@pytest.mark.slow
@pytest.mark.parametrize("name", FINISHED)
def test_a_result_is_drawn(name):
    result = jaxsem.load_result(cases.FIXTURES / name)
    for figure in result.figures.split():
        # A search from one start cannot say which attributes are stable, so these two give a notice.
        is_withheld = figure in ("offsets", "concentration") and "stable" not in result
        assert jaxsem.plot(result, figure).has_data() != is_withheld
        pyplot.close("all")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*computed again")
@pytest.mark.parametrize("name", FINISHED)
def test_its_command_takes_the_folder_for_its_own(name, tmp_path, monkeypatch, no_plots):
    monkeypatch.chdir(tmp_path)
    cases.write_inputs()
    old, line = jaxsem.load_result(shutil.copytree(cases.FIXTURES / name, "out")), cases.STORED[name[8:]]
    if old.kind == "bench":  # Timings belong to the devices that made them.
        monkeypatch.setattr("jaxsem.studies.bench.describe_devices", lambda: old.device)
    cases.run_line(line.replace("--realizations 2", "--realizations 3"), "out")
    new = jaxsem.load_result("out")
    assert new.format_version == FORMAT_VERSION >= old.format_version
    assert json.loads(new.options).get("realizations") == 3 or "--realizations" not in line
    # A study that stops at an error may now look at it elsewhere.
    old, new = (dataset.drop_vars("stopped_at", errors="ignore") for dataset in (old, new))
    has_new_draws = "--pairs" in line
    for drawn in ({"strengths"} if has_new_draws else {"strengths", "eigenvalues"}) & set(old):
        xr.testing.assert_allclose(new[drawn].sel(old[drawn].indexes), old[drawn], atol=1e-4)


@cache
def fresh(case):
    return cases.run_study(case)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * ("own" in name or "compare" in name))
        for name in UNFINISHED
    ],
)
def test_an_unfinished_study_resumes_and_extends(name, tmp_path, computed, no_plots):
    folder, case = shutil.copytree(cases.FIXTURES / name, tmp_path / "out"), name[8:]
    is_format_3 = name.startswith("fa10467")
    if case == "unfinished-own-summary" and not is_format_3:  # Nothing in it shows which functions wrote it.
        with pytest.raises(jaxsem.JaxsemError, match="no single trial.*--force"):
            cases.run_study(case, out=folder)
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        result = cases.run_study(case, out=folder)
    assert computed == (COMPUTED_SINCE_FORMAT_3 if is_format_3 else COMPUTED)[case]
    assert ["computed again" in str(warning.message) for warning in caught] == [True] * (0 in computed)
    xr.testing.assert_allclose(result, fresh(case), atol=1e-5)
    if (cases.FIXTURES / "numbers" / f"{case}.json").exists():
        assert_same(cases.numbers_of(result), recorded(case), case)


def test_trials_of_another_generator_are_not_extended(tmp_path):
    folder = shutil.copytree(cases.FIXTURES / "cee305d" / "other-generator", tmp_path / "out")
    with pytest.raises(jaxsem.JaxsemError, match="other settings of JAX's random generator"):
        cases.run_study("unfinished-sweep", out=folder)


def test_no_emergence_is_given_from_curves_that_round_off_may_have_set():
    old = jaxsem.load_result(cases.FIXTURES / "cee305d" / "sweep")
    assert jaxsem.summarize(old)["emergence"].sel(target="pmi", noise=0) == 3
    uneven = old.assign_attrs(options=json.dumps(json.loads(old.options) | {"asymmetry": [0.5]}))
    assert jaxsem.summarize(uneven)["emergence"].sel(target="pmi").isnull().values.tolist() == [
        True,
        False,
        False,
    ]
    assert not {"emergence", "breakdown_dim_mean"} & set(
        jaxsem.summarize(jaxsem.load_result(cases.FIXTURES / "cee305d" / "summary"))
    )


def test_counts_and_vectors_open_whole():
    counts = jaxsem.Counts.load(cases.FIXTURES / "cee305d" / "count.npz")
    assert_same(
        {"words": list(counts.words), "matrix": counts.matrix.toarray().tolist()}, recorded("count"), ""
    )
    vectors = jaxsem.WordVectors.load(path := cases.FIXTURES / "cee305d" / "embed-sgns.npz")
    with np.load(path) as stored:
        for part in ("vectors", "context", "bias", "context_bias"):
            assert np.array_equal(getattr(vectors.embedding, part), stored[part])
    assert len(vectors.words) == 16 and vectors.settings["method"] == "sgns"
