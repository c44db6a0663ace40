"""The means of a user's own outputs, with a count of the values that they leave out."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import xarray as xr

from .layout import Layout, pivoted, places, values_at
from .summary import statistics, unit_count
from .tables import Parts, table, with_error

MOST_ROWS, MOST_COLUMNS = 60, 4


def with_missed(result: xr.Dataset, name: str) -> xr.Dataset:
    """An output's `mean` and `se`, and how many realizations they have `missed`."""
    mean, error, count = statistics(result, name).data_vars.values()
    return xr.Dataset({"mean": mean, "se": error, "missed": unit_count(result) - count})


def not_finite(result: xr.Dataset, means: Mapping[str, xr.Dataset]) -> Iterator[str]:
    """`means` holds what `with_missed` gives for each output."""
    for name, data in means.items():
        if total := data["missed"].sum().item():
            size = data["missed"].size * unit_count(result)
            yield f"{name} is not finite in {total:,} of its {size:,} values, which its means leave out."


def _cell(at: xr.Dataset) -> str:
    mean = at["mean"].item()
    form = ".3f" if not mean or 0.01 <= abs(mean) < 1e6 else ".2e"
    return with_error(mean, at["se"].item(), form) + "*" * bool(at["missed"].item())


def _columns(name: str, data: xr.Dataset, grid: Sequence[str]) -> dict[str, xr.Dataset]:
    """A number has one column, and an array one for each of a few of its places."""
    own = {axis: size for axis, size in data["mean"].sizes.items() if axis not in grid}
    if not own:
        return {name: data}
    flat = np.unique(np.linspace(0, np.prod(list(own.values())) - 1, MOST_COLUMNS).round().astype(int))
    chosen = [
        dict(zip(map(str, own), map(int, np.unravel_index(at, list(own.values()))), strict=True))
        for at in flat
    ]
    return {
        "\n".join([name, *map(" ".join, values_at(data, place).items())]): data.isel(place)
        for place in chosen
    }


def mean_tables(result: xr.Dataset, names: Sequence[str], grid: Sequence[str], layout: Layout) -> Parts:
    """A row for each point of the `grid`, unless the layout asks for a pivot."""
    means = {name: with_missed(result, name) for name in names}
    columns = {title: data for name in names for title, data in _columns(name, means[name], grid).items()}
    if layout.given:
        for title, data in columns.items():
            pivot = layout.arranged(data["mean"], ("row", "col", "rest"))
            yield title.replace("\n", ", ") + ":"
            yield from pivoted(data, pivot["rest"] + pivot["row"], pivot["col"], _cell)
    else:
        rows = list(itertools.islice(places(result, grid), MOST_ROWS + 1))
        for start in range(0, len(columns), MOST_COLUMNS + 1):
            shown = dict(itertools.islice(columns.items(), start, start + MOST_COLUMNS + 1))
            cells = (
                [*values_at(result, row).values(), *(_cell(data.isel(row)) for data in shown.values())]
                for row in rows[:MOST_ROWS]
            )
            yield table([*grid, *shown], cells, len(grid))
        if len(rows) > MOST_ROWS:
            yield f"These are the first {MOST_ROWS} points. summary.csv and jaxsem.table have all of them."
    yield from (f"* {line}" for line in not_finite(result, means))
