import errno
import fcntl
from dataclasses import replace
from functools import partial

import filelock
import h5py
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxsem
from jaxsem.montecarlo import collectors, executor, programs
from jaxsem.montecarlo.moments import Moments, partial_moments
from jaxsem.montecarlo.runner import Runner

sweep = partial(
    jaxsem.sweep, attributes=3, target="pmi", noise=0.5, noise_seeds=2, chunk_size=1, progress=False
)


@pytest.fixture(autouse=True)
def computed(monkeypatch, no_plots):
    """The numbers of the trials that get computed. Each call is saved at once."""
    numbers, compute = [], Runner._compute

    def recording(self, task, trials, *more):
        numbers.extend(trials)
        return compute(self, task, trials, *more)

    monkeypatch.setattr(Runner, "_compute", recording)
    monkeypatch.setattr(collectors, "SAVE_SECONDS", 0)
    return numbers


@pytest.mark.slow
@pytest.mark.parametrize("summary_only", [False, True])
def test_more_realizations_extend_a_study(summary_only, computed, tmp_path):
    run = partial(sweep, summary_only=summary_only)
    run(realizations=3, out=tmp_path)
    extended = run(realizations=5, out=tmp_path)
    assert computed == list(range(10))
    xr.testing.assert_identical(extended, jaxsem.load_result(tmp_path))
    xr.testing.assert_allclose(extended, run(realizations=5), rtol=1e-12, atol=1e-15)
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
        if list(tmp_path.glob("chunks/[!.]*.npz")):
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
    expected, call, limit = sweep(realizations=4), executor.Executor._call, [2]

    def cramped(self, *arguments):
        if self.shape.trials > limit[0]:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return call(self, *arguments)

    monkeypatch.setattr(executor.Executor, "_call", cramped)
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
    program = programs.Traits(bytes=10**7, work=1e6, x64=False)
    layout = programs.choose_shape(program, 10**6, 1, None, None)
    assert layout.devices == 4 and 35 < layout.vmap_size <= 70
    assert programs.choose_shape(program, 10**6, 1, 5e7, None).vmap_size == 5
    # However long a trial takes.
    assert programs.choose_shape(replace(program, work=1e13), 10**6, 1, None, None).vmap_size == 70


@pytest.fixture
def shapes(monkeypatch):
    """The shape of each call."""
    seen, call = [], executor.Executor._call
    monkeypatch.setattr(
        executor.Executor, "_call", lambda self, *rest: (seen.append(self.shape), call(self, *rest))[1]
    )
    return seen


@pytest.mark.slow
def test_cpu_devices_vmap_over_small_trials_unless_that_hands_lapack_a_batch(shapes):
    run = partial(sweep, realizations=64, chunk_size=None, keep=0.9, noise=[0, 0.5])
    vmapped = run()
    assert {shape.vmap_size for shape in shapes} == {16}
    shapes.clear()
    in_turn = run(measure=lambda trial: {"norm": jnp.linalg.svdvals(trial.target)[0]})
    assert {shape.vmap_size for shape in shapes} == {1}
    xr.testing.assert_allclose(vmapped, in_turn.drop_vars("norm"), atol=1e-5)
    assert programs.choose_shape(programs.Traits(1, 1e9, False), 1000, 1, None, None).vmap_size == 1


def test_running_out_of_memory_while_compiling_is_retried_smaller(monkeypatch, shapes):
    expected, compiled = sweep(realizations=4), executor._compiled

    def cramped(lowered, options):
        if lowered.out_info["accuracy"].shape[0] > 2:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: XLA:TPU compile permanent error.")
        return compiled(lowered, options)

    monkeypatch.setattr(executor, "_compiled", cramped)
    xr.testing.assert_allclose(sweep(realizations=4, chunk_size=3), expected, atol=1e-5)
    assert shapes[-1].trials == 2


def skipping_nan(means):
    return {}


skipping_nan.sparse = ["x"]


@given(seed=st.integers(0, 10**6), group=st.sampled_from([1, 3, 20]))
def test_summaries_of_any_spans_merge_into_the_moments_of_the_units(seed, group, x64):
    rng = np.random.default_rng(seed)
    trials = 1e6 + rng.standard_normal((60, 3))
    trials[rng.random(trials.shape) < [0, 0.4, 1]] = np.nan
    moments, start = Moments((3,), group), 0
    while start < 60:
        stop = min(start + rng.integers(1, 13), 60)
        numbers = np.minimum(start + np.arange(12), stop - 1)
        part = jax.jit(partial_moments, static_argnums=(3, 4))(
            {"x": trials[numbers]}, numbers, np.arange(12) < stop - start, group, skipping_nan
        )
        moments.add(start, stop, np.asarray(part["x"]))
        start = stop
    units, found = np.ma.masked_invalid(trials).reshape(-1, group, 3).mean(1), moments.result()
    assert found["count"].tolist() == units.count(0).tolist()
    assert_allclose(found["mean"], units.mean(0).filled(np.nan), rtol=1e-14)
    assert_allclose(found["se"], (units.std(0, ddof=1) / units.count(0) ** 0.5).filled(np.nan), rtol=1e-7)


def test_a_summary_brings_the_host_as_much_from_a_large_chunk_as_from_a_small_one(monkeypatch):
    sizes, add = [], collectors.Collector.add

    def recording(self, start, stop, arrays):
        sizes.append(sum(values.nbytes for values in arrays.values()))
        add(self, start, stop, arrays)

    monkeypatch.setattr(collectors.Collector, "add", recording)
    small, large = (sweep(realizations=20, summary_only=True, chunk_size=size) for size in (1, 25))
    assert len(sizes) == 20 + 1 and len(set(sizes)) == 1
    xr.testing.assert_allclose(small, large, atol=1e-5)


@pytest.mark.slow
def test_a_summary_names_the_first_trial_that_fails():
    def perturb(key, log_ratio, attributes):
        return jnp.where(jax.random.uniform(key) < 0.2, jnp.nan, log_ratio)

    messages = set()
    for summary_only in (False, True):
        with pytest.raises(jaxsem.JaxsemError, match="realization [1-9]") as raised:
            sweep(realizations=20, chunk_size=3, perturb=perturb, summary_only=summary_only)
        messages.add(str(raised.value))
    assert len(messages) == 1


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, 524])
def test_a_file_system_without_locks_gets_a_warning(code, monkeypatch, tmp_path):
    def refusing(*_):
        raise OSError(code, "No locks")

    monkeypatch.setattr(fcntl, "flock", refusing)
    for realizations in (1, 2):
        with pytest.warns(UserWarning, match="has no locks"):
            sweep(realizations=realizations, out=tmp_path)
    assert jaxsem.load_result(tmp_path).sizes["realization"] == 2


def test_results_are_written_and_read_without_a_lock_of_hdf5(monkeypatch, tmp_path):
    drivers, opened = [], h5py.File.__init__

    def recording(self, *arguments, **keywords):
        opened(self, *arguments, **keywords)
        drivers.append(self.driver)

    monkeypatch.setattr(h5py.File, "__init__", recording)
    result = sweep(realizations=2, out=tmp_path)
    with open(tmp_path / "result.nc") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        xr.testing.assert_equal(jaxsem.load_result(tmp_path), result)
    assert len(drivers) >= 2 and set(drivers) == {"fileobj"}


def test_vmapped_trials_as_on_an_accelerator_give_the_same_result(monkeypatch):
    expected = sweep(realizations=5, keep=0.9)
    monkeypatch.setattr("jaxsem.montecarlo.runner.choose_shape", lambda *_: programs.CallShape(1, 3, 2))
    xr.testing.assert_allclose(sweep(realizations=5, keep=0.9), expected, atol=1e-5)


def test_a_dry_run_estimates_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxsem.montecarlo.runner.timed", lambda call: (0.25, call()))
    dry_run = partial(sweep, noise=[0.5, 1], dry_run=True, out=tmp_path / "new")
    few, many = (dry_run(realizations=count) for count in (10**3, 10**6))
    assert many["trials"] == 4 * 10**6
    # By that clock, a call of one trial on each device takes a quarter of a second.
    for estimate in (few, many):
        calls = estimate["trials"] / jax.device_count()
        assert_allclose(estimate["seconds"] - estimate["compile_seconds"], 0.25 * calls)
    assert many["disk_bytes"] == 1000 * few["disk_bytes"] > 4 * 10**6 * 8 * 4
    assert not list(tmp_path.iterdir())
