"""One function brings any stored result into today's format."""

import json

import numpy as np
import pytest
import xarray as xr

import jaxsem
from jaxsem.io.results import FORMAT_VERSION, outdated_variables, with_caveats_of, write_result
from jaxsem.io.upgrades import upgraded
from tests.released import cases
from tests.released.test_stored import FINISHED


def stored(name, **options):
    result = jaxsem.load_result(cases.FIXTURES / name)
    return result.assign_attrs(options=json.dumps(json.loads(result.options) | options))


@pytest.mark.parametrize("name", FINISHED)
def test_a_result_is_upgraded_once_whole_or_in_part(name):
    old = stored(name)
    untouched = old.copy(deep=True)
    new = upgraded(old)
    xr.testing.assert_identical(old, untouched)
    assert new.format_version == FORMAT_VERSION
    assert upgraded(new) is new
    assert len(jaxsem.table(old))
    parts = [xr.Dataset(attrs=old.attrs), old.isel(dict.fromkeys(old.dims, 0))]
    parts += [old[[variable]] for variable in old.data_vars]
    for part in map(upgraded, parts):
        assert part.options == new.options
        assert outdated_variables(part) == outdated_variables(new)


@pytest.mark.parametrize("name", ["sweep-v1", "sweep-v2", "sweep-v3", "summary-v1"])
def test_an_upgraded_sweep_has_all_of_todays_options(name):
    new = upgraded(jaxsem.load_result(cases.FIXTURES.parent / name))
    assert json.loads(new.options).keys() == jaxsem.Study().to_dict().keys()
    assert json.loads(new.vocabulary) == {"2": 4}


@pytest.mark.parametrize(
    "name, options, is_outdated",
    [
        ("fa10467/sweep", {"noise": [0.1, 1]}, False),
        ("fa10467/sweep", {"noise": [0.1, 1], "float64": True}, True),
        ("fa10467/sweep", {"noise": [0.01, 1]}, True),
        ("fa10467/sweep", {"noise": [0, 1]}, True),
        ("fa10467/summary", {"noise": [0.1, 1]}, True),
        ("cee305d/sweep", {"noise": [0.1, 1]}, True),
    ],
)
def test_only_a_sweep_that_no_correction_touches_is_as_good_as_new(name, options, is_outdated):
    new = upgraded(stored(name, **options))
    assert ("accuracy" in outdated_variables(new)) == is_outdated
    assert "eigenvalues" not in outdated_variables(new)
    assert (json.loads(new.options)["float64"] is None) != is_outdated


def test_a_joined_result_keeps_the_caveats_of_every_part_when_it_is_saved(tmp_path, capsys):
    sound, faint = (upgraded(stored("fa10467/sweep", noise=[noise])) for noise in (1, 0.001))
    write_result(with_caveats_of(sound, [sound, faint]), tmp_path / "result.nc")
    joined = jaxsem.load_result(tmp_path)
    assert "accuracy" in outdated_variables(joined) - outdated_variables(sound)
    jaxsem.report(joined)
    assert "took faint noise for ties" in capsys.readouterr().out


@pytest.mark.parametrize("version, expected", [(3, 0.25), (FORMAT_VERSION, 0.75)])
def test_only_format_3_has_its_noisy_accuracy_replaced(version, expected):
    fits = upgraded(stored("fa10467/compare")).assign_attrs(format_version=version)
    fits["accuracy"][...] = 0.75
    fits["accuracy_course"][...] = 0.25
    assert np.all(jaxsem.table(fits)["accuracy"] == expected)
    assert np.all(jaxsem.summarize(fits)["accuracy_mean"] == expected)


def test_scores_that_were_stored_without_intervals_show_none(capsys):
    scores = stored("cee305d/evaluate").isel(dim=-1, drop=True)[["correct", "answered", "total"]]
    options = {"protocol": "cosadd", "restrict": None, "fold_case": True}
    jaxsem.report(scores.assign_attrs(format_version=1, options=json.dumps(options)))
    total = next(line for line in capsys.readouterr().out.splitlines() if line.split()[:1] == ["all"])
    accuracy = scores["correct"].sum() / scores["answered"].sum()
    assert total.split()[-4:] == [f"{accuracy:.3f}", "–", "to", "–"]


def test_each_layer_of_stored_attributes_is_tested_against_noise():
    one = stored("fa10467/attributes", layer=[0, 1])
    # A narrower layer is padded with attributes of NaN.
    padded = one.assign(scores=one["scores"].where(one["attribute"] == 1))
    layered = upgraded(xr.concat([one, padded], "layer", data_vars="all"))
    expected = upgraded(one)["p_value"].values
    np.testing.assert_array_equal(layered["p_value"], [expected, [expected[0], np.nan, np.nan, np.nan]])
    assert not layered["stable"][1, 1:].any()


def test_pairs_that_an_earlier_release_drew_are_kept_but_not_rebuilt():
    old = jaxsem.load_result(cases.FIXTURES / "fa10467/pairs")
    new = upgraded(old)
    xr.testing.assert_equal(new["accuracy"], old["accuracy"])
    assert {"accuracy", "eigenvalues"} <= outdated_variables(new)
    with pytest.raises(jaxsem.JaxsemError, match="a seed now gives others"):
        jaxsem.rebuild_trial(old, pairs=1e3, realization=0)
