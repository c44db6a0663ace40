"""Collects finished trials into the result or its running summary, and into the store."""

import time

import numpy as np

from ..system.hosts import Arrays
from .executor import concatenated
from .grid import Coordinates
from .moments import (
    BY_REPLICATE,
    REPLICATES,
    Derivation,
    Moments,
    Statistics,
    moments_of_units,
    statistics_of,
)
from .reduction import RunningSummary, UnitSum
from .store import LATER_SHARD, ChunkStore
from .table import DERIVED, TrialTable

SAVE_SECONDS = 2.0
SAVE_BYTES = 1 << 24


class Collector:
    """Takes one grid point's trials into the table, and saves them every few seconds.

    Args:
        name: what the store calls the point.

    Attributes:
        unsaved: the numbers of the trials that were added since the last save.
        saved: how many trials this run has saved.
    """

    def __init__(self, table: TrialTable, point: Coordinates, name: str, store: ChunkStore | None) -> None:
        self.table = table
        self.point = point
        self.name = name
        self.store = store
        self.unsaved = range(0)
        self.unsaved_arrays: list[Arrays] = []
        self.unsaved_bytes = 0
        self.saved = 0
        self.saved_at = time.monotonic()

    def resume(self) -> list[tuple[int, int]]:
        """Take in what is on disk, and return the spans of trials that are still to do."""
        chunks = self.store.load(self.name, self.store.spans(self.name)) if self.store else ()
        gaps = []
        reached = self.table.start
        for start, stop, arrays in chunks:
            self.table.put_trials(self.point, start, arrays)
            gaps.append((reached, min(start, self.table.stop)))
            reached = max(reached, stop)
        gaps.append((reached, self.table.stop))
        return [(start, stop) for start, stop in gaps if start < stop]

    def add(self, start: int, stop: int, arrays: Arrays) -> None:
        """Take in what `Executor.run` gave for these trials. They follow any that are not yet saved."""
        self._take(start, arrays)
        self.unsaved = range(self.unsaved.start if self.unsaved else start, stop)
        if time.monotonic() - self.saved_at > SAVE_SECONDS or self.unsaved_bytes > SAVE_BYTES:
            self.save()

    def _take(self, start: int, arrays: Arrays) -> None:
        self.table.put_trials(self.point, start, arrays)
        if self.store:
            self.unsaved_arrays.append(arrays)
            self.unsaved_bytes += sum(values.nbytes for values in arrays.values())

    def save(self) -> None:
        """Write a chunk, if there is a store and any trial is not yet in it."""
        if self.store and self.unsaved:
            self._write(self.store)
            self.saved += len(self.unsaved)
        self.unsaved = range(0)
        self.unsaved_arrays = []
        self.unsaved_bytes = 0
        self.saved_at = time.monotonic()

    def _write(self, store: ChunkStore) -> None:
        store.save(self.name, self.unsaved.start, self.unsaved.stop, concatenated(self.unsaved_arrays))

    def stored_stop(self) -> int:
        """Return the number at which the trials on disk end."""
        spans = self.store.spans(self.name) if self.store else []
        return max((stop for _, stop in spans), default=0)

    def statistics(self, name: str) -> Statistics:
        """Return the statistics of an output so far. A unit's mean skips its trials that have no value."""
        trials = self.table.trials_at(self.point, name)
        by_unit = trials.reshape(-1, self.table.unit, *trials.shape[2:])
        if self.table.unit == 1:
            units = by_unit[:, 0]
        else:
            has_value = ~np.isnan(by_unit)
            units = UnitSum(has_value.sum(1), by_unit.sum(1, dtype=float, where=has_value)).mean()
        replicate = np.arange(len(units)) % REPLICATES if self.table.has_replicates else None
        return statistics_of(moments_of_units(units, replicate))

    def finish(self) -> None:
        """Complete the point's part of the table, once all its trials are in."""


class SummaryCollector(Collector):
    """Merges the devices' summaries. A chunk holds the summary of all trials up to its end."""

    def __init__(
        self,
        table: TrialTable,
        point: Coordinates,
        name: str,
        store: ChunkStore | None,
        derive: Derivation | None,
    ) -> None:
        name += f"_by{table.unit}"
        if table.start:
            name += f"{LATER_SHARD}{table.start}"
        super().__init__(table, point, name, store)
        self.summary = RunningSummary(table.unit, derive, {})

    def resume(self) -> list[tuple[int, int]]:
        reached = self.table.start
        if self.store:
            # A chunk of one trial may be from a study of one realization, which has no replicates.
            least = 2 if self.table.has_replicates else 1
            spans = self.store.spans(self.name)
            usable = [(start, stop) for start, stop in spans if least <= stop <= self.table.stop]
            if newest := next(self.store.load(self.name, usable[::-1]), None):
                _, reached, stored = newest
                self.summary = RunningSummary(self.summary.group, self.summary.derive, stored)
        return [(reached, self.table.stop)] if reached < self.table.stop else []

    def _take(self, start: int, arrays: Arrays) -> None:
        self.summary.add(arrays)

    def _write(self, store: ChunkStore) -> None:
        store.save(self.name, self.table.start, self.unsaved.stop, self.summary.to_arrays())
        covered = [(start, stop) for start, stop in store.spans(self.name) if stop <= self.unsaved.stop]
        # The one before stays, in case the newest is damaged.
        for start, stop in covered[:-2]:
            store.remove(self.name, start, stop)

    def statistics(self, name: str) -> Statistics:
        return statistics_of(self.summary.moments[name])

    def finish(self) -> None:
        for name, moments in self.summary.moments.items():
            self._put(name, statistics_of(moments))
            if self.table.shard and len(moments.count) > 1:
                self._put_replicates(name, moments)

    def _put_replicates(self, name: str, moments: Moments[np.ndarray]) -> None:
        """Keep each replicate's mean and its number of trials, from which the error of all shards follows."""
        trials = moments.count * self.table.unit
        self._put(DERIVED + name + BY_REPLICATE, Statistics(moments.mean, np.zeros_like(trials), trials))

    def _put(self, name: str, statistics: Statistics) -> None:
        rows = np.stack([statistics.mean, statistics.se, statistics.count])
        self.table.put(self.point, name, (slice(None),), rows)
