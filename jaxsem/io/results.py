"""Reads and writes `result.nc`, which says what made it and has checksums on its numbers and its bytes."""

import io
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import BinaryIO

import xarray as xr

from ..core.options import Record
from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from ..system.machine import describe_devices
from .output import atomic, check_format, versions
from .streams import as_path

FORMAT = "jaxsem result"
FORMAT_VERSION = 4
RESULT = "result.nc"
# By the option float64. A sweep that leaves it open takes the precision that each point needs.
PRECISIONS: dict[object, str] = {True: "float64", False: "float32", None: "auto"}
# A block that is zeroed along with its Fletcher checksum still adds up. Deflate's framing, at the level that
# compresses nothing and so costs no time, catches that.
CHECKSUMS = {"fletcher32": True, "compression": "gzip", "compression_opts": 0}
# HDF5 cannot check text, so a CRC-32 of all its bytes follows them. HDF5 ignores what lies past its own end,
# and xarray does not copy that, so a file that a user edits has no stale checksum.
TRAILER = b"jaxsem crc32 "
CRC_BYTES = 4
BLOCK_BYTES = 1 << 20


class Damaged(JaxsemError):
    """Signals that a result cannot be read."""


def stamp(result: xr.Dataset, kind: str, options: Record) -> xr.Dataset:
    """Record all that is needed to repeat the study."""
    return result.assign_attrs(
        format=FORMAT,
        format_version=FORMAT_VERSION,
        kind=kind,
        options=json.dumps(options),
        **{name: options[name] for name in ("protocol", "seed") if options.get(name) is not None},
        versions=json.dumps(versions()),
        device=describe_devices(),
        precision=PRECISIONS[options.get("float64", False)],
    )


def recorded_options(result: xr.Dataset) -> Record:
    return json.loads(result.attrs.get("options", "{}"))


def with_options(result: xr.Dataset, **changes: object) -> xr.Dataset:
    """Return the result with other values recorded for these options."""
    return result.assign_attrs(options=json.dumps(recorded_options(result) | changes))


@dataclass(frozen=True)
class Caveats:
    """Says what limits the use of a result's numbers. A result that was just computed has no caveats.

    Attributes:
        notes: sentences that a report shows under its tables.
        outdated: the variables for which a run might now give other numbers.
        unfit_curves: for some axes, the value at which the curves say nothing of their turning points.
        has_unfit_tallies: whether the histograms of a summary say nothing of its turning points.
        computed_in_format: the format of the release that computed the numbers. Outdated variables can be
            joined only between results that agree in it.
    """

    notes: Sequence[str] = ()
    outdated: Sequence[str] = ()
    unfit_curves: Mapping[str, float] = field(default_factory=dict)
    has_unfit_tallies: bool = False
    computed_in_format: int = FORMAT_VERSION


def caveats_of(result: xr.Dataset) -> Caveats:
    return Caveats(**json.loads(result.attrs.get("caveats", "{}")))


def with_caveats(result: xr.Dataset, caveats: Caveats) -> xr.Dataset:
    """Return the result with these caveats in an attribute, which slicing and saving keep."""
    return result.assign_attrs(caveats=json.dumps(asdict(caveats)))


def with_caveats_of(joined: xr.Dataset, parts: Iterable[xr.Dataset]) -> xr.Dataset:
    """Return a result that was joined from these parts, with the caveats of them all."""
    by_part = [caveats_of(part) for part in parts]
    if all(limits == Caveats() for limits in by_part):
        return joined
    caveats = Caveats(
        notes=list(dict.fromkeys(note for limits in by_part for note in limits.notes)),
        outdated=sorted({name for limits in by_part for name in limits.outdated}),
        unfit_curves={axis: value for limits in by_part for axis, value in limits.unfit_curves.items()},
        has_unfit_tallies=any(limits.has_unfit_tallies for limits in by_part),
        computed_in_format=max(limits.computed_in_format for limits in by_part),
    )
    return with_caveats(joined, caveats)


def outdated_variables(result: xr.Dataset) -> set[str]:
    """Return the variables of an upgraded result for which a run might now give other numbers."""
    return set(caveats_of(result).outdated)


def _fails_its_checksum(file: BinaryIO) -> bool:
    """Return whether the file ends in a checksum that does not fit the bytes before it."""
    size = file.seek(-len(TRAILER) - CRC_BYTES, io.SEEK_END)
    if file.read(len(TRAILER)) != TRAILER:
        return False
    stored = int.from_bytes(file.read())
    file.seek(0)
    checksum = 0
    for start in range(0, size, BLOCK_BYTES):
        checksum = zlib.crc32(file.read(min(BLOCK_BYTES, size - start)), checksum)
    return checksum != stored


def read_result(path: Path, with_data: bool = True) -> xr.Dataset:
    """Return the file's dataset. Without data it has just the attributes, and no checksum is checked."""
    require(path.exists(), f"{path} does not exist.")
    try:
        # Given a path, HDF5 would lock it, which fails on a file system without locks.
        with open(path, "rb") as file:
            if with_data and _fails_its_checksum(file):
                raise OSError("The file does not have the checksum that it ends in.")
            file.seek(0)
            with xr.open_dataset(file, engine="h5netcdf", phony_dims="sort") as stored:
                check_format(path, stored.attrs, FORMAT, FORMAT_VERSION)
                recorded_options(stored)
                return stored.load() if with_data else xr.Dataset(attrs=stored.attrs)
    except (JaxsemError, MemoryError):
        raise
    except Exception as error:  # Damage can surface as nearly any error of HDF5 and the layers above it.
        raise Damaged(
            f"{path} is damaged, or is no netCDF file. Running its study again in that folder rebuilds it."
        ) from error


def load_result(path: PathLike) -> xr.Dataset:
    """Read the result that a study saved. Damage to its numbers, labels or attributes raises an error.

    Args:
        path: The study's folder, or its `result.nc`.

    Returns:
        The dataset that the study returned, for `report`, `plot` and `summarize`.

    Examples:
        >>> import jaxsem
        >>> words = ["man", "woman", "king", "queen"]
        >>> vectors = jaxsem.WordVectors(words, [[-1, -1], [-1, 1], [1, -1], [1, 1]])
        >>> questions = {"gender": [("man", "woman", "king", "queen")]}
        >>> _ = jaxsem.evaluate(vectors, questions, out="results/royal")
        >>> jaxsem.load_result("results/royal").correct.item()
        1.0
    """
    path = as_path(path)
    return read_result(path / RESULT if path.is_dir() else path)


def write_result(result: xr.Dataset, path: Path) -> None:
    encoding = {
        name: dict(CHECKSUMS)
        for name, values in result.variables.items()
        if values.ndim and values.size and values.dtype.kind in "biuf"
    }
    # HDF5 crashes the process after a write that fails, as on a full disk, so it never gets a real file.
    content = io.BytesIO()
    result.to_netcdf(content, engine="h5netcdf", encoding=encoding)
    checksum = zlib.crc32(content.getbuffer())
    content.seek(0, io.SEEK_END)
    content.write(TRAILER + checksum.to_bytes(CRC_BYTES))
    with atomic(path) as partial:
        partial.write_bytes(content.getbuffer())
