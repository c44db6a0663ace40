"""Runs the points of a study, with the options and the steps that all studies share."""

import json
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated

import xarray as xr

from ..core.options import Record
from ..core.parsing import OneOfParts, Positive, one_of, whole_from
from ..errors import require, warn
from ..io.results import stamp
from ..montecarlo.estimate import estimate
from ..montecarlo.replay import Replay
from ..montecarlo.runner import Runner
from ..montecarlo.stopping import StoppingRule
from ..montecarlo.table import TrialTable
from ..summaries.summary import summarize
from ..system import hosts
from .folder import Points, claimed
from .manifest import CHUNKS
from .output_options import OutputOptions
from .study_key import StudyKey

# What until_error may take at one point, unless realizations says otherwise.
MOST_REALIZATIONS = 10**6
SummaryOnly = Annotated[bool, "Keep only means, standard errors and counts, not every trial."]
Shard = Annotated[
    OneOfParts,
    "Run only part I/N of the realizations, counted from 0. Give each part its own folder, and merge those.",
]


@dataclass(frozen=True)
class RunOptions:
    """Says how the trials of a study are run and shown.

    Args:
        memory: The memory, in GB, for trials that run at once. Default: 70% of the device's.
        chunk_size: How many trials a device runs per call. It changes no random draw.
        row: The axis for rows of panels and tables.
        col: The axis for columns of panels and tables.
        hue: The axis that colours curves.
    """

    is_recorded = False

    output: OutputOptions
    memory: Positive | None = None
    chunk_size: Annotated[int | None, whole_from(1, 1 << 16)] = None
    row: str | None = None
    col: str | None = None
    hue: str | None = None

    def layout(self, axes: Iterable[str]) -> dict[str, str]:
        """Return the roles of the axes, as attributes of the result."""
        spellings = {axis.lower(): axis for axis in axes}
        named = {role: axis.replace("-", "_") for role in ("row", "col", "hue") if (axis := vars(self)[role])}
        layout = {role: spellings[one_of(role, axis, spellings)] for role, axis in named.items()}
        require(len(set(layout.values())) == len(layout), "row, col and hue must be different axes.")
        return {"layout": json.dumps(layout)} if layout else {}


@dataclass(frozen=True)
class ShardOptions:
    """Says how a study of many trials is planned and divided.

    Args:
        dry_run: Only estimate the time, memory and disk space.
    """

    is_recorded = False

    shard: Shard = None
    dry_run: bool = False

    def record(self) -> Record:
        """Record a shard only if there is one, so that a whole sweep has the options of a `Study`."""
        return {"shard": list(self.shard)} if self.shard else {}


def run_study(
    study: StudyKey,
    points: Points,
    table: TrialTable,
    as_dataset: Callable[[TrialTable], xr.Dataset],
    run_options: RunOptions,
    dry_run: bool = False,
    stopping: StoppingRule | None = None,
) -> xr.Dataset:
    """Fill the table with the points' trials, from the folder or else afresh, and save it `as_dataset`."""
    attributes = run_options.layout(table.axes)
    remedy = "Give realizations in place of until_error."
    require(not (stopping and dry_run), f"A dry run cannot know how many trials an error takes. {remedy}")
    require(not (stopping and table.shard), f"A shard cannot know the error of the whole study. {remedy}")
    output = run_options.output
    with closing(Runner(points, table, run_options.memory, run_options.chunk_size, stopping)) as runner:
        # A dry run times its compiling, and a study that resumes may need only some of its programs.
        may_resume = output.out is not None and (output.out / CHUNKS).exists()
        runner.trace(output.progress and hosts.rank() == 0, compiles_all=not (dry_run or may_resume))
        if dry_run:
            return stamp(xr.Dataset(estimate(runner)), "estimate", study.options)
        return _run_and_save(study, runner, as_dataset, run_options, attributes)


def _run_and_save(
    study: StudyKey,
    runner: Runner,
    as_dataset: Callable[[TrialTable], xr.Dataset],
    run_options: RunOptions,
    attributes: dict[str, str],
) -> xr.Dataset:
    points = runner.points
    table = runner.table
    replay = Replay(table.noise_seeds, run_options.memory and 1e9 * run_options.memory)
    with_callbacks = [point for point in points if point.program.is_opaque and not point.program.cost.on_host]
    if with_callbacks:
        replay.repeatable_trial(with_callbacks[-1])
    output = run_options.output
    with claimed(output.out, output.force, study, points, replay) as destination:
        least_realizations = destination.held_realizations() if runner.stopping else {}
        runner.run(
            destination.open_store(), replay, output.progress and hosts.rank() == 0, least_realizations
        )
        if hosts.rank():
            return destination.save(xr.Dataset())
        # With a stopping rule, what was given is only the most that a point could take.
        options = study.options | {"realizations": table.realizations}
        result = as_dataset(table)
        # A shard keeps all that it has summed, since the summary of the whole study follows from that.
        if table.summary_only and not table.shard:
            result = summarize(stamp(result, study.kind, options))
        if shortfall := runner.fell_short():
            attributes["fell_short"] = shortfall
        result = destination.save(result.assign_attrs(attributes), options)
    if shortfall:
        warn(shortfall)
    return result
