"""When two runs are the same study."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from ..core.options import Record
from ..system.hosts import Arrays
from .fingerprint import changed_functions

# Two computations of one trial agree to this fraction of an array's largest value, on any device.
ROUND_OFF = 1e-4


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def key_of(kind: str, options: Record) -> Record:
    """What a folder stores to know its study by. More realizations only extend a study."""
    key = {"kind": kind} | {name: options[name] for name in options if name != "realizations"}
    return json.loads(json.dumps(key))


@dataclass(frozen=True)
class Description:
    """A study, as its result records it.

    Attributes:
        options: the values that applied, checksums of the inputs, and in `own_code` the fingerprints of the
            user's functions.
        implied: what a stored key that lacks one of these options says of it.
        ignored: names that cannot change this result, whatever a stored key says of them.
        growing: the options that hold the values of axes. A study with fewer of those is a part of this one.
    """

    kind: str
    options: Record
    implied: Record = field(default_factory=dict)
    ignored: Collection[str] = ()
    growing: Collection[str] = ()

    @property
    def key(self) -> Record:
        return key_of(self.kind, self.options)

    def difference(self, stored: Record) -> str | None:
        """How the study with the key `stored` differs from this one. None if it cannot be seen to."""
        if stored.get("kind") != self.kind:
            return f"it is a {stored.get('kind')}"
        key = self.key
        old = {name: self.implied.get(name) for name in key} | stored
        changes = [
            f"{name} was {old[name]!s:.60} and is now {key.get(name)!s:.60}"
            for name in old
            if name not in (*self.ignored, "own_code") and not self._covers(name, old[name], key.get(name))
        ]
        changed = self._changed_functions(old) or ()
        return (
            "; ".join(changes[:3] or [f"own_code was another function for {name}" for name in changed])
            or None
        )

    def needs_proof(self, stored: Record) -> bool:
        """Whether the fingerprints cannot tell if the user's functions are those that wrote `stored`."""
        return self._changed_functions(stored) is None

    def has_grown(self, stored: Record) -> bool:
        return any(stored.get(name) != self.key.get(name) for name in self.growing)

    def _changed_functions(self, stored: Record) -> list[str] | None:
        changed = changed_functions(stored.get("own_code"), self.key.get("own_code"))
        # The fingerprint of an option covers all points, so it changes as they grow in number.
        return None if changed and changed[0] in self.options and self.has_grown(stored) else changed

    def _covers(self, name: str, old: object, new: object) -> bool:
        if name in self.growing and isinstance(old, dict) and isinstance(new, dict):
            return old.keys() == new.keys() and all(self._covers(name, old[axis], new[axis]) for axis in old)
        if name in self.growing and isinstance(old, list) and isinstance(new, list):
            return all(value in new for value in old)
        # A number that had no effect before may have one at the new points.
        is_woken = name in self.growing and old is None and isinstance(new, float)
        return is_woken or _nameless(old) == _nameless(new)


def _nameless(value: object) -> object:
    """A function is known by its fingerprint, so it may be renamed."""
    return "<>" if isinstance(value, str) and value.startswith("<") else value


def first_difference(
    stored: Arrays, fresh: Arrays, names: Collection[str] | None = None, tolerance: float = ROUND_OFF
) -> str | None:
    """The first of `names` that only one trial has, or in which they differ. NaN in `stored` is padding."""
    for name in sorted(stored.keys() | fresh.keys() if names is None else names):
        if name not in stored or name not in fresh or stored[name].ndim != fresh[name].ndim:
            return name
        old, new = (np.asarray(arrays[name], float) for arrays in (stored, fresh))
        shape = tuple(map(max, old.shape, new.shape))
        old, new = (_padded(values, shape) for values in (old, new))
        slack = tolerance * max(np.abs(old[np.isfinite(old)]).max(initial=0), 1)
        if not (np.isclose(old, new, rtol=0, atol=slack) | np.isnan(old)).all():
            return name
    return None


def _padded(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    padded = np.full(shape, np.nan)
    padded[tuple(map(slice, values.shape))] = values
    return padded
