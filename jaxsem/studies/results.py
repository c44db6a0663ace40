"""Results as the commands record, save, print and draw them."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd
import xarray as xr

from ..analogy.word_questions import WordQuestions
from ..core.errors import JaxsemError, one_of, require, require_type
from ..core.options import Options, Record
from ..corpus.counts import Counts
from ..engine.folder import Destination, Proof, Writers, claimed
from ..engine.identity import Description, digest
from ..engine.result_file import recorded_options
from ..files.output import require_writable
from ..files.text import for_spreadsheet
from ..system import hosts
from . import COMMANDS
from .command import Command
from .display.layout import Layout
from .display.panels import Canvas
from .display.tables import show
from .options import Saving
from .upgrades import UNRECORDED

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DPI = 200


def describe(
    kind: str,
    options: Options,
    found: Record,
    implied: Record | None = None,
    retired: Collection[str] = (),
    growing: Collection[str] = (),
) -> Description:
    """The study that these options make.

    Args:
        found: what only the run knows: checksums of its inputs, and the defaults that it chose.
        implied: what earlier formats meant by recording nothing, beside `UNRECORDED`.
        retired: names that this release or an earlier one records, although they change no trial.
        growing: the options that hold the values of axes.
    """
    # The counts' checksum decides, not the paths and rules that led to them.
    ignored = {*dict(options.idle()), *retired, "counting"}
    return Description(kind, options.record() | found, UNRECORDED | (implied or {}), ignored, growing)


def text_inputs(counts: Counts, questions: WordQuestions) -> Record:
    # Where a word has several spellings, stored solves that took the first are no part of this study.
    has_variants = len(questions.lookup(counts.words).indices) < counts.size
    return {
        **({"spelling": "as asked"} if has_variants else {}),
        "counting": counts.settings,
        "counts_checksum": counts.fingerprint()[:16],
        "questions_checksum": digest(questions.families),
    }


def check_writable(options: Saving) -> None:
    """Fail now rather than after the counting."""
    if (out := options.out) is not None:
        hosts.on_leader(lambda: require_writable(out))


def destination(
    options: Saving, study: Description, proof: Proof | None = None
) -> AbstractContextManager[Destination]:
    figures: Collection[str] = ()
    if options.out is not None:
        plots = _command(study.kind).part("plots")
        figures = plots.saved(study.options) if hasattr(plots, "saved") else plots.FIGURES
    writers: Writers = {
        "summary.csv": _save_table,
        **{f"{name}.png": partial(save_figure, name) for name in figures},
    }
    return claimed(options.out, options.force, study, writers, proof)


def _command_of(result: xr.Dataset) -> Command:
    require_type(result, xr.Dataset, "the dataset that a jaxsem study returned.")
    return _command(result.attrs.get("kind"))


def _command(kind: object) -> Command:
    if kind == "monte_carlo":
        return cast(Command, import_module(f"{__package__}.{kind}").COMMAND)
    for command in COMMANDS.values():
        if kind in (command.name, *command.kinds):
            return command
    raise JaxsemError("Expected the dataset that a jaxsem study returned.")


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
    command = _command_of(result)
    require(result.attrs["kind"] == command.name and result.data_vars, "This result has no table.")
    tidy = command.part("view").tidy(result)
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
    command, layout = _command_of(result), Layout(row, col)
    require(command.has_layout or not layout.given, "Only the tables of a grid take row and col.")
    if result.data_vars:
        tables = command.part("view").tables
        show(tables(result, recorded_options(result), *[layout] * command.has_layout))


def _draw(result: xr.Dataset, figure: str | None, canvas: Canvas, layout: Layout) -> "Axes":
    command = _command_of(result)
    require(
        command.has_plots and result.attrs["kind"] == command.name,
        f"Only the results of {', '.join(name for name in COMMANDS if COMMANDS[name].has_plots)} have plots.",
    )
    plots = command.part("plots")
    figures = plots.figures(result) if hasattr(plots, "figures") else plots.FIGURES
    figure = figure or next(iter(figures))
    draw = figures.get(figure) or figures[one_of("figure", figure, figures)]
    if command.has_layout:
        return draw(result, canvas, layout)
    layout.only((), f"the plots of {command.name}")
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
