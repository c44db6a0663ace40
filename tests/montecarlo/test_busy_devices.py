"""The devices work while results are saved, and no trial that a call has paid for is computed again."""

import threading
from collections import Counter

import jax
import numpy as np
import pytest
import xarray as xr

import jaxsem


def logging_trial(log):
    """At seed 0, the second word of a key is the number of its realization."""

    def trial(key, scale=1.0):
        jax.debug.callback(lambda number, at: log(int(number), float(at)), jax.random.key_data(key)[1], scale)
        return {"y": scale * jax.random.normal(key)}

    return trial


def test_the_next_call_runs_while_the_last_is_saved(monkeypatch, tmp_path, saves_each_call, no_plots):
    has_run = [threading.Event() for _ in range(8)]
    overlapped = []
    savez = np.savez

    def waiting_for_the_next_call(file, **arrays):
        stop = (len(overlapped) + 1) * jax.device_count()
        overlapped.append(stop == len(has_run) or has_run[stop].wait(20))
        savez(file, **arrays)

    monkeypatch.setattr(np, "savez", waiting_for_the_next_call)
    trial = logging_trial(lambda number, _: has_run[number].set())
    jaxsem.monte_carlo(trial, realizations=len(has_run), chunk_size=1, out=tmp_path, progress=False)
    assert overlapped == [True] * (len(has_run) // jax.device_count())


@pytest.mark.parametrize("summary_only", [False, True])
def test_the_looks_at_an_error_share_the_trials_of_one_large_call(summary_only):
    runs = Counter()
    lock = threading.Lock()

    def log(number, scale):
        with lock:
            runs[number, scale] += 1

    options = {"until_error": 0.05, "summary_only": summary_only, "progress": False}
    grid = {"scale": [1.0, 1.25]}
    large = jaxsem.monte_carlo(logging_trial(log), grid, chunk_size=150, **options)
    call = 150 * jax.device_count()
    paid = [-(-stop // call) * call for stop in large["stopped_at"].values]
    assert len(runs) == sum(paid) and set(runs.values()) == {1}

    draws = np.asarray(jax.vmap(lambda number: jax.random.normal(jax.random.key(number)))(np.arange(1024)))
    looks = [128, 160, 192, 224, 256, 320, 384, 448, 512, 640, 768]
    summary = jaxsem.summarize(large)
    for scale in grid["scale"]:
        stop = next(look for look in looks if scale * draws[:look].std(ddof=1) <= 0.05 * look**0.5)
        expected = {
            "y_mean": scale * draws[:stop].mean(),
            "y_se": scale * draws[:stop].std(ddof=1) / stop**0.5,
        }
        point = summary.sel(scale=scale)
        assert point["stopped_at"] == point["y_count"] == stop
        xr.testing.assert_allclose(point[list(expected)].reset_coords(drop=True), xr.Dataset(expected), 1e-4)


@pytest.mark.parametrize("progress", [True, False])
def test_a_study_says_first_how_many_programs_it_compiles(progress, capsys, no_kept_programs):
    jaxsem.sweep(attributes=[2, 3], target="pmi", noise=1, realizations=1, progress=progress)
    assert capsys.readouterr().err.splitlines()[:1] == ["Compiling 1 of 2"] * progress
