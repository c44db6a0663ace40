"""Reads the folders that `merge` joins, and checks that the same functions made them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from ..core.options import Record
from ..core.parsing import whole
from ..errors import JaxsemError, refuse_unused, require
from ..io.results import RESULT, load_result, recorded_options
from ..io.upgrades import upgraded
from ..montecarlo.devices import use_all_cores
from ..montecarlo.grid import at_point, combinations
from ..montecarlo.identity import OPAQUE, Fingerprints, changed_functions, fingerprints_of, verify
from ..montecarlo.replay import MOST_REPLAYED, Replay, TrialSource, first_difference
from ..montecarlo.store import ChunkStore
from ..montecarlo.table import PARAMETER, STOPPED_AT
from .folder import Points
from .joining import grid_of
from .manifest import CHUNKS, read_manifest
from .stored_result import StoredResult, fingerprints_in
from .study import Study, recorded_study
from .study_key import GROWING, StudyKey, key_of, recorded_grid
from .sweep import SLACK, points_of
from .user_trial import user_points


@dataclass(frozen=True, eq=False)
class StoredPart:
    """Holds a finished study or shard, with its `chunks` if the folder still has those of its result."""

    folder: Path
    result: xr.Dataset
    key: Record
    fingerprints: Fingerprints
    chunks: ChunkStore | None

    @property
    def hashes(self) -> set[tuple[str, str]]:
        """Return each function with each of the fingerprints that it has at some point."""
        return {item for at_point in self.fingerprints.values() for item in at_point.items()}

    def trials(self, prefers_chunks: bool) -> TrialSource:
        """Return where its single trials are. Only the chunks hold any of a summary, or of another shard."""
        if self.chunks and (prefers_chunks or "realization" not in self.result.dims):
            return self.chunks
        return StoredResult(self.result)


def load_part(folder: Path) -> StoredPart:
    is_unfinished = (folder / CHUNKS).is_dir() and not (folder / RESULT).exists()
    require(not is_unfinished, f"The study in {folder} is not finished. Run its command again.")
    result = upgraded(load_result(folder))
    kind = result.attrs["kind"]
    require(
        kind in GROWING and (kind != "analyze" or "realization" in result.dims),
        f"{folder} holds a result of {kind}. Only those of sweep, monte_carlo, and analyze with --tokens or "
        "--vary can be merged.",
    )
    require(
        STOPPED_AT not in result.coords,
        f"The points in {folder} stopped at an error. Run the whole grid in that folder instead.",
    )
    options = recorded_options(result)
    key = key_of(kind, options)
    manifest = read_manifest(folder, key, {})
    has_own_chunks = (
        manifest is not None
        and manifest.fingerprints is not None
        and not manifest.replaces_result
        and not StudyKey(kind, options).difference(manifest.key)
    )
    chunks = manifest.store(folder) if manifest and has_own_chunks else None
    return StoredPart(folder, result, key, fingerprints_in(result), chunks)


def common_fingerprints(study: StudyKey, parts: Sequence[StoredPart], trial: object) -> Fingerprints:
    """Return the fingerprints of the joint study, or refuse parts that may come from different functions."""
    if not any(part.fingerprints for part in parts):
        if trial is not None:
            refuse_unused("trial", "on studies that have no function of yours")
        return {}
    if trial is not None:
        return _checked_against(_points_with(study, trial), study, parts)

    # One function has one hash at all the points that differ only in traced values.
    widest = max(parts, key=lambda part: (len(part.hashes), len(part.fingerprints)))
    for part in parts:
        if part is not widest:
            _require_same_functions(part, widest)
    return {name: at_point for part in [*parts, widest] for name, at_point in part.fingerprints.items()}


def _require_same_functions(part: StoredPart, widest: StoredPart) -> None:
    """Refuse a part, unless its hashes or its first trials show that it ran the functions of the `widest`."""
    different = f"{part.folder} and {widest.folder} hold different studies"
    for name in part.fingerprints.keys() & widest.fingerprints.keys():
        changed = changed_functions(widest.fingerprints[name], part.fingerprints[name])
        require(not changed, f"{different}: each ran another function for {' and '.join(changed or ())}.")
    if part.hashes <= widest.hashes and all(fingerprint != OPAQUE for _, fingerprint in part.hashes):
        return

    slack = SLACK if part.result.attrs["kind"] == "sweep" else {}
    sources = [side.trials(prefers_chunks=True) for side in (part, widest)]
    for at in combinations(grid_of(part.result)):
        first, second = (source.first_trials(at, None, MOST_REPLAYED) for source in sources)
        if first is None or second is None or first.numbers.start != second.numbers.start:
            raise JaxsemError(
                f"{part.folder} and {widest.folder} hold studies whose functions cannot be shown to be the "
                f"same{at_point(at)}. Pass the trial to jaxsem.merge as trial=, or for sweeps their Study."
            )
        count = min(len(first.numbers), len(second.numbers))
        arrays = [
            {name.removeprefix(PARAMETER): values[:count] for name, values in stored.arrays.items()}
            for stored in (first, second)
        ]
        require(
            first_difference(arrays[0], arrays[1], slack) is None,
            f"{different}: their functions give other numbers{at_point(at)}.",
        )


def _points_with(study: StudyKey, trial: object) -> Points:
    """Return the points of the joint study, as they are with this trial."""
    use_all_cores()
    options = study.options
    if study.kind == "sweep" and isinstance(trial, Study):
        functions = {name: getattr(trial, name) for name in trial.own_code}
        return points_of(recorded_study(options, functions))
    if study.kind == "sweep" or not callable(trial):
        raise JaxsemError("For sweeps, trial is their Study. For monte_carlo, it is the function.")
    # A result keeps only the labels of the values on an axis.
    grid = {
        axis: [None if label == "None" else label for label in labels]
        for axis, labels in recorded_grid(study.kind, options).items()
    }
    seed = whole("seed", options["seed"], 0)
    return user_points(trial, grid, seed, bool(options["float64"]), on_host=not options["traced"])


def _checked_against(points: Points, study: StudyKey, parts: Sequence[StoredPart]) -> Fingerprints:
    replay = Replay(whole("noise_seeds", study.options.get("noise_seeds", 1)))
    for part in parts:
        result = StoredResult(part.result)
        held = [point for point in points if result.holds(point.at)]
        identity_check = verify(held, part.fingerprints, part.trials(prefers_chunks=False), replay)
        require(
            not identity_check.objection,
            f"{part.folder} does not hold this trial: {identity_check.objection}.",
        )
        for point in identity_check.unverified:
            raise JaxsemError(
                f"{part.folder} holds no single trial{at_point(point.at)} against which yours could be "
                "checked. Run its command again."
            )
    return fingerprints_of(points)
