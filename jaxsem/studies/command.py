"""What the commands share: their checks of JAX, their folders, and the running of trials."""

import json
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, cast

import xarray as xr

from ..core.options import Call, Record, Result, with_flat_options
from ..core.parsing import Positive, whole_from
from ..errors import one_of, refuse_idle, require, warn, whole
from ..io.output import require_writable
from ..io.results import stamp
from ..io.upgrades import UNRECORDED
from ..montecarlo.folder import Destination, Proof, claimed
from ..montecarlo.identity import Description
from ..montecarlo.programs import Point
from ..montecarlo.runner import Runner
from ..montecarlo.stopping import StoppingRule
from ..montecarlo.table import Table
from ..reports.results import writers
from ..system import hosts
from ..system.runtime import fixed_generator, require_working_jax

# What until_error may take at one point, unless realizations says otherwise.
MOST_REALIZATIONS = 10**6
SummaryOnly = Annotated[
    bool, "Whether to keep only means, standard errors and counts, in place of every trial."
]


def command(
    function: Callable[..., Result], gather: Callable[[Record], Record] = dict
) -> Callable[..., Result]:
    """`function` with flat keywords, and with the same draws under any of JAX's settings."""
    flat = with_flat_options(function, gather)

    @wraps(flat)
    def public(*arguments: object, **keywords: object) -> Result:
        require_working_jax()
        with fixed_generator():
            return flat(*arguments, **keywords)

    return public


def describe(
    call: Call,
    found: Record,
    retired: Collection[str] = (),
    growing: Collection[str] = (),
    implied: Record | None = None,
) -> Description:
    """The study that a call makes.

    Args:
        found: what only the run knows: checksums of its inputs, and the defaults that it chose.
        retired: names that this release or an earlier one records, although they change no trial.
        growing: the options that hold the values of axes.
        implied: what earlier formats meant by recording nothing, beside `UNRECORDED`.
    """
    # The counts' checksum decides, not the paths and rules that led to them.
    ignored = {*call.idle, *retired, "counting"}
    return Description(call.name, call.record() | found, UNRECORDED | (implied or {}), ignored, growing)


@dataclass(frozen=True)
class Saving:
    """Where a result goes.

    Args:
        out: The folder to write result.nc, summary.csv and the plots to.
        force: Replace an earlier result that differs, or other files of the same names.
        progress: Show progress on stderr.
    """

    is_recorded = False

    out: Path | None = None
    force: bool = False
    progress: bool = True

    def __post_init__(self) -> None:
        if self.force and self.out is None:
            refuse_idle("force", "without out")

    def check(self) -> None:
        """Fail now rather than after the counting."""
        if (out := self.out) is not None:
            hosts.on_leader(lambda: require_writable(out))

    def claim(self, study: Description, proof: Proof | None = None) -> AbstractContextManager[Destination]:
        files = {} if self.out is None else writers(study.kind, json.dumps(study.options))
        return claimed(self.out, self.force, study, files, proof)


@dataclass(frozen=True)
class Running:
    """How the trials of a study are run and shown.

    Args:
        memory: The memory, in GB, for the trials that run at the same time. Default: 70% of the device's.
        chunk_size: How many trials go into one call on one device. It does not change the random draws.
        row: The axis for the rows of panels and of tables.
        col: The axis for the columns of panels and of tables.
        hue: The axis for the colours of curves.
    """

    is_recorded = False

    saving: Saving
    memory: Positive | None = None
    chunk_size: Annotated[int | None, whole_from(1, 1 << 16)] = None
    row: str | None = None
    col: str | None = None
    hue: str | None = None

    def layout(self, axes: Iterable[str]) -> dict[str, str]:
        """As attributes of the result."""
        spellings = {axis.lower(): axis for axis in axes}
        named = {role: axis.replace("-", "_") for role in ("row", "col", "hue") if (axis := vars(self)[role])}
        layout = {role: spellings[one_of(role, axis, spellings)] for role, axis in named.items()}
        require(len(set(layout.values())) == len(layout), "row, col and hue must be different axes.")
        return {"layout": json.dumps(layout)} if layout else {}


def _shard(name: str, value: object) -> tuple[int, int] | None:
    parts = value if isinstance(value, tuple | list) else str(value).split("/")
    require(len(parts) == 2, f"Write {name} as I/N, such as 0/10; got {value!r}.")
    count = whole(f"N in {name}", parts[1])
    index = whole(f"I in {name}, counted from 0,", parts[0], 0, count - 1)
    return (index, count) if count > 1 else None


@dataclass(frozen=True)
class Repeating:
    """For studies of many trials.

    Args:
        shard: Run only the I-th of N parts of the realizations, written I/N and counted from 0. Give each
            part its own folder, and join those with merge.
        dry_run: Estimate the time, memory and disk space, and do not run the study.
    """

    is_recorded = False

    shard: Annotated[tuple[int, int] | None, _shard] = None
    dry_run: bool = False

    def record(self) -> Record:
        """Only a shard says that it is one, so that the options of a whole sweep are those of a `Study`."""
        return {"shard": list(self.shard)} if self.shard else {}


def run_study(
    study: Description,
    points: list[Point],
    table: Table,
    as_dataset: Callable[[], xr.Dataset],
    running: Running,
    dry_run: bool = False,
    goal: StoppingRule | None = None,
) -> xr.Dataset:
    """Fill the table with the points' trials, from the folder or else afresh, and save it `as_dataset`."""
    attributes = running.layout(table.axes)
    remedy = "Give realizations in place of until_error."
    require(not (goal and dry_run), f"A dry run cannot know how many trials an error takes. {remedy}")
    require(not (goal and table.shard), f"A shard cannot know the error of the whole study. {remedy}")
    runner = Runner(points, table, cast(int, study.options["seed"]), running.memory, running.chunk_size, goal)
    if dry_run:
        return stamp(xr.Dataset(runner.estimate()), "estimate", study.options)
    with running.saving.claim(study, runner.reproduces) as place:
        runner.run(place.store, running.saving.progress, table.summary_only and "own_code" in study.options)
        if hosts.rank():
            return place.save(xr.Dataset())
        # With a goal, what was given is only the most that a point could take.
        study.options["realizations"] = table.realizations
        attributes |= {"fell_short": short} if (short := runner.fell_short()) else {}
        result = place.save(as_dataset().assign_attrs(attributes))
    if short:
        warn(short)
    return result
