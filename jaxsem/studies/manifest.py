"""Reads and writes `chunks/study.json`, which says whose chunks lie beside it and what made each point."""

import json
from pathlib import Path
from typing import NamedTuple

from ..core.options import Record
from ..errors import JaxsemError
from ..io.output import atomic, check_format, file_header
from ..io.upgrades import upgraded_manifest
from ..montecarlo.grid import digest
from ..montecarlo.identity import Fingerprints
from ..montecarlo.store import ChunkStore, chunk_files
from .study_key import recorded_grid

FORMAT = "jaxsem chunks"
FORMAT_VERSION = 4
CHUNKS = "chunks"
MANIFEST = "study.json"


class Manifest(NamedTuple):
    """Says which study the chunks of a folder belong to.

    Attributes:
        key: the study's options.
        prefix: that of the files of its chunks.
        fingerprints: those of its points, or None if nothing says what made them.
        replaces_result: whether the folder's result is still that of a study which this one is to replace.
    """

    key: Record
    prefix: str
    fingerprints: Fingerprints | None
    replaces_result: bool = False

    def store(self, folder: Path) -> ChunkStore:
        """Return the chunks that it describes, in a study's folder."""
        return ChunkStore(folder / CHUNKS, self.prefix, recorded_grid(self.key.get("kind"), self.key))

    def write(self, folder: Path) -> None:
        fields = self._asdict()
        fields["identity"] = fields.pop("key")
        with atomic(folder / CHUNKS / MANIFEST) as partial:
            partial.write_text(file_header(FORMAT, FORMAT_VERSION, **fields))


def read_manifest(folder: Path, todays_key: Record, guesses: dict[str, Record]) -> Manifest | None:
    """Return the manifest of a study's folder in today's form, or None if the folder has no chunks.

    Args:
        todays_key: that of the study which is to use the chunks.
        guesses: keys by their prefix, to try on the names of the files if the manifest is lost or damaged.
    """
    path = folder / CHUNKS / MANIFEST
    prefixes = {match[1] for match in chunk_files(folder / CHUNKS)}
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        for prefix, key in {**guesses, digest(todays_key): todays_key}.items():
            if prefixes == {prefix}:
                return Manifest(key, prefix, None)
        if prefixes or path.exists():
            raise JaxsemError(f"{path} is missing, damaged, or not jaxsem's.") from None
        return None
    check_format(path, content if isinstance(content, dict) else {}, FORMAT, FORMAT_VERSION)
    mismatch = JaxsemError(f"{path} does not describe the chunks beside it.")
    if not isinstance(content.get("identity"), dict):
        raise mismatch
    prefix = content.get("prefix", digest(content["identity"]))
    if prefixes and prefix not in prefixes:
        raise mismatch
    key, fingerprints = upgraded_manifest(content, content["identity"], todays_key)
    return Manifest(key, prefix, fingerprints, bool(content.get("replaces_result"))) if prefixes else None
