"""Results as the commands record, save, print and draw them."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from ..analogy.question_files import WordQuestions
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
from .options import Saving
from .tables import show

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE_SIZE = (7.5, 4.2)


def describe(
    kind: str, options: Options, found: Record, implied: Record | None = None, retired: Collection[str] = ()
) -> Description:
    """The study that these options make.

    Args:
        found: what only the run knows: checksums of its inputs, and the defaults that it chose.
        implied: what earlier releases did where they recorded nothing, if that is not the declared default.
        retired: names that earlier releases recorded, although they had no effect.
    """
    # The counts' checksum decides, not the paths and rules that led to them.
    ignored = {*dict(options.idle()), *retired, "counting"}
    return Description(kind, options.record() | found, options.default_record() | (implied or {}), ignored)


def text_inputs(counts: Counts, questions: WordQuestions) -> Record:
    return {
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
    figures = () if options.out is None else COMMANDS[study.kind].part("plots").FIGURES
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
    figure = Figure(figsize=FIGURE_SIZE, layout="constrained")
    plot(result, name, figure.add_subplot())
    figure.savefig(path, dpi=130)


def report(result: xr.Dataset) -> None:
    """Print a result's tables, as the command line does."""
    command = _command_of(result)
    if result.data_vars:
        show(command.part("view").tables(result, recorded_options(result)))


def plot(result: xr.Dataset, figure: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw one of a result's plots, on `ax` or on a new pyplot figure.

    Args:
        figure: by default the first. A sweep has "accuracy" and "eigenvalues"; analyze "accuracy",
            "families" and "eigenvalues"; compare "gram_error", "accuracy" and "singular_values"; cspmi
            "variance", "distance" and "frequency"; and bench "timings".
    """
    command = _command_of(result)
    require(
        command.has_plots and result.attrs["kind"] == command.name,
        f"Only the results of {', '.join(name for name in COMMANDS if COMMANDS[name].has_plots)} have plots.",
    )
    figures = command.part("plots").FIGURES
    draw = figures[one_of("figure", figure or next(iter(figures)), figures)]
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=FIGURE_SIZE, layout="constrained")[1]
    draw(result, ax)
    return ax
