"""Prints and draws a saved result again."""

from functools import partial
from pathlib import Path

from ..core.parsing import Count
from ..errors import require
from ..io.ledger import Ledger
from ..io.output import atomic, require_replaceable
from ..io.results import load_result
from ..reports import results
from ..reports.files import REPORT_PICTURE
from ..reports.layout import Layout
from ..summaries.recorded import GridOptions, options_as
from .call import with_flat_options

SUFFIXES = (".png", ".pdf", ".svg")


@with_flat_options
def report(
    folder: Path,
    *,
    plot: str | None = None,
    value: str | None = None,
    x: str | None = None,
    y: str | None = None,
    hue: str | None = None,
    row: str | None = None,
    col: str | None = None,
    col_wrap: Count | None = None,
    out: Path | None = None,
    force: bool = False,
) -> Path:
    """Print the tables of a saved result, draw one of its plots, and return the name of the picture.

    Args:
        folder: A study's folder.
        plot: The plot to draw, such as heatmap. Default: the study's first.
        value: What the plot shows, such as emergence.
        x: The plot's horizontal axis.
        y: A heat map's vertical axis.
        hue: The axis that colours curves.
        row: The axis for rows of panels and tables.
        col: The axis for columns of panels and tables.
        col_wrap: Start a new row after this many panels.
        out: The .png, .pdf or .svg file to draw to. Default: report.png in the study's folder.
        force: Replace another file of that name.
    """
    result = load_result(folder)
    folder = folder if folder.is_dir() else folder.parent
    path = out or folder / REPORT_PICTURE
    ledger = Ledger(folder)
    require(path.suffix.lower() in SUFFIXES, f"End the name {path} in one of {', '.join(SUFFIXES)}.")
    require_replaceable(path, force or not (out or ledger.is_foreign(REPORT_PICTURE)))
    named = {"row": row, "col": col, "hue": hue, "x": x, "y": y, "value": value}
    layout = Layout(
        **{role: name and name.replace("-", "_") for role, name in named.items()}, col_wrap=col_wrap
    )
    draw = partial(results.save_figure, plot, result, layout=layout)
    if out:
        with atomic(path) as unfinished:
            draw(unfinished)
    else:
        ledger.write(REPORT_PICTURE, draw)
    # A plot can also have panels along an axis within the trials, which the tables lay out in their own way.
    grid = options_as(GridOptions, result).grid or result.sizes.keys() - {"dim", "rank"}
    if result.attrs["kind"] not in results.GRIDS:
        grid = set()
    results.report(
        result, **{role: axis for role in ("row", "col") if (axis := getattr(layout, role)) in grid}
    )
    return path
