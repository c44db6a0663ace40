"""Estimates what a study would cost, without running it."""

from functools import partial

from ..core.arrays import ceil_div
from ..system import hosts
from ..system.progress import seconds as timed
from .points import Point
from .programs import PointTrial
from .runner import Runner

LONG_CALL = 5.0  # seconds
# Chunks repeat the result. Those of a summary are two states, of five arrays where the result has three.
DISK_COPIES = 2
SUMMARY_DISK_COPIES = 1 + 2 * 5 / 3


def _call_seconds(runner: Runner, point: Point[PointTrial], trials: range) -> float:
    executor = runner.executors[point.program]
    call = partial(runner.fetch, point, 0, partial(runner.compute, point, trials, trials.stop))
    with executor.sharing_cores():
        first, _ = timed(call)
        # A first call also warms the device up. Unless it is long, a second tells more.
        return first if first > LONG_CALL else timed(call)[0]


def estimate(runner: Runner) -> dict[str, float]:
    """Compile, time one call of each program, and scale up."""
    table = runner.table
    compile_seconds, _ = timed(runner.compile)
    seconds = compile_seconds
    working_bytes = 0
    for program, executor in runner.executors.items():
        points = [point for point in runner.points if point.program is program]
        own_trials = ceil_div(table.trials, hosts.group_size())
        timed_trials = min(own_trials, executor.shape.trials)
        call_seconds = _call_seconds(runner, points[-1], range(timed_trials))
        seconds += call_seconds * own_trials / timed_trials * len(points)
        at_once = min(executor.shape.devices, own_trials) * executor.shape.vmap_size
        working_bytes = max(working_bytes, program.cost.bytes * at_once)
    result_bytes = table.bytes_for(runner.shapes)
    return {
        "trials": table.trials * len(runner.points),
        "seconds": seconds,
        "compile_seconds": compile_seconds,
        "memory_bytes": working_bytes + result_bytes,
        "disk_bytes": result_bytes * (SUMMARY_DISK_COPIES if table.summary_only else DISK_COPIES),
    }
