"""Writing files so that nothing is lost, and recording what made them."""

import json
import os
import platform
import re
import uuid
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from ..core import parsing
from ..core.parsing import PathLike
from ..errors import JaxsemError, require, whole

_PARTIAL = re.compile(r"\.partial-\d+-(.+)")


class TooNew(JaxsemError):
    """A file from a later release."""


def as_path(location: PathLike) -> Path:
    return parsing.path("a file or folder", location)


def unfinished_name(path: Path) -> str | None:
    """If `path` is what a killed `atomic` left, the name that it was meant to get."""
    match = _PARTIAL.fullmatch(path.name)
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
        raise JaxsemError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another place, "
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


def versions() -> dict[str, str]:
    packages = ("jaxsem", "jax", "jaxlib", "equinox", "optax", "numpy", "scipy", "polars")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


def file_header(kind: str, format_version: int, **fields: object) -> str:
    """The JSON that makes a stored file self-describing."""
    return json.dumps({"format": kind, "format_version": format_version, "versions": versions(), **fields})


def check_format(
    path: PathLike, header: Mapping[str, object] | Mapping[Hashable, object], kind: str, newest: int
) -> None:
    require(header.get("format") == kind, f"{path} is not a {kind} file.")
    stored = whole(f"The format version of {path}", header.get("format_version"))
    if stored > newest:
        raise TooNew(
            f"{path} has format version {stored}, and this jaxsem reads up to {newest}. Upgrade jaxsem."
        )
