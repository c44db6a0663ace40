"""Fills the arrays of a result, trial by trial."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from ..errors import require
from ..system.hosts import Arrays
from .grid import Coordinates, Grid, canonical, positions
from .moments import BY_REPLICATE, REPLICATES, STATISTICS
from .outputs import magnitude_of

# An array whose name has this prefix is the same for all noise seeds, and along most axes.
PARAMETER = "parameter:"
# One with this prefix comes from a `Derivation`.
DERIVED = "derived:"
# The coordinate that says how many realizations each point has, where each stopped by itself.
STOPPED_AT = "stopped_at"
EXACT_IN_FLOAT32 = 2**24
ArrayShape = tuple[int, ...]


def share_of(realizations: int, shard: Sequence[int] | None) -> range:
    """Return the realizations of the I-th of N shards."""
    index, count = shard or (0, 1)
    require(
        count <= realizations, f"{count:,} shards need at least as many realizations; got {realizations:,}."
    )
    return range(realizations * index // count, realizations * (index + 1) // count)


def coordinate(values: Sequence[object]) -> list[object]:
    """Return the labels of an axis. It holds one type, so among words or None, numbers are words too."""
    has_words = any(isinstance(value, str | None) for value in values)
    return list(map(str, values) if has_words else values)


@dataclass
class TrialTable:
    """Holds the outputs of all trials. Where grid points differ in size, NaN pads the smaller ones.

    Attributes:
        axes: the values on each axis that the result shows.
        parameter_axes: those of them along which parameters vary.
        shard: I and N, if it holds only the I-th of N parts of the realizations.
        has_replicates: whether its realizations are independent only between replicates.
        stops: the realizations of each point, in the order of the axes, if these differ.
    """

    axes: Grid
    realizations: int
    noise_seeds: int
    dtype: DTypeLike
    summary_only: bool = False
    parameter_axes: Collection[str] = ()
    shard: Sequence[int] | None = None
    has_replicates: bool = False
    stops: Sequence[int] = ()
    arrays: Arrays = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._positions = {axis: positions(values) for axis, values in self.axes.items()}
        require(
            self.realizations * self.noise_seeds < 2**31, "realizations × noise_seeds must be below 2^31."
        )

    @property
    def held(self) -> range:
        return share_of(self.realizations, self.shard)

    @property
    def start(self) -> int:
        """Return the number of its first trial."""
        return self.held.start * self.noise_seeds

    @property
    def stop(self) -> int:
        return self.held.stop * self.noise_seeds

    @property
    def trials(self) -> int:
        return self.stop - self.start

    @property
    def unit(self) -> int:
        """Return how many consecutive trials have a mean that is one independent value of a summary."""
        return self.noise_seeds if self.realizations > 1 else 1

    def _outer(self, name: str) -> dict[str, int]:
        sizes = {axis: len(values) for axis, values in self.axes.items()}
        if name.startswith(PARAMETER):
            return {axis: sizes[axis] for axis in sizes if axis in self.parameter_axes} | {
                "realization": len(self.held)
            }
        if self.summary_only:
            return sizes | {"statistic": len(STATISTICS)}
        return sizes | {"realization": len(self.held), "noise_seed": self.noise_seeds}

    def keeps(self, name: str) -> bool:
        return not (self.summary_only and name.startswith(PARAMETER))

    def bytes_for(self, shapes: dict[str, ArrayShape]) -> int:
        cells = sum(
            np.prod([*self._outer(name).values(), *shape], dtype=float)
            for name, shape in shapes.items()
            if self.keeps(name)
        )
        return int(cells) * (8 if self.summary_only else np.dtype(self.dtype).itemsize)

    def reserve(self, name: str, shape: ArrayShape) -> None:
        if self.keeps(name) and name not in self.arrays:
            dtype = np.float64 if self.summary_only else self.dtype
            self.arrays[name] = np.full((*self._outer(name).values(), *shape), np.nan, dtype)

    def grow(self, realizations: int) -> None:
        added = realizations - self.realizations
        self.realizations = realizations
        for name, values in self.arrays.items():
            if "realization" in (outer := list(self._outer(name))):
                widths = [(0, added * (axis == outer.index("realization"))) for axis in range(values.ndim)]
                self.arrays[name] = np.pad(values, widths, constant_values=np.nan)

    def _place(self, at: Coordinates, name: str) -> tuple[int, ...]:
        axes = (axis for axis in self._outer(name) if axis in self.axes)
        return tuple(self._positions[axis][canonical(at[axis])] for axis in axes)

    def trials_at(self, at: Coordinates, name: str) -> np.ndarray:
        """Return the trials at a point, by realization and noise seed."""
        return self.arrays[name][self._place(at, name)]

    def put(
        self, at: Coordinates, name: str, rows: tuple[np.ndarray | slice, ...], values: np.ndarray
    ) -> None:
        self.reserve(name, values.shape[1:])
        if values.dtype.kind in "iu" and magnitude_of(values) > EXACT_IN_FLOAT32:
            self.arrays[name] = self.arrays[name].astype(np.float64, copy=False)
        self.arrays[name][(*self._place(at, name), *rows, *map(slice, values.shape[1:]))] = values

    def put_trials(self, at: Coordinates, start: int, arrays: Arrays) -> None:
        for name, values in arrays.items():
            values = values[max(self.start - start, 0) : max(self.stop - start, 0)]
            rows = np.divmod(max(start - self.start, 0) + np.arange(len(values)), self.noise_seeds)
            self.put(at, name, rows[:1] if name.startswith(PARAMETER) else rows, values)

    def inner_shape(self, name: str) -> ArrayShape:
        """Return the shape of one trial's array."""
        return self.arrays[name].shape[len(self._outer(name)) :]

    def dataset(self, inner_axes: Mapping[str, Sequence[str]]) -> xr.Dataset:
        """Return the arrays. The axes within one trial's have the names in `inner_axes`, or else numbers."""
        variables: dict[Hashable, xr.DataArray] = {}
        for key, values in self.arrays.items():
            name = key.removeprefix(PARAMETER).removeprefix(DERIVED)
            outer = list(self._outer(key))
            shape = self.inner_shape(key)
            is_split = key.startswith(DERIVED) and name.endswith(BY_REPLICATE)
            base = name.removesuffix(BY_REPLICATE * is_split)
            numbered = [f"{base}_{axis}" for axis in range(len(shape) - is_split)]
            inner = [*["replicate"] * is_split, *(inner_axes.get(base if is_split else key) or numbered)]
            array = xr.DataArray(values, dims=[*outer, *inner])
            parts: dict[Hashable, xr.DataArray] = {name: array}
            if self.summary_only:
                parts = {f"{name}_{part}": array.isel(statistic=row) for row, part in enumerate(STATISTICS)}
                parts[f"{name}_count"] = parts[f"{name}_count"].fillna(0).astype(np.int64)
            require(not set(parts) & set(variables), f"Two results are named {name!r}. Rename yours.")
            variables |= parts
        sizes = {axis: size for array in variables.values() for axis, size in array.sizes.items()}
        clash = set(sizes) & set(variables)
        require(not clash, f"The result has an axis named {clash}. Rename yours.")
        coordinates: dict[str, object] = {axis: coordinate(values) for axis, values in self.axes.items()}
        trials = {"realization": np.array(self.held), "noise_seed": np.arange(self.noise_seeds)}
        coordinates |= {axis: trials[axis] for axis in trials if axis in sizes and axis not in self.axes}
        if self.has_replicates and "realization" in sizes:
            coordinates["replicate"] = "realization", trials["realization"] % REPLICATES
        if self.stops:
            stops = np.reshape(self.stops, list(map(len, self.axes.values())))
            coordinates[STOPPED_AT] = list(self.axes), stops
        return xr.Dataset(variables, coordinates)
