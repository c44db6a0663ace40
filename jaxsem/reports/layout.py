"""Which axis of a result goes where in a table or a plot. The names are xarray's."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import xarray as xr

from ..errors import require, whole
from .tables import Parts, label, table

ROLES = ("x", "y", "hue", "col", "row")
# A grid of more points than this is shown in pivoted tables only. A pivot of more columns is split.
MAX_ROWS, MAX_COLUMNS = 12, 4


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
        """Without any place given, these `names` are as the study asked, for the axes still there."""
        if self.given.keys() & {*ROLES, "col_wrap"}:
            return self
        recorded = json.loads(result.attrs.get("layout", "{}"))
        return replace(
            self, **{name: axis for name, axis in recorded.items() if name in names and axis in result.dims}
        )

    def arranged(
        self, data: xr.DataArray, roles: Sequence[str], fixed: Sequence[str] = ()
    ) -> dict[str, list[str]]:
        """The axes for each role. Those not given go to the free roles in turn, and the rest join the last.

        Numbers come before words, and long axes before short ones. `fixed` axes have a place already.
        """
        axes = [str(axis) for axis in data.dims if axis not in fixed]
        chosen = {role: self.given[role] for role in roles if role in self.given}
        for role, axis in chosen.items():
            require(axis in axes, f"{role} must be one of the axes {', '.join(axes)}; got {axis!r}.")
        free = [axis for axis in axes if data.sizes[axis] > 1 and axis not in chosen.values()]
        free.sort(key=lambda axis: (not is_numeric(data[axis]), -data.sizes[axis]))
        places = {role: [chosen[role]] if role in chosen else [free.pop(0)] if free else [] for role in roles}
        places[roles[-1]] += free
        return places


def is_numeric(axis: xr.DataArray) -> bool:
    return axis.dtype.kind in "iuf"


def places(data: xr.Dataset | xr.DataArray, axes: Sequence[str]) -> Iterator[dict[str, int]]:
    """Each combination of positions along these axes, for `isel`."""
    for positions in itertools.product(*(range(data.sizes[axis]) for axis in axes)):
        yield dict(zip(axes, positions, strict=True))


def values_at(data: xr.Dataset | xr.DataArray, place: dict[str, int]) -> dict[str, str]:
    return {axis: label(data[axis][position].item()) for axis, position in place.items()}


def pivoted(
    summary: xr.Dataset, rows: list[str], columns: list[str], cell: Callable[[xr.Dataset], str]
) -> Parts:
    across = list(places(summary, columns))
    for start in range(0, len(across), MAX_COLUMNS):
        part = across[start : start + MAX_COLUMNS]
        header = [
            "".join(f"{axis}\n{value}" for axis, value in values_at(summary, place).items()) for place in part
        ]
        cells = [
            [*values_at(summary, row).values(), *(cell(summary.isel(row | column)) for column in part)]
            for row in places(summary, rows)
        ]
        yield table([*rows, *header], cells, len(rows))
