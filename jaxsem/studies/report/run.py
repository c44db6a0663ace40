"""A saved result, printed and drawn again."""

from collections.abc import Collection
from functools import partial
from typing import cast

from ...errors import require
from ...io.output import atomic, require_replaceable
from ...io.results import load_result, recorded_options
from ...montecarlo.ledger import Ledger
from ...reports import results
from ...reports.layout import Layout
from . import ReportOptions

PICTURE, SUFFIXES = "report.png", (".png", ".pdf", ".svg")


def report(options: ReportOptions) -> str:
    """Returns the name of the picture."""
    result = load_result(options.result)
    folder = options.result if options.result.is_dir() else options.result.parent
    path, ledger = options.out or folder / PICTURE, Ledger(folder)
    require(path.suffix.lower() in SUFFIXES, f"End the name {path} in one of {', '.join(SUFFIXES)}.")
    require_replaceable(path, options.force or not (options.out or ledger.is_foreign(PICTURE)))
    named = {role: getattr(options, role) for role in ("row", "col", "hue", "x", "y", "value")}
    layout = Layout(
        **{role: name and name.replace("-", "_") for role, name in named.items()}, col_wrap=options.col_wrap
    )
    draw = partial(results.save_figure, options.plot, result, layout=layout)
    if options.out:
        with atomic(path) as unfinished:
            draw(unfinished)
    else:
        ledger.write(PICTURE, draw)
    # A plot can also have panels along an axis within the trials, which the tables lay out in their own way.
    grid = cast(
        Collection[str], recorded_options(result).get("grid") or result.sizes.keys() - {"dim", "rank"}
    )
    results.report(
        result, **{role: axis for role in ("row", "col") if (axis := getattr(layout, role)) in grid}
    )
    return str(path)
