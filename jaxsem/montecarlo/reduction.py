"""Summarizes trials without keeping them: each device reduces its own, and the host merges the results.

A unit is `group` trials in a row. A device sends the moments of the units that it has whole. Its first and
last unit may be shared with other devices or calls, so it sends sums of their trials, which the host joins.

Between devices, processes and the store, each field of each output is an array named FIELD:OUTPUT.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Generic

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import ceil_div
from ..system.hosts import Arrays
from .moments import Derivation, Moments, Values, singletons, stacked

# Among the rows of a summary, the start and the stop of the trials that each covers.
SPAN = "summary:span"
Shapes = tuple[tuple[str, tuple[int, ...]], ...]


@dataclass(frozen=True)
class UnitSum(Generic[Values]):
    """Holds the number and the sum of some trials of a unit.

    Sums of float32 values are exact in float64 where means are not. So a unit's mean does not depend on how
    its trials were split, and neither does a comparison that a `Derivation` makes with it.
    """

    unit_count: Values
    unit_total: Values

    def mean(self) -> Values:
        xp = self.unit_total.__array_namespace__()
        return xp.where(self.unit_count > 0, self.unit_total / xp.maximum(self.unit_count, 1), np.nan)


class PackedFields(eqx.Module):
    """Holds fields with all outputs side by side along the last axis, so that one kernel serves them all."""

    columns: dict[str, Array]
    shapes: Shapes = eqx.field(static=True)

    def on_host(self) -> Arrays:
        """Return an array for each field of each output."""
        return {
            f"{field}:{name}": values
            for field, columns in self.columns.items()
            for name, values in _unpacked(np.asarray(columns), self.shapes).items()
        }


def _packed(arrays: Mapping[str, Array]) -> tuple[Array, Shapes]:
    columns = [values.reshape(len(values), -1).astype(float) for values in arrays.values()]
    return jnp.hstack(columns), tuple((name, values.shape[1:]) for name, values in arrays.items())


def _unpacked(columns: Values, shapes: Shapes) -> dict[str, Values]:
    arrays = {}
    start = 0
    for name, shape in shapes:
        stop = start + math.prod(shape)
        arrays[name] = columns[..., start:stop].reshape(*columns.shape[:-1], *shape)
        start = stop
    return arrays


def reduce_trials(
    outputs: Mapping[str, Array],
    numbers: Array,
    is_wanted: Array,
    group: int,
    replicates: int,
    derive: Derivation | None,
) -> list[PackedFields]:
    """On a device, return the `Moments` of the whole units, and the `UnitSum` of two that may be split.

    Args:
        outputs: arrays with a row for each trial.
        numbers: the number of each row's trial. The wanted ones are consecutive, and the others repeat the
            first or the last of those.
        replicates: how many replicates the units fall into. Derived arrays are not split by replicate.
    """
    trials, shapes = _packed(outputs)
    sparse = derive.sparse if derive else ()
    is_sparse = np.concatenate([np.full(math.prod(shape), name in sparse) for name, shape in shapes])
    is_counted = is_wanted[:, None] & ~(is_sparse[None] & jnp.isnan(trials))

    # Units wrap around the slots, whose number is such that a slot always serves the same replicate.
    most_units = ceil_div(len(numbers) - 1, group) + 1
    slot_count = ceil_div(most_units, replicates) * replicates
    units = numbers // group
    slots = units % slot_count
    sums = UnitSum(
        jax.ops.segment_sum(is_counted.astype(float), slots, slot_count),
        jax.ops.segment_sum(jnp.where(is_counted, trials, 0), slots, slot_count),
    )

    start = numbers[0]
    stop = start + is_wanted.sum(dtype=numbers.dtype)
    unit_in_slot = units[0] + (jnp.arange(slot_count, dtype=units.dtype) - units[0]) % slot_count
    is_whole = (unit_in_slot > (start - 1) // group) & (unit_in_slot < stop // group)

    def moments_of_whole_units(arrays: Mapping[str, Array], replicates: int) -> PackedFields:
        values, own_shapes = _packed(arrays)
        by_replicate = values.reshape(-1, replicates, values.shape[1])
        is_counted = is_whole.reshape(-1, replicates, 1) & jnp.isfinite(by_replicate)
        return PackedFields(vars(singletons(by_replicate, is_counted).merged()), own_shapes)

    means = _unpacked(sums.mean(), shapes)
    derived = derive(means) if derive else {}
    if derived and replicates > 1:
        reduced = [moments_of_whole_units(means, replicates), moments_of_whole_units(derived, 1)]
    else:
        reduced = [moments_of_whole_units(means | derived, replicates)]
    if group > 1:
        ends = jnp.stack([slots[0], slots[-1]])
        reduced.append(PackedFields(vars(UnitSum(sums.unit_count[ends], sums.unit_total[ends])), shapes))
    return reduced


def _fields_by_output(
    kind: type[Moments[np.ndarray] | UnitSum[np.ndarray]], arrays: Arrays
) -> dict[str, Arrays]:
    """Return, for each output that has them, the arrays that are fields of this kind of record."""
    field_names = [field.name for field in fields(kind)]
    by_output: dict[str, Arrays] = {}
    for key, values in arrays.items():
        field, _, name = key.partition(":")
        if field in field_names:
            by_output.setdefault(name, {})[field] = values
    return by_output


class RunningSummary:
    """Merges the rows that devices send for one point, which must come in the order of their trials.

    Args:
        stored: what `to_arrays` returned for the trials so far, or nothing at the start.

    Attributes:
        moments: those of each output, by replicate, over the units that are complete.
        open_unit: the sums of each output over the trials of the next unit that are already in.
    """

    def __init__(self, group: int, derive: Derivation | None, stored: Arrays) -> None:
        self.group = group
        self.derive = derive
        self.moments = {name: Moments(**own) for name, own in _fields_by_output(Moments, stored).items()}
        self.open_unit = {name: UnitSum(**own) for name, own in _fields_by_output(UnitSum, stored).items()}

    def to_arrays(self) -> Arrays:
        """Return all that is needed to go on from here."""
        records = [*self.moments.items(), *self.open_unit.items()]
        return {
            f"{field}:{name}": values for name, record in records for field, values in vars(record).items()
        }

    def add(self, rows: Arrays) -> None:
        """Take in the `SPAN` and the fields of `reduce_trials`, with a row for each device and call."""
        for name, own in _fields_by_output(Moments, rows).items():
            # A TPU sends float32.
            in_float64 = {field: np.asarray(values, float) for field, values in own.items()}
            self._merge(name, Moments(**in_float64).merged())
        end_sums = {name: UnitSum(**own) for name, own in _fields_by_output(UnitSum, rows).items()}
        for row, (start, stop) in enumerate(rows[SPAN].tolist()):
            for end, unit in self._partial_units(start, stop):
                for name, sums in end_sums.items():
                    self._extend_open_unit(name, sums.unit_count[row, end], sums.unit_total[row, end])
                if stop >= (unit + 1) * self.group:
                    self._close_unit(unit)

    def _merge(self, name: str, moments: Moments[np.ndarray]) -> None:
        if name in self.moments:
            moments = stacked([self.moments[name], moments]).merged()
        self.moments[name] = moments

    def _partial_units(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Yield each end of a span, 0 or 1, at which it has only part of a unit, with that unit's number."""
        if start == stop:
            return
        for end, unit in enumerate(sorted({start // self.group, (stop - 1) // self.group})):
            if start > unit * self.group or stop < (unit + 1) * self.group:
                yield end, unit

    def _extend_open_unit(self, name: str, count: np.ndarray, total: np.ndarray) -> None:
        zeros = np.zeros(count.shape)
        earlier = self.open_unit.get(name, UnitSum(zeros, zeros))
        with np.errstate(invalid="ignore"):  # A unit may hold infinities of both signs.
            total = earlier.unit_total + total
        self.open_unit[name] = UnitSum(np.asarray(earlier.unit_count + count), np.asarray(total))

    def _close_unit(self, unit: int) -> None:
        means = {name: sums.mean()[None] for name, sums in self.open_unit.items()}
        self.open_unit = {}
        if self.derive:
            means |= self.derive(means)
        for name, mean in means.items():
            by_replicate = np.full(self.moments[name].count.shape, np.nan)
            by_replicate[unit % len(by_replicate)] = mean[0]
            self._merge(name, singletons(by_replicate, np.isfinite(by_replicate)))
