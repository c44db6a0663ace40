"""One result from the folders of several runs."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, cast

import numpy as np
import xarray as xr

from ..core.options import Record
from ..core.parsing import paths
from ..errors import JaxsemError, require
from ..io.results import RESULT, load_result, recorded_options, with_caveats_of
from ..io.upgrades import has_todays_rules, is_before_0_4, upgraded, with_pseudocount, would_now_differ
from ..montecarlo.identity import Description, changed_functions, key_of
from ..montecarlo.programs import places_of
from ..montecarlo.store import ChunkStore
from ..montecarlo.table import STOPPED_AT, coordinate
from ..summaries.pooling import pooled
from ..summaries.recorded import held_realizations, vocabulary_of, with_vocabulary
from ..summaries.summary import summarize
from ..system.progress import progress_bar
from .command import Saving, command
from .sweep import GROWING, LEVELS, axes_of, marked

Grid = Mapping[str, Sequence[object]]
MOST_NAMED = 5


def _union(first: object, second: object) -> object:
    """Of two axes, or of two dicts of the same axes. Anything else is left to differ."""
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        return {axis: _union(first[axis], second[axis]) for axis in first}
    if isinstance(first, list) and isinstance(second, list):
        return first + [value for value in second if value not in first]
    return first


def _todays_options(part: xr.Dataset) -> Record:
    options = with_pseudocount(recorded_options(part))
    if part.attrs["kind"] == "sweep" and is_before_0_4(part) and not would_now_differ(part):
        return options | {"float64": None}  # Today's default would have chosen float32 too.
    return options


def _joint_study(parts: Sequence[xr.Dataset]) -> Description:
    """Return the least study that holds all the parts, if they are of one study."""
    kind = parts[0].attrs["kind"]
    each = list(map(_todays_options, parts))
    growing = GROWING if kind == "sweep" else ["grid"]
    ignored = () if each[0]["summary_only"] else LEVELS
    options = each[0] | {"realizations": max(cast(int, own["realizations"]) for own in each)}
    options.pop("shard", None)
    for name in growing:
        values = [own.get(name) for own in each if own.get(name) is not None]
        options[name] = reduce(_union, values) if values else None
    if codes := [cast(Record, own["own_code"]) for own in each if "own_code" in own]:
        options["own_code"] = reduce(lambda earlier, later: later | earlier, codes)
    return Description(
        kind, options, ignored=[*ignored, "shard", "source_checksum", "until_error"], growing=growing
    )


def _difference(study: Description, part: xr.Dataset, wording: str) -> str | None:
    """Return why `part` does not belong to the `study`, or None if it does."""
    own = _todays_options(part)
    if difference := study.difference(key_of(part.attrs["kind"], own), wording):
        return difference
    # Parts at different static values have no trace in common, and no trace shows a call back into
    # Python. Their source has to serve in either case.
    has_same_traces = own.get("own_code") == study.options.get("own_code")
    has_same_source = own.get("source_checksum") == study.options.get("source_checksum")
    traces_can_tell = changed_functions(own.get("own_code"), study.options.get("own_code")) == []
    if sum([has_same_traces, has_same_source, traces_can_tell]) < 2:
        return "your own functions cannot be shown to be the same in both"
    return None


def _require_one_study(study: Description, parts: Mapping[str, xr.Dataset]) -> None:
    """Refuse a part that is not of the joint `study`, and name a folder with which it disagrees."""
    outdated = [folder for folder, part in parts.items() if would_now_differ(part)]
    if outdated and not all(map(is_before_0_4, parts.values())):
        raise JaxsemError(f"{outdated[0]} is from an earlier jaxsem than others. Run its command again.")
    wording = "{} is {} in the first and {} in the second"
    # The joint study has the options of the first part, so that one is the last to be blamed.
    first, *later = parts
    for folder in [*later, first]:
        part = parts[folder]
        if not (difference := _difference(study, part, wording)):
            continue
        for other in parts:
            if own_difference := _difference(_joint_study([parts[other], part]), part, wording):
                raise JaxsemError(f"{folder} and {other} hold different studies: {own_difference}.")
        raise JaxsemError(f"{folder} and the other folders hold different studies: {difference}.")


def _require_whole(grid: Grid, realizations: int, parts: Sequence[tuple[Grid, range]]) -> None:
    """Each part is a grid and the realizations that it holds at every point of that."""
    gaps: dict[str, list[str]] = {}
    for at in places_of(grid):
        spans = sorted(
            (held.start, held.stop) for own, held in parts if all(at[axis] in own[axis] for axis in at)
        )
        reached = 0
        for start, stop in [*spans, (realizations, realizations)]:
            if start > reached:
                where = ", ".join(f"{axis} {at[axis]}" for axis in at if len(grid[axis]) > 1)
                gaps.setdefault(f"the realizations {reached:,} to {start - 1:,}", []).append(where)
            reached = max(reached, stop)
    named = []
    for span, places in gaps.items():
        listed = "; ".join(places[:MOST_NAMED]) + "; …" * (len(places) > MOST_NAMED)
        named.append(
            f"{span} at {'every point' if len(places) == math.prod(map(len, grid.values())) else listed}"
        )
    require(
        not gaps, f"These folders lack {', and '.join(named[:MOST_NAMED])}. Run those, and merge them too."
    )


def _loaded(folder: Path) -> xr.Dataset:
    is_unfinished = (folder / "chunks").is_dir() and not (folder / RESULT).exists()
    require(not is_unfinished, f"The study in {folder} is not finished. Run its command again.")
    result = load_result(folder)
    kind = result.attrs["kind"]
    require(
        kind in ("sweep", "monte_carlo"),
        f"{folder} holds a result of {kind}. Only those of sweep and monte_carlo can be merged.",
    )
    require(has_todays_rules(result), f"{folder} is from an earlier jaxsem. Run its command again first.")
    require(
        STOPPED_AT not in result.coords,
        f"The points in {folder} stopped at an error. Run the whole grid in that folder instead.",
    )
    return result


def _grid(options: Record) -> Grid:
    """The axes of a result. Those of a sweep include the ones that it hides, having one value."""
    return cast(Grid, options["grid"]) if "grid" in options else axes_of(options)[0]


def _on_axes(part: xr.Dataset, shown: Grid) -> xr.Dataset:
    """With every axis of the whole. A model's parameters are the same along all hidden axes but one."""
    own = _grid(recorded_options(part))
    if part.attrs["kind"] == "sweep":
        points = part[[axis for axis in own if axis in part.dims]].reset_coords(drop=True)
        sizes = vocabulary_of(part).broadcast_like(points)
        part = part.drop_vars("vocabulary", errors="ignore").assign(vocabulary=sizes)
    for axis in (axis for axis in shown if axis not in part.dims):
        along = [name for name, values in part.items() if axis == "attributes" or "noise" in values.dims]
        part = part.assign({name: part[name].expand_dims(axis) for name in along})
    labels = {axis: coordinate(values) for axis, values in shown.items()}
    return part.assign_coords(
        {axis: [labels[axis][shown[axis].index(value)] for value in own[axis]] for axis in shown}
    )


def _one_grid(parts: list[xr.Dataset]) -> xr.Dataset:
    """From parts that have the same points. A summary's are the shards of one run."""
    options = recorded_options(parts[0])
    if not options["summary_only"]:
        trials = xr.concat(parts, "realization", data_vars="minimal", coords="minimal", compat="override")
        return trials.drop_duplicates("realization")
    if not options.get("shard"):
        return parts[0]
    summary = pooled(list({held_realizations(part): part for part in parts}.values()))
    summary = summary.assign_attrs(options=json.dumps(options | {"shard": None}))
    return summarize(summary)


def _run_of(part: xr.Dataset) -> str:
    """Summaries hold no trials, so only the shards of one run can be pooled."""
    options = recorded_options(part)
    count = cast(list[int], options.get("shard") or [0, 1])[1]
    return json.dumps(
        [_grid(options), *((options["realizations"], count) if options["summary_only"] else ())]
    )


def _joined(parts: list[xr.Dataset], options: Record) -> xr.Dataset:
    grid, total = _grid(options), cast(int, options["realizations"])
    runs: dict[str, list[xr.Dataset]] = {}
    for part in parts:
        runs.setdefault(_run_of(part), []).append(part)
    if options["summary_only"]:
        runs = {key: run for key, run in runs.items() if recorded_options(run[0])["realizations"] == total}
        for run in runs.values():
            own = _grid(recorded_options(run[0]))
            _require_whole(own, total, [(own, held_realizations(part)) for part in run])
    held = [(_grid(recorded_options(part)), held_realizations(part)) for run in runs.values() for part in run]
    _require_whole(grid, total, held)

    is_sweep = "grid" not in options
    shown = {axis: grid[axis] for axis in axes_of(options)[1]} if is_sweep else grid
    first, *others = (_on_axes(_one_grid(run), shown) for run in runs.values())
    result = first
    for other in others:
        result = result.combine_first(other)
    result = result.reindex({axis: coordinate(values) for axis, values in shown.items()})
    result = result.sortby("realization") if "realization" in result.dims else result
    for name, values in result.data_vars.items():
        values = values.transpose(*(axis for axis in shown if axis in values.dims), ...)
        is_count = name in first and first[name].dtype.kind == "i"
        result[name] = values.fillna(0).astype(np.int64) if is_count else values
    if is_sweep:
        result = with_vocabulary(result.drop_vars("vocabulary"), result["vocabulary"], grid["attributes"])
    return marked(result) if is_sweep and options["summary_only"] else result


@command
def merge(folders: Annotated[tuple[Path, ...], paths], *, saving: Saving) -> xr.Dataset:
    """Join shards, or studies of `sweep` or `monte_carlo` that differ only in their grids or realizations.

    A trial that several folders hold counts once. Different studies are refused, and so are folders that
    lack some trials of their joint grid. The error names those. With `out`, the merged study can be extended
    like any other.

    Args:
        folders: The folders of finished studies or shards.

    Returns:
        The dataset that one run of the whole study would give.

    Examples:
        >>> import jax, jaxsem
        >>> def trial(key):
        ...     return {"x": jax.random.normal(key)}
        >>> for part in (0, 1):
        ...     _ = jaxsem.monte_carlo(trial, realizations=5, shard=f"{part}/2", out=f"part{part}")
        >>> jaxsem.merge(["part0", "part1"]).realization.values.tolist()
        [0, 1, 2, 3, 4]
    """
    require(folders, "Give at least one folder to merge.")
    is_input = saving.out and saving.out.resolve() in [folder.resolve() for folder in folders]
    require(not is_input, f"{saving.out} is one of the folders to merge. Choose another --out.")
    saving.check()
    parts = {str(folder): _loaded(folder) for folder in folders}
    first = next(iter(parts.values()))
    study = _joint_study(list(parts.values()))
    _require_one_study(study, parts)
    result = _joined(list(parts.values()), study.options)
    result = with_caveats_of(result, [upgraded(part) for part in parts.values()])
    with (
        # No trial can be computed here, to prove that an earlier study in `out` is this one.
        saving.claim(study, lambda *_: None) as place,
        progress_bar("Merging", len(parts), saving.progress) as advance,
    ):
        if place.store:
            place.store.begin()
            for folder, part in parts.items():
                key = key_of(study.kind, recorded_options(part))
                place.store.take_from(ChunkStore(Path(folder, "chunks"), key))
                advance(1)
        result.attrs = {name: value for name, value in result.attrs.items() if name != "figures"}
        # The devices and versions that computed the trials matter, and not those that joined them.
        devices = "; ".join(dict.fromkeys(part.attrs["device"] for part in parts.values()))
        return place.save(result, device=devices, versions=first.attrs["versions"])
