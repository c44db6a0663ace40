"""The command report."""

from pathlib import Path

from ...core import parsing
from ...core.options import Option, Options, argument
from ...core.parsing import PathLike, switch, text
from ...errors import whole
from ..command import Command


def _axis(role: str) -> Option[str, str | None]:
    return Option(text, f"The axis for {role}.", metavar="AXIS")


class ReportOptions(Options):
    result: Option[PathLike, Path] = argument(parsing.path, "A study's folder.", kw_only=False, metavar="DIR")
    plot: Option[str, str | None] = Option(
        text, "The plot to draw, such as heatmap.", shown="the study's first", metavar="NAME"
    )
    value: Option[str, str | None] = Option(text, "What the plot shows, such as emergence.", metavar="NAME")
    x: Option[str, str | None] = _axis("the plot's horizontal")
    y: Option[str, str | None] = _axis("a heat map's vertical")
    hue: Option[str, str | None] = _axis("the colours of curves")
    row: Option[str, str | None] = _axis("the rows of panels and of tables")
    col: Option[str, str | None] = _axis("the columns of panels and of tables")
    col_wrap: Option[int, int | None] = Option(whole, "Start a new row after this many panels.")
    out: Option[PathLike, Path | None] = Option(
        parsing.path, "The .png, .pdf or .svg file to draw to.", shown="DIR/report.png", metavar="FILE"
    )
    force: Option[bool, bool] = Option(switch, "Replace another file of that name.", False, flag="--force")


COMMAND = Command(
    __name__,
    ReportOptions,
    """Print the tables of a saved result again, and draw one of its plots.

    Example: jaxsem report results/sweep --plot heatmap --x dim --y noise
    """,
    uses_devices=False,
    keeps_programs=False,
)
