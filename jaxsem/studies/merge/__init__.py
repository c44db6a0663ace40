"""The command merge."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from ...core import parsing
from ...core.options import Option, argument
from ...core.parsing import PathLike
from ..command import Command
from ..options import Saving


def _folders(name: str, value: object) -> tuple[Path, ...]:
    given = [value] if isinstance(value, str | os.PathLike) else cast(Iterable[object], value)
    return tuple(parsing.path(name, each) for each in given)


class MergeOptions(Saving):
    folders: Option[PathLike | Iterable[PathLike], tuple[Path, ...]] = argument(
        _folders, "The folders of finished studies or shards.", kw_only=False, words=-1, metavar="DIR"
    )


COMMAND = Command(
    __name__,
    MergeOptions,
    """Join shards, or studies that differ only in their grids or their numbers of realizations.

    Example: jaxsem merge results/shard-* --out results/whole
    """,
    uses_devices=False,
    keeps_programs=False,
)
