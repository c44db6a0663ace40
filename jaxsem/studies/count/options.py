"""The options of `count`."""

from pathlib import Path

from ...core.options import Option, argument
from ...core.parsing import PathLike, as_given
from ...text.rules import Rules
from ..options import Saving


class CountOptions(Saving, Rules):
    corpus: Option[object, object] = argument(
        as_given,
        "The text: files, folders, patterns, - for stdin, or text8 to download that corpus. If you give "
        "counts files, they are merged.",
        kw_only=False,
        in_python="Give several files as `Path`s. A list of strings is a list of documents, "
        "and a list of lists holds their tokens.",
        words=-1,
    )
    out: Option[PathLike, Path | None] = Saving.varied(
        "out", help="The counts file to write.", flag_default="counts.npz", metavar="FILE"
    )
    progress: Option[bool, bool] = Saving.varied("progress", default=False)
