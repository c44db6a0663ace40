"""Running one trial function on all of this process's devices, within their memory."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jax.stages import Compiled, Lowered
from jaxtyping import Array, ArrayLike, PyTree
from threadpoolctl import threadpool_limits

from ..core.arrays import ceil_div
from ..core.errors import JaxsemError
from ..system.hosts import Arrays
from ..system.machine import host_memory, require_memory, usable_cores
from .identity import first_difference

# Floating-point operations for one call on one device: long enough to hide its overhead, and short enough
# to show progress and to lose little when killed.
CPU_CALL_WORK, ACCELERATOR_CALL_WORK = 4e10, 1e12
MAX_CALL_TRIALS = 1024
MEMORY_SHARE = 0.7
# Below this work for each CPU device, compiling takes longer than running. These options halve the first and
# add up to a fifth to the second. Each XLA version knows only some, so the first that it accepts is used.
SHORT_RUN_WORK = 5e11
QUICK_COMPILING = ({"xla_cpu_use_fusion_emitters": False}, {"xla_backend_optimization_level": 1})

TrialFunction = Callable[[PyTree, ArrayLike, ArrayLike], dict[str, Array]]


def use_all_cores() -> None:
    """Ask for a CPU device a core. It does nothing once JAX has started, or if the user chose a number."""
    has_flag = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] <= 0 and not has_flag:
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", usable_cores())


def describe_devices() -> str:
    devices = jax.devices()
    hosts = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return f"{len(devices)} × {devices[0].device_kind}{hosts}"


def memory_of(device: jax.Device) -> int:
    """A device's own memory. CPU devices share the host's."""
    return (device.memory_stats() or {}).get("bytes_limit") or host_memory()


@dataclass(frozen=True)
class CallShape:
    """One call runs `rounds` in turn on each of `devices`, and a round vmaps over `lanes` trials."""

    devices: int
    lanes: int
    rounds: int
    is_short_run: bool = False

    @property
    def trials(self) -> int:
        return self.devices * self.lanes * self.rounds


@dataclass(eq=False)
class CompiledTrial:
    """A trial's function, what the engine must know of it, and its executables once they are made.

    Attributes:
        function: (traced values, realization, noise seed) → arrays by name. Those in `checks` say whether the
            trial can be trusted, and are not kept.
        work: roughly, the floating-point operations of a trial.
        on_host: the function drives compiled code itself, and is called for one trial at a time.
        checks: the cause to report when each check is False.
        remedy: what to change when a trial does not fit in memory.
        disagreement: given a stored trial and the same one computed again, the name of an array that differs
            by more than round-off, if there is one.
    """

    function: TrialFunction
    bytes_per_trial: int
    work: float
    x64: bool
    on_host: bool = False
    checks: Mapping[str, str] = field(default_factory=dict)
    remedy: str = ""
    disagreement: Callable[[Arrays, Arrays], str | None] = first_difference
    lowered: dict[CallShape, Lowered] = field(default_factory=dict)
    compiled: dict[CallShape, Compiled] = field(default_factory=dict)


def choose_shape(
    program: CompiledTrial, trials: int, points: int, memory: float | None, chunk_size: int | None
) -> CallShape:
    """For `trials` at each of the `points` that share the program."""
    if program.on_host:
        return CallShape(1, 1, 1)
    devices = jax.local_devices()
    is_cpu = devices[0].platform == "cpu"
    available = memory or min(map(memory_of, devices))
    require_memory(program.bytes_per_trial, "One trial", program.remedy, available)
    at_once = max(int((memory or MEMORY_SHARE * available) // program.bytes_per_trial), 1)
    used = min(len(devices), trials, at_once if is_cpu else trials)
    call_work = CPU_CALL_WORK if is_cpu else ACCELERATOR_CALL_WORK
    each = chunk_size or int(np.clip(call_work // program.work, 1, MAX_CALL_TRIALS))
    if not chunk_size:
        # Calls of an even size waste least on padding.
        each = ceil_div(trials, used * ceil_div(trials, used * each))
    # A CPU device takes its trials in turn. They then stay in its cache, and LAPACK gets no batch: jaxlib
    # waits for one on a thread of the pool that is to run it, which deadlocks once every device does so.
    lanes = 1 if is_cpu else at_once
    rounds = ceil_div(each, min(lanes, each))
    is_short_run = is_cpu and program.work * trials * points < SHORT_RUN_WORK * used
    return CallShape(used, ceil_div(each, rounds), rounds, is_short_run)


def vectorised(function: TrialFunction, lanes: int) -> TrialFunction:
    """`function` for arrays of realizations and noise seeds, `lanes` at a time."""

    def many(traced: PyTree, realizations: ArrayLike, noise_seeds: ArrayLike) -> dict[str, Array]:
        batch = lanes if lanes > 1 else None
        return jax.lax.map(
            lambda pair: function(traced, *pair), (realizations, noise_seeds), batch_size=batch
        )

    return many


def _compiled(lowered: Lowered, quickly: bool) -> Compiled:
    for options in QUICK_COMPILING if quickly else ():
        with suppress(jax.errors.JaxRuntimeError):
            return lowered.compile(options)  # type: ignore[arg-type]
    return lowered.compile()


class Executor:
    """Runs a program. A call that runs out of memory is tried again with fewer trials at once."""

    def __init__(self, program: CompiledTrial, shape: CallShape, traced: PyTree) -> None:
        self.program, self.shape, self.example = program, shape, traced

    def lower(self) -> Lowered:
        program, shape = self.program, self.shape
        if shape not in program.lowered:
            mesh = Mesh(np.array(jax.local_devices()[: shape.devices]), ("trial",))
            split = PartitionSpec("trial")
            sharded = jax.shard_map(
                vectorised(program.function, shape.lanes),
                mesh=mesh,
                in_specs=(PartitionSpec(), split, split),
                out_specs=split,
                check_vma=False,
            )
            indices = np.zeros(shape.trials, np.int32)
            with jax.enable_x64(program.x64):
                program.lowered[shape] = jax.jit(sharded).lower(self.example, indices, indices)
        return program.lowered[shape]

    def compile(self) -> Compiled:
        if self.shape not in self.program.compiled:
            with jax.enable_x64(self.program.x64):
                self.program.compiled[self.shape] = _compiled(self.lower(), self.shape.is_short_run)
        return self.program.compiled[self.shape]

    def output_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each array that one trial returns."""
        return {name: info.shape[1:] for name, info in self.lower().out_info.items()}

    def _call(self, traced: PyTree, realizations: np.ndarray, noise_seeds: np.ndarray) -> Arrays:
        with jax.enable_x64(self.program.x64):
            if self.program.on_host:
                record = self.program.function(traced, realizations[0], noise_seeds[0])
                return {name: np.asarray(value)[None] for name, value in record.items()}
            padded = (np.resize(indices, self.shape.trials) for indices in (realizations, noise_seeds))
            results = jax.device_get(self.compile()(traced, *padded))
        return {name: values[: len(realizations)] for name, values in results.items()}

    def sharing_cores(self) -> AbstractContextManager[object]:
        """A context for a run of calls. LAPACK's own threads would fight the other CPU devices for cores."""
        devices = self.shape.devices
        return threadpool_limits(max(usable_cores() // devices, 1), "blas") if devices > 1 else nullcontext()

    def __call__(self, traced: PyTree, realizations: np.ndarray, noise_seeds: np.ndarray) -> Arrays:
        parts, done = [], 0
        while done < len(realizations):
            span = slice(done, done + self.shape.trials)
            try:
                parts.append(self._call(traced, realizations[span], noise_seeds[span]))
                done = span.stop
            except (RuntimeError, ValueError, MemoryError) as error:
                message = str(error).lower()
                if not (
                    isinstance(error, MemoryError)
                    or "resource_exhausted" in message
                    or "out of memory" in message
                ):
                    raise
                self._shrink(error)
        return concatenated(parts)

    def _shrink(self, error: Exception) -> None:
        devices, lanes, rounds = self.shape.devices, self.shape.lanes, self.shape.rounds
        if lanes > 1:
            self.shape = CallShape(devices, lanes // 2, rounds)
        elif rounds > 1:
            self.shape = CallShape(devices, 1, 1)
        elif devices > 1 and jax.default_backend() == "cpu":
            self.shape = CallShape(devices // 2, 1, 1)
        else:
            raise JaxsemError(f"A single trial ran out of memory. {self.program.remedy}") from error


def concatenated(parts: list[Arrays]) -> Arrays:
    parts = [part for part in parts if part]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {}
