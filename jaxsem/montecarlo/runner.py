"""Running a study's grid points over devices and processes, from where an earlier run left off."""

import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from types import FrameType
from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
import xarray as xr
from jaxtyping import PyTree

from ..core.arrays import ceil_div
from ..core.options import Record
from ..errors import JaxsemError, warn
from ..io.results import FORMAT_VERSION
from ..system import hosts
from ..system.hosts import Arrays
from ..system.machine import one_ahead, require_memory, usable_cores
from ..system.progress import Advance, progress_bar
from ..system.progress import seconds as timed
from .collectors import Collector, SummaryCollector
from .executor import NO_TRIAL, Executor, Rows, concatenated, fetched
from .moments import BY_REPLICATE, REPLICATES
from .programs import Point, PointTrial, Program, choose_shape, one_of_each, structure_of
from .stopping import StoppingRule
from .store import ChunkStore, point_name
from .table import DERIVED, PARAMETER, Shape, Table

LONG_CALL = 5.0  # seconds


KEPT_PROGRAMS = 32
# With a goal: the trials that a point is expected to take, and those of one call on a CPU device.
USUAL_TRIALS, CPU_STEP = 2048, 16
_programs: dict[Hashable, Program] = {}


def _program_of(trial: PointTrial) -> Program:
    program = _programs.pop(key := structure_of(trial), None) or Program(trial)
    if program.traits.is_reusable:
        _programs[key] = program
    if len(_programs) > KEPT_PROGRAMS:
        del _programs[next(iter(_programs))]
    return program


class Task(NamedTuple):
    """A point, split into its program and the values that are traced."""

    at: Record
    program: Program
    traced: PyTree
    revision: int


class Stretch(NamedTuple):
    """Consecutive trials of a point, and the collector that takes them."""

    point: Task
    collector: Collector
    trials: range


class Turn(NamedTuple):
    """The part of a stretch that all processes compute between two exchanges.

    Attributes:
        own: those of the `trials` that are this process's.
        reach: where its share would end, if the stretch went on as far as it may.
    """

    stretch: Stretch
    trials: range
    own: range
    reach: int


class Runner:
    """Checks on creation that the trials and the result fit, before any heavy work.

    Args:
        memory: a budget in GB for the trials in flight, on each accelerator or on the host.
        chunk_size: trials for one call on one device.
        goal: if given, each point runs until it is reached, and the table grows with the longest.
    """

    def __init__(
        self,
        points: list[Point],
        table: Table,
        seed: int,
        memory: float | None,
        chunk_size: int | None,
        goal: StoppingRule | None,
    ) -> None:
        programs = {structure_of(trial): _program_of(trial) for trial in one_of_each(points)}
        self.table, self.points = table, list[Task]()
        for point in points:
            traced = np.int32(seed), eqx.filter(point.trial, eqx.is_array)
            self.points.append(Task(point.at, programs[structure_of(point.trial)], traced, point.revision))
        budget, share = memory and 1e9 * memory, ceil_div(table.trials, hosts.group_size())
        self.goal, self.error_ratios = goal, [0.0] * len(points)
        if goal:
            table.realizations, share = goal.next_check(0), min(share, USUAL_TRIALS)
            # A point's last call is paid in full, however few of its trials are kept.
            chunk_size = chunk_size or (CPU_STEP if jax.default_backend() == "cpu" else None)
        sharers = Counter(point.program for point in self.points)
        self.executors: dict[Program, Executor] = {}
        for _, program, traced, _ in self.points:
            if program not in self.executors:
                call = choose_shape(program.traits, share, sharers[program], budget, chunk_size)
                self.executors[program] = Executor(program, call, traced, table.has_replicates)
        self.shapes: dict[str, Shape] = {}
        for executor in self._compilable(self.points):
            for name, shape in executor.output_shapes(table.summary_only).items():
                if name not in executor.program.traits.checks:
                    self.shapes[name] = tuple(map(max, shape, self.shapes.get(name, shape)))
        if table.has_replicates and table.summary_only and table.shard:
            own = [name for name in self.shapes if not name.startswith((DERIVED, PARAMETER))]
            self.shapes |= {DERIVED + name + BY_REPLICATE: (REPLICATES, *self.shapes[name]) for name in own}
        self._require_room(table.realizations)

    @property
    def _group(self) -> int | None:
        """The trials that the devices summarize as one unit, or None if all are kept."""
        return self.table.unit if self.table.summary_only else None

    def _require_room(self, realizations: int) -> None:
        remedy = "Use fewer --realizations or --dims, or --summary-only where the study has it."
        needed = replace(self.table, realizations=realizations).bytes_for(self.shapes)
        # Its file is put together in memory too.
        require_memory(2.25 * needed, "The result", remedy)

    def _grow(self, stops: list[int]) -> None:
        if max(stops) > self.table.realizations:
            hosts.on_leader(partial(self._require_room, max(stops)))
            self.table.grow(max(stops))

    def _compilable(self, points: list[Task]) -> list[Executor]:
        programs = dict.fromkeys(point.program for point in points)
        return [self.executors[program] for program in programs if not program.traits.on_host]

    def _compile(self, points: list[Task]) -> None:
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(Executor.compile, self._compilable(points)))

    def _compute(self, point: Task, trials: range, reach: int, group: int | None) -> list[Rows]:
        return self.executors[point.program].run(point.traced, trials, self.table.noise_seeds, group, reach)

    def _one_trial(self, point: Task, number: int) -> Arrays:
        trials = range(number, number + 1)
        return self._checked(point, number, None, partial(self._compute, point, trials, trials.stop, None))

    def _checked(self, point: Task, start: int, group: int | None, rows: Callable[[], list[Rows]]) -> Arrays:
        """Fetch the rows of the trials from `start` on, and raise an error if one fails a check."""
        seeds = self.table.noise_seeds
        arrays = fetched(rows())
        for name in [name for name in point.program.traits.checks if name in arrays]:
            found = arrays.pop(name)
            for failed in found[found != NO_TRIAL] if group else start + np.flatnonzero(~found):
                where = ", ".join(f"{axis} {point.at[axis]}" for axis in self.table.axes)
                trial = f"realization {failed // seeds}, noise seed {failed % seeds}"
                raise JaxsemError(f"At {where}, {trial}: {point.program.traits.checks[name]}")
        return arrays

    def _stored_trial(
        self, point: Task, store: ChunkStore | None, result: xr.Dataset | None, revision: int
    ) -> tuple[int, Arrays]:
        """The number and the arrays of one trial. What its revision has outdated is NaN."""
        name = point_name(point.at, revision)
        chunks = store.load(name, store.spans(name)) if store else iter(())
        start, _, chunk = next(chunks, (self.table.start, 0, {}))
        stored, is_current = _first(chunk), revision == point.revision
        if result is not None and not self.table.summary_only:
            stored = self.table.first_trial(result, point.at)
            is_current = not point.revision or result.attrs["format_version"] == FORMAT_VERSION
        outdated = () if is_current else point.program.traits.revised
        return start, stored | {name: np.nan * stored[name] for name in outdated if name in stored}

    def reproduces(
        self, store: ChunkStore | None, result: xr.Dataset | None, only_resumed: bool
    ) -> bool | None:
        """Whether a stored trial of each program comes out the same again. None if no trial is stored.

        With `only_resumed`, trials that will be computed again anyway are passed over.
        """
        checked: set[Program] = set()
        revisions = store.revisions() if store else {}
        for point in self.points:
            revision = max(revisions.get(point_name(point.at), [0]))
            if point.program in checked or (only_resumed and revision != point.revision):
                continue
            start, stored = self._stored_trial(point, store, result, revision)
            if stored:
                fresh = _first(self._one_trial(point, start))
                if point.program.traits.disagreement(stored, fresh):
                    return False
                checked.add(point.program)
        return True if checked else None

    def _keep_proofs(self, store: ChunkStore) -> None:
        """A summary holds no trial for `reproduces`, so one of each program is stored beside it."""
        for point in {point.program: point for point in self.points}.values():
            if not store.spans(name := point_name(point.at, point.revision)):
                store.save(name, 0, 1, self._one_trial(point, 0))

    def _warn_of_outdated(self, store: ChunkStore) -> None:
        stored = store.revisions()
        if count := sum(p.revision not in stored.get(point_name(p.at), [p.revision]) for p in self.points):
            warn(
                f"At {count:,} of its {len(self.points):,} points, {store.folder.parent} holds trials from "
                "before a correction in jaxsem. They are computed again, so their numbers may change."
            )

    def _collector(self, point: Task, store: ChunkStore | None) -> Collector:
        name = point_name(point.at, point.revision)
        if self.table.summary_only:
            derive = point.program.traits.derive
            return SummaryCollector(self.table, point.at, name, store, self.shapes, derive)
        return Collector(self.table, point.at, name, store, self.shapes)

    def run(self, store: ChunkStore | None, progress: bool, keeps_proofs: bool = False) -> None:
        """Fill the table. In a group, only the first process has a `store` and gets the trials."""
        is_leader = hosts.rank() == 0
        collectors = [self._collector(point, store) for point in self.points]

        table, goal, seeds = self.table, self.goal, self.table.noise_seeds

        def begin() -> list[int]:
            """The realizations up to which each point runs first."""
            if store:
                store.begin()
                self._warn_of_outdated(store)
                if keeps_proofs:
                    self._keep_proofs(store)
            if goal is None:
                return [table.held.stop] * len(collectors)
            return [goal.next_check(ceil_div(collector.stored_stop(), seeds)) for collector in collectors]

        def resume() -> list[list[tuple[int, int]]]:
            for name, shape in self.shapes.items():
                table.reserve(name, shape)
            return [
                [(start, min(end, stop * seeds)) for start, end in collector.resume() if start < stop * seeds]
                for collector, stop in zip(collectors, stops, strict=True)
            ]

        self._grow(stops := hosts.on_leader(begin))
        missing = hosts.on_leader(resume)
        total = sum(stop * seeds - table.start for stop in stops)
        done = total - sum(stop - start for spans in missing for start, stop in spans)
        label = f"Trials ({done:,} already done)" if done else "Trials"
        try:
            with progress_bar(label, total - done, progress and is_leader) as advance:
                self._compile([point for point, spans in zip(self.points, missing, strict=True) if spans])
                stretches = [
                    [Stretch(point, collector, range(*span)) for span in spans]
                    for point, collector, spans in zip(self.points, collectors, missing, strict=True)
                ]
                if goal is None:
                    self._run_stretches([stretch for own in stretches for stretch in own], advance)
                else:
                    self._run_to_goal(goal, stretches, collectors, stops, done, advance)
        except BaseException as error:
            with _uninterrupted():
                for collector in collectors:
                    collector.save()
            if store and isinstance(error, KeyboardInterrupt):
                saved = f"{done + sum(each.saved for each in collectors):,}" + f" of {total:,}" * (not goal)
                error.add_note(
                    f"{saved} trials are saved in {store.folder.parent}. Run the same command again to go on."
                )
            raise
        table.stops = stops if goal else ()
        for collector in collectors:
            collector.finish()

    def _run_to_goal(
        self,
        goal: StoppingRule,
        stretches: list[list[Stretch]],
        collectors: list[Collector],
        stops: list[int],
        done: int,
        advance: Advance,
    ) -> None:
        """Run each point's first `stretches`, and then move its stop on until its error is small enough.

        The points take turns as wholes, so that only one call's surplus is ever held.
        """
        seeds = self.table.noise_seeds
        later = sum(stops)
        earlier = 0
        for place, (point, collector) in enumerate(zip(self.points, collectors, strict=True)):
            later -= stops[place]
            self._run_stretches(stretches[place], advance)
            while True:
                stop = stops[place]
                self.error_ratios[place] = ratio = hosts.on_leader(partial(goal.error_ratio, collector))
                stops[place] = goal.next_check(stop + 1) if ratio > 1 else stop
                # An error falls as the root of the realizations, or faster.
                expected = np.clip(stop * min(ratio, goal.most) ** 2, stops[place], goal.most)
                total = (earlier + expected + later) * seeds - done
                advance(0, total=total, description=f"Trials, error {goal.describe(ratio)}")
                if stops[place] == stop:
                    break
                self._grow([stops[place]])
                self._run_stretches(
                    [Stretch(point, collector, range(stop * seeds, stops[place] * seeds))], advance
                )
            earlier += stops[place]

    def fell_short(self) -> str:
        """Names the points that stopped before they reached the goal."""
        short = [
            (point.at, ratio)
            for point, ratio in zip(self.points, self.error_ratios, strict=True)
            if ratio > 1
        ]
        places = [
            ", ".join([*(f"{axis} {at[axis]}" for axis in self.table.axes), f"{ratio:.3g} times too large"])
            for at, ratio in short
        ]
        lead = f"After {self.table.realizations:,} realizations, the standard error fell short of its goal"
        return f"{lead}: {'; '.join(places)}. Raise --realizations." if short else ""

    def _turns(self, stretches: Iterable[Stretch]) -> Iterator[Turn]:
        for stretch in stretches:
            executor = self.executors[stretch.point.program]
            # Each process takes as many trials a turn as its own devices can.
            shares = hosts.agree(partial(getattr, executor.shape, "trials"))
            size = sum(shares)
            start = stretch.trials.start
            stop = stretch.trials.stop
            farthest = self.goal.most * self.table.noise_seeds if self.goal else stop
            # With a goal, turns keep their places from look to look, so each process meets its own surplus.
            origin = start // size * size if self.goal else start
            for first in range(origin, stop, size):
                own_first = first + sum(shares[: hosts.rank()])
                reach = min(own_first + shares[hosts.rank()], farthest)
                trials = range(max(first, start), min(first + size, stop))
                yield Turn(stretch, trials, range(max(own_first, start), min(reach, stop)), reach)

    def _run_stretches(self, stretches: list[Stretch], advance: Advance) -> None:
        """Keep the devices at work on the next turn, while the last is copied, exchanged and saved."""

        def compute(turn: Turn) -> list[Rows]:
            return self._compute(turn.stretch.point, turn.own, turn.reach, self._group)

        for program, alike in groupby(stretches, lambda stretch: stretch.point.program):
            turns = self._turns(alike)
            started: Generator[tuple[Turn, Callable[[], list[Rows]]], None, None]
            if program.traits.on_host:  # Ctrl-C must reach it, and so must this thread's settings of JAX.
                started = ((turn, partial(compute, turn)) for turn in turns)
            else:
                started = one_ahead(compute, turns)
            with self.executors[program].sharing_cores(), closing(started):
                for turn, rows in started:
                    self._collect(turn, rows)
                    advance(len(turn.trials))

    def _collect(self, turn: Turn, rows: Callable[[], list[Rows]]) -> None:
        point, collector, trials = turn.stretch
        arrays = concatenated(hosts.gather(partial(self._checked, point, turn.own.start, self._group, rows)))
        with _uninterrupted():
            hosts.on_leader(partial(collector.add, turn.trials.start, turn.trials.stop, arrays))
        if turn.trials.stop == trials.stop:
            with _uninterrupted():
                hosts.on_leader(collector.save)

    def estimate(self) -> dict[str, float]:
        """Compile, time one call of each program, and scale up."""
        began = time.perf_counter()
        self._compile(self.points)
        seconds = compiling = time.perf_counter() - began
        for program, executor in self.executors.items():
            points = [point for point in self.points if point.program is program]
            with executor.sharing_cores():
                # A first call also warms the device up. Unless it is long, a second tells more.
                first_call = range(executor.shape.trials)
                rows = partial(self._compute, points[-1], first_call, first_call.stop, self._group)
                call = partial(self._checked, points[-1], 0, self._group, rows)
                each = first if (first := timed(call)[0]) > LONG_CALL else timed(call)[0]
            calls = ceil_div(self.table.trials, executor.shape.trials * hosts.group_size())
            seconds += each * calls * len(points)
        result = self.table.bytes_for(self.shapes)
        working = max(p.traits.bytes * e.shape.devices * e.shape.vmap_size for p, e in self.executors.items())
        # Chunks repeat the result. A summary keeps two states, of five arrays where the result has three.
        disk = result * (1 + 10 / 3 if self.table.summary_only else 2)
        trials = self.table.trials * len(self.points)
        return {
            "trials": trials,
            "seconds": seconds,
            "compile_seconds": compiling,
            "memory_bytes": working + result,
            "disk_bytes": disk,
        }


def _first(trials: Arrays) -> Arrays:
    return {name.removeprefix(PARAMETER): values[0] for name, values in trials.items()}


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, so that it cannot leave a batch half counted for the final save."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    held: list[tuple[int, FrameType | None]] = []
    signal.signal(signal.SIGINT, lambda number, frame: held.append((number, frame)))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if held:
        previous(*held[0])
