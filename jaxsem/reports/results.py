"""Results as the commands record, save, print and draw them."""

from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from ..core.options import Record
from ..errors import one_of, require, require_type
from ..io.results import recorded_options
from ..io.tables import for_spreadsheet
from ..montecarlo.folder import Writers
from .layout import Layout
from .panels import Canvas
from .tables import show

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DPI = 200


GRIDS = ("sweep", "compare", "monte_carlo")
KINDS = (*GRIDS, "analyze", "evaluate", "align", "attributes", "cspmi", "bench")
# What a dry run and a device check return, and whose tables print those.
PRINTED_BY = {"estimate": "sweep", "check": "bench"}


def _part(kind: str, module: str) -> ModuleType:
    return import_module(f"{__package__}.{PRINTED_BY.get(kind, kind)}_{module}")


def _kind(result: xr.Dataset) -> str:
    require_type(result, xr.Dataset, "the dataset that a jaxsem study returned.")
    is_known = result.attrs.get("kind") in (*KINDS, *PRINTED_BY)
    require(is_known, "Expected the dataset that a jaxsem study returned.")
    return result.attrs["kind"]


def writers(kind: str, options: Record) -> Writers:
    """What makes each file beside the `result.nc` of a study with these options."""
    plots = _part(kind, "plots")
    figures = plots.saved(options) if hasattr(plots, "saved") else plots.FIGURES
    return {"summary.csv": _save_table, **{f"{name}.png": partial(save_figure, name) for name in figures}}


def as_json(result: xr.Dataset) -> Record:
    return _part(_kind(result), "view").as_json(result)


def table(result: xr.Dataset) -> pd.DataFrame:
    """Give a result as the tidy table of its `summary.csv`.

    Args:
        result: The dataset that a study returned, or a slice of it.

    Returns:
        A pandas frame with a column for each axis and for each figure. It has a row for each point of the
        grid and each dimension, or each place in an output that is an array. Outputs with different axes of
        their own have separate rows, and single numbers are repeated in all of them.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.sweep(attributes=3, target="pmi", noise=0, dims="1..3", realizations=2)
        >>> jaxsem.table(result)[["dim", "accuracy_mean"]].values.tolist()
        [[1.0, 0.25], [2.0, 0.5], [3.0, 1.0]]
    """
    require(_kind(result) in KINDS and result.data_vars, "This result has no table.")
    tidy = _part(result.kind, "view").tidy(result)
    every = dict.fromkeys(values.dims for values in tidy.data_vars.values())
    widest = {
        frozenset(axes): axes for axes in reversed(every) if not any(set(axes) < set(each) for each in every)
    }
    frames = []
    for axes in (axes for axes in every if axes in widest.values()):
        part = tidy.drop_dims(set(tidy.dims) - set(axes))
        frame = part.to_dataframe(axes) if axes else part.expand_dims("row").to_dataframe()
        frames.append(frame.reset_index(drop=not part.indexes))
    joined = pd.concat(frames, ignore_index=True)
    return joined[sorted(joined, key=lambda column: column not in tidy.dims)]


def _save_table(result: xr.Dataset, path: Path) -> None:
    frame = table(result)
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = frame[column].map(for_spreadsheet)
    frame.to_csv(path, index=False, float_format="%.8g", lineterminator="\n")


def save_figure(name: str | None, result: xr.Dataset, path: Path, layout: Layout | None = None) -> None:
    from matplotlib.figure import Figure

    # A bare Figure needs no display, and leaves the user's pyplot state alone.
    _draw(result, name, Canvas(Figure), layout or Layout()).figure.savefig(path, dpi=DPI)  # type: ignore[union-attr]


def report(result: xr.Dataset, *, row: str | None = None, col: str | None = None) -> None:
    """Print the tables of a result, as the command line does.

    Args:
        result: The dataset that a study returned.
        row: For `sweep`, `compare` and `monte_carlo`, the axis that makes the rows of the tables.
        col: The axis that makes their columns. Any other axes join the rows.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.sweep(attributes=3, target="pmi", noise=0, dims="1..3", realizations=2)
        >>> jaxsem.report(result)  # doctest: +ELLIPSIS
        Model: binary; d = 3; strengths uniform:0.0,1.0; asymmetry 1
        ...
    """
    kind, layout = _kind(result), Layout(row, col)
    require(kind in GRIDS or not layout.given, "Only the tables of a grid take row and col.")
    if result.data_vars:
        tables = _part(kind, "view").tables
        show(tables(result, recorded_options(result), *[layout] * (kind in GRIDS)))


def _draw(result: xr.Dataset, figure: str | None, canvas: Canvas, layout: Layout) -> "Axes":
    kind = _kind(result)
    require(kind in KINDS, f"Only the results of {', '.join(KINDS)} have plots.")
    plots = _part(kind, "plots")
    figures = plots.figures(result) if hasattr(plots, "figures") else plots.FIGURES
    figure = figure or next(iter(figures))
    draw = figures.get(figure) or figures[one_of("figure", figure, figures)]
    if kind in GRIDS:
        return draw(result, canvas, layout)
    layout.only((), f"the plots of {kind}")
    return draw(result, canvas)


def plot(
    result: xr.Dataset,
    figure: str | None = None,
    ax: "Axes | None" = None,
    *,
    row: str | None = None,
    col: str | None = None,
    hue: str | None = None,
    col_wrap: int | None = None,
    x: str | None = None,
    y: str | None = None,
    value: str | None = None,
) -> "Axes":
    """Draw one of the plots of a result.

    A sweep with more curves than fit in one panel becomes a grid of panels with shared axes, unless you give
    `ax`. These are the plots of each command, with the default first:

    - `sweep`: "accuracy", "eigenvalues", "breakdown", "heatmap", "collapse" and "geometry".
    - `monte_carlo`: one with the name of each output, and "heatmap".
    - `compare`: "gram_error", "accuracy", "singular_values", "matches" and "heatmap".
    - `analyze`: "accuracy", "families" and "eigenvalues".
    - `evaluate`: the same three, and "similarity".
    - `align`: "agreement", "accuracy" and "families".
    - `attributes`: "offsets", "concentration" and "fit".
    - `cspmi`: "variance", "distance" and "frequency".
    - `bench`: "timings".

    Args:
        result: The dataset that a study returned, or a slice of it.
        figure: The name of the plot.
        ax: The Matplotlib axes to draw on. By default, a new pyplot figure is made.
        row: The axis of the result that makes the rows of panels, as in xarray. Axes that you do not name
            take the places that are left.
        col: The axis that makes the columns of panels.
        hue: The axis that gives the curves their colours.
        col_wrap: Start a new row after this many panels.
        x: The horizontal axis of "heatmap", "breakdown" and "matches".
        y: The vertical axis of "heatmap". One of its two axes may be "dim".
        value: What those three plots show. It is a variable of the trials or of `summarize`, such as
            "emergence".

    Returns:
        The axes of the first panel.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.sweep(attributes=3, target="pmi", noise=0, dims="1..3", realizations=2)
        >>> ax = jaxsem.plot(result, "accuracy")
        >>> ax.get_xlabel()
        'dimension K'
        >>> ax.figure.savefig("accuracy.pdf")
    """

    def new_figure(**keywords: object) -> "Figure":
        from matplotlib import pyplot

        return pyplot.figure(**keywords)  # type: ignore[arg-type]

    return _draw(result, figure, Canvas(new_figure, ax), Layout(row, col, hue, x, y, value, col_wrap))
