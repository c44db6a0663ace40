"""Gives all printed tables one look. `count` prints through it, so it imports nothing that is slow."""

import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..io.spelling import spelled_for
from ..io.streams import printable

Parts = Iterator[str | Table]
MOST_DIMENSIONS = 6
ROUND_OFF = 1e-7
LABEL_DIGITS = 6
FLOAT64_DIGITS = 17  # They tell any two floats apart.


def _shown(text: object) -> str:
    """Return the text as the output can take it. Columns are measured after that, so they stay aligned."""
    return spelled_for(sys.stdout, printable(text))


def table(header: Iterable[object], rows: Iterable[Iterable[object]], left: int = 1) -> Table:
    """Return a table of plain text, never Rich markup, whose first `left` columns are aligned left."""
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        result.add_column(
            Text("\n".join(map(_shown, str(name).split("\n")))),
            justify="left" if index < left else "right",
            overflow="fold",
        )
    for row in rows:
        result.add_row(*(Text(_shown(cell)) for cell in row))
    return result


def show(parts: Iterable[str | Table]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    # In a file or a pipe there is no width to fit.
    console.width = console.width if console.is_terminal else 200
    for part in parts:
        console.print(_shown(part) if isinstance(part, str) else part)


def figure(value: SupportsFloat, form: str = ".3f") -> str:
    return format(float(value), form) if math.isfinite(value) else "–"


def _fine_enough(form: str, value: float, step: float) -> str:
    """Return `form`, with more decimals if a `step` that is more than round-off would show as 0."""
    decimals = re.fullmatch(r"(.*\.)(\d+)f", form)
    if not decimals or not ROUND_OFF * abs(value) < step < math.inf:
        return form
    return f"{decimals[1]}{max(int(decimals[2]), -math.floor(math.log10(step)))}f"


def with_error(mean: SupportsFloat, error: SupportsFloat, form: str = ".3f") -> str:
    form = _fine_enough(form, float(mean), float(error))
    return figure(mean, form) + (f"±{float(error):{form}}" if math.isfinite(error) else "")


def interval(values: ArrayLike, form: str = ".2f") -> str:
    estimate, low, high = np.asarray(values)
    form = _fine_enough(form, estimate, high - low)
    return figure(estimate, form) + (f" [{low:{form}}, {high:{form}}]" if np.isfinite(low) else "")


def label(value: object, digits: int = LABEL_DIGITS) -> str:
    """Return the text for a value of an axis or an option. A whole number is never rounded."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ",".join(labels(value))
    if isinstance(value, str | bool | np.bool_):
        return str(value)
    text = f"{value:.{digits}g}"
    if isinstance(value, int | np.integer):
        return text if float(text) == int(value) else str(value)
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) <= 2**53:
        return text if float(text) == value else f"{value:.0f}"
    return text


def labels(values: Iterable[object], least_digits: int = LABEL_DIGITS) -> list[str]:
    """Return the texts for the values of one axis, with as many digits as it takes to tell them apart."""
    values = list(values)
    count = len({label(value, FLOAT64_DIGITS) for value in values})
    for digits in range(least_digits, FLOAT64_DIGITS + 1):
        texts = [label(value, digits) for value in values]
        if len(set(texts)) == count:
            break
    return texts


def spread_out(dims: np.ndarray, most: int, anchor: int = 1) -> list[int]:
    """Return up to `most` dimensions, spread on a log scale from `anchor`."""
    if len(dims) <= most:
        return dims.tolist()
    wanted = np.geomspace(np.clip(anchor, dims[0], dims[-most]), dims[-1], most)
    return np.unique(dims[np.abs(np.log(dims[:, None] / wanted)).argmin(0)]).tolist()


def dimension_table(header: list[str], dims: np.ndarray, rows: Iterable[Sequence[object]]) -> Table:
    """Return a table. Each row has cells for `header`, and then an array of values at `dims`."""
    shown = np.isin(dims, spread_out(dims, MOST_DIMENSIONS))
    cells = ([*row[:-1], *map(figure, np.asarray(row[-1])[shown])] for row in rows)
    return table([*header, *(f"K={dim}" for dim in dims[shown])], cells)
