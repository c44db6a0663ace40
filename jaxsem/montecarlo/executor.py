"""Compiling a trial for all of this process's devices, and calling it."""

import atexit
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jax.stages import Compiled, Lowered
from jaxtyping import Array, ArrayLike, PyTree
from threadpoolctl import threadpool_limits

from ..errors import JaxsemError
from ..system.hosts import Arrays
from ..system.machine import usable_cores
from ..system.runtime import fixed_generator
from .moments import BY_REPLICATE, REPLICATES, Derivation, by_replicate, partial_moments
from .programs import CallShape, Program
from .table import PARAMETER

# Each XLA version knows only some options, so the first set that it accepts is used. These halve the time to
# compile, and make a run up to three times as long.
QUICK_COMPILING = ({"xla_cpu_use_fusion_emitters": False}, {"xla_backend_optimization_level": 1})
# With a device on each core, sharing out an operation only adds waiting.
CORE_EACH = ({"xla_disable_hlo_passes": "cpu-parallel-task-assigner", "xla_cpu_prefer_vector_width": 512},)
# In a summary, the trials that each row covers.
SPAN = "summary:span"
NO_TRIAL = np.iinfo(np.int32).max
AXIS = "trial"
Result = TypeVar("Result")


class Span(NamedTuple):
    """The trials from `start` up to `stop`. A trial's number is realization × `noise_seeds` + noise seed."""

    start: ArrayLike
    stop: ArrayLike
    noise_seeds: ArrayLike


class Batch(NamedTuple):
    """What one call gave, on the devices. It has a row for each of the `trials` of the point `traced`."""

    traced: PyTree
    trials: range
    devices: int
    arrays: dict[str, Array]


class Rows(NamedTuple):
    """Some rows of arrays that are ready, but may still be on the devices."""

    arrays: Mapping[str, Array | np.ndarray]
    wanted: slice = slice(None)


def fetched(parts: list[Rows]) -> Arrays:
    """Copy the rows to the host, and join them."""
    return concatenated(
        [{name: np.asarray(values)[part.wanted] for name, values in part.arrays.items()} for part in parts]
    )


class Executor:
    """Runs a program. If compiling or a call runs out of memory, it tries fewer trials at once."""

    def __init__(self, program: Program, shape: CallShape, traced: PyTree, has_replicates: bool) -> None:
        self.has_replicates = has_replicates
        self.program, self.traits, self.shape, self.example = program, program.traits, shape, traced
        # The last call, if it ran past the trials that were wanted then.
        self.surplus: Batch | None = None

    def lower(self) -> Lowered:
        program, shape = self.program, self.shape
        if shape not in program.lowered:

            def on_device(traced: PyTree, span: Span) -> dict[str, Array]:
                numbers, _ = _own_trials(span, shape.vmap_size * shape.map_steps)
                return jax.lax.map(
                    lambda pair: program(traced, pair[0], pair[1], shape.is_short_run),
                    jnp.divmod(numbers, span.noise_seeds),
                    batch_size=shape.vmap_size if shape.vmap_size > 1 else None,
                )

            with jax.enable_x64(self.traits.x64), fixed_generator():
                sharded = _sharded(on_device, shape.devices, (PartitionSpec(), PartitionSpec()))
                program.lowered[shape] = jax.jit(sharded).lower(self.example, Span(*np.ones(3, np.int32)))
        if shape.vmap_size > 1 and _may_deadlock(program.lowered[shape]):
            self.shape = replace(shape, vmap_size=1, map_steps=shape.vmap_size * shape.map_steps)
            return self.lower()
        return program.lowered[shape]

    def _compile(self) -> Compiled:
        if self.shape not in self.program.compiled:
            lowered = self.lower()
            has_core_each = jax.default_backend() == "cpu" and self.shape.devices >= usable_cores()
            options = QUICK_COMPILING if self.shape.is_tiny_run else CORE_EACH if has_core_each else ()
            with jax.enable_x64(self.traits.x64):
                self.program.compiled[self.shape] = _compiled(lowered, options)
        return self.program.compiled[self.shape]

    def compile(self) -> Compiled:
        return self._within_memory(self._compile)

    def output_shapes(self, with_derived: bool) -> dict[str, tuple[int, ...]]:
        """The shape of each array that one trial returns, and of each that a summary derives from them."""
        shapes = {name: info.shape[1:] for name, info in self.lower().out_info.items()}
        if with_derived and self.traits.derive:
            derived = self.traits.derive({name: np.empty((0, *shape)) for name, shape in shapes.items()})
            shapes |= {name: values.shape[1:] for name, values in derived.items()}
        return shapes

    def sharing_cores(self) -> AbstractContextManager[object]:
        """A context for a run of calls. LAPACK's own threads would fight the other CPU devices for cores."""
        devices = self.shape.devices
        return threadpool_limits(max(usable_cores() // devices, 1), "blas") if devices > 1 else nullcontext()

    def _call(self, traced: PyTree, start: int, stop: int, noise_seeds: int) -> Batch:
        """Run as many of the trials as one call takes."""
        compiled = self._compile()
        stop = min(stop, start + self.shape.trials)
        with jax.enable_x64(self.traits.x64):
            arrays = _finished(compiled(traced, Span(*np.array([start, stop, noise_seeds], np.int32))))
        return Batch(traced, range(start, stop), self.shape.devices, arrays)

    def _next_rows(
        self, traced: PyTree, start: int, stop: int, noise_seeds: int, group: int | None, reach: int
    ) -> tuple[Rows, int]:
        """Return the rows of the first of these trials, and where those stop."""
        if self.traits.on_host:
            with jax.enable_x64(self.traits.x64):
                record = self.program(traced, *np.divmod(np.int32(start), np.int32(noise_seeds)))
            return Rows({name: np.asarray(value)[None] for name, value in record.items()}), start + 1

        batch = self.surplus
        if batch is None or batch.traced is not traced or start not in batch.trials:
            batch = self._call(traced, start, reach, noise_seeds)
        self.surplus = batch if batch.trials.stop > stop else None
        stop = min(stop, batch.trials.stop)
        skipped = start - batch.trials.start
        if group is None:
            return Rows(batch.arrays, slice(skipped, skipped + stop - start)), stop

        static = batch.devices, group, tuple(self.traits.checks), self.traits.derive, self.has_replicates
        span = Span(*np.array([start, stop, noise_seeds], np.int32))
        # A TPU has no fast float64.
        with jax.enable_x64(jax.default_backend() != "tpu"):
            return Rows(_finished(_summarized(*static, batch.arrays, span, np.int32(skipped)))), stop

    def run(
        self, traced: PyTree, trials: range, noise_seeds: int, group: int | None, reach: int
    ) -> list[Rows]:
        """Compute a row of each array for each trial. With `group`, the devices summarize them instead.

        A summary has a row for each device and call. It holds the `SPAN`, the `partial_moments` of each array
        over units of `group` trials, and for each check the first trial that fails it, or `NO_TRIAL`.

        A call costs the same however few of its trials are wanted. So it goes on toward the trial `reach`,
        and the next run of the same point takes what is left over.
        """
        parts = []
        start = trials.start
        while start < trials.stop:
            next_rows = partial(self._next_rows, traced, start, trials.stop, noise_seeds, group, reach)
            rows, start = self._within_memory(next_rows)
            parts.append(rows)
        return parts

    def _within_memory(self, work: Callable[[], Result]) -> Result:
        while True:
            try:
                return work()
            except (RuntimeError, ValueError, MemoryError) as error:
                if not _is_out_of_memory(error):
                    raise
                self._shrink(error)

    def _shrink(self, error: Exception) -> None:
        shape = self.shape
        if shape.vmap_size > 1:
            self.shape = replace(shape, vmap_size=shape.vmap_size // 2)
        elif shape.map_steps > 1:
            self.shape = replace(shape, map_steps=1)
        elif shape.devices > 1 and jax.default_backend() == "cpu":
            self.shape = replace(shape, devices=shape.devices // 2)
        else:
            raise JaxsemError(f"A single trial ran out of memory. {self.traits.remedy}") from error


def _finished(results: Result) -> Result:
    try:
        return jax.block_until_ready(results)
    except KeyboardInterrupt:
        # The call runs on, and would crash if Python shut down under it.
        atexit.register(jax.block_until_ready, results)
        raise


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(
        re.search("resource_exhausted|out of memory", str(error), re.I)
    )


def _may_deadlock(lowered: Lowered) -> bool:
    """Whether a program hands LAPACK a batch.

    jaxlib waits for a batch on a thread of the pool that is to run it. Once every CPU device does so, none is
    left.
    """
    calls = re.findall(r"custom_call @lapack_.*", lowered.as_text())
    return any('num_batch_dims = "0"' not in call for call in calls)


def _compiled(lowered: Lowered, choices: tuple[Mapping[str, object], ...]) -> Compiled:
    for options in choices:
        with suppress(jax.errors.JaxRuntimeError):
            return lowered.compile(options)  # type: ignore[arg-type]
    return lowered.compile()


def _sharded(
    function: Callable[..., Result], devices: int, inputs: tuple[PartitionSpec, ...]
) -> Callable[..., Result]:
    mesh = Mesh(np.array(jax.local_devices()[:devices]), (AXIS,))
    return jax.shard_map(function, mesh=mesh, in_specs=inputs, out_specs=PartitionSpec(AXIS), check_vma=False)


def _own_trials(span: Span, count: int, skipped: ArrayLike = 0) -> tuple[Array, Array]:
    """Return the numbers of this device's trials, and which are wanted.

    The span starts after so many `skipped` rows of the call. Rows outside it repeat its first or last number.
    """
    offsets = jax.lax.axis_index(AXIS) * count + jnp.arange(count, dtype=jnp.int32) - skipped
    length = jnp.subtract(span.stop, span.start)
    return jnp.clip(offsets, 0, length - 1) + span.start, (offsets >= 0) & (offsets < length)


@partial(jax.jit, static_argnums=(0, 1, 2, 3, 4))
def _summarized(
    devices: int,
    group: int,
    checks: tuple[str, ...],
    derive: Derivation | None,
    has_replicates: bool,
    results: dict[str, Array],
    span: Span,
    skipped: ArrayLike,
) -> dict[str, Array]:
    def on_device(results: dict[str, Array], span: Span, skipped: Array) -> dict[str, Array]:
        numbers, is_wanted = _own_trials(span, len(next(iter(results.values()))), skipped)
        kept = {
            name: results[name] for name in results if name not in checks and not name.startswith(PARAMETER)
        }
        found = partial_moments(kept, numbers, is_wanted, group, derive)
        if has_replicates:
            replicate = numbers // span.noise_seeds % REPLICATES
            found |= {name + BY_REPLICATE: by_replicate(kept[name], is_wanted, replicate) for name in kept}
        found |= {
            name: jnp.where(results[name] | ~is_wanted, NO_TRIAL, numbers).min()
            for name in checks
            if name in results
        }
        found[SPAN] = jnp.stack([numbers[0], numbers[0] + is_wanted.sum(dtype=jnp.int32)])
        return {name: values[None] for name, values in found.items()}

    return _sharded(on_device, devices, (PartitionSpec(AXIS), PartitionSpec(), PartitionSpec()))(
        results, span, skipped
    )


def concatenated(parts: list[Arrays]) -> Arrays:
    parts = [part for part in parts if part]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {}
