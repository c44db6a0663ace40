"""Files that each released format version wrote. They must open in every later release."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import jaxsem
from tests.released.cases import scaled_draws

FIXTURES = Path(__file__).parent / "fixtures"
STUDY = {"attributes": 2, "target": "pmi", "noise": 0.5, "realizations": 3, "progress": False}


def test_counts_v1():
    counts = jaxsem.Counts.load(FIXTURES / "counts-v1.npz")
    assert counts.words == ("a", "b", "é") and counts.frequencies.tolist() == [2, 1, 1]
    assert (
        counts.matrix.toarray().tolist() == [[0, 2, 1], [2, 0, 0], [1, 0, 0]]
        and counts.settings["window"] == 1
    )


def test_vectors_v1():
    vectors = jaxsem.WordVectors.load(FIXTURES / "vectors-v1.npz")
    assert vectors.words == ("a", "é b") and vectors.settings == {"method": "sgns"}
    parts = {
        "vectors": [[1, 2], [3, 4]],
        "context": [[5, 6], [7, 8]],
        "bias": [9, 10],
        "context_bias": [11, 12],
    }
    assert {name: getattr(vectors.embedding, name).tolist() for name in parts} == parts


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_result_opens_and_its_draws_are_still_the_same(version, capsys):
    stored = jaxsem.load_result(FIXTURES / f"sweep-v{version}")
    assert stored.format_version == version
    xr.testing.assert_allclose(stored, jaxsem.sweep(**STUDY), atol=1e-5)
    assert np.array_equal(jaxsem.rebuild_trial(stored, 2).model.strengths, stored["strengths"][2])
    jaxsem.report(stored)
    assert "3 realizations" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:.*computed again")
@pytest.mark.parametrize("version", [1, 2, 3, 4])
@pytest.mark.parametrize("kind", ["sweep", "summary"])
def test_chunks_resume_without_computing(kind, version, tmp_path, computed, no_plots):
    folder = shutil.copytree(FIXTURES / f"{kind}-v{version}", tmp_path / "out")
    stored = jaxsem.summarize(jaxsem.load_result(folder))
    resumed = jaxsem.summarize(jaxsem.sweep(out=folder, summary_only=kind == "summary", **STUDY))
    xr.testing.assert_allclose(resumed[list(stored)], stored, atol=1e-5)
    # Before version 3, a summary kept nothing from which a median could be had.
    assert computed == ([0, 1, 2] if kind == "summary" and version < 3 else []) and "breakdown" in resumed


def test_a_trial_of_ones_own_extends_version_4_and_another_is_refused(tmp_path, computed, no_plots):
    folder = shutil.copytree(FIXTURES / "own-trial-v4", tmp_path / "out")
    stored = jaxsem.load_result(folder)
    run = partial(jaxsem.monte_carlo, grid={"scale": [0.3, 2.0]}, realizations=4, out=folder, progress=False)
    with pytest.raises(jaxsem.JaxsemError, match="another function|other numbers"):
        run(lambda key, scale: scaled_draws(key, 2 * scale))
    assert np.array_equal(run(scaled_draws)["draws"][:, :3], stored["draws"])
    assert computed == [3, 3]


def test_a_newer_version_is_refused(tmp_path):
    arrays = dict(np.load(FIXTURES / "counts-v1.npz"))
    header = json.loads(str(arrays.pop("header"))) | {"format_version": 99}
    np.savez(tmp_path / "c.npz", header=json.dumps(header), **arrays)
    with pytest.raises(jaxsem.JaxsemError, match="version 99.*Upgrade"):
        jaxsem.Counts.load(tmp_path / "c.npz")
