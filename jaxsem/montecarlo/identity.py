"""Identifies what made a stored point, by the fingerprints of the user's functions there.

A fingerprint is the hash of a function's trace, after a checksum of the conditions under which it was traced.
Equal ones prove that the function is the same. Different ones prove that it changed only if their conditions
are equal, and otherwise the point must be replayed.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..io.output import versions
from .grid import at_point, digest, point_id
from .points import Point
from .programs import PointTrial
from .replay import Replay, TrialSource
from .user_code import Traces

# The fingerprint of a function that calls back into Python, or that runs on the host.
OPAQUE = "opaque"
# The fingerprint of each function at one point.
PointFingerprints = Mapping[str, str]
# Those of a study, by `point_id`. A point without code of the user's is left out.
Fingerprints = Mapping[str, PointFingerprints]


def _releases() -> list[str]:
    """Return the versions of JAX and jaxsem.

    Another JAX may trace a function differently, and another jaxsem may pass it other arguments.
    """
    installed = versions()
    return [installed["jax"], installed["jaxsem"]]


def _fingerprints(traces: Traces, conditions: list[object]) -> dict[str, str]:
    prefix = digest(conditions)[:8]
    return {name: f"{prefix}-{trace.hash}" if trace.hash else OPAQUE for name, trace in traces.items()}


def fingerprints_without_grid(traces: Traces) -> Fingerprints:
    """Return the fingerprints of a study that has a single point and no axis."""
    return {point_id({}): _fingerprints(traces, [_releases()])} if traces else {}


def fingerprints_of(points: Iterable[Point[PointTrial]]) -> Fingerprints:
    """Return the fingerprints of the user's functions at each of these points."""
    releases = _releases()
    fingerprints = {}
    for point in points:
        program = point.program
        if not program.has_user_code:
            continue
        # Whole numbers become floats once their axis gets a float.
        axes = {axis for trace in program.traces.values() for axis in trace.axes}
        float_axes = sorted(axis for axis in axes if isinstance(point.at[axis], float))
        of_traces = _fingerprints(program.traces, [releases, point.trial.x64, float_axes])
        fingerprints[point_id(point.at)] = of_traces | dict.fromkeys(program.cost.host_functions, OPAQUE)
    return fingerprints


def changed_functions(stored: PointFingerprints, fresh: PointFingerprints) -> list[str] | None:
    """Return the functions in `fresh` that are not those which were stored, or None if that is not known."""
    comparable = [name for name in fresh if _are_comparable(stored.get(name, OPAQUE), fresh[name])]
    changed = [name for name in comparable if stored[name] != fresh[name]]
    return changed if changed or len(comparable) == len(fresh) else None


def _are_comparable(first: str, second: str) -> bool:
    return OPAQUE not in (first, second) and first.partition("-")[0] == second.partition("-")[0]


class IdentityCheck(NamedTuple):
    """Says whether stored points are those of a study.

    Attributes:
        objection: why they are not, or None if they are.
        unverified: the points that had to be replayed, and hold no single trial. Others did, and agreed.
    """

    objection: str | None
    unverified: Sequence[Point[PointTrial]] = ()


def verify(
    points: Sequence[Point[PointTrial]], stored: Fingerprints | None, source: TrialSource, replay: Replay
) -> IdentityCheck:
    """Hold each point against what made its stored trials. `stored` is None if nothing says what did."""
    fresh = fingerprints_of(points)
    undecided = []
    for point in points:
        name = point_id(point.at)
        changed = None if stored is None else changed_functions(stored.get(name, {}), fresh.get(name, {}))
        if changed:
            static = {axis: value for axis, value in point.at.items() if not isinstance(value, float)}
            return IdentityCheck(f"it ran another function for {' and '.join(changed)}{at_point(static)}")
        if changed is None:
            undecided.append(point)

    unverified = []
    for point in undecided:
        agrees = replay.agrees(point, source)
        if agrees is None:
            unverified.append(point)
        elif not agrees and point.program.has_user_code:
            return IdentityCheck(f"your own functions give other numbers than it holds{at_point(point.at)}")
        elif not agrees:
            return IdentityCheck("its trials were drawn under other settings of JAX's random generator")
    if fresh and len(unverified) == len(points) > 0:
        return IdentityCheck("it stores no single trial against which your own functions could be checked")
    return IdentityCheck(None, unverified)
