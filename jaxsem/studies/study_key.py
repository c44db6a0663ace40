"""Decides by their recorded options whether two runs are the same study."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ..core.options import Record
from ..montecarlo.grid import Grid, canonical, spellings_of
from ..montecarlo.identity import Fingerprints
from ..simulation.axes import AXES, OPTIONAL_AXES
from .call import Call

TEXT_AXES = "target", "tokens"
# For each command, the options that hold the values of axes. A study with fewer of those is a part of one
# with more. A further target can give epsilon an effect.
GROWING = {
    "sweep": (*AXES, "vary", "epsilon"),
    "monte_carlo": ("grid",),
    "analyze": (*TEXT_AXES, "vary", "epsilon", "shift", "smoothing"),
}
# Where the trials are kept, these can change without them.
LEVELS = ("emergence_level", "breakdown_level")
MOST_NAMED = 3


def key_of(kind: str, options: Record) -> Record:
    """Return what a folder stores to know its study by. More realizations only extend a study."""
    key = {"kind": kind} | {name: options[name] for name in options if name != "realizations"}
    return json.loads(json.dumps(key))


def _axes_in(recorded: object) -> dict[str, list[object]]:
    return dict(recorded) if isinstance(recorded, dict) else {}


def recorded_grid(kind: object, options: Record) -> Grid:
    """Return the axes along which a study can grow, those that its result hides included."""
    if kind == "analyze":
        own = {axis: values for axis in TEXT_AXES if isinstance(values := options.get(axis), list)}
        return _axes_in(options.get("vary")) | own
    if kind != "sweep":
        return _axes_in(options.get("grid"))
    grid = {axis: values for axis, values in _axes_in(options.get("vary")).items() if axis not in AXES}
    return grid | {axis: values if isinstance(values := options.get(axis), list) else [None] for axis in AXES}


def shown_grid(kind: object, options: Record) -> Grid:
    """Return the axes that a result has. Some options of a sweep make one only with several values."""
    varied = _axes_in(options.get("vary"))
    return {
        axis: values
        for axis, values in recorded_grid(kind, options).items()
        if kind != "sweep" or axis not in OPTIONAL_AXES or len(values) > 1 or axis in varied
    }


@dataclass(frozen=True)
class StudyKey:
    """Identifies a study, as its result records it.

    Attributes:
        options: the values that applied, and checksums of the inputs.
        ignored: names that cannot change a trial of this study, whatever a stored key says of them.
        fingerprints: those of the user's functions.
    """

    kind: str
    options: Record
    ignored: Collection[str] = ()
    fingerprints: Fingerprints = field(default_factory=dict)

    @property
    def key(self) -> Record:
        return key_of(self.kind, self.options)

    def difference(self, stored: Record, wording: str = "{} was {} and is now {}") -> str | None:
        """Return how the key `stored` differs from this one, or None if it is that of a part of this study.

        The `wording` gets an option's name, its stored value, and its value here.
        """
        if stored.get("kind") != self.kind:
            return wording.format("the command", stored.get("kind"), self.kind)
        key = self.key
        growing = GROWING.get(self.kind, ())
        changes = []
        for name in key | stored:
            old = stored.get(name)
            new = key.get(name)
            is_same = _covers(new, old) if name in growing else _nameless(old) == _nameless(new)
            if not is_same and name not in self.ignored:
                changes.append(wording.format(name, f"{old!s:.60}", f"{new!s:.60}"))
        return "; ".join(changes[:MOST_NAMED]) or None

    def spelled_like(self, stored: Record) -> Record:
        """Return the key, in which each value on an axis keeps the spelling that the key `stored` has."""
        key = self.key
        growing = key.keys() & GROWING.get(self.kind, ())
        return key | {name: _respelled(key[name], stored.get(name)) for name in growing}


def _covers(new: object, old: object) -> bool:
    """Return whether an axis, or a dict of axes, has all the values that it had."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_covers(new[axis], old[axis]) for axis in old)
    if isinstance(old, list) and isinstance(new, list):
        return set(map(canonical, old)) <= set(map(canonical, new))
    # A number that had no effect before may have one at the new points.
    return old == new or (old is None and isinstance(new, float))


def _respelled(new: object, old: object) -> object:
    if isinstance(old, dict) and isinstance(new, dict):
        return {axis: _respelled(values, old.get(axis)) for axis, values in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        spellings = spellings_of(old)
        return [spellings.get(canonical(value), value) for value in new]
    return new


def _nameless(value: object) -> object:
    """Return a function's record without its name, since it is known by its fingerprint."""
    return "<>" if isinstance(value, str) and value.startswith("<") else value


def describe(
    call: Call,
    settled: Mapping[str, object],
    ignored: Collection[str] = (),
    fingerprints: Fingerprints | None = None,
) -> StudyKey:
    """Return the study that a call makes.

    Args:
        settled: what only the run knows: checksums of its inputs, and the defaults that it chose.
        ignored: names that are recorded, although they change no trial.
    """
    # The checksum of the counts decides, not the paths and rules that led to them.
    all_ignored = {*call.unused, *ignored, "counting"}
    return StudyKey(call.name, {**call.record(), **settled}, all_ignored, fingerprints or {})
