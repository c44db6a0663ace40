"""Keeps the finished trials of a study on disk, in files by their point."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import warn
from ..io.output import atomic, unfinished_name
from ..io.upgrades import upgraded_chunk
from ..system.hosts import Arrays
from .executor import concatenated
from .grid import Coordinates, Grid, canonical, digest, spellings_of
from .replay import StoredTrials

# In the name of a summary that does not start at the first trial.
LATER_SHARD = "_from"
CHECKSUM = "chunk:checksum"
DIGEST_LENGTH = 16
_CHUNK = re.compile(r"([0-9a-f]{16})-([0-9a-f]{16}\w*)-(\d+)-(\d+)\.npz")
_REVISION = re.compile(r"_r(\d+)")
# The trials from a start up to a stop.
TrialBounds = tuple[int, int]


def chunk_files(folder: Path) -> list[re.Match[str]]:
    """Return the prefix, the point, the start and the stop in the name of each chunk in a folder."""
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    return [match for name in names if (match := _CHUNK.fullmatch(name))]


def _revision_in(suffix: str) -> int:
    match = _REVISION.match(suffix)
    return int(match[1]) if match else 0


class ChunkStore:
    """Keeps files named PREFIX-POINT-START-STOP.npz.

    It lists the folder once, so it must be the only writer.

    POINT is a digest of the coordinates. Suffixes follow for a revision, so that two never mix, and for a
    summary.

    Args:
        prefix: that of the files of this study.
        spellings: the values on its axes as they were first stored, since files are named after those.
    """

    def __init__(self, folder: Path, prefix: str, spellings: Grid) -> None:
        self.folder = folder
        self.prefix = prefix
        self._spellings = {axis: spellings_of(values) for axis, values in spellings.items()}
        # For the digest of each point, the spans under each of its suffixes.
        self._spans: dict[str, dict[str, set[TrialBounds]]] = defaultdict(lambda: defaultdict(set))
        for match in chunk_files(folder):
            if match[1] == prefix:
                self._spans_of(match[2]).add((int(match[3]), int(match[4])))

    def _spans_of(self, name: str) -> set[TrialBounds]:
        return self._spans[name[:DIGEST_LENGTH]][name[DIGEST_LENGTH:]]

    def _suffixes(self, at: Coordinates) -> list[str]:
        return [suffix for suffix, spans in self._spans[self.name_of(at)].items() if spans]

    def _path(self, name: str, start: int, stop: int) -> Path:
        return self.folder / f"{self.prefix}-{name}-{start}-{stop}.npz"

    def name_of(self, at: Coordinates, revision: int = 0) -> str:
        """Return the name under which the single trials of a point are stored."""
        spelled = {
            axis: self._spellings[axis].get(canonical(value), value) if axis in self._spellings else value
            for axis, value in at.items()
        }
        return f"{digest(spelled)}_r{revision}" if revision else digest(spelled)

    def revisions(self, at: Coordinates) -> set[int]:
        """Return the revisions under which anything of a point is stored."""
        return set(map(_revision_in, self._suffixes(at)))

    def spans(self, name: str) -> list[TrialBounds]:
        return sorted(self._spans_of(name))

    def save(self, name: str, start: int, stop: int, arrays: Arrays) -> None:
        path = self._path(name, start, stop)
        stored = {**arrays, CHECKSUM: np.array(_checksum(path, arrays))}
        with atomic(path) as partial, open(partial, "wb") as file:
            np.savez(file, **stored)  # type: ignore[arg-type]
        self._spans_of(name).add((start, stop))

    def remove(self, name: str, start: int, stop: int) -> None:
        self._path(name, start, stop).unlink(missing_ok=True)
        self._spans_of(name).discard((start, stop))

    def load(self, name: str, spans: list[TrialBounds]) -> Iterator[tuple[int, int, Arrays]]:
        """Yield the sound chunks among `spans`. A damaged one is reported and removed."""
        for start, stop in spans:
            path = self._path(name, start, stop)
            try:
                with open(path, "rb") as file, np.load(file, allow_pickle=False) as stored:
                    arrays = dict(stored)
                is_sound = str(arrays.pop(CHECKSUM)) == _checksum(path, arrays)
            except Exception:  # Damage can surface as nearly any error of the zip and npy parsers.
                is_sound = False
            if not is_sound:
                warn(f"{path} is damaged, and will be computed again.")
                self.remove(name, start, stop)
            elif (upgraded := upgraded_chunk(arrays, name, stop)) is not None:
                yield start, stop, upgraded

    def first_trials(self, at: Coordinates, revision: int | None, count: int) -> StoredTrials | None:
        """Return up to `count` trials of a point, of this revision if it is stored or else of the latest."""
        revisions = self.revisions(at)
        stored_revision = (
            revision if revision is not None and revision in revisions else max(revisions, default=0)
        )
        name = self.name_of(at, stored_revision)
        numbers = range(0)
        parts = []
        for start, stop, arrays in self.load(name, self.spans(name)):
            numbers = numbers or range(start, start)
            if not start <= numbers.stop < stop:
                continue
            end = min(stop, numbers.start + count)
            parts.append({key: values[numbers.stop - start : end - start] for key, values in arrays.items()})
            numbers = range(numbers.start, end)
            if len(numbers) == count:
                break
        return StoredTrials(numbers, concatenated(parts), stored_revision != revision) if numbers else None

    def forget(self, at: Coordinates) -> None:
        """Remove all that is stored of a point."""
        for name in [self.name_of(at) + suffix for suffix in self._suffixes(at)]:
            for span in self.spans(name):
                self.remove(name, *span)

    def copy_from(self, other: "ChunkStore", at: Coordinates) -> None:
        """Copy what a part of this study stores of a point. A later shard's summary could not be resumed."""
        for suffix in other._suffixes(at):
            if LATER_SHARD not in suffix:
                name = other.name_of(at) + suffix
                for start, stop, arrays in other.load(name, other.spans(name)):
                    self.save(self.name_of(at) + suffix, start, stop, arrays)

    def remove_others(self) -> None:
        """Remove the chunks of other studies, and those that a killed run left half written."""
        for match in chunk_files(self.folder):
            if match[1] != self.prefix:
                (self.folder / match[0]).unlink()
        for path in self.folder.glob(".*"):
            if _CHUNK.fullmatch(unfinished_name(path) or ""):
                path.unlink()

    def remove_all(self) -> None:
        for match in chunk_files(self.folder):
            (self.folder / match[0]).unlink()
        self._spans.clear()


def _checksum(path: Path, arrays: Arrays) -> str:
    """Return a checksum that covers the name too, so that a chunk copied over another is noticed."""
    checksum = hashlib.sha256(path.name.encode())
    for name in sorted(arrays):
        checksum.update(f"{name}{arrays[name].shape}{arrays[name].dtype}".encode() + arrays[name].tobytes())
    return checksum.hexdigest()
