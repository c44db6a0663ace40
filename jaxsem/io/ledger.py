"""Records which files of a folder jaxsem wrote, and so may replace."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path

from .output import atomic

LEDGER = ".jaxsem-files.json"


def _checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Ledger:
    """Holds the checksums of the files that cannot say themselves where they come from, such as plots."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            stored = json.loads((folder / LEDGER).read_bytes())
            self.checksums = {name: list(stored[name]) for name in stored if Path(name).name == name}
        except (OSError, ValueError, TypeError):
            self.checksums = {}

    def adopt(self, names: Iterable[str]) -> None:
        """Take these files for ours as they are."""
        for name in names:
            if Path(name).name == name and (self.folder / name).is_file():
                self.checksums[name] = [_checksum(self.folder / name)]

    def is_foreign(self, name: str) -> bool:
        path = self.folder / name
        if not path.is_file():
            return path.exists()
        return path.stat().st_size > 0 and _checksum(path) not in self.checksums.get(name, ())

    def save(self) -> None:
        with atomic(self.folder / LEDGER) as partial:
            partial.write_text(json.dumps(self.checksums))

    def write(self, name: str, writer: Callable[[Path], None]) -> None:
        path = self.folder / name
        with atomic(path) as partial:
            writer(partial)
            # Both versions are noted before the swap, so that a kill at any moment leaves one that is known.
            self.checksums[name] = [_checksum(file) for file in (path, partial) if file.is_file()]
            self.save()

    def remove_all_but(self, names: Iterable[str]) -> None:
        for name in self.checksums.keys() - set(names):
            if not self.is_foreign(name):
                (self.folder / name).unlink(missing_ok=True)
            del self.checksums[name]
        self.save()
