"""The options of `evaluate`."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...core import parsing
from ...core.errors import require
from ...core.options import Option
from ...core.parsing import PathLike, switch
from ..options import Asking, ByDimension, Idle, Saving


def _files(name: str, value: object) -> tuple[Path, ...]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str | os.PathLike)
    return tuple(dict.fromkeys(parsing.path(name, each) for each in (value if is_several else [value])))  # type: ignore[attr-defined]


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
        if self.dims is None:
            yield "order", "without dims"
