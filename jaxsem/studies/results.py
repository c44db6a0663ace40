"""Results as the commands record, save, print and draw them."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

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
    kind: str, options: Options, found: Record, implied: Record | None = None, retired: Collection[str] = ()
) -> Description:
    """The study that these options make.

    Args:
        found: what only the run knows: checksums of its inputs, and the defaults that it chose.
        implied: what earlier formats meant by recording nothing, beside `UNRECORDED`.
        retired: names that this release or an earlier one records, although they change no trial.
    """
    # The counts' checksum decides, not the paths and rules that led to them.
    ignored = {*dict(options.idle()), *retired, "counting"}
    return Description(kind, options.record() | found, UNRECORDED | (implied or {}), ignored)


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
        plots = COMMANDS[study.kind].part("plots")
        figures = plots.saved(study.options) if hasattr(plots, "saved") else plots.FIGURES
    writers: Writers = {
        "summary.csv": _save_table,
        **{f"{name}.png": partial(save_figure, name) for name in figures},
    }
    return claimed(options.out, options.force, study, writers, proof)


def _command_of(result: xr.Dataset) -> Command:
    require_type(result, xr.Dataset, "the dataset that a jaxsem study returned.")
    for command in COMMANDS.values():
        if result.attrs.get("kind") in (command.name, *command.kinds):
            return command
    raise JaxsemError("Expected the dataset that a jaxsem study returned.")


def _save_table(result: xr.Dataset, path: Path) -> None:
    tidy = _command_of(result).part("view").tidy(result)
    # Each row is one cell of the first variable.
    axes = next(iter(tidy.data_vars.values())).dims
    table = tidy.to_dataframe(axes).reset_index(drop=not tidy.indexes)
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].map(for_spreadsheet)
    table.to_csv(path, index=False, float_format="%.8g", lineterminator="\n")


def save_figure(name: str, result: xr.Dataset, path: Path) -> None:
    from matplotlib.figure import Figure

    # A bare Figure needs no display, and leaves the user's pyplot state alone.
    _draw(result, name, Canvas(Figure), Layout()).figure.savefig(path, dpi=DPI)  # type: ignore[union-attr]


def report(result: xr.Dataset, *, row: str | None = None, col: str | None = None) -> None:
    """Print the tables of a result, as the command line does.

    Args:
        result: The dataset that a study returned.
        row: For `sweep` and `compare`, the axis that makes the rows of the tables.
        col: The axis that makes their columns. Any other axes join the rows.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.sweep(attributes=3, target="pmi", noise=0, dims="1..3", realizations=2)
        >>> jaxsem.report(result)  # doctest: +ELLIPSIS
        Model: binary; d = 3; strengths uniform:0.0,1.0; asymmetry 1
        ...
    """
    command, layout = _command_of(result), Layout(row, col)
    require(command.has_layout or not layout.given, "Only the tables of sweep and compare take row and col.")
    if result.data_vars:
        tables = command.part("view").tables
        show(tables(result, recorded_options(result), *[layout] * command.has_layout))


def _draw(result: xr.Dataset, figure: str | None, canvas: Canvas, layout: Layout) -> "Axes":
    command = _command_of(result)
    require(
        command.has_plots and result.attrs["kind"] == command.name,
        f"Only the results of {', '.join(name for name in COMMANDS if COMMANDS[name].has_plots)} have plots.",
    )
    figures = command.part("plots").FIGURES
    draw = figures[one_of("figure", figure or next(iter(figures)), figures)]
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
