import errno
from functools import partial

import filelock
import jax
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxsem
from jaxsem.engine import collect, devices
from jaxsem.engine.runner import Runner

sweep = partial(
    jaxsem.sweep, attributes=3, target="pmi", noise=0.5, noise_seeds=2, chunk_size=1, progress=False
)


@pytest.fixture(autouse=True)
def computed(monkeypatch, no_plots):
    """The numbers of the trials that get computed. Each call is saved at once."""
    numbers, compute = [], Runner._compute

    def recording(self, task, start, stop):
        numbers.extend(range(start, stop))
        return compute(self, task, start, stop)

    monkeypatch.setattr(Runner, "_compute", recording)
    monkeypatch.setattr(collect, "SAVE_SECONDS", 0)
    return numbers


@pytest.mark.parametrize("summary_only", [False, True])
def test_more_realizations_extend_a_study(summary_only, computed, tmp_path):
    run = partial(sweep, summary_only=summary_only)
    run(realizations=3, out=tmp_path)
    extended = run(realizations=5, out=tmp_path)
    assert computed == list(range(10))
    xr.testing.assert_identical(extended, jaxsem.load_result(tmp_path))
    xr.testing.assert_equal(extended, run(realizations=5))
    with pytest.raises(jaxsem.JaxsemError, match="5 realizations, and fewer would lose some"):
        run(realizations=2, out=tmp_path)


@pytest.mark.parametrize("realizations", [1, 4])
def test_summaries_are_means_and_standard_errors_over_independent_units(realizations):
    full, running = (sweep(realizations=realizations, summary_only=flag) for flag in (False, True))
    trials = full["eigenvalues"].values[0, 0].astype(float)
    units = trials.mean(1) if realizations > 1 else trials[0]
    for summary in (jaxsem.summarize(full).squeeze(), running.squeeze()):
        assert_allclose(summary["eigenvalues_mean"], units.mean(0), atol=1e-6)
        assert_allclose(summary["eigenvalues_se"], units.std(0, ddof=1) / len(units) ** 0.5, atol=1e-6)
        assert (summary["eigenvalues_count"] == len(units)).all()
    assert "realization" not in running.dims


@pytest.mark.parametrize("damage", ["cut", "flipped", "swapped"])
def test_a_damaged_chunk_is_computed_again(damage, computed, tmp_path):
    whole = sweep(realizations=3, out=tmp_path)
    first, second, _ = sorted(tmp_path.glob("chunks/*.npz"))
    data = second.read_bytes()
    second.write_bytes(
        {"cut": data[:99], "flipped": data[:200] + b"\xff" + data[201:], "swapped": first.read_bytes()}[
            damage
        ]
    )
    computed.clear()
    with pytest.warns(UserWarning, match="damaged"):
        xr.testing.assert_equal(sweep(realizations=3, out=tmp_path), whole)
    assert computed == [2, 3]


@pytest.mark.parametrize(
    "fault, raised",
    [(OSError(errno.ENOSPC, "No space left"), jaxsem.JaxsemError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_full_disk_or_ctrl_c_loses_no_finished_chunk(fault, raised, computed, tmp_path):
    savez = np.savez

    def failing(file, **arrays):
        if len(computed) > 2:
            file.write(b"half")
            raise fault
        savez(file, **arrays)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(raised):
        patch.setattr(np, "savez", failing)
        sweep(realizations=3, out=tmp_path)
    computed.clear()
    resumed = sweep(realizations=3, out=tmp_path)
    assert computed == [2, 3, 4, 5] and not list(tmp_path.rglob(".partial*"))
    xr.testing.assert_equal(resumed, sweep(realizations=3))


def test_another_study_or_a_second_run_is_refused(tmp_path):
    first = sweep(realizations=2, out=tmp_path)
    with pytest.raises(jaxsem.JaxsemError, match="seed was 0 and is now 1"):
        sweep(realizations=2, seed=1, out=tmp_path)
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(jaxsem.JaxsemError, match="Another run"):
        sweep(realizations=2, out=tmp_path, force=True)
    xr.testing.assert_equal(jaxsem.load_result(tmp_path), first)
    xr.testing.assert_equal(
        sweep(realizations=2, seed=1, out=tmp_path, force=True), sweep(realizations=2, seed=1)
    )


def test_a_chunk_that_runs_out_of_memory_is_retried_smaller(monkeypatch):
    expected, call, limit = sweep(realizations=4), devices.Executor._call, [2]

    def cramped(self, *arguments):
        if self.shape.trials > limit[0]:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return call(self, *arguments)

    monkeypatch.setattr(devices.Executor, "_call", cramped)
    xr.testing.assert_allclose(sweep(realizations=4, chunk_size=4), expected, atol=1e-5)
    limit[0] = 0
    with pytest.raises(jaxsem.JaxsemError, match="single trial ran out of memory"):
        sweep(realizations=4)


def test_an_accelerators_batch_follows_its_memory(monkeypatch):
    class Card:
        platform = "gpu"

        def memory_stats(self):
            return {"bytes_limit": 10**9}

    monkeypatch.setattr(jax, "local_devices", lambda: [Card()] * 4)
    program = devices.CompiledTrial(dict, bytes_per_trial=10**7, work=1e6, x64=False)
    layout = devices.choose_shape(program, 10**6, 1, None, None)
    assert layout.devices == 4 and 35 < layout.lanes <= 70
    assert devices.choose_shape(program, 10**6, 1, 5e7, None).lanes == 5


def test_cpu_devices_take_trials_in_turn_since_batched_lapack_can_deadlock():
    layout = devices.choose_shape(devices.CompiledTrial(dict, 1, 1, False), 1000, 1, None, None)
    assert (layout.devices, layout.lanes) == (2, 1)


def test_vmapped_trials_as_on_an_accelerator_give_the_same_result(monkeypatch):
    expected = sweep(realizations=5, keep=0.9)
    monkeypatch.setattr("jaxsem.engine.runner.choose_shape", lambda *_: devices.CallShape(1, 3, 2))
    xr.testing.assert_allclose(sweep(realizations=5, keep=0.9), expected, atol=1e-5)


def test_a_dry_run_estimates_and_writes_nothing(tmp_path):
    few, many = (sweep(realizations=count, dry_run=True, out=tmp_path / "new") for count in (10**3, 10**6))
    assert many["trials"] == 2 * 10**6 and many["seconds"] > 50 * (few["seconds"] - few["compile_seconds"])
    assert many["disk_bytes"] == 1000 * few["disk_bytes"] > 2 * 10**6 * 8 * 4
    assert not list(tmp_path.iterdir())
