"""Finished trials on disk, so that a study can be killed and taken up again."""

import hashlib
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..files.output import atomic, check_format, file_header
from ..system.hosts import Arrays

FORMAT, FORMAT_VERSION = "jaxsem chunks", 1
_CHUNK = re.compile(r"([0-9a-f]{16})-(\w+)-(\d+)-(\d+)\.npz")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class ChunkStore:
    """Files named STUDY-TASK-START-STOP.npz, beside a `study.json` that says whose they are."""

    def __init__(self, folder: Path, identity: dict[str, Any]) -> None:
        self.folder, self.identity, self.study = folder, identity, digest(identity)
        self.manifest = folder / "study.json"

    def _files(self) -> list[tuple[Path, re.Match[str]]]:
        paths = self.folder.iterdir() if self.folder.is_dir() else []
        return [(path, match) for path in paths if (match := _CHUNK.fullmatch(path.name))]

    def owner(self) -> dict[str, Any] | None:
        """The identity of the study whose chunks are here, if there are any."""
        studies = {match[1] for _, match in self._files()}
        if studies <= {self.study}:
            return self.identity if studies else None
        try:
            manifest = json.loads(self.manifest.read_text())
            identity = manifest["identity"]
        except (OSError, ValueError, KeyError, TypeError):
            return {}
        check_format(self.manifest, manifest, FORMAT, FORMAT_VERSION)
        return identity

    def remove_others(self) -> None:
        for path, match in self._files():
            if match[1] != self.study:
                path.unlink()

    def begin(self) -> None:
        self.remove_others()
        for leftover in self.folder.glob(".partial-*"):
            leftover.unlink()
        with atomic(self.manifest) as partial:
            partial.write_text(file_header(FORMAT, FORMAT_VERSION, identity=self.identity))

    def spans(self, task: str) -> list[tuple[int, int]]:
        return sorted((int(m[3]), int(m[4])) for _, m in self._files() if (m[1], m[2]) == (self.study, task))

    def _path(self, task: str, start: int, stop: int) -> Path:
        return self.folder / f"{self.study}-{task}-{start}-{stop}.npz"

    def save(self, task: str, start: int, stop: int, arrays: Arrays) -> None:
        path = self._path(task, start, stop)
        stored: dict[str, Any] = {**arrays, "chunk:checksum": np.array(_checksum(path, arrays))}
        with atomic(path) as partial, open(partial, "wb") as file:
            np.savez(file, **stored)

    def remove(self, task: str, start: int, stop: int) -> None:
        self._path(task, start, stop).unlink()

    def load(self, task: str, spans: list[tuple[int, int]]) -> Iterator[tuple[int, int, Arrays]]:
        """The sound chunks among `spans`. A damaged one is reported and removed."""
        for start, stop in spans:
            path = self._path(task, start, stop)
            try:
                with open(path, "rb") as file, np.load(file, allow_pickle=False) as stored:
                    arrays = dict(stored)
                is_sound = str(arrays.pop("chunk:checksum")) == _checksum(path, arrays)
            except Exception:  # Damage can surface as nearly any error of the zip and npy parsers.
                is_sound = False
            if is_sound:
                yield start, stop, arrays
            else:
                warnings.warn(f"{path} is damaged, and will be computed again.", stacklevel=2)
                path.unlink()


def _checksum(path: Path, arrays: Arrays) -> str:
    """Covers the name too, so that a chunk copied over another is noticed."""
    checksum = hashlib.sha256(path.name.encode())
    for name in sorted(arrays):
        checksum.update(f"{name}{arrays[name].shape}{arrays[name].dtype}".encode() + arrays[name].tobytes())
    return checksum.hexdigest()
