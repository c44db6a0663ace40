"""A study changes only the files that jaxsem wrote, and notices damage to those."""

import errno
import fcntl
import json
import shutil
from functools import partial
from pathlib import Path

import filelock
import h5py
import numpy as np
import pytest
import xarray as xr

import jaxsem
from tests.trivial import draw, monte_carlo, trial, without_replays

pytestmark = pytest.mark.usefixtures("no_plots")
study = partial(monte_carlo, trial, realizations=4)
VERSION_1 = Path(__file__).parent.parent / "fixtures" / "sweep-v1"


def plant(path, text="mine"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("name", ["y.png", "summary.csv", "result.nc", "chunks/study.json", ".lock"])
@pytest.mark.parametrize("text", ["mine", '{"my": "study"}'])
def test_a_users_file_in_the_way_needs_force(name, text, tmp_path):
    own = plant(tmp_path / name, text)
    with pytest.raises(jaxsem.JaxsemError, match=f"{own.name}.*--force"):
        study(out=tmp_path)
    assert own.read_text() == text
    xr.testing.assert_equal(study(out=tmp_path, force=True), study(out=tmp_path))


def test_other_files_survive_even_force_while_our_leftovers_go(tmp_path):
    names = [
        ".partial-draft.txt",
        ".partial-1-draft.txt",
        "chunks/.partial-1-a.npz",
        "chunks/a.npz",
        "families.png",
    ]
    own = [plant(tmp_path / name) for name in names]
    leftovers = [plant(tmp_path / name) for name in (".partial-1-result.nc", "chunks/.partial-1-study.json")]
    study(out=tmp_path)
    study(out=tmp_path, seed=1, force=True)
    assert [path.read_text() for path in own] == ["mine"] * 5 and not any(map(Path.exists, leftovers))


def test_a_file_that_the_user_changed_is_theirs(tmp_path):
    two_outputs = partial(monte_carlo, lambda key: {"y": draw(key), "z": 1.0}, out=tmp_path)
    two_outputs()
    assert (tmp_path / "y.png").exists()
    plant(tmp_path / "z.png")
    with pytest.raises(jaxsem.JaxsemError, match="z.png .* changed since"):
        two_outputs()
    monte_carlo(lambda key: {"other": 1.0}, out=tmp_path, force=True)
    assert (tmp_path / "z.png").read_text() == "mine"
    assert not (tmp_path / "y.png").exists()


def test_another_study_or_a_second_run_is_refused(tmp_path):
    first = study(out=tmp_path)
    with pytest.raises(jaxsem.JaxsemError, match="seed was 0 and is now 1"):
        study(seed=1, out=tmp_path)
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(jaxsem.JaxsemError, match="Another run"):
        study(out=tmp_path, force=True)
    xr.testing.assert_equal(jaxsem.load_result(tmp_path), first)
    xr.testing.assert_equal(study(seed=1, out=tmp_path, force=True), study(seed=1))


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, 524])
def test_a_file_system_without_locks_gets_a_warning(code, monkeypatch, tmp_path):
    def refusing(*_):
        raise OSError(code, "No locks")

    monkeypatch.setattr(fcntl, "flock", refusing)
    for realizations in (1, 2):
        with pytest.warns(UserWarning, match="has no locks"):
            study(realizations=realizations, out=tmp_path)
    assert jaxsem.load_result(tmp_path).sizes["realization"] == 2


def test_results_are_written_and_read_without_a_lock_of_hdf5(monkeypatch, tmp_path):
    drivers = []
    open_file = h5py.File.__init__

    def recording(self, *arguments, **keywords):
        open_file(self, *arguments, **keywords)
        drivers.append(self.driver)

    monkeypatch.setattr(h5py.File, "__init__", recording)
    result = study(out=tmp_path)
    with open(tmp_path / "result.nc") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        xr.testing.assert_equal(jaxsem.load_result(tmp_path), result)
    assert len(drivers) >= 2
    assert set(drivers) == {"fileobj"}


def damage_result(folder, part):
    data = bytearray((folder / "result.nc").read_bytes())
    heap = data.index(b"GCOL")
    span = {"attributes": slice(heap, heap + 64), "start": slice(0, 64), "end": slice(3000, None)}[part]
    data[span] = b"\xff" * 64
    (folder / "result.nc").write_bytes(data)
    with pytest.raises(jaxsem.JaxsemError, match="damaged"):
        jaxsem.load_result(folder)


@pytest.mark.parametrize("part", ["attributes", "start", "end"])
@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_a_damaged_result_is_rebuilt_from_the_chunks(part, tmp_path, log):
    whole = monte_carlo(log.trial, out=tmp_path)
    log.take()
    damage_result(tmp_path, part)
    monte_carlo(log.trial, out=tmp_path)
    xr.testing.assert_equal(jaxsem.load_result(tmp_path), whole)
    assert log.take() == []


@pytest.mark.parametrize("part", ["attributes", "start", "end"])
@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_a_damaged_result_of_version_1_is_rebuilt_too(part, tmp_path, computed):
    sweep = partial(jaxsem.sweep, attributes=2, target="pmi", noise=0.5, realizations=3, progress=False)
    folder = shutil.copytree(VERSION_1, tmp_path / "old")
    damage_result(folder, part)
    sweep(out=folder)
    xr.testing.assert_allclose(jaxsem.load_result(folder), sweep(), atol=1e-5)
    assert not computed


@pytest.mark.parametrize("with_checksum", [False, True])
def test_zeroed_data_is_noticed(with_checksum, tmp_path):
    values = study(out=tmp_path)["y"].values.tobytes()
    with h5py.File(tmp_path / "result.nc") as file:
        block = file["y"].id.get_chunk_info(0)
    data = bytearray((tmp_path / "result.nc").read_bytes())
    start, size = (block.byte_offset, block.size) if with_checksum else (data.index(values), len(values))
    data[start : start + size] = bytes(size)
    (tmp_path / "result.nc").write_bytes(data)
    with pytest.raises(jaxsem.JaxsemError, match="damaged"):
        jaxsem.load_result(tmp_path)


@pytest.mark.parametrize("name", ["chunks/study.json", "result.nc"])
def test_the_same_study_in_a_newer_format_is_refused(name, tmp_path):
    study(out=tmp_path)
    path = tmp_path / name
    if name == "result.nc":
        with h5py.File(path, "r+") as file:
            file.attrs["format_version"] = 99
    else:
        plant(path, json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(jaxsem.JaxsemError, match="version 99.*Upgrade"):
        study(out=tmp_path)


def test_an_option_that_only_a_later_release_knows_makes_another_study(tmp_path):
    study(out=tmp_path)
    manifest = json.loads((tmp_path / "chunks/study.json").read_text())
    manifest["identity"]["unheard_of"] = 1
    plant(tmp_path / "chunks/study.json", json.dumps(manifest))
    with pytest.raises(jaxsem.JaxsemError, match="unheard_of was 1"):
        study(out=tmp_path)


def test_a_damaged_manifest_loses_no_chunk(tmp_path, computed, log):
    monte_carlo(log.trial, realizations=24, out=tmp_path)
    log.take()
    plant(tmp_path / "chunks/study.json", "{")
    monte_carlo(log.trial, realizations=24, out=tmp_path)
    assert without_replays(log.take()) == []
    assert computed == list(range(24))


def test_analyze_keeps_each_finished_solve(tmp_path, text, monkeypatch):
    analyze = partial(jaxsem.analyze, text.counts, text.questions, dims=4, progress=False)
    solves = []
    savez = np.savez

    def interrupted(file, **arrays):
        solves.append(arrays)
        if len(solves) == 2:
            raise KeyboardInterrupt
        savez(file, **arrays)

    expected = analyze()
    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        analyze(out=tmp_path)
    xr.testing.assert_equal(analyze(out=tmp_path), expected)
    assert len(solves) == 3


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch, text):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    text.counts.save("~/c.npz")
    shutil.copy(text.questions, "home/q.txt")
    jaxsem.embed("~/c.npz", dim=4, out="~/v.txt", progress=False)
    assert jaxsem.evaluate("~/v.txt", "~/q.txt")["correct"].sum() == 24
    xr.testing.assert_equal(study(out="~/s"), jaxsem.load_result("~/s"))
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
