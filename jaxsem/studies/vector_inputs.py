"""What the studies of word vectors share: their names and their dimensions."""

import os
from pathlib import PurePath
from typing import cast

from ..core.errors import require
from ..core.parsing import Dims, PathLike
from ..files.text import storable


def name_of(source: object) -> str | None:
    """The file or the model, as it was given."""
    return storable(os.fspath(cast(PathLike, source))) if isinstance(source, str | os.PathLike) else None


def short_name(name: object) -> str:
    return PurePath(str(name).removeprefix("hf:")).name or str(name)


def dimensions_within(dims: Dims, width: int, flag: str = "--dims") -> tuple[int, ...]:
    if dims == "all":
        return tuple(range(1, width + 1))
    require(dims[-1] <= width, f"The dimension {dims[-1]:,} is above the vectors' {width:,}. Lower {flag}.")
    return dims
