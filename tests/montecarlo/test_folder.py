"""A study changes only the files that jaxsem wrote, and notices damage to those."""

import json
import shutil
from functools import partial
from pathlib import Path

import h5py
import pytest
import xarray as xr

import jaxsem
from jaxsem.io import results as result_file
from jaxsem.montecarlo import store

pytestmark = pytest.mark.usefixtures("no_plots")
sweep = partial(jaxsem.sweep, attributes=2, target="pmi", noise=0.5, realizations=3, progress=False)
VERSION_1 = Path(__file__).parent.parent / "fixtures" / "sweep-v1"


def plant(path, text="mine"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("name", ["accuracy.png", "summary.csv", "result.nc", "chunks/study.json", ".lock"])
@pytest.mark.parametrize("text", ["mine", '{"my": "study"}'])
def test_a_users_file_in_the_way_needs_force(name, text, tmp_path):
    own = plant(tmp_path / name, text)
    with pytest.raises(jaxsem.JaxsemError, match=f"{own.name}.*--force"):
        sweep(out=tmp_path)
    assert own.read_text() == text
    xr.testing.assert_equal(sweep(out=tmp_path, force=True), sweep(out=tmp_path))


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
    sweep(out=tmp_path)
    sweep(out=tmp_path, seed=1, force=True)
    assert [path.read_text() for path in own] == ["mine"] * 5 and not any(map(Path.exists, leftovers))


def test_a_file_that_the_user_changed_is_theirs(tmp_path, text):
    sweep(out=tmp_path)
    plant(tmp_path / "eigenvalues.png")
    with pytest.raises(jaxsem.JaxsemError, match="eigenvalues.png .* changed since"):
        sweep(out=tmp_path)
    jaxsem.cspmi(text.counts, text.questions, dim=4, sample=9, out=tmp_path, force=True, progress=False)
    assert (tmp_path / "eigenvalues.png").read_text() == "mine" and not (tmp_path / "accuracy.png").exists()


@pytest.mark.parametrize("version", [1, 3])
@pytest.mark.parametrize("part", ["attributes", "start", "end"])
@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_a_damaged_result_is_rebuilt_from_the_chunks(version, part, tmp_path, computed):
    folder = shutil.copytree(VERSION_1, tmp_path / "old") if version == 1 else tmp_path
    whole, data = sweep(out=None if version == 1 else folder), bytearray((folder / "result.nc").read_bytes())
    heap = data.index(b"GCOL")
    span = {"attributes": slice(heap, heap + 64), "start": slice(0, 64), "end": slice(3000, None)}[part]
    data[span] = b"\xff" * 64
    (folder / "result.nc").write_bytes(data)
    computed.clear()
    with pytest.raises(jaxsem.JaxsemError, match="damaged"):
        jaxsem.load_result(folder)
    sweep(out=folder)
    xr.testing.assert_allclose(jaxsem.load_result(folder), whole, atol=1e-5)
    assert not computed


@pytest.mark.parametrize("with_checksum", [False, True])
def test_zeroed_data_is_noticed(with_checksum, tmp_path):
    values = sweep(out=tmp_path)["accuracy"].values.tobytes()
    with h5py.File(tmp_path / "result.nc") as file:
        block = file["accuracy"].id.get_chunk_info(0)
    data = bytearray((tmp_path / "result.nc").read_bytes())
    start, size = (block.byte_offset, block.size) if with_checksum else (data.index(values), len(values))
    data[start : start + size] = bytes(size)
    (tmp_path / "result.nc").write_bytes(data)
    with pytest.raises(jaxsem.JaxsemError, match="damaged"):
        jaxsem.load_result(tmp_path)


@pytest.mark.parametrize("module", [store, result_file])
def test_the_same_study_in_a_newer_format_is_refused(module, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(module, "FORMAT_VERSION", 99)
        sweep(out=tmp_path)
    with pytest.raises(jaxsem.JaxsemError, match="version 99.*Upgrade"):
        sweep(out=tmp_path)


def test_an_option_that_only_a_later_release_knows_makes_another_study(tmp_path):
    sweep(out=tmp_path)
    manifest = json.loads((tmp_path / "chunks/study.json").read_text())
    manifest["identity"]["unheard_of"] = 1
    plant(tmp_path / "chunks/study.json", json.dumps(manifest))
    with pytest.raises(jaxsem.JaxsemError, match="unheard_of was 1"):
        sweep(out=tmp_path)


def test_a_damaged_manifest_loses_no_chunk(tmp_path, computed):
    sweep(out=tmp_path)
    plant(tmp_path / "chunks/study.json", "{")
    sweep(out=tmp_path)
    assert computed == [0, 1, 2]


def test_analyze_keeps_each_finished_solve(tmp_path, text, monkeypatch):
    analyze, solved = partial(jaxsem.analyze, text.counts, text.questions, dims=4, progress=False), []

    def interrupted(*arguments, **options):
        solved.append(1)
        if len(solved) == 2:
            raise KeyboardInterrupt
        return jaxsem.eigenpairs(*arguments, **options)

    expected = analyze()
    monkeypatch.setattr("jaxsem.studies.analyze.eigenpairs", interrupted)
    with pytest.raises(KeyboardInterrupt):
        analyze(out=tmp_path)
    xr.testing.assert_equal(analyze(out=tmp_path), expected)
    assert len(solved) == 3


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch, text):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    text.counts.save("~/c.npz")
    shutil.copy(text.questions, "home/q.txt")
    jaxsem.embed("~/c.npz", dim=4, out="~/v.txt", progress=False)
    assert jaxsem.evaluate("~/v.txt", "~/q.txt")["correct"].sum() == 24
    xr.testing.assert_equal(sweep(out="~/s"), jaxsem.load_result("~/s"))
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
