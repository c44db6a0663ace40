"""The `.npz` files that jaxsem reads and writes: plain arrays and a JSON header, never a pickle."""

import json
import os
import zipfile
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from ..core.options import Record
from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from ..system.machine import require_memory
from .output import as_path, atomic, check_format
from .streams import reading, unpacking


def array_names(path: PathLike) -> set[str]:
    """The arrays in an `.npz` file; none for any other file."""
    # Opening a pipe would take its data, or wait for ever.
    if not os.path.isfile(as_path(path)):
        return set()
    try:
        with zipfile.ZipFile(as_path(path)) as archive:
            return {name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")}
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return set()


def write_archive(path: PathLike, header: str, words: tuple[str, ...], **arrays: ArrayLike) -> None:
    require(not any(word.endswith("\0") for word in words), "A word that ends in NUL cannot be stored.")
    with atomic(path) as partial, open(partial, "wb") as file:
        np.savez(file, header=np.array(header), words=np.array(words, str), **arrays)  # type: ignore[arg-type]


def read_archive(
    path: PathLike, kind: str, newest: int, needed: set[str]
) -> tuple[Record, dict[str, np.ndarray]]:
    """The settings, empty in a file from another tool, and the arrays."""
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
            raise JaxsemError(
                f"{path} is damaged, or holds a pickle, which is never opened ({error})"
            ) from None
    if header:
        check_format(path, header, kind, newest)
    return header.get("settings") or {}, arrays


def checked_words(words: Iterable[str], size: int) -> tuple[str, ...]:
    """One distinct string for each of `size` rows."""
    require(not isinstance(words, str), "Give the words as a list, not as one string.")
    listed = tuple(words.tolist() if isinstance(words, np.ndarray) else words)
    require(len(listed) == size, f"Got {len(listed)} words for {size} rows.")
    seen: set[str] = set()
    for word in listed:
        require(isinstance(word, str), f"Words must be strings; got {word!r}.")
        require(word not in seen, f"The word {word!r} appears twice. Keep one.")
        seen.add(word)
    return listed
