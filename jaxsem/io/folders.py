"""Which files of a folder or an archive hold data."""

import os
import re
from pathlib import Path, PurePath

from ..errors import JaxsemError
from .skips import Skips

_DOCUMENTATION = re.compile(
    r"(read_?me|licen[sc]e|copying)(\.\w+)?|(meta(data)?|state|dataset_(infos?|dict))\.json", re.IGNORECASE
)


def is_hidden(name: PurePath) -> bool:
    return any((part.startswith(".") and part != "..") or part == "__MACOSX" for part in name.parts)


def is_data(name: PurePath, place: str, skips: Skips | None) -> bool:
    """Whether a file that was found, rather than named, is to be read. `skips` hears of documentation."""
    is_documentation = not is_hidden(name) and bool(_DOCUMENTATION.fullmatch(name.name))
    if is_documentation and skips:
        skips.add("file", place, f"{place} describes the data. To read it too, give it by name.")
    return not (is_hidden(name) or is_documentation)


def files_under(path: Path, skips: Skips | None = None) -> list[Path]:
    """The file itself, or the data below a folder, in order. Links are followed, but to each folder once."""
    if not path.is_dir():
        return [path]
    found, visited = [], set()

    def fail(error: OSError) -> None:
        raise JaxsemError(f"Cannot read {error.filename}: {error.strerror}.")

    for folder, below, names in os.walk(path, onerror=fail, followlinks=True):
        is_new = os.path.realpath(folder) not in visited
        visited.add(os.path.realpath(folder))
        below[:] = sorted(name for name in below if is_new and not is_hidden(PurePath(name)))
        found += [Path(folder, name) for name in names if is_new]
    # A broken link stays, so that reading it names the fault. A pipe would wait for ever.
    files = sorted(file for file in found if file.is_file() or not file.exists())
    return [file for file in files if is_data(file.relative_to(path), str(file), skips)]
