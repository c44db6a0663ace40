"""Compiles a trial for all of this process's devices, and calls it."""

import atexit
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jax.stages import Compiled, Lowered
from jaxtyping import Array, ArrayLike, PyTree
from threadpoolctl import threadpool_limits

from ..core.arrays import ceil_div
from ..errors import JaxsemError
from ..system.hosts import Arrays
from ..system.machine import usable_cores
from ..system.runtime import fixed_generator
from .moments import REPLICATES, Derivation
from .outputs import require_exact
from .programs import CallShape, Program
from .reduction import SPAN, PackedFields, reduce_trials
from .table import PARAMETER

Options = dict[str, str | int]
# With a device on each core, sharing out an operation only adds waiting.
CORE_EACH: Options = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}
# These save a fifth of the time to compile, at almost no cost to a run.
QUICKER: Options = {"xla_backend_optimization_level": 1, "xla_cpu_parallel_codegen_split_count": 2}
# This halves it again, and makes a run up to three times as long.
QUICKEST: Options = {"xla_cpu_use_fusion_emitters": False}
# In a summary, it stands for the first trial to fail a check that none fails.
NO_TRIAL = np.iinfo(np.int32).max
# On a CPU, the outputs of one call on one device take at most so much, since all its rows are cleared.
OUTPUT_BYTES = 2**22
AXIS = "trial"
Result = TypeVar("Result")


class Span(NamedTuple):
    """Holds the trials from `start` up to `stop`, each numbered realization × `noise_seeds` + noise seed.

    Attributes:
        share: how many of the call's trials go to each device. Its further rows mean nothing.
    """

    start: ArrayLike
    stop: ArrayLike
    noise_seeds: ArrayLike
    share: ArrayLike


class Batch(NamedTuple):
    """Holds what one call gave for the point `traced`, where it was made.

    Each of the `devices` has equally many rows, of which the first `share` hold the `trials` in turn.
    """

    traced: PyTree
    trials: range
    devices: int
    share: int
    arrays: Mapping[str, Array | np.ndarray]

    def rows_of(self, trials: range) -> np.ndarray:
        rows_each = len(next(iter(self.arrays.values()))) // self.devices
        device, row = np.divmod(np.arange(trials.start, trials.stop) - self.trials.start, self.share)
        return device * rows_each + row


class Rows(NamedTuple):
    """Holds some rows of arrays that are ready, but may still be on the devices."""

    arrays: Mapping[str, Array | np.ndarray]
    wanted: np.ndarray | slice = slice(None)


@dataclass(frozen=True)
class Reduction:
    """Holds the static arguments of the program that summarizes a batch. See `reduce_trials`."""

    devices: int
    group: int
    replicates: int
    checks: tuple[str, ...]
    derive: Derivation | None


def concatenated(parts: list[Arrays]) -> Arrays:
    """Join the rows of parts that have the same arrays, or none."""
    parts = [part for part in parts if part]
    if not parts:
        return {}
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def fetched(parts: list[Rows]) -> Arrays:
    """Copy the rows to the host, and join them."""
    return concatenated(
        [{name: np.asarray(values)[part.wanted] for name, values in part.arrays.items()} for part in parts]
    )


class Executor:
    """Runs a program. If compiling or a call runs out of memory, it tries fewer trials at once."""

    def __init__(self, program: Program, shape: CallShape, traced: PyTree, has_replicates: bool) -> None:
        self.program = program
        self.cost = program.cost
        self.shape = shape
        self.example = traced
        self.replicates = REPLICATES if has_replicates else 1
        # The last call, if it ran past the trials that were wanted then.
        self.surplus: Batch | None = None

    @property
    def needs_lowering(self) -> bool:
        return not self.cost.on_host and self.shape not in self.program.lowered

    @property
    def needs_compiling(self) -> bool:
        return not self.cost.on_host and self.shape not in self.program.compiled

    def lower(self) -> Lowered:
        """Return the program for one call on all devices, traced but not yet compiled."""
        program = self.program
        shape = self.shape
        if shape not in program.lowered:

            def on_device(traced: PyTree, span: Span) -> dict[str, Array]:
                return _run_share(partial(program, traced, run_length=shape.run_length), shape, span)

            with jax.enable_x64(self.cost.x64), fixed_generator():
                sharded = _sharded(on_device, shape.devices, (PartitionSpec(), PartitionSpec()))
                program.lowered[shape] = jax.jit(sharded).lower(self.example, _span(0, 1, 1, 1))
        lowered = program.lowered[shape]
        if shape.vmap_size > 1 and _may_deadlock(lowered):
            self.shape = replace(shape, vmap_size=1, map_steps=shape.vmap_size * shape.map_steps)
            return self.lower()
        # Large outputs may have left room for fewer steps.
        rows = next(iter(lowered.out_info.values())).shape[0]
        self.shape = replace(shape, map_steps=rows // (shape.devices * shape.vmap_size))
        return program.lowered.setdefault(self.shape, lowered)

    def _compile(self) -> Compiled:
        compiled = self.program.compiled
        if self.shape in compiled:
            return compiled[self.shape]
        lowered = self.lower()  # It may change the shape.
        if self.shape not in compiled:
            with jax.enable_x64(self.cost.x64):
                compiled[self.shape] = _compiled(lowered, _compiler_options(self.shape))
        return compiled[self.shape]

    def compile(self) -> Compiled:
        """Return the program for one call, compiled for as many trials as fit in memory."""
        return self._within_memory(self._compile)

    def output_shapes(self, with_derived: bool) -> dict[str, tuple[int, ...]]:
        """Return the shape of each array of one trial, and of each that a summary derives from those."""
        shapes = {name: info.shape[1:] for name, info in self.lower().out_info.items()}
        if with_derived and self.cost.derive:
            derived = self.cost.derive({name: np.empty((0, *shape)) for name, shape in shapes.items()})
            shapes |= {name: values.shape[1:] for name, values in derived.items()}
        return shapes

    def sharing_cores(self) -> AbstractContextManager[object]:
        """Return a context in which LAPACK's own threads do not fight the other CPU devices for cores.

        Those threads keep spinning after `eigh` has returned.
        """
        devices = self.shape.devices
        return threadpool_limits(max(usable_cores() // devices, 1), "blas") if devices > 1 else nullcontext()

    def _call(self, traced: PyTree, start: int, stop: int, noise_seeds: int) -> Batch:
        """Run as many of the trials as one call takes."""
        if self.cost.on_host:
            return self._call_on_host(traced, start, noise_seeds)
        compiled = self._compile()
        stop = min(stop, start + self.shape.trials)
        share = ceil_div(stop - start, self.shape.devices)
        with jax.enable_x64(self.cost.x64):
            arrays = _finished(compiled(traced, _span(start, stop, noise_seeds, share)))
        return Batch(traced, range(start, stop), self.shape.devices, share, arrays)

    def _call_on_host(self, traced: PyTree, number: int, noise_seeds: int) -> Batch:
        """Run one trial without tracing it. Its outputs keep their precision, whatever JAX's is."""
        realization, noise_seed = divmod(number, noise_seeds)
        with jax.enable_x64(self.cost.x64):
            outputs = self.program(traced, np.int32(realization), np.int32(noise_seed))
        # These are copies, since the next trial may write into the same arrays.
        arrays = {name: np.array(values)[None] for name, values in outputs.items()}
        return Batch(traced, range(number, number + 1), 1, 1, arrays)

    def _next_rows(
        self, traced: PyTree, start: int, stop: int, noise_seeds: int, group: int | None, reach: int
    ) -> tuple[Rows, int]:
        """Return the rows of the first of these trials, and where those stop."""
        batch = self.surplus
        if batch is None or batch.traced is not traced or start not in batch.trials:
            batch = self._call(traced, start, reach, noise_seeds)
            require_exact(batch.arrays)
        self.surplus = batch if batch.trials.stop > stop else None
        stop = min(stop, batch.trials.stop)
        if group is None:
            return Rows(batch.arrays, batch.rows_of(range(start, stop))), stop
        span = _span(start, stop, noise_seeds, batch.share)
        return self._summarize(batch, span, start - batch.trials.start, group), stop

    def _summarize(self, batch: Batch, span: Span, skipped: int, group: int) -> Rows:
        """Return a row for each device, which summarizes its trials of the `span`."""
        reduction = Reduction(
            batch.devices, group, self.replicates, tuple(self.cost.checks), self.cost.derive
        )
        # A TPU has no fast float64, which one trial from the host can afford.
        with jax.enable_x64(self.cost.on_host or jax.default_backend() != "tpu"):
            trial_numbers, reduced = _finished(_summarized(reduction, batch.arrays, span, np.int32(skipped)))
        arrays: dict[str, Array | np.ndarray] = dict(trial_numbers)
        for fields in reduced:
            arrays |= fields.on_host()
        return Rows(arrays)

    def run(
        self, traced: PyTree, trials: range, noise_seeds: int, group: int | None, reach: int
    ) -> list[Rows]:
        """Compute a row of each array for each trial. With `group`, the devices summarize them instead.

        A summary has a row for each device and call. It holds the `SPAN`, the fields of `reduce_trials` for
        units of `group` trials, and for each check the first trial that fails it, or `NO_TRIAL`.

        A call goes on toward the trial `reach`, so that it fills its devices, and the next run of the same
        point takes what is left over.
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
            raise JaxsemError(f"A single trial ran out of memory. {self.cost.remedy}") from error


def _span(start: int, stop: int, noise_seeds: int, share: int) -> Span:
    return Span(np.int32(start), np.int32(stop), np.int32(noise_seeds), np.int32(share))


def _run_share(
    trial: Callable[[Array, Array], dict[str, Array]], shape: CallShape, span: Span
) -> dict[str, Array]:
    """Run this device's share of the trials. Its length is an argument, so one program serves any number."""
    size = shape.vmap_size

    @jax.jit  # It is traced once, for its shapes and for the loop.
    def run_step(numbers: Array) -> dict[str, Array]:
        # No number is negative, which `jnp.divmod` would spend kernels on.
        realizations = jax.lax.div(numbers, span.noise_seeds)
        noise_seeds = jax.lax.rem(numbers, span.noise_seeds)
        if size > 1:
            return jax.vmap(trial)(realizations, noise_seeds)
        return {name: values[None] for name, values in trial(realizations[0], noise_seeds[0]).items()}

    first = span.start + jax.lax.axis_index(AXIS) * span.share
    offsets = np.arange(size, dtype=np.int32)
    outputs = run_step.eval_shape(first + offsets)
    step_bytes = sum(output.size * output.dtype.itemsize for output in outputs.values())
    steps = shape.map_steps
    if shape.limits_outputs:
        steps = min(steps, max(OUTPUT_BYTES // step_bytes, 1))

    def outputs_of(step: Array | int) -> dict[str, Array]:
        # The last step is filled up with repeats of the last trial.
        return run_step(jnp.minimum(first + step * size + offsets, span.stop - 1))

    if steps == 1:  # A large trial runs a tenth faster outside a loop.
        return outputs_of(0)

    def add_step(step: Array, rows: dict[str, Array]) -> dict[str, Array]:
        write = partial(
            jax.lax.dynamic_update_slice_in_dim, start_index=step * size, axis=0, allow_negative_indices=False
        )
        return jax.tree.map(write, rows, outputs_of(step))

    zeros = {name: jnp.zeros((steps * size, *row.shape[1:]), row.dtype) for name, row in outputs.items()}
    own_count = jnp.minimum(span.share, span.stop - first)
    own_steps = jax.lax.div(own_count + size - 1, np.int32(size))
    return jax.lax.fori_loop(jnp.int32(0), own_steps, add_step, zeros)


def _finished(results: Result) -> Result:
    try:
        return jax.block_until_ready(results)
    except KeyboardInterrupt:
        # The call runs on, and would crash if Python shut down under it.
        atexit.register(jax.block_until_ready, results)
        raise


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, MemoryError):
        return True
    return re.search("resource_exhausted|out of memory", str(error), re.IGNORECASE) is not None


def _may_deadlock(lowered: Lowered) -> bool:
    """Return whether a program hands LAPACK a batch.

    jaxlib waits for a batch on a thread of the pool that is to run it. Once every CPU device does so, none is
    left.
    """
    calls = re.findall(r"custom_call @lapack_.*", lowered.as_text())
    return any('num_batch_dims = "0"' not in call for call in calls)


def _compiler_options(shape: CallShape) -> list[Options]:
    """Return the sets of options to try in turn, since each version of XLA knows only some."""
    has_core_each = jax.default_backend() == "cpu" and shape.devices >= usable_cores()
    usual = CORE_EACH if has_core_each else {}
    if shape.run_length == "long":
        return [usual]
    if shape.run_length == "short":
        return [usual | QUICKER]
    return [usual | QUICKER | QUICKEST, usual | QUICKER]


def _compiled(lowered: Lowered, choices: list[Options]) -> Compiled:
    for options in choices:
        with suppress(jax.errors.JaxRuntimeError):
            return lowered.compile(options)  # type: ignore[arg-type]
    return lowered.compile()


def _sharded(
    function: Callable[..., Result], devices: int, inputs: tuple[PartitionSpec, ...]
) -> Callable[..., Result]:
    mesh = Mesh(np.array(jax.local_devices()[:devices]), (AXIS,))
    return jax.shard_map(function, mesh=mesh, in_specs=inputs, out_specs=PartitionSpec(AXIS), check_vma=False)


def _own_trials(span: Span, rows: int, skipped: ArrayLike) -> tuple[Array, Array]:
    """Return the numbers of the trials in this device's rows, and which are wanted.

    The span starts after so many `skipped` trials of the call. Rows outside it repeat a number within it.
    """
    row = jnp.arange(rows, dtype=jnp.int32)
    offsets = jax.lax.axis_index(AXIS) * span.share + jnp.minimum(row, span.share - 1) - skipped
    length = jnp.subtract(span.stop, span.start)
    is_wanted = (row < span.share) & (offsets >= 0) & (offsets < length)
    return jnp.clip(offsets, 0, length - 1) + span.start, is_wanted


@partial(jax.jit, static_argnums=0)
def _summarized(
    reduction: Reduction, results: Mapping[str, Array], span: Span, skipped: ArrayLike
) -> tuple[dict[str, Array], list[PackedFields]]:
    """Return, with a row for each device, its `SPAN` and first failures, and the summary of its outputs."""

    def on_device(
        results: Mapping[str, Array], span: Span, skipped: Array
    ) -> tuple[dict[str, Array], list[PackedFields]]:
        row_count = len(next(iter(results.values())))
        numbers, is_wanted = _own_trials(span, row_count, skipped)
        trial_numbers = {SPAN: jnp.stack([numbers[0], numbers[0] + is_wanted.sum(dtype=jnp.int32)])}
        outputs = {}
        for name, values in results.items():
            if name in reduction.checks:
                trial_numbers[name] = jnp.where(values | ~is_wanted, NO_TRIAL, numbers).min()
            elif not name.startswith(PARAMETER):
                outputs[name] = values
        reduced = reduce_trials(
            outputs, numbers, is_wanted, reduction.group, reduction.replicates, reduction.derive
        )
        return jax.tree.map(lambda values: values[None], (trial_numbers, reduced))

    inputs = PartitionSpec(AXIS), PartitionSpec(), PartitionSpec()
    return _sharded(on_device, reduction.devices, inputs)(results, span, skipped)
