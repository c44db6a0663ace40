"""Running a study's tasks over devices and processes, from where an earlier run left off."""

import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import ceil_div
from ..core.errors import positive, require, whole
from ..system import hosts
from ..system.hosts import Arrays
from ..system.machine import require_memory, usable_cores
from ..system.progress import progress_bar
from .chunks import ChunkStore
from .collect import Collector, SummaryCollector, Table, Task
from .devices import Executor, Program, choose_layout, concatenated

FAILURES = {
    "check:symmetric": "your model or perturbation gave a log M that is not symmetric.",
    "check:solved": "the eigensolver failed or did not converge. A target that holds NaN or overflows does "
    "that: lower the noise, or try --float64 or --solver eigh.",
    "check:trained": "the loss became NaN or infinite. Lower --learning-rate.",
}


class Runner:
    """Checks on creation that the tasks fit, before any heavy work.

    Args:
        memory: a budget in GB for the trials in flight, on each accelerator or on the host.
        chunk_size: trials for one call on one device.
    """

    def __init__(self, tasks: list[Task], table: Table, memory: float | None, chunk_size: int | None) -> None:
        self.tasks, self.table = tasks, table
        budget = None if memory is None else 1e9 * positive("memory", memory)
        chunk = None if chunk_size is None else whole("chunk size", chunk_size, 1, 1 << 16)
        share = ceil_div(table.trials, hosts.group_size())
        points = Counter(task.program for task in tasks)
        self.executors: dict[Program, Executor] = {}
        for task in tasks:
            if task.program not in self.executors:
                layout = choose_layout(task.program, share, points[task.program], budget, chunk)
                self.executors[task.program] = Executor(task.program, layout, task.setting)
        self.shapes: dict[str, tuple[int, ...]] = {}
        for executor in self._compilable(tasks):
            for name, shape in executor.shapes().items():
                self.shapes[name] = tuple(map(max, shape, self.shapes.get(name, shape)))
        require_memory(
            1.5 * table.bytes_for(self.shapes), "The result", "Use --summary-only, or fewer --dims."
        )

    def _compilable(self, tasks: list[Task]) -> list[Executor]:
        return [
            self.executors[program]
            for program in dict.fromkeys(t.program for t in tasks)
            if not program.on_host
        ]

    def _compile(self, tasks: list[Task]) -> None:
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(Executor.compile, self._compilable(tasks)))

    def _compute(self, task: Task, start: int, stop: int) -> Arrays:
        indices = np.divmod(np.arange(start, stop, dtype=np.int32), np.int32(self.table.noise_seeds))
        arrays = self.executors[task.program](task.setting, *indices)
        for name, cause in FAILURES.items():
            for failed in np.flatnonzero(~arrays.pop(name, np.array(True))):
                point = ", ".join(f"{axis} {task.point[axis]}" for axis in self.table.axes)
                require(
                    False,
                    f"At {point}, realization {indices[0][failed]}, noise seed {indices[1][failed]}: {cause}",
                )
        return arrays

    def run(self, store: ChunkStore | None, progress: bool) -> None:
        """Fill the table. In a group, only the first process has a `store` and gets the trials."""
        is_leader = hosts.rank() == 0
        kind = SummaryCollector if self.table.summary_only else Collector
        collectors = [kind(self.table, task.point, store) for task in self.tasks]

        def resume() -> list[list[tuple[int, int]]]:
            for name, shape in self.shapes.items():
                self.table.reserve(name, shape)
            if store:
                store.begin()
            return [collector.resume() for collector in collectors]

        missing = hosts.on_leader(resume)
        total = self.table.trials * len(self.tasks)
        done = total - sum(stop - start for spans in missing for start, stop in spans)
        label = f"Trials ({done:,} already done)" if done else "Trials"
        with progress_bar(label, total - done, progress and is_leader) as advance:
            self._compile([task for task, spans in zip(self.tasks, missing, strict=True) if spans])
            for task, collector, spans in zip(self.tasks, collectors, missing, strict=True):
                for start, stop in spans:
                    self._run_span(task, collector, start, stop, advance)
                collector.finish()

    def _run_span(self, task: Task, collector: Collector, start: int, stop: int, advance: Any) -> None:
        executor = self.executors[task.program]
        # Each process takes as many trials a turn as its own devices can.
        edges = np.cumsum([0, *hosts.agree(lambda: executor.layout.trials)]).tolist()
        try:
            with executor.sharing_cores():
                for first in range(start, stop, edges[-1]):
                    last = min(first + edges[-1], stop)
                    mine = (min(first + edge, last) for edge in edges[hosts.rank() :][:2])
                    arrays = concatenated(hosts.gather(partial(self._compute, task, *mine)))
                    with _uninterrupted():
                        hosts.on_leader(partial(collector.add, first, last, arrays))
                    advance(last - first)
        except BaseException:
            collector.save()
            raise
        hosts.on_leader(collector.save)

    def estimate(self) -> dict[str, float]:
        """Compile, time one call of each program, and scale up."""
        began = time.perf_counter()
        self._compile(self.tasks)
        seconds = compiling = time.perf_counter() - began
        for program, executor in self.executors.items():
            tasks = [task for task in self.tasks if task.program is program]
            with executor.sharing_cores():
                began = time.perf_counter()
                self._compute(tasks[-1], 0, executor.layout.trials)
            calls = ceil_div(self.table.trials, executor.layout.trials * hosts.group_size())
            seconds += (time.perf_counter() - began) * calls * len(tasks)
        result = self.table.bytes_for(self.shapes)
        working = max(
            p.bytes_per_trial * e.layout.devices * e.layout.lanes for p, e in self.executors.items()
        )
        # Chunks repeat the result. A summary keeps two states, of five arrays where the result has three.
        disk = result * (1 + 10 / 3 if self.table.summary_only else 2)
        trials = self.table.trials * len(self.tasks)
        return {
            "trials": trials,
            "seconds": seconds,
            "compile_seconds": compiling,
            "memory_bytes": working + result,
            "disk_bytes": disk,
        }


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, so that it cannot leave a batch half counted for the final save."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    held: list[Any] = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if held:
        previous(*held[0])
