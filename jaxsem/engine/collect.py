"""Where finished trials go: into the result's arrays or into running summaries, and to disk."""

import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ..core.errors import require
from ..system.hosts import Arrays
from .chunks import ChunkStore, digest
from .devices import Program, concatenated
from .summary import STATISTICS, Moments

SAVE_SECONDS = 2.0
SAVE_BYTES = 1 << 24
PARAMETER = "parameter:"


@dataclass(frozen=True)
class Task:
    """All trials at one `point` of a study's axes."""

    point: dict[str, Any]
    program: Program
    setting: Any


class Table:
    """The arrays of a result. Where tasks differ in size, NaN pads the smaller ones.

    Args:
        axes: the values on each axis that the result shows.
        inner: the names of the axes within each variable that has named ones.
    """

    def __init__(
        self,
        axes: dict[str, Any],
        inner: dict[str, tuple[str, ...]],
        realizations: int,
        noise_seeds: int,
        dtype: Any,
        summary_only: bool,
    ) -> None:
        self.axes, self.inner, self.dtype, self.summary_only = axes, inner, dtype, summary_only
        self.realizations, self.noise_seeds = realizations, noise_seeds
        self.arrays: Arrays = {}

    @property
    def trials(self) -> int:
        return self.realizations * self.noise_seeds

    def _outer(self, name: str) -> dict[str, int]:
        """A parameter depends only on the number of attributes and on the realization."""
        if name.startswith(PARAMETER):
            return {axis: len(self.axes[axis]) for axis in self.axes if axis == "attributes"} | {
                "realization": self.realizations
            }
        last = (
            {"statistic": 3}
            if self.summary_only
            else {"realization": self.realizations, "noise_seed": self.noise_seeds}
        )
        return {axis: len(values) for axis, values in self.axes.items()} | last

    def keeps(self, name: str) -> bool:
        return not name.startswith("check:") and not (self.summary_only and name.startswith(PARAMETER))

    def bytes_for(self, shapes: dict[str, tuple[int, ...]]) -> int:
        cells = sum(
            np.prod([*self._outer(name).values(), *shape], dtype=float)
            for name, shape in shapes.items()
            if self.keeps(name)
        )
        return int(cells) * (8 if self.summary_only else np.dtype(self.dtype).itemsize)

    def reserve(self, name: str, shape: tuple[int, ...]) -> None:
        if self.keeps(name) and name not in self.arrays:
            dtype = np.float64 if self.summary_only else self.dtype
            self.arrays[name] = np.full((*self._outer(name).values(), *shape), np.nan, dtype)

    def put(self, point: dict[str, Any], name: str, rows: tuple[Any, ...], values: np.ndarray) -> None:
        self.reserve(name, values.shape[1:])
        place = [self.axes[axis].index(point[axis]) for axis in self._outer(name) if axis in self.axes]
        self.arrays[name][(*place, *rows, *map(slice, values.shape[1:]))] = values

    def put_trials(self, point: dict[str, Any], start: int, arrays: Arrays) -> None:
        for name, values in arrays.items():
            if self.keeps(name):
                values = values[: max(self.trials - start, 0)]
                rows = np.divmod(start + np.arange(len(values)), self.noise_seeds)
                self.put(point, name, rows[:1] if name.startswith(PARAMETER) else rows, values)

    def dataset(self, attributes: int) -> xr.Dataset:
        variables: dict[Hashable, Any] = {}
        for key, values in self.arrays.items():
            name, outer = key.removeprefix(PARAMETER), list(self._outer(key))
            shape = values.shape[len(outer) :]
            inner = self.inner.get(name, [f"{name}_{axis}" for axis in range(len(shape))])
            if key != name and len(shape) <= 2 and set(shape) == {attributes}:
                inner = ("attribute", "other_attribute")[: len(shape)]
            array = xr.DataArray(values, dims=[*outer, *inner])
            parts: dict[Hashable, Any] = {name: array}
            if self.summary_only:
                parts = {
                    f"{name}_{statistic}": array.isel(statistic=row)
                    for row, statistic in enumerate(STATISTICS)
                }
                parts[f"{name}_count"] = parts[f"{name}_count"].fillna(0).astype(np.int64)
            require(not set(parts) & set(variables), f"Two results are named {name!r}. Rename yours.")
            variables |= parts
        sizes = {axis: size for array in variables.values() for axis, size in array.sizes.items()}
        require(
            not (clash := set(sizes) & set(variables)), f"The result has an axis named {clash}. Rename yours."
        )
        coordinates: dict[str, Any] = {
            axis: [str(value) for value in values]
            if any(isinstance(value, str) for value in values)
            else list(values)
            for axis, values in self.axes.items()
        }
        for axis, first in (
            ("realization", 0),
            ("noise_seed", 0),
            ("attribute", 1),
            ("other_attribute", 1),
            ("rank", 1),
        ):
            if axis in sizes:
                coordinates[axis] = first + np.arange(sizes[axis])
        return xr.Dataset(variables, coordinates)


class Collector:
    """Takes one task's trials into the table, and saves them every few seconds."""

    def __init__(self, table: Table, point: dict[str, Any], store: ChunkStore | None) -> None:
        self.table, self.point, self.store, self.name = table, point, store, digest(point)
        self.unsaved: list[Arrays] = []
        self.start = self.stop = self.unsaved_bytes = 0
        self.saved_at = time.monotonic()

    def resume(self) -> list[tuple[int, int]]:
        """Take in what is on disk, and return the spans of trials that are still to do."""
        missing, reached = [], 0
        for start, stop, arrays in (
            self.store.load(self.name, self.store.spans(self.name)) if self.store else ()
        ):
            self.table.put_trials(self.point, start, arrays)
            missing.append((reached, min(start, self.table.trials)))
            reached = max(reached, stop)
        return [(start, stop) for start, stop in [*missing, (reached, self.table.trials)] if start < stop]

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
        self.unsaved, self.unsaved_bytes, self.start, self.saved_at = [], 0, self.stop, time.monotonic()

    def finish(self) -> None:
        """Called once all the task's trials are in."""


class SummaryCollector(Collector):
    """Keeps only running moments. A chunk is then their state after all trials up to its end."""

    def __init__(self, table: Table, point: dict[str, Any], store: ChunkStore | None) -> None:
        super().__init__(table, point, store)
        self.group = table.noise_seeds if table.realizations > 1 else 1
        self.name = f"{self.name}_by{self.group}"
        self.moments: dict[str, Moments] = {}

    def resume(self) -> list[tuple[int, int]]:
        if self.store:
            usable = [span for span in self.store.spans(self.name) if span[1] <= self.table.trials]
            _, self.stop, states = next(self.store.load(self.name, usable[::-1]), (0, 0, {}))
            for name, state in states.items():
                self.moments[name] = Moments(state.shape[1:], self.group)
                self.moments[name].state = state
        self.start = self.stop
        return [(self.stop, self.table.trials)] if self.stop < self.table.trials else []

    def _take(self, start: int, arrays: Arrays) -> None:
        for name, values in arrays.items():
            if self.table.keeps(name):
                self.moments.setdefault(name, Moments(values.shape[1:], self.group)).add(start, values)

    def _write(self, store: ChunkStore) -> None:
        store.save(self.name, 0, self.stop, {name: moments.state for name, moments in self.moments.items()})
        # The one before stays, in case the newest is damaged.
        for span in [span for span in store.spans(self.name) if span[1] <= self.stop][:-2]:
            store.remove(self.name, *span)

    def finish(self) -> None:
        for name, moments in self.moments.items():
            self.table.put(self.point, name, (slice(None),), np.stack(list(moments.result().values())))
