"""How many trials a call takes follows the devices and their memory, and changes no result."""

import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from jax.custom_batching import custom_vmap
from jax.sharding import Mesh
from jax.stages import Compiled, Lowered
from numpy.testing import assert_allclose

import jaxsem
from tests.trivial import draw, draws, monte_carlo, trial

sweep = partial(jaxsem.sweep, attributes=3, target="pmi", noise=0.5, noise_seeds=2, keep=0.9, progress=False)


@custom_vmap
def vmap_size(value):
    """Return how many trials are vmapped with the one that `value` belongs to."""
    return jnp.ones_like(value)


@vmap_size.def_vmap
def _(size, is_batched, values):
    return jnp.full_like(values, size), True


def costly(key, turns, gate=0.0):
    """Its trace shows a loop of so many turns, which runs only if the gate is open."""

    def loop(values):
        return jax.lax.fori_loop(0, turns, lambda _, values: jnp.sin(values), values)

    values = jax.lax.cond(gate > 0, loop, lambda values: values, jnp.full(1000, draw(key)))
    return {"y": values[0], "vmap_size": vmap_size(values[0])}


def rows_of(outputs):
    return jax.tree.leaves(outputs)[0].shape[0]


@pytest.fixture
def call_sizes(monkeypatch):
    """How many trials each call has room for."""
    sizes = []
    call = Compiled.__call__

    def recording(*arguments):
        outputs = call(*arguments)
        sizes.append(rows_of(outputs))
        return outputs

    monkeypatch.setattr(Compiled, "__call__", recording)
    return sizes


@pytest.fixture
def as_accelerators(monkeypatch):
    """Gives a function that makes the devices pass for accelerators with so many bytes of memory."""

    class Card:
        platform = "gpu"
        device_kind = "card"

        def __init__(self, device, memory):
            self.device = device
            self.memory = memory

        def memory_stats(self):
            return {"bytes_limit": self.memory}

    new_mesh = Mesh.__new__

    def mesh_of_real_devices(cls, devices, *arguments, **options):
        if isinstance(np.ravel(devices)[0], Card):
            devices = np.array([card.device for card in devices])
        return new_mesh(cls, devices, *arguments, **options)

    def disguise(memory):
        cards = [Card(device, memory) for device in jax.local_devices()]
        monkeypatch.setattr(jax, "local_devices", lambda: cards)
        monkeypatch.setattr(Mesh, "__new__", staticmethod(mesh_of_real_devices))

    return disguise


def test_a_call_that_runs_out_of_memory_is_retried_smaller(monkeypatch):
    call = Compiled.__call__

    def cramped(*arguments):
        outputs = call(*arguments)
        if rows_of(outputs) > room:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return outputs

    monkeypatch.setattr(Compiled, "__call__", cramped)
    room = 2
    assert_allclose(monte_carlo(trial, realizations=8, chunk_size=4)["y"], draws(8), 1e-6)
    room = 0
    with pytest.raises(jaxsem.JaxsemError, match="single trial ran out of memory"):
        monte_carlo(trial, realizations=8, chunk_size=1)


def test_running_out_of_memory_while_compiling_is_retried_smaller(monkeypatch, call_sizes):
    compile_program = Lowered.compile

    def cramped(lowered, *arguments, **options):
        if rows_of(lowered.out_info) > 2:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: XLA:TPU compile permanent error.")
        return compile_program(lowered, *arguments, **options)

    monkeypatch.setattr(Lowered, "compile", cramped)
    assert_allclose(monte_carlo(trial, realizations=8, chunk_size=3)["y"], draws(8), 1e-6)
    assert call_sizes == [2] * 4


def test_an_accelerators_batch_follows_its_memory(as_accelerators, call_sizes):
    def run(turns, **options):
        return monte_carlo(costly, {"turns": turns, "gate": 0.0}, **options)

    def vmapped(turns, **options):
        result = run(turns, realizations=280, **options)
        assert_allclose(result["y"].squeeze(), draws(280), 1e-6)
        (size,) = np.unique(result["vmap_size"])
        return size

    one_trial = run(1, realizations=1, dry_run=True)["memory_bytes"].item()
    as_accelerators(100 * one_trial)
    assert 35 < vmapped(1) <= 70
    assert vmapped(1, memory=5 * one_trial / 1e9) == 5
    # However long a trial takes.
    assert vmapped(10**9) == 70
    assert call_sizes[-1] == 70 * jax.device_count()


def test_cpu_devices_vmap_only_over_small_trials():
    result = monte_carlo(costly, {"turns": [1, 10**5], "gate": 0.0}, realizations=2048 * jax.device_count())
    assert np.unique(result["vmap_size"].sel(turns=1)) == [16]
    assert np.unique(result["vmap_size"].sel(turns=10**5)) == [1]


@pytest.mark.slow
def test_cpu_devices_vmap_over_a_small_sweep_unless_that_hands_lapack_a_batch():
    def size(trial):
        return {"vmap_size": vmap_size(trial.target[0, 0])}

    def with_norm(trial):
        return size(trial) | {"norm": jnp.linalg.svdvals(trial.target)[0]}

    vmapped = sweep(realizations=1024 * jax.device_count(), noise=[0, 0.5], measure=size)
    in_turn = sweep(realizations=1024 * jax.device_count(), noise=[0, 0.5], measure=with_norm)
    assert (vmapped["vmap_size"] == 16).all()
    assert (in_turn["vmap_size"] == 1).all()
    xr.testing.assert_allclose(
        vmapped.drop_vars("vmap_size"), in_turn.drop_vars(["vmap_size", "norm"]), atol=1e-5
    )


@pytest.mark.slow
def test_a_sweep_that_is_vmapped_as_on_an_accelerator_gives_the_same_result(as_accelerators):
    expected = sweep(realizations=5)
    as_accelerators(10**9)
    xr.testing.assert_allclose(sweep(realizations=5, chunk_size=3), expected, atol=1e-5)


def test_a_summary_brings_the_host_as_much_from_a_large_call_as_from_a_small_one(monkeypatch, call_sizes):
    fetched = []
    asarray = np.asarray

    def recording(values, *arguments, **options):
        if isinstance(values, jax.Array) and call_sizes:
            fetched.append(values.nbytes)
        return asarray(values, *arguments, **options)

    def run(chunk_size):
        fetched.clear()
        call_sizes.clear()
        result = monte_carlo(trial, realizations=40, summary_only=True, chunk_size=chunk_size)
        return result, len(call_sizes), sum(fetched)

    monkeypatch.setattr(np, "asarray", recording)
    small, small_calls, small_bytes = run(1)
    large, large_calls, large_bytes = run(25)
    assert (small_calls, large_calls) == (20, 1)
    assert small_bytes == 20 * large_bytes > 0
    xr.testing.assert_allclose(small, large, atol=1e-5)


def test_a_dry_run_estimates_and_writes_nothing(tmp_path, monkeypatch, call_sizes):
    def row(key, scale):
        return {"y": jnp.full(8, scale * draw(key))}

    # By this clock, a call takes a quarter of a second.
    monkeypatch.setattr(time, "perf_counter", lambda: 0.25 * len(call_sizes))
    grid = {"scale": [1.0, 2.0, 3.0, 4.0]}
    dry_run = partial(monte_carlo, row, grid, chunk_size=1, dry_run=True, out=tmp_path / "new")
    few = dry_run(realizations=10**3)
    many = dry_run(realizations=10**6)
    assert many["trials"] == 4 * 10**6
    for estimate in (few, many):
        calls = estimate["trials"] / jax.device_count()
        assert_allclose(estimate["seconds"] - estimate["compile_seconds"], 0.25 * calls)
    assert many["disk_bytes"] == 1000 * few["disk_bytes"] > 4 * 10**6 * 8 * 4
    assert not list(tmp_path.iterdir())


def test_other_realizations_noise_seed_or_bounds_of_the_prior_compile_nothing(monkeypatch):
    run = partial(jaxsem.sweep, attributes=3, target="pmi", progress=False)
    first = run(realizations=1, noise=0.5, strengths="uniform:0.2,0.7")
    compiled = []
    monkeypatch.setattr(Lowered, "compile", lambda *arguments: compiled.append(arguments))
    longer = run(realizations=301, noise=0.5, strengths="uniform:0.2,0.7")
    other = run(realizations=7, noise=[0.3, 0.9], strengths="uniform:0.4,0.5", seed=5, noise_seeds=2)
    assert not compiled
    xr.testing.assert_equal(longer.isel(realization=[0]), first)
    assert len(np.unique(longer["strengths"][:, 0])) == 301
    assert 0.4 <= other["strengths"].min() < other["strengths"].max() < 0.5


def test_a_call_of_large_outputs_holds_few_trials(call_sizes):
    result = monte_carlo(lambda key: {"y": jnp.full(2**19, draw(key))}, realizations=9, summary_only=True)
    assert_allclose(result["y_mean"][[0, -1]], draws(9).mean(), 1e-5)
    assert max(call_sizes) <= 2 * jax.device_count()
