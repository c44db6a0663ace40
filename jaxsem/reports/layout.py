"""Makes tidy frames, and places their axes in a table or a plot. The roles' names are xarray's."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from rich.table import Table

from ..core.parsing import whole
from ..errors import require
from .tables import Parts, labels, table

ROLES = ("x", "y", "hue", "col", "row")
# A grid of more points than this is shown in pivoted tables only. A pivot of more columns is split.
MAX_ROWS = 12
MAX_COLUMNS = 4


def tidy(data: xr.Dataset) -> pd.DataFrame:
    """Return a frame with a row for each point. Its axes are categorical columns, in their values' order."""
    arrays = xr.broadcast(*data.data_vars.values())
    columns = {name: values.values.ravel() for name, values in zip(data, arrays, strict=True)}
    for axis, places in zip(arrays[0].dims, np.indices(arrays[0].shape), strict=True):
        values = pd.Index(data[axis].values)
        if not values.is_unique:  # Runs were joined, or two values have the same text.
            values = pd.Index([f"{text} #{number}" for number, text in enumerate(labels(values), 1)])
        columns[axis] = pd.Categorical.from_codes(places.ravel(), values)
    return pd.DataFrame(columns)


def axes_of(frame: pd.DataFrame) -> dict[str, pd.Index]:
    return {axis: frame[axis].cat.categories for axis in frame.select_dtypes("category")}


def is_numeric(values: pd.Index) -> bool:
    return values.dtype.kind in "iuf"


def _labels_along(frame: pd.DataFrame, axis: str) -> dict[object, str]:
    """Return the text for each value of an axis. All parts of a frame get the same texts."""
    values = frame[axis].cat.categories
    return dict(zip(values, labels(values), strict=True))


def groups(frame: pd.DataFrame, axes: Sequence[str]) -> list[tuple[dict[str, str], pd.DataFrame]]:
    """Return the labels and the rows of each combination of values on these axes."""
    parts = frame.groupby(list(axes), observed=True) if axes else [((), frame)]
    texts = {axis: _labels_along(frame, axis) for axis in axes}
    return [
        ({axis: texts[axis][value] for axis, value in zip(axes, values, strict=True)}, part)
        for values, part in parts
    ]


def spread(count: int, most: int) -> np.ndarray:
    """Return up to `most` of `count` places, evenly from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


@dataclass(frozen=True)
class Layout:
    row: str | None = None
    col: str | None = None
    hue: str | None = None
    x: str | None = None
    y: str | None = None
    value: str | None = None
    col_wrap: int | None = None

    def __post_init__(self) -> None:
        axes = [axis for name, axis in self.given.items() if name in ROLES]
        require(
            len(set(axes)) == len(axes),
            f"An axis can have only one place in a plot or table; got {self.given}.",
        )
        if self.col_wrap is not None:
            object.__setattr__(self, "col_wrap", whole("col_wrap", self.col_wrap))
            require(self.row is None, "col_wrap makes the rows, so it cannot go with row.")

    @property
    def given(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def only(self, names: Sequence[str], subject: str) -> None:
        for name in self.given:
            require(name in names, f"{name} does not apply to {subject}.")

    def or_recorded(self, result: xr.Dataset, names: Sequence[str]) -> "Layout":
        """Return the layout, or if it places no axis, the study's places for `names` that still apply."""
        if self.given.keys() & {*ROLES, "col_wrap"}:
            return self
        recorded = json.loads(result.attrs.get("layout", "{}"))
        return replace(
            self, **{name: axis for name, axis in recorded.items() if name in names and axis in result.dims}
        )

    def arranged(
        self, frame: pd.DataFrame, roles: Sequence[str], fixed: Sequence[str] = ()
    ) -> dict[str, list[str]]:
        """Return the axes for each role. Those not given take the free roles, and the rest join the last.

        Numbers come before words, and long axes before short ones. `fixed` axes have a place already.
        """
        axes = {axis: values for axis, values in axes_of(frame).items() if axis not in fixed}
        chosen = {role: self.given[role] for role in roles if role in self.given}
        for role, axis in chosen.items():
            require(axis in axes, f"{role} must be one of the axes {', '.join(axes)}; got {axis!r}.")
        free = [axis for axis in axes if len(axes[axis]) > 1 and axis not in chosen.values()]
        free.sort(key=lambda axis: (not is_numeric(axes[axis]), -len(axes[axis])))
        places = {role: [chosen[role]] if role in chosen else [free.pop(0)] if free else [] for role in roles}
        places[roles[-1]] += free
        return places

    def pivots(self, grid: pd.DataFrame) -> bool:
        """Return whether the tables of this grid are pivoted, rather than listed."""
        has_columns = self.arranged(grid, ("row", "col", "rest"))["col"]
        return bool(self.given or (has_columns and len(grid) > MAX_ROWS))


def listed(grid: pd.DataFrame, columns: Mapping[str, Iterable[object]]) -> Table:
    """Return a table with a row for each point. Each of the `columns` has a cell for each of them."""
    axes = {axis: map(_labels_along(grid, axis).get, grid[axis]) for axis in axes_of(grid)}
    return table([*axes, *columns], zip(*axes.values(), *columns.values(), strict=True), len(axes))


def pivoted(grid: pd.DataFrame, cells: Iterable[str], layout: Layout) -> Parts:
    """Yield tables with a cell for each point, with one axis across and the others down."""
    roles = layout.arranged(grid, ("row", "col", "rest"))
    grid = grid.assign(**{".cell": list(cells)})
    down = roles["rest"] + roles["row"]
    header = ["".join(map("\n".join, at.items())) for at, _ in groups(grid, roles["col"])]
    lines = groups(grid, down)
    for start in range(0, len(header), MAX_COLUMNS):
        shown = slice(start, start + MAX_COLUMNS)
        rows = [[*at.values(), *line[".cell"].iloc[shown]] for at, line in lines]
        yield table([*down, *header[shown]], rows, len(down))
