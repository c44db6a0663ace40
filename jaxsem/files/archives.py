"""The `.npz` files that jaxsem reads and writes: plain arrays and a JSON header, never a pickle."""

import json
import zipfile
from typing import Any

import numpy as np

from ..core.errors import JaxsemError, require
from ..system.machine import require_memory
from .output import PathLike, atomic, check_format
from .streams import reading


def array_names(path: PathLike) -> set[str]:
    """The arrays in an `.npz` file; none for any other file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")}
    except (OSError, zipfile.BadZipFile):
        return set()


def write_archive(path: PathLike, header: str, words: tuple[str, ...], **arrays: Any) -> None:
    require(not any(word.endswith("\0") for word in words), "A word that ends in NUL cannot be stored.")
    with atomic(path) as partial, open(partial, "wb") as file:
        np.savez(file, header=np.array(header), words=np.array(words, str), **arrays)


def read_archive(path: PathLike, kind: str, newest: int, needed: set[str]) -> tuple[dict, dict[str, Any]]:
    """The header, empty in a file from another tool, and the arrays."""
    with reading(path), zipfile.ZipFile(path) as archive:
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
    return header, arrays


def checked_words(words: Any, size: int) -> tuple[str, ...]:
    """One distinct string for each of `size` rows."""
    listed = tuple(words.tolist() if isinstance(words, np.ndarray) else words)
    require(len(listed) == size, f"Got {len(listed)} words for {size} rows.")
    seen: set[str] = set()
    for word in listed:
        require(isinstance(word, str), f"Words must be strings; got {word!r}.")
        require(word not in seen, f"The word {word!r} appears twice. Keep one.")
        seen.add(word)
    return listed
