"""Where finished trials go: into the result or its running moments, and to the store."""

import time
from collections.abc import Collection

import numpy as np

from ..core.options import Record
from ..system.hosts import Arrays
from .executor import SPAN, concatenated
from .moments import BY_REPLICATE, REPLICATES, Derivation, Moments, error_of, grouped_error
from .store import LATER_SHARD, ChunkStore
from .table import DERIVED, Table

SAVE_SECONDS = 2.0
SAVE_BYTES = 1 << 24


class Collector:
    """Takes one grid point's trials into the table, and saves them every few seconds.

    Args:
        name: what the store calls the point.
        names: the arrays that a trial gives, if they are known. An earlier release may have stored others.
    """

    def __init__(
        self, table: Table, point: Record, name: str, store: ChunkStore | None, names: Collection[str]
    ) -> None:
        self.table, self.point, self.store, self.names = table, point, store, names
        self.name = name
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

    def stored_stop(self) -> int:
        """Where the trials on disk end."""
        return max((stop for _, stop in self.store.spans(self.name)), default=0) if self.store else 0

    def errors(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The standard errors of an output's means so far, and how many realizations each has."""
        trials = self.table.trials_at(self.point, name)
        seeds = np.isfinite(trials).sum(1)
        means = np.where(np.isfinite(trials), trials, 0).sum(1, dtype=float) / np.where(seeds, seeds, np.nan)
        groups = np.arange(len(means)) % (REPLICATES if self.table.has_replicates else len(means))
        return error_of(means, groups), (seeds > 0).sum(0)

    def finish(self) -> None:
        """Called once all the point's trials are in."""


class SummaryCollector(Collector):
    """Merges the devices' summaries. A chunk is the state of the moments after all trials up to its end."""

    def __init__(
        self,
        table: Table,
        point: Record,
        name: str,
        store: ChunkStore | None,
        names: Collection[str],
        derive: Derivation | None,
    ) -> None:
        super().__init__(table, point, name, store, names)
        self.name += f"_by{table.unit}" + f"{LATER_SHARD}{table.start}" * bool(table.start)
        self.derive = derive
        self.moments: dict[str, Moments] = {}
        self.sums: Arrays = {}  # with their counts, by replicate

    def _is_sums(self, name: str) -> bool:
        return self.table.has_replicates and name.endswith(BY_REPLICATE)

    def resume(self) -> list[tuple[int, int]]:
        self.stop = self.table.start
        if self.store:
            usable = [span for span in self.store.spans(self.name) if span[1] <= self.table.stop]
            _, self.stop, states = next(self.store.load(self.name, usable[::-1]), (0, self.stop, {}))
            self.sums = {name: states.pop(name) for name in list(states) if self._is_sums(name)}
            for name, state in states.items():
                self.moments[name] = Moments(state.shape[1:], self.table.unit)
                self.moments[name].state = state
        self.start = self.stop
        return [(self.stop, self.table.stop)] if self.stop < self.table.stop else []

    def _take(self, start: int, arrays: Arrays) -> None:
        sums = {name: arrays[name].sum(0) for name in arrays if self._is_sums(name)}
        self.sums = {name: self.sums.get(name, 0) + sums[name] for name in sums}
        if start == self.table.start:
            names = arrays.keys() - {SPAN, *sums}
            self.moments = {name: Moments(arrays[name].shape[2:], self.table.unit) for name in names}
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
        states = {name: moments.state for name, moments in self.moments.items()}
        store.save(self.name, self.table.start, self.stop, states | self.sums)
        # The one before stays, in case the newest is damaged.
        for span in [span for span in store.spans(self.name) if span[1] <= self.stop][:-2]:
            store.remove(self.name, *span)

    def errors(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        found, sums = self.moments[name].result(), self.sums.get(name + BY_REPLICATE)
        return found["se"] if sums is None else grouped_error(*sums), found["count"]

    def finish(self) -> None:
        for name, moments in self.moments.items():
            rows = moments.result()["mean"], *self.errors(name)
            self.table.put(self.point, name, (slice(None),), np.stack(rows))
        # The errors of all shards together follow from these.
        for name, (counts, sums) in self.sums.items() if self.table.shard else ():
            rows = sums / np.maximum(counts, 1), 0 * sums, counts
            self.table.put(self.point, DERIVED + name, (slice(None),), np.stack(rows))
