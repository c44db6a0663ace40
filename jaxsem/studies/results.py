"""A study's folder: `result.nc`, `summary.csv` and plots, written so that nothing is lost."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import xarray as xr

from ..core.errors import JaxsemError, require
from ..engine.chunks import ChunkStore
from ..engine.devices import describe_devices
from ..files.output import PathLike, atomic, check_format, require_writable, versions
from ..files.text import for_spreadsheet
from ..system import hosts
from .tidy import tidy_table

FORMAT, FORMAT_VERSION = "jaxsem result", 1
RESULT = "result.nc"


def stamp(result: xr.Dataset, kind: str, options: dict[str, Any]) -> xr.Dataset:
    """Record all that is needed to repeat the study."""
    return result.assign_attrs(
        format=FORMAT,
        format_version=FORMAT_VERSION,
        kind=kind,
        options=json.dumps(options),
        **{name: options[name] for name in ("protocol", "seed") if name in options},
        versions=json.dumps(versions()),
        device=describe_devices(),
        precision="float64" if options.get("float64") else "float32",
    )


def _open(path: Path) -> xr.Dataset:
    try:
        result = xr.open_dataset(path, engine="h5netcdf", phony_dims="sort")
    except (OSError, ValueError, KeyError) as error:
        reason = "is damaged, or is no netCDF file" if path.exists() else "does not exist"
        raise JaxsemError(f"{path} {reason}.") from error
    try:
        check_format(path, result.attrs, FORMAT, FORMAT_VERSION)
    except JaxsemError:
        result.close()
        raise
    return result


def load_result(path: PathLike) -> xr.Dataset:
    """Read a study's result, from its folder or its `result.nc`."""
    with _open(Path(path) / RESULT if Path(path).is_dir() else Path(path)) as result:
        return result.load()


def _identity(kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """What makes two runs the same study. More realizations only extend it."""
    return json.loads(
        json.dumps({"kind": kind} | {name: options[name] for name in options if name != "realizations"})
    )


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str:
    if old.get("kind") != new["kind"]:
        return f"it is a {old['kind']}" if old else "its description is unreadable"
    changed = [name for name in new | old if old.get(name) != new.get(name)]
    return "; ".join(
        f"{name} was {old.get(name)!s:.60} and is now {new.get(name)!s:.60}" for name in changed[:3]
    )


class Folder:
    """A study's place on disk. With no path, and in all processes but the first, it writes nothing."""

    def __init__(self, path: PathLike | None, kind: str, options: dict[str, Any]) -> None:
        self.path = Path(path).expanduser() if path is not None and hosts.rank() == 0 else None
        self.kind, self.options, self.identity = kind, options, _identity(kind, options)
        self.store = ChunkStore(self.path / "chunks", self.identity) if self.path else None
        self.old_figures: list[str] = []

    def claim(self, stack: ExitStack, force: bool) -> None:
        if self.path is None or self.store is None:
            return
        stack.enter_context(locked(self.path))
        objection = self._objection(self.path, self.store)
        require(
            force or not objection,
            f"{self.path} {objection}. Choose another --out, or replace it with --force.",
        )
        for leftover in self.path.glob(".partial-*"):
            leftover.unlink()

    def _objection(self, path: Path, store: ChunkStore) -> str | None:
        stored, realizations = None, 0
        with suppress(JaxsemError), _open(path / RESULT) as old:
            options = json.loads(old.attrs["options"])
            stored, realizations = _identity(old.attrs["kind"], options), options.get("realizations", 0)
            self.old_figures = old.attrs.get("figures", "").split()
        owner = store.owner()
        # Chunks are newer than a result that they disagree with: that run was told to replace it.
        previous = stored if owner is None else owner
        if previous is None:
            foreign = [name for name in (RESULT, "summary.csv") if (path / name).exists()]
            return f"holds a {foreign[0]} that this jaxsem cannot match to a study" if foreign else None
        if previous != self.identity:
            return f"holds a different study: {_difference(previous, self.identity)}"
        if stored == self.identity and realizations > self.options.get("realizations", 0):
            return f"holds this study with {realizations:,} realizations, and fewer would lose some"
        return None

    def save(self, result: xr.Dataset) -> xr.Dataset:
        """Stamp the result, write its files, and return it."""
        result = stamp(result, self.kind, self.options)
        hosts.on_leader(lambda: self._write(result))
        return result

    def _write(self, result: xr.Dataset) -> None:
        if self.path is None or self.store is None:
            return
        from .plots import figure_names, save_figure

        names = figure_names(result)
        result.attrs["figures"] = " ".join(names)
        # HDF5 does not recover well from a full disk, so look first.
        require(
            shutil.disk_usage(self.path).free > result.nbytes + (1 << 20),
            f"No space for {self.path / RESULT} ({result.nbytes / 1e6:,.0f} MB). "
            "Free some, then run the same command again.",
        )
        with atomic(self.path / RESULT) as partial:
            result.to_netcdf(partial, engine="h5netcdf")
        self.store.remove_others()
        with atomic(self.path / "summary.csv") as partial:
            table = tidy_table(result)
            for column in table.select_dtypes(exclude="number"):
                table[column] = table[column].map(for_spreadsheet)
            table.to_csv(partial, index=False, float_format="%.8g", lineterminator="\n")
        for name in names:
            with atomic(self.path / f"{name}.png") as partial:
                save_figure(result, name, partial)
        for name in set(self.old_figures) - set(names):
            if name.isidentifier():
                (self.path / f"{name}.png").unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system drops the lock when its holder dies, so a killed run leaves none behind."""
    require_writable(path)
    lock = filelock.FileLock(path / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise JaxsemError(f"Another run is using {path}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()


def check_writable(out: PathLike | None) -> None:
    if out is not None:
        hosts.on_leader(lambda: require_writable(Path(out).expanduser()))


@contextmanager
def study_folder(out: PathLike | None, force: bool, kind: str, options: dict[str, Any]) -> Iterator[Folder]:
    folder = Folder(out, kind, options)
    others = hosts.agree(lambda: options)
    require(all(other == others[0] for other in others), "The processes were started with different options.")
    with ExitStack() as stack:
        hosts.on_leader(lambda: folder.claim(stack, force))
        yield folder
