"""One result from the folders of several runs."""

import json
from pathlib import Path
from typing import Annotated, cast

import numpy as np
import xarray as xr

from ..core.options import Record
from ..core.parsing import paths
from ..errors import require
from ..io.results import RESULT, load_result, recorded_options
from ..io.upgrades import has_todays_rules
from ..montecarlo.chunks import ChunkStore
from ..montecarlo.identity import key_of
from ..montecarlo.merging import Grid, held_realizations, joint_study, pooled, require_whole
from ..montecarlo.table import coordinate
from ..reports.summary import summarize, vocabulary_of, with_vocabulary
from ..system.progress import progress_bar
from .command import Saving, command
from .sweep import GROWING, LEVELS, axes_of, marked


def _loaded(folder: Path) -> xr.Dataset:
    is_unfinished = (folder / "chunks").is_dir() and not (folder / RESULT).exists()
    require(not is_unfinished, f"The study in {folder} is not finished. Run its command again.")
    result = load_result(folder)
    kind = result.attrs["kind"]
    require(
        kind in ("sweep", "monte_carlo"), f"{folder} holds a {kind}, and only sweep and monte_carlo merge."
    )
    require(has_todays_rules(result), f"{folder} is from an earlier jaxsem. Run its command again first.")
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
    return summarize(summary) if summary.attrs["kind"] == "sweep" else summary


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
            require_whole(own, total, [(own, held_realizations(part)) for part in run])
    held = [(_grid(recorded_options(part)), held_realizations(part)) for run in runs.values() for part in run]
    require_whole(grid, total, held)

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
    ignored = () if recorded_options(first)["summary_only"] else LEVELS
    study = joint_study(parts, GROWING if first.attrs["kind"] == "sweep" else ["grid"], ignored)
    result = _joined(list(parts.values()), study.options)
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
