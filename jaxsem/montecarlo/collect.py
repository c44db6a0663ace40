"""Where finished trials go: into the result's arrays or into running summaries, and to disk."""

import time
from collections.abc import Collection

import numpy as np

from ..core.options import Record
from ..system.hosts import Arrays
from .chunks import LATER_SHARD, ChunkStore, point_name
from .executor import SPAN, concatenated
from .moments import Derivation, Moments
from .table import Table

SAVE_SECONDS = 2.0
SAVE_BYTES = 1 << 24


class Collector:
    """Takes one grid point's trials into the table, and saves them every few seconds.

    Args:
        names: the arrays that a trial gives, if they are known. An earlier release may have stored others.
    """

    def __init__(
        self, table: Table, point: Record, revision: int, store: ChunkStore | None, names: Collection[str]
    ) -> None:
        self.table, self.point, self.store, self.names = table, point, store, names
        self.name = point_name(point, revision)
        self.unsaved: list[Arrays] = []
        self.start = self.stop = self.unsaved_bytes = self.saved = 0
        self.saved_at = time.monotonic()

    def _current(self, arrays: Arrays) -> Arrays:
        return {name: arrays[name] for name in arrays if name in self.names or not self.names}

    def resume(self) -> list[tuple[int, int]]:
        """Take in what is on disk, and return the spans of trials that are still to do."""
        missing, reached = [], self.table.start
        for start, stop, arrays in (
            self.store.load(self.name, self.store.spans(self.name)) if self.store else ()
        ):
            self.table.put_trials(self.point, start, self._current(arrays))
            missing.append((reached, min(start, self.table.stop)))
            reached = max(reached, stop)
        return [(start, stop) for start, stop in [*missing, (reached, self.table.stop)] if start < stop]

    def add(self, start: int, stop: int, arrays: Arrays) -> None:
        self._take(start, arrays)
        self.start, self.stop = (self.start if self.start < self.stop else start), stop
        if time.monotonic() - self.saved_at > SAVE_SECONDS or self.unsaved_bytes > SAVE_BYTES:
            self.save()

    def _take(self, start: int, arrays: Arrays) -> None:
        self.table.put_trials(self.point, start, arrays)
        if self.store:
            self.unsaved.append(arrays)
            self.unsaved_bytes += sum(values.nbytes for values in arrays.values())

    def _write(self, store: ChunkStore) -> None:
        store.save(self.name, self.start, self.stop, concatenated(self.unsaved))

    def save(self) -> None:
        if self.store and self.start < self.stop:
            self._write(self.store)
            self.saved += self.stop - self.start
        self.unsaved, self.unsaved_bytes, self.start, self.saved_at = [], 0, self.stop, time.monotonic()

    def finish(self) -> None:
        """Called once all the point's trials are in."""


class SummaryCollector(Collector):
    """Merges the devices' summaries. A chunk is the state of the moments after all trials up to its end."""

    def __init__(
        self,
        table: Table,
        point: Record,
        revision: int,
        store: ChunkStore | None,
        names: Collection[str],
        derive: Derivation | None,
    ) -> None:
        super().__init__(table, point, revision, store, names)
        self.name += f"_by{table.unit}" + f"{LATER_SHARD}{table.start}" * bool(table.start)
        self.derive = derive
        self.moments: dict[str, Moments] = {}

    def resume(self) -> list[tuple[int, int]]:
        self.stop = self.table.start
        if self.store:
            usable = [span for span in self.store.spans(self.name) if span[1] <= self.table.stop]
            _, self.stop, states = next(self.store.load(self.name, usable[::-1]), (0, self.stop, {}))
            for name, state in states.items():
                self.moments[name] = Moments(state.shape[1:], self.table.unit)
                self.moments[name].state = state
        self.start = self.stop
        return [(self.stop, self.table.stop)] if self.stop < self.table.stop else []

    def _take(self, start: int, arrays: Arrays) -> None:
        if start == self.table.start:
            self.moments = {
                name: Moments(arrays[name].shape[2:], self.table.unit) for name in arrays.keys() - {SPAN}
            }
        for row, (first, last) in enumerate(arrays[SPAN].tolist()):
            if first < last:
                completed = {
                    name: each.add(first, last, arrays[name][row]) for name, each in self.moments.items()
                }
                self._add_derived({name: np.stack(means) for name, means in completed.items() if means})

    def _add_derived(self, means: Arrays) -> None:
        for name, units in (self.derive(means) if self.derive else {}).items():
            for value in units:
                self.moments[name].add_unit(value)

    def _write(self, store: ChunkStore) -> None:
        store.save(
            self.name,
            self.table.start,
            self.stop,
            {name: moments.state for name, moments in self.moments.items()},
        )
        # The one before stays, in case the newest is damaged.
        for span in [span for span in store.spans(self.name) if span[1] <= self.stop][:-2]:
            store.remove(self.name, *span)

    def finish(self) -> None:
        for name, moments in self.moments.items():
            self.table.put(self.point, name, (slice(None),), np.stack(list(moments.result().values())))
