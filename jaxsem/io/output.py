"""Writes jaxsem's own files so that nothing is lost, with a record of what made them."""

import errno
import json
import os
import platform
import re
import uuid
import zipfile
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..core.options import Record
from ..core.parsing import PathLike, whole
from ..errors import JaxsemError, require
from ..system.machine import require_memory
from .streams import as_path, reading, unpacking


def unfinished_name(path: Path) -> str | None:
    """Return the name that `path` was meant to get, if a killed `atomic` left it."""
    match = re.fullmatch(r"\.partial-\d+-(.+)", path.name)
    return match and match[1]


def _require_plain(path: Path) -> None:
    require(not path.is_dir(), f"{path} is a folder. Give the name of a file.")
    require(path.is_file() or not path.exists(), f"{path} is a device or a pipe. Give the name of a file.")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only once it is complete and on disk."""
    path = as_path(path)
    _require_plain(path)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with open(partial, "rb+") as written:
            os.fsync(written.fileno())
        os.replace(partial, path)
    except OSError as error:
        remedy = "Raise the limit of `ulimit -f`" if error.errno == errno.EFBIG else "Free some space"
        raise JaxsemError(
            f"Cannot write {path}: {error.strerror or error}. {remedy} or choose another place, "
            "then run the same command again."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def require_writable(folder: Path) -> None:
    """Create `folder`, and fail now rather than after the work if it cannot take files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # On Windows, `tempfile` takes a refusal for a clash of names, and goes on trying others.
        probe = folder / f".probe-{uuid.uuid4().hex}"
        probe.touch()
        probe.unlink()
    except OSError as error:
        reason = "it is a file" if folder.is_file() else error.strerror
        raise JaxsemError(f"Cannot write in the folder {folder}: {reason}. Choose another --out.") from error


def require_replaceable(path: PathLike, force: bool) -> None:
    path = as_path(path)
    _require_plain(path)
    require(force or not path.exists(), f"{path} exists. Choose another --out, or replace it with --force.")
    require_writable(path.parent)


@cache  # Parsing the packages' metadata takes as long as a small study.
def versions() -> dict[str, str]:
    packages = ("jaxsem", "jax", "jaxlib", "equinox", "optax", "numpy", "scipy", "polars")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


def file_header(kind: str, format_version: int, **fields: object) -> str:
    """Return the JSON that makes a stored file self-describing."""
    return json.dumps({"format": kind, "format_version": format_version, "versions": versions(), **fields})


def check_format(
    path: PathLike, header: Mapping[str, object] | Mapping[Hashable, object], kind: str, newest: int
) -> None:
    require(header.get("format") == kind, f"{path} is not a {kind} file.")
    stored = whole(f"The format version of {path}", header.get("format_version"))
    problem = f"{path} has format version {stored}, and this jaxsem reads up to {newest}."
    require(stored <= newest, f"{problem} Upgrade jaxsem.")


def array_names(path: PathLike) -> set[str]:
    """Return the names of the arrays in an `.npz` file, or none for any other file."""
    # Opening a pipe would take its data, or wait for ever.
    if not os.path.isfile(as_path(path)):
        return set()
    try:
        with zipfile.ZipFile(as_path(path)) as archive:
            return {name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")}
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return set()


def write_archive(path: PathLike, header: str, words: tuple[str, ...], **arrays: ArrayLike) -> None:
    """Write an `.npz` file of plain arrays and a JSON header, never a pickle."""
    require(not any(word.endswith("\0") for word in words), "A word that ends in NUL cannot be stored.")
    members = {"header": header, "words": np.array(words, str), **arrays}
    # After a failed write, older versions of `np.savez` leave their archive open, to fail again later.
    with atomic(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, values in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def read_archive(
    path: PathLike, kind: str, newest: int, needed: set[str]
) -> tuple[Record, dict[str, np.ndarray]]:
    """Return the settings, which are empty in a file from another tool, and the arrays."""
    path = as_path(path)
    with reading(path), unpacking(path), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        require_memory(size, f"Opening {path}", "Use a smaller vocabulary or a larger machine.")
        missing = needed - array_names(path)
        require(not missing, f"{path} is not a {kind} file: it lacks {', '.join(sorted(missing))}.")
        try:
            with np.load(path, allow_pickle=False) as stored:
                arrays = dict(stored)
            header = json.loads(str(arrays.pop("header", "{}")))
        except (ValueError, MemoryError) as error:
            problem = "is damaged, or holds a pickle, which is never opened"
            raise JaxsemError(f"{path} {problem} ({error})") from None
    if header:
        check_format(path, header, kind, newest)
    return header.get("settings") or {}, arrays


def checked_words(words: Iterable[str], size: int) -> tuple[str, ...]:
    """Return the words, and refuse anything but one distinct string for each of `size` rows."""
    require(not isinstance(words, str), "Give the words as a list, not as one string.")
    listed = tuple(words.tolist() if isinstance(words, np.ndarray) else words)
    require(len(listed) == size, f"Got {len(listed)} words for {size} rows.")
    seen: set[str] = set()
    for word in listed:
        require(isinstance(word, str), f"Words must be strings; got {word!r}.")
        require(word not in seen, f"The word {word!r} appears twice. Keep one.")
        seen.add(word)
    return listed
