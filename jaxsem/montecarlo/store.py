"""Where finished trials go: into the result or its summaries, and to disk, by their point."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ..core.options import Record
from ..errors import JaxsemError, warn
from ..io.output import atomic, check_format, file_header, unfinished_name
from ..io.upgrade_chunks import upgraded_chunk
from ..system.hosts import Arrays
from .identity import digest

FORMAT, FORMAT_VERSION = "jaxsem chunks", 4
MANIFEST = "study.json"
# In the name of a summary that does not start at the first trial.
LATER_SHARD = "_from"
_CHUNK = re.compile(r"([0-9a-f]{16})-(\w+)-(\d+)-(\d+)\.npz")
_POINT = re.compile(r"([0-9a-f]{16})(?:_r(\d+))?")


def point_name(at: Record, revision: int = 0) -> str:
    """Trials of different revisions have different names, so that they never mix."""
    return digest(at) + f"_r{revision}" * bool(revision)


class ChunkStore:
    """Files named PREFIX-POINT-START-STOP.npz, beside a manifest with the prefix and the key of their study.

    Attributes:
        prefix: that of the files which this run reads and writes.
        is_stale: whether `begin` is to drop all the files that are here.
        may_have_other_draws: whether they are of a format under which JAX's settings could change the draws.
    """

    def __init__(self, folder: Path, key: Record) -> None:
        self.folder, self.key, self.prefix, self.is_stale = folder, key, digest(key), False
        self.manifest, self.may_have_other_draws = folder / MANIFEST, True

    def _files(self) -> list[tuple[Path, re.Match[str]]]:
        paths = self.folder.iterdir() if self.folder.is_dir() else []
        return [(path, match) for path in paths if (match := _CHUNK.fullmatch(path.name))]

    def owner(self, guesses: list[Record]) -> tuple[Record, str] | None:
        """The key and the prefix of the chunks that are here, if there are any.

        Args:
            guesses: keys to try on the files' names if the manifest is lost or damaged.
        """
        prefixes = {match[1] for _, match in self._files()}
        try:
            manifest = json.loads(self.manifest.read_bytes())
        except (OSError, ValueError):
            for key in guesses:
                if prefixes == {digest(key)}:
                    return key, digest(key)
            if prefixes or self.manifest.exists():
                raise JaxsemError(f"{self.manifest} is missing, damaged, or not jaxsem's.") from None
            return None
        check_format(self.manifest, manifest if isinstance(manifest, dict) else {}, FORMAT, FORMAT_VERSION)
        key, self.may_have_other_draws = manifest.get("identity"), manifest["format_version"] < 3
        # Version 1 always named its files after the key.
        prefix = manifest.get("prefix", digest(key))
        if not isinstance(key, dict) or (prefixes and prefix not in prefixes):
            raise JaxsemError(f"{self.manifest} does not describe the chunks beside it.")
        return (key, prefix) if prefixes else None

    def clear(self) -> None:
        """Remove other studies' chunks, and what a killed run left half written."""
        for path, match in self._files():
            if self.is_stale or match[1] != self.prefix:
                path.unlink()
        self.is_stale = False
        for path in self.folder.glob(".*"):
            if (name := unfinished_name(path)) and (name == MANIFEST or _CHUNK.fullmatch(name)):
                path.unlink()

    def begin(self) -> None:
        self.clear()
        with atomic(self.manifest) as partial:
            partial.write_text(file_header(FORMAT, FORMAT_VERSION, identity=self.key, prefix=self.prefix))

    def spans(self, point: str) -> list[tuple[int, int]]:
        return sorted(
            (int(m[3]), int(m[4])) for _, m in self._files() if (m[1], m[2]) == (self.prefix, point)
        )

    def revisions(self) -> dict[str, set[int]]:
        """Those that are stored, by the name of each point without them."""
        found = defaultdict(set)
        for _, match in self._files():
            if match[1] == self.prefix and (point := _POINT.match(match[2])):
                found[point[1]].add(int(point[2] or 0))
        return found

    def _path(self, point: str, start: int, stop: int) -> Path:
        return self.folder / f"{self.prefix}-{point}-{start}-{stop}.npz"

    def save(self, point: str, start: int, stop: int, arrays: Arrays) -> None:
        path = self._path(point, start, stop)
        stored = {**arrays, "chunk:checksum": np.array(_checksum(path, arrays))}
        with atomic(path) as partial, open(partial, "wb") as file:
            np.savez(file, **stored)  # type: ignore[arg-type]

    def remove(self, point: str, start: int, stop: int) -> None:
        self._path(point, start, stop).unlink()

    def load(self, point: str, spans: list[tuple[int, int]]) -> Iterator[tuple[int, int, Arrays]]:
        """The sound chunks among `spans`. A damaged one is reported and removed."""
        for start, stop in spans:
            path = self._path(point, start, stop)
            try:
                with open(path, "rb") as file, np.load(file, allow_pickle=False) as stored:
                    arrays = dict(stored)
                is_sound = str(arrays.pop("chunk:checksum")) == _checksum(path, arrays)
            except Exception:  # Damage can surface as nearly any error of the zip and npy parsers.
                is_sound = False
            if not is_sound:
                warn(f"{path} is damaged, and will be computed again.")
                path.unlink()
            elif (upgraded := upgraded_chunk(arrays, point, stop)) is not None:
                yield start, stop, upgraded

    def take_from(self, other: "ChunkStore") -> None:
        """Copy the chunks of a part of this study, if they are still those of the part's result."""
        owner = other.owner([other.key])
        if owner and owner[0] == other.key:
            other.prefix = owner[1]
            for _, match in other._files():
                if match[1] == other.prefix and LATER_SHARD not in match[2]:
                    for start, stop, arrays in other.load(match[2], [(int(match[3]), int(match[4]))]):
                        self.save(match[2], start, stop, arrays)

    def remembered(self, point: Record, compute: Callable[[], Arrays]) -> Arrays:
        """Where each point is one piece of work: the stored piece, or a new one, which is stored."""
        name = point_name(point)
        for _, _, arrays in self.load(name, self.spans(name)):
            return arrays
        self.save(name, 0, 1, arrays := compute())
        return arrays


def _checksum(path: Path, arrays: Arrays) -> str:
    """Covers the name too, so that a chunk copied over another is noticed."""
    checksum = hashlib.sha256(path.name.encode())
    for name in sorted(arrays):
        checksum.update(f"{name}{arrays[name].shape}{arrays[name].dtype}".encode() + arrays[name].tobytes())
    return checksum.hexdigest()
