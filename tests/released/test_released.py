"""What d833a6c did, as `record.py` recorded it. Later releases may add to it, and change nothing."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from tests.released import cases, record

pytestmark = pytest.mark.filterwarnings("ignore:.* no effect")
QUICK = ("sweep", "sweep-perturbed", "analyze", "cspmi", "count", "embed", "evaluate", "query")
# `None` now stands for 0, unless the result is a slice that names its trial.
WIDENED_DEFAULTS = {("rebuild_trial", "realization"), ("rebuild_trial", "noise_seed")}


def recorded(name):
    return json.loads((cases.FIXTURES / f"{name}.json").read_text())


def assert_same(now, then, where):
    if isinstance(then, dict):
        for key in then:
            assert_same(now[key], then[key], f"{where}/{key}")
    elif np.asarray(then).dtype.kind == "f":
        largest = np.abs(np.nan_to_num(then)).max(initial=0)
        assert np.shape(now) == np.shape(then), where
        assert_allclose(now, then, rtol=0, atol=1e-4 * max(largest, 1), err_msg=where)
    elif isinstance(then, list):
        for place, pair in enumerate(zip(now, then, strict=True)):
            assert_same(*pair, f"{where}/{place}")
    else:
        assert now == then, where


def test_names_members_and_flags_are_kept():
    now, then = record.interface(), recorded("interface")
    assert set(then["names"]) <= set(now["names"])
    for name, members in then["members"].items():
        assert set(members) <= set(now["members"][name]), name
    for command, flags in then["flags"].items():
        assert flags.items() <= now["flags"][command].items(), command


def test_released_calls_still_bind_with_the_same_defaults():
    signatures = record.interface()["signatures"]
    for name, then in recorded("interface")["signatures"].items():
        now = signatures[name]
        for place, (parameter, (kind, default)) in enumerate(then.items()):
            if kind == "POSITIONAL_OR_KEYWORD":
                assert list(now)[place] == parameter and now[parameter][0] == kind, (name, parameter)
            if default != "required" and (name, parameter) not in WIDENED_DEFAULTS:
                assert now[parameter][1] == default, (name, parameter)
            assert kind.startswith("VAR") or parameter in now, (name, parameter)
        added = [now[parameter] for parameter in now.keys() - then.keys()]
        assert all(default != "required" or kind.startswith("VAR") for kind, default in added), name


@pytest.mark.optimised
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in cases.COMMANDS]
)
def test_a_command_gives_its_released_numbers_and_accepts_its_old_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases.write_inputs()
    if name in cases.FINISHED:
        old = jaxsem.load_result(shutil.copytree(cases.FIXTURES / name, "out"))
        assert_same(cases.numbers_of(old), recorded(name), name)
        jaxsem.report(old)
        for figure in old.figures.split():
            jaxsem.plot(old, figure).figure.savefig(f"out/{figure}.png", dpi=20)
        # Timings belong to the devices that made them.
        if name == "bench" and old.device != f"{len(cases.jax.devices())} × cpu":
            shutil.rmtree("out")
    assert_same(cases.run_command(name), recorded(name), name)


@pytest.mark.filterwarnings("ignore:.*cannot be checked")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("compare" in name)) for name in cases.STUDIES]
)
def test_an_unfinished_folder_resumes_and_extends(name, tmp_path, computed):
    folder = shutil.copytree(cases.FIXTURES / name, tmp_path / name)
    expected = recorded(name)
    if name == "unfinished-summary":  # A corrected result: at noise 1 the peak is 1/8, which is chance.
        expected["emergence"]["values"][0][1] = np.nan
    assert_same(cases.numbers_of(cases.run_study(name, out=folder)), expected, name)
    seeds = cases.STUDIES[name][1].get("noise_seeds", 1)
    assert set(computed) == set(range(2 * seeds, 3 * seeds))
