"""The options of `evaluate`."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...core import parsing
from ...core.options import Option
from ...core.parsing import PathLike, Several, switch
from ...errors import require
from ..options import Asking, ByDimension, Idle, Saving


def _files(name: str, value: object) -> tuple[Path, ...]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str | os.PathLike)
    return tuple(dict.fromkeys(parsing.path(name, each) for each in (value if is_several else [value])))  # type: ignore[attr-defined]


def _three_columns(name: str, value: object) -> tuple[str, ...]:
    given = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    columns = tuple(str(each).strip() for each in given)
    require(
        len(columns) == 3, f"{name} takes three columns, as in word1,word2,score or 1,2,4; got {value!r}."
    )
    return columns


class EvaluateOptions(Saving, Asking, ByDimension):
    baselines: Option[bool, bool] = Option(
        switch,
        "Also score Linzen's baselines, which show how many answers need no offset: c alone, b + c, c − "
        "(b − a), and the reversed question.",
        False,
        flag="--baselines",
    )
    similarity: Option[PathLike | Iterable[PathLike], tuple[Path, ...] | None] = Option(
        _files,
        "A file of word pairs with ratings, such as WordSim-353, to correlate with their cosines. "
        "Repeat it for several files.",
        metavar="FILE",
        repeats=True,
        recorded=False,
    )
    similarity_columns: Option[Several[str | int], tuple[str, ...] | None] = Option(
        _three_columns,
        "The columns of the two words and of the rating in each such file, by name or by number from 1.",
        shown="found by their names and contents",
        metavar="A,B,SCORE",
        recorded=False,
    )
    out: Option[PathLike, Path | None] = Saving.varied("out", flag_default=None, shown="nothing is written")
    progress: Option[bool, bool] = Saving.varied(
        "progress", help="Show progress on stderr, if scoring takes long."
    )

    def validate(self) -> None:
        super().validate()
        require(
            not self.baselines or self.protocol != "cosavg",
            "The baselines are for questions of two pairs, and cosavg asks single pairs. Drop one of the "
            "two.",
        )

    def idle(self) -> Idle:
        yield from super().idle()
        if not self.similarity:
            yield "similarity_columns", "without similarity"
        if self.dims is None:
            yield "order", "without dims"
