"""Runs the points of a study over devices and processes, from where an earlier run left off."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import jax
import numpy as np

from ..core.arrays import ceil_div
from ..errors import warn
from ..system import hosts
from ..system.hosts import Arrays
from ..system.interrupts import uninterrupted
from ..system.machine import one_ahead, require_memory
from ..system.progress import Advance, progress_bar, status_line
from .checks import without_checks
from .collectors import Collector, SummaryCollector
from .compiling import Compiler
from .devices import choose_shape
from .executor import Executor, Rows, concatenated, fetched
from .grid import point_id
from .moments import BY_REPLICATE, REPLICATES
from .points import Point
from .programs import PointTrial, Program
from .replay import Replay, replayed_count
from .stopping import StoppingRule
from .store import ChunkStore, TrialBounds
from .table import DERIVED, PARAMETER, ArrayShape, TrialTable

# With a stopping rule: the trials that a point is expected to take, and those of one call on a CPU device.
USUAL_TRIALS = 2048
CPU_STEP = 16
# The file of a result is put together in memory too.
RESULT_COPIES = 2.25


class Stretch(NamedTuple):
    """Holds consecutive trials of a point, and the collector that takes them."""

    point: Point[PointTrial]
    collector: Collector
    trials: range


class Turn(NamedTuple):
    """Holds the part of a stretch that all processes compute between two exchanges.

    Attributes:
        own: those of the `trials` that are this process's.
        reach: where its share would end, if the stretch went on as far as it may.
    """

    stretch: Stretch
    trials: range
    own: range
    reach: int


class Runner:
    """Fills a table with the trials of some points. Call `trace` first, and `close` last.

    Args:
        memory: a budget in GB for the trials in flight, on each accelerator or on the host.
        chunk_size: trials for one call on one device.
        stopping: if given, each point runs until it holds, and the table grows with the longest.
    """

    def __init__(
        self,
        points: Sequence[Point[PointTrial]],
        table: TrialTable,
        memory: float | None,
        chunk_size: int | None,
        stopping: StoppingRule | None,
    ) -> None:
        self.points = points
        self.table = table
        self.stopping = stopping
        self.error_ratios = [0.0] * len(points)
        trials = ceil_div(table.trials, hosts.group_size())
        if stopping:
            table.realizations = stopping.next_check(0)
            trials = min(trials, USUAL_TRIALS)
            # A call runs past the next check of the error, so a point's last one is partly wasted.
            chunk_size = chunk_size or (CPU_STEP if jax.default_backend() == "cpu" else None)

        budget = memory and 1e9 * memory
        sharers = Counter(point.program for point in points)
        self.executors: dict[Program, Executor] = {}
        for point in points:
            program = point.program
            if program not in self.executors:
                shape = choose_shape(program.cost, trials, sharers[program], budget, chunk_size)
                self.executors[program] = Executor(program, shape, point.inputs, table.has_replicates)
        self.compiler = Compiler()
        self._label = "Trials"
        # The largest shape that each array of a trial has at any point.
        self.shapes: dict[str, ArrayShape] = {}

    def close(self) -> None:
        self.compiler.close()

    def trace(self, progress: bool, compiles_all: bool) -> None:
        """Find the shapes of the outputs, and refuse a result that would not fit in memory.

        Args:
            compiles_all: whether every program will run, so that each can compile while the next is traced.
        """
        total = len(self.executors)
        is_slow = any(executor.needs_lowering for executor in self.executors.values())
        with status_line(self.compiler.describe(total), progress and is_slow) as show:
            for executor in self.executors.values():
                show(self.compiler.describe(total))
                self._add_shapes(executor)
                self._require_room(self.table.realizations)
                if compiles_all:
                    self.compiler.start([executor])

    def _add_shapes(self, executor: Executor) -> None:
        table = self.table
        cost = executor.program.cost
        shapes = cost.output_shapes if cost.on_host else executor.output_shapes(table.summary_only)
        largest = self.shapes
        for name, shape in shapes.items():
            if name not in cost.checks:
                largest[name] = tuple(map(max, shape, largest.get(name, shape)))
        if table.has_replicates and table.summary_only and table.shard:
            outputs = [name for name in largest if not name.startswith((DERIVED, PARAMETER))]
            largest |= {DERIVED + name + BY_REPLICATE: (REPLICATES, *largest[name]) for name in outputs}

    def _require_room(self, realizations: int) -> None:
        remedy = "Use fewer --realizations or smaller outputs, or --summary-only where the study has it."
        needed = replace(self.table, realizations=realizations).bytes_for(self.shapes)
        require_memory(RESULT_COPIES * needed, "The result", remedy)

    def _grow(self, realizations: int) -> None:
        if realizations > self.table.realizations:
            hosts.on_leader(partial(self._require_room, realizations))
            self.table.grow(realizations)

    def compile(self) -> None:
        """Compile all programs, side by side."""
        self.compiler.start(self.executors.values())
        for executor in self.executors.values():
            self.compiler.finish(executor)

    def compute(self, point: Point[PointTrial], trials: range, reach: int) -> list[Rows]:
        """Run these trials on this process's devices, which reduce them if the table is a summary."""
        table = self.table
        unit = table.unit if table.summary_only else None
        return self.executors[point.program].run(point.inputs, trials, table.noise_seeds, unit, reach)

    def fetch(self, point: Point[PointTrial], start: int, rows: Callable[[], list[Rows]]) -> Arrays:
        """Copy the rows of the trials from `start` on to the host, unless one of them failed a check."""
        return without_checks(fetched(rows()), point, start, self.table.noise_seeds, self.table.summary_only)

    def run(
        self, store: ChunkStore | None, replay: Replay, progress: bool, least_realizations: Mapping[str, int]
    ) -> None:
        """Fill the table. In a group, only the first process has a `store` and gets the trials.

        Args:
            least_realizations: by `point_id`, how many a point takes whatever the stopping rule says.
        """
        table = self.table
        collectors = [self._collector(point, store) for point in self.points]
        hosts.on_leader(partial(self._prepare, store, replay))
        stops = hosts.on_leader(partial(self._first_stops, collectors, least_realizations))
        self._grow(max(stops))
        missing = hosts.on_leader(partial(self._resume, collectors, stops))
        stretches = [
            [Stretch(point, collector, range(*span)) for span in spans]
            for point, collector, spans in zip(self.points, collectors, missing, strict=True)
        ]
        to_do = [stretch for of_point in stretches for stretch in of_point]
        total = sum(stop * table.noise_seeds - table.start for stop in stops)
        done = total - sum(len(stretch.trials) for stretch in to_do)
        self._label = f"Trials ({done:,} already done)" if done else "Trials"
        try:
            with progress_bar(self._label, total - done, progress) as advance:
                self.compiler.start(self.executors[stretch.point.program] for stretch in to_do)
                if self.stopping is None:
                    self._run_stretches(to_do, advance)
                else:
                    self._run_until_precise(self.stopping, stretches, collectors, stops, done, advance)
        except BaseException as error:
            with uninterrupted():
                for collector in collectors:
                    collector.save()
            if store and isinstance(error, KeyboardInterrupt):
                saved = done + sum(collector.saved for collector in collectors)
                count = f"{saved:,}" if self.stopping else f"{saved:,} of {total:,}"
                error.add_note(
                    f"{count} trials are saved in {store.folder.parent}. Run the same command again to go on."
                )
            raise
        table.stops = stops if self.stopping else ()
        for collector in collectors:
            collector.finish()

    def _collector(self, point: Point[PointTrial], store: ChunkStore | None) -> Collector:
        name = store.name_of(point.at, point.revision) if store else ""
        if self.table.summary_only:
            derive = point.program.cost.derive
            return SummaryCollector(self.table, point.at, name, store, derive)
        return Collector(self.table, point.at, name, store)

    def _prepare(self, store: ChunkStore | None, replay: Replay) -> None:
        if store:
            self._warn_of_outdated(store)
            self._store_trials_for_replay(store, replay)

    def _warn_of_outdated(self, store: ChunkStore) -> None:
        stored = [(point.revision, store.revisions(point.at)) for point in self.points]
        if outdated := sum(revision not in revisions for revision, revisions in stored if revisions):
            warn(
                f"At {outdated:,} of its {len(self.points):,} points, {store.folder.parent} holds trials "
                "from before a correction in jaxsem. They are computed again, so their numbers may change."
            )

    def _store_trials_for_replay(self, store: ChunkStore, replay: Replay) -> None:
        """Store the first trials of each point, where nothing else could show which functions it ran.

        A summary holds no trial. Shards share none, and so cannot be compared unless they have hashes.
        """
        table = self.table
        for point in self.points:
            program = point.program
            is_needed = (table.summary_only and program.has_user_code) or (table.start and program.is_opaque)
            name = store.name_of(point.at, point.revision)
            if is_needed and not any(start == 0 for start, _ in store.spans(name)):
                count = min(replayed_count(program.cost), table.realizations * table.noise_seeds)
                store.save(name, 0, count, replay.compute(point, range(count)))

    def _first_stops(self, collectors: list[Collector], least_realizations: Mapping[str, int]) -> list[int]:
        """Return the realizations up to which each point runs before any error is looked at."""
        if self.stopping is None:
            return [self.table.held.stop] * len(collectors)
        stops = []
        for point, collector in zip(self.points, collectors, strict=True):
            stored = ceil_div(collector.stored_stop(), self.table.noise_seeds)
            least = least_realizations.get(point_id(point.at), 0)
            stops.append(self.stopping.next_check(max(stored, least)))
        return stops

    def _resume(self, collectors: list[Collector], stops: list[int]) -> list[list[TrialBounds]]:
        """Take in what is stored, and return the trials that each point lacks up to its stop."""
        for name, shape in self.shapes.items():
            self.table.reserve(name, shape)
        missing = []
        for collector, stop in zip(collectors, stops, strict=True):
            last = stop * self.table.noise_seeds
            missing.append([(start, min(end, last)) for start, end in collector.resume() if start < last])
        return missing

    def _run_until_precise(
        self,
        stopping: StoppingRule,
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
        all_stops = sum(stops)
        for place, (point, collector) in enumerate(zip(self.points, collectors, strict=True)):
            of_other_points = all_stops - stops[place]
            self._run_stretches(stretches[place], advance)
            while True:
                stop = stops[place]
                ratio = hosts.on_leader(partial(stopping.error_ratio, collector))
                next_stop = stopping.next_check(stop + 1) if ratio > 1 else stop
                # An error falls as the root of the realizations, or faster.
                expected = np.clip(stop * min(ratio, stopping.most) ** 2, next_stop, stopping.most)
                total = (of_other_points + expected) * seeds - done
                self._label = f"Trials, error {stopping.describe(ratio)}"
                advance(0, total=total, description=self._label)
                if next_stop == stop:
                    break
                stops[place] = next_stop
                self._grow(next_stop)
                self._run_stretches(
                    [Stretch(point, collector, range(stop * seeds, next_stop * seeds))], advance
                )
            self.error_ratios[place] = ratio
            all_stops = of_other_points + stops[place]

    def fell_short(self) -> str:
        """Return a sentence that names the points whose error stayed too large, or no text if none did."""
        places = []
        for point, ratio in zip(self.points, self.error_ratios, strict=True):
            if ratio > 1:
                shown = [f"{axis} {point.at[axis]}" for axis in self.table.axes]
                places.append(", ".join([*shown, f"{ratio:.3g} times too large"]))
        lead = f"After {self.table.realizations:,} realizations, the standard error fell short of its goal"
        return f"{lead}: {'; '.join(places)}. Raise --realizations." if places else ""

    def _turns(self, stretches: Iterable[Stretch]) -> Iterator[Turn]:
        for stretch in stretches:
            executor = self.executors[stretch.point.program]
            # Each process takes as many trials a turn as its own devices can.
            shares = hosts.agree(partial(getattr, executor.shape, "trials"))
            size = sum(shares)
            start = stretch.trials.start
            stop = stretch.trials.stop
            farthest = self.stopping.most * self.table.noise_seeds if self.stopping else stop
            # Turns keep their places from one check of the error to the next, so that each process meets its
            # own surplus.
            origin = start // size * size if self.stopping else start
            for first in range(origin, stop, size):
                own_first = first + sum(shares[: hosts.rank()])
                reach = min(own_first + shares[hosts.rank()], farthest)
                trials = range(max(first, start), min(first + size, stop))
                yield Turn(stretch, trials, range(max(own_first, start), min(reach, stop)), reach)

    def _run_stretches(self, stretches: list[Stretch], advance: Advance) -> None:
        """Keep the devices at work on the next turn, while the last is copied, exchanged and saved."""

        def compute(turn: Turn) -> list[Rows]:
            return self.compute(turn.stretch.point, turn.own, turn.reach)

        for program, alike in groupby(stretches, lambda stretch: stretch.point.program):
            self.compiler.finish(self.executors[program], advance)
            advance(0, description=self._label)
            turns = self._turns(alike)
            started: Generator[tuple[Turn, Callable[[], list[Rows]]], None, None]
            if program.cost.on_host:  # Ctrl-C must reach it, and so must this thread's settings of JAX.
                started = ((turn, partial(compute, turn)) for turn in turns)
            else:
                started = one_ahead(compute, turns)
            with self.executors[program].sharing_cores(), closing(started):
                for turn, rows in started:
                    self._collect(turn, rows)
                    advance(len(turn.trials))

    def _collect(self, turn: Turn, rows: Callable[[], list[Rows]]) -> None:
        point, collector, trials = turn.stretch
        arrays = concatenated(hosts.gather(partial(self.fetch, point, turn.own.start, rows)))
        with uninterrupted():
            hosts.on_leader(partial(collector.add, turn.trials.start, turn.trials.stop, arrays))
        if turn.trials.stop == trials.stop:
            with uninterrupted():
                hosts.on_leader(collector.save)
