"""Saves, prints and draws the commands' results, with a view for each kind."""

import io
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd
import xarray as xr

from ..core.options import Record
from ..core.parsing import one_of
from ..errors import require
from ..io.results import caveats_of
from ..io.upgrades import upgraded
from ..summaries.summary import summarize
from . import (
    analyze,
    attributes,
    bench,
    compare,
    cspmi,
    geometry,
    layers,
    sweep,
    training,
    user_trials,
    vectors,
)
from .canvas import Canvas
from .csv_files import as_cells, write_csv
from .files import plot_files
from .layout import Layout
from .learning_curve import has_sizes
from .per_question import QUESTIONS_FILE, is_per_question, save_questions
from .tables import Parts, show

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Writers = Mapping[str, Callable[[xr.Dataset, Path], None]]
DPI = 200
Figures = Mapping[str, Callable[[xr.Dataset, Canvas], None]]


class View(NamedTuple):
    """Holds the functions that show one kind of result."""

    tables: Callable[..., Parts]  # of the result, and for one of GRIDS its layout
    columns: Callable[[xr.Dataset], xr.Dataset] = xr.Dataset.copy  # the variables of summary.csv
    figures: Figures | Callable[[xr.Dataset], Figures] = {}  # with the default first
    # If a study saves only some figures, this names them from the attributes of its result.
    saved: Callable[[xr.Dataset], Iterable[str]] | None = None

    def figures_of(self, result: xr.Dataset) -> Figures:
        return self.figures(result) if callable(self.figures) else self.figures


GRIDS = ("sweep", "compare", "monte_carlo")
LAYERED = ("evaluate", "align", "attributes")
VIEWS = {
    "sweep": View(sweep.tables, sweep.columns, sweep.figures, sweep.saved),
    "compare": View(compare.tables, compare.columns, compare.FIGURES, compare.saved),
    "monte_carlo": View(user_trials.tables, summarize, user_trials.figures, user_trials.saved),
    "analyze": View(analyze.tables, analyze.columns, analyze.figures),
    "evaluate": View(
        vectors.evaluate_tables, vectors.evaluate_columns, vectors.EVALUATE_FIGURES, vectors.evaluate_saved
    ),
    "align": View(vectors.align_tables, vectors.align_columns, vectors.ALIGN_FIGURES),
    "attributes": View(attributes.tables, attributes.columns, attributes.FIGURES, attributes.saved),
    "cspmi": View(cspmi.tables, cspmi.columns, cspmi.FIGURES),
    "geometry": View(geometry.tables, geometry.columns, geometry.figures, geometry.saved),
    "bench": View(bench.tables, figures={"timings": bench.timings}),
    "training": View(training.tables, figures=training.FIGURES),
    # What a dry run and a check of the device return is only printed.
    "estimate": View(bench.estimate_tables),
    "check": View(bench.check_tables),
}


def _opened(shown: training.Shown) -> xr.Dataset:
    """Return what a user wants shown as a result in today's format."""
    result = training.as_result(shown)
    require(result.attrs.get("kind") in VIEWS, "Expected the dataset that a jaxsem study returned.")
    require(
        result.attrs["kind"] != "analyze" or "accuracy_mean" not in result,
        "This is a summary of analyze. Pass the result itself, since its tables and plots need the trials.",
    )
    return upgraded(result)


def _view(result: xr.Dataset) -> View:
    view = VIEWS[result.attrs["kind"]]
    if "layer" not in result.dims or result.attrs["kind"] not in LAYERED:
        return view
    figures = {name: partial(layers.last, draw) for name, draw in view.figures_of(result).items()}
    parts = partial(layers.tables, view.tables), partial(layers.columns, view.columns)
    return View(*parts, figures | {"layers": layers.by_layer})


def writers(kind: str, options: str) -> Writers:
    """Return what makes each file beside the `result.nc` of a study, whose options are given as JSON."""
    view = VIEWS[kind]
    study = xr.Dataset(attrs={"kind": kind, "options": options})
    names = list(view.saved(study) if view.saved else view.figures_of(study))
    if kind in ("evaluate", "align") and layers.has_layers(study):
        names.append("layers")
    plots = {file: partial(save_figure, name) for name, file in plot_files(names).items()}
    questions = {QUESTIONS_FILE: save_questions} if is_per_question(study) else {}
    return {"summary.csv": _save_table, **questions, **plots}


def as_json(result: xr.Dataset) -> Record:
    if "layer" in result.dims:
        return {"layers": {str(int(one["layer"])): as_json(one) for one in layers.each_layer(result)}}
    return vectors.evaluate_json(result) if result.attrs["kind"] == "evaluate" else bench.as_json(result)


def table(result: training.Shown) -> pd.DataFrame:
    """Give a result as the tidy table of its `summary.csv`.

    Args:
        result: The dataset that a study returned, or a slice of it, or a `Training`.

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
    result = _opened(result)
    view = _view(result)
    require(view.figures and result.data_vars, "This result has no table.")
    tidy = view.columns(result)
    every = dict.fromkeys(values.dims for values in tidy.data_vars.values())
    maximal = [axes for axes in every if not any(set(axes) < set(other) for other in every)]
    widest = {frozenset(axes): axes for axes in reversed(maximal)}
    frames = []
    for axes in (axes for axes in every if axes in widest.values()):
        part = tidy.drop_dims(set(tidy.dims) - set(axes))
        frame = part.to_dataframe(axes) if axes else part.expand_dims("row").to_dataframe()
        frames.append(frame.reset_index(drop=not part.indexes))
    joined = pd.concat(frames, ignore_index=True)
    return joined[sorted(joined, key=lambda column: column not in tidy.dims)]


def _save_table(result: xr.Dataset, path: Path) -> None:
    write_csv([as_cells(table(result), result.dims)], path)


def import_plotting() -> None:
    """Import what saving a plot needs, which takes longer than drawing a few."""
    for module in ("matplotlib.figure", "matplotlib.backends.backend_agg"):
        import_module(module)


def save_figure(name: str | None, result: xr.Dataset, path: Path, layout: Layout | None = None) -> None:
    from matplotlib.figure import Figure

    # A bare Figure needs no display, and leaves the user's pyplot state alone.
    figure = _draw(result, name, layout or Layout(), Figure).figure
    # After a write that fails, Matplotlib's PDF writer hides the cause behind an error of its own.
    content = io.BytesIO()
    figure.savefig(content, format=path.suffix.removeprefix("."), dpi=DPI)  # type: ignore[union-attr]
    path.write_bytes(content.getbuffer())


def report(result: training.Shown, *, row: str | None = None, col: str | None = None) -> None:
    """Print the tables of a result, as the command line does.

    Args:
        result: The dataset that a study returned, or a `Training`.
        row: For `sweep`, `compare` and `monte_carlo`, the axis that makes the rows of the tables.
        col: The axis that makes their columns. Any other axes join the rows.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.sweep(attributes=3, target="pmi", noise=0, dims="1..3", realizations=2)
        >>> jaxsem.report(result)  # doctest: +ELLIPSIS
        Model: binary; d = 3; strengths uniform:0.0,1.0; asymmetry 1
        ...
    """
    result = _opened(result)
    layout = Layout(row, col)
    tables = _view(result).tables
    if result.attrs["kind"] in GRIDS:
        tables = partial(tables, layout=layout.or_recorded(result, ("row", "col")))
    else:
        require(not layout.given, "Only the tables of a grid take row and col.")
    if result.data_vars:
        show(tables(result))
        show(caveats_of(result).notes)
    if "fell_short" in result.attrs:
        show(iter([result.attrs["fell_short"]]))


def _draw(
    result: training.Shown,
    name: str | None,
    layout: Layout,
    new_figure: Callable[..., "Figure"],
    ax: "Axes | None" = None,
) -> "Axes":
    result = _opened(result)
    view = _view(result)
    kind = result.attrs["kind"]
    drawn = ", ".join(command for command in VIEWS if VIEWS[command].figures)
    require(view.figures, f"Only the results of {drawn} have plots.")
    figures = view.figures_of(result)
    name = name or next(iter(figures))
    draw = figures.get(name) or figures[one_of("figure", name, figures)]
    if kind not in GRIDS and not (kind == "analyze" and has_sizes(result)):
        layout.only((), f"the plots of {kind}")
    canvas = Canvas(
        new_figure, ax, layout, layout.or_recorded(result, ["hue"] if ax else ["row", "col", "hue"])
    )
    draw(result, canvas)
    return canvas.finish()


def plot(
    result: training.Shown,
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

    - `sweep`: "accuracy", "eigenvalues", "breakdown", "heatmap", "collapse" and "geometry". With several
      numbers of pairs, "pairs" comes first.
    - `monte_carlo`: one with the name of each output, and "heatmap".
    - `compare`: "gram_error", "accuracy", "singular_values", "matches", "heatmap", "learning" and "distance".
    - A `Training`: "singular_values" and "loss".
    - `analyze`: "accuracy", "families" and "eigenvalues". With several `tokens`, "learning_curve" and
      "family_learning_curves" come first.
    - `evaluate`: "accuracy", "families", "eigenvalues" and "similarity".
    - `align`: "agreement", "accuracy" and "families".
    - `attributes`: "offsets", "concentration" and "fit".
    - `cspmi`: "variance", "distance" and "frequency".
    - `geometry`: one with the name of each concept, with hidden layers "layers", and with sizes "tokens".
    - `bench`: "timings".

    With several layers, `evaluate` and `align` also have "layers". Their other plots show the last layer,
    as do those of `attributes`.

    Args:
        result: The dataset that a study returned, or a slice of it, or a `Training`.
        figure: The name of the plot.
        ax: The Matplotlib axes to draw on. By default, a new pyplot figure is made.
        row: The axis of the result that makes the rows of panels, as in xarray. Axes that you do not name
            take the places that are left.
        col: The axis that makes the columns of panels.
        hue: The axis that gives the curves their colours.
        col_wrap: Start a new row after this many panels.
        x: The horizontal axis of "accuracy", "heatmap", "breakdown" and "matches".
        y: The vertical axis of "heatmap". One of its two axes may be "dim".
        value: What the last three of those plots show. It is a variable of the trials or of `summarize`,
            such as "emergence".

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

    return _draw(result, figure, Layout(row, col, hue, x, y, value, col_wrap), new_figure, ax)
