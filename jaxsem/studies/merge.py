"""Merges the folders of several runs into one result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Annotated

import xarray as xr

from ..core.options import Unrecorded
from ..core.parsing import paths, whole
from ..errors import JaxsemError, require
from ..io.results import recorded_options, with_caveats_of
from ..io.upgrades import require_joinable
from ..montecarlo.grid import combinations, distinct, with_floats
from ..system.progress import progress_bar
from .command import command
from .joining import grid_of, joined
from .output_options import OutputOptions
from .parts import StoredPart, common_fingerprints, load_part
from .study import Study
from .study_key import GROWING, LEVELS, StudyKey

WORDING = "{} is {} in the first and {} in the second"


def _union(first: object, second: object) -> object:
    """Return the union of two axes, or of two dicts of the same axes. Anything else is left to differ."""
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        return {axis: _union(first[axis], second[axis]) for axis in first}
    if isinstance(first, list) and isinstance(second, list):
        return distinct(with_floats(first + second))
    return first


def _joint_study(parts: Sequence[StoredPart]) -> StudyKey:
    """Return the least study that holds all the parts, if they are of one study."""
    kind = parts[0].result.attrs["kind"]
    recorded = [recorded_options(part.result) for part in parts]
    options = {name: value for name, value in recorded[0].items() if name != "shard"}
    options["realizations"] = max(whole("realizations", record["realizations"]) for record in recorded)
    for name in GROWING[kind]:
        values = [record[name] for record in recorded if record.get(name) is not None]
        options[name] = reduce(_union, values) if values else None
    if isinstance(sizes := options.get("tokens"), list):
        options["tokens"] = sorted(sizes)
    levels = () if options.get("summary_only") else LEVELS
    return StudyKey(kind, options, [*levels, "shard", "until_error", "counting"])


def _require_same_options(study: StudyKey, parts: Sequence[StoredPart]) -> None:
    """Refuse a part that is not of the joint `study`, and name a folder with which it disagrees."""
    # The joint study has the options of the first part, so that one is the last to be blamed.
    for part in [*parts[1:], parts[0]]:
        difference = study.difference(part.key, WORDING)
        if not difference:
            continue
        for other in parts:
            if of_pair := _joint_study([other, part]).difference(part.key, WORDING):
                raise JaxsemError(f"{part.folder} and {other.folder} hold different studies: {of_pair}.")
        raise JaxsemError(f"{part.folder} and the other folders hold different studies: {difference}.")


def _trial(name: str, value: object) -> object:
    require(
        callable(value) or isinstance(value, Study), f"{name} must be a function, or the Study of a sweep."
    )
    return value


@command
def merge(
    folders: Annotated[tuple[Path, ...], paths],
    *,
    trial: Unrecorded[Annotated[Callable[..., object] | Study | None, _trial]] = None,
    output: OutputOptions,
) -> xr.Dataset:
    """Join shards, or studies of `sweep`, `monte_carlo` or `analyze` that differ in grids or realizations.

    A trial that several folders hold counts once. Different studies are refused, and so are folders that
    lack some trials of their joint grid. The error names those. With `out`, the merged study can be extended
    like any other.

    Args:
        folders: The folders of finished studies or shards.
        trial: The trial of `monte_carlo`, or the `Study` of a sweep with functions of your own. It is checked
            against each stored point. Parts at different static values need it, since nothing else can show
            that one function made them all.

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
    is_input = output.out and output.out.resolve() in [folder.resolve() for folder in folders]
    require(not is_input, f"{output.out} is one of the folders to merge. Choose another --out.")
    output.check()
    parts = list(map(load_part, folders))
    results = [part.result for part in parts]
    require_joinable({str(part.folder): part.result for part in parts})
    study = _joint_study(parts)
    _require_same_options(study, parts)
    study = replace(study, fingerprints=common_fingerprints(study, parts, trial))
    result = with_caveats_of(joined(results, study.kind, study.options), results)
    result.attrs.pop("figures", None)

    with output.claim(study) as destination, progress_bar("Merging", len(parts), output.progress) as advance:
        if store := destination.open_store():
            for part in parts:
                if part.chunks:
                    for at in combinations(grid_of(part.result)):
                        store.copy_from(part.chunks, at)
                advance(1)
        # The devices and versions that computed the trials matter, and not those that joined them.
        devices = "; ".join(dict.fromkeys(part.attrs["device"] for part in results))
        return destination.save(result, device=devices, versions=results[0].attrs["versions"])
