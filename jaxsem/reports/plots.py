"""Draws one number for each point of a tidy frame: against one axis, or as a heat map over two."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import require
from .canvas import CURVE_ROLES, SHARE_LIMITS, Canvas, LineStyle, literal
from .layout import axes_of, is_numeric, spread
from .tables import LABEL_DIGITS, labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_TICKS = 8
MAX_WRITTEN_CELLS = 64
# Where analogies are this poor at their best, an early emergence or a late breakdown is no merit.
LOW_PEAK = 0.5
LOW_PEAK_NOTE = f"× marks a peak accuracy below {LOW_PEAK}."
MAP_ROLES = ("x", "y", "col", "row")
# The columns that a map draws as lines, each with its note, colour, dashes and marker.
BOUNDARIES = {
    ".d": ("dashed: K = d", "black", "--", ""),
    ".breakdown": ("red: median breakdown", "red", "-", "o"),
}
SHARES = ("matches", "valid", "converged", "accuracy")


def _ascending(frame: pd.DataFrame, *axes: str) -> pd.DataFrame:
    """Return the frame sorted along these axes, by size where they hold numbers."""
    frame = frame.copy()
    for axis, values in axes_of(frame).items():
        if axis in axes and is_numeric(values):
            frame[axis] = frame[axis].cat.reorder_categories(values.sort_values())
    return frame.sort_values(list(axes))


def _is_share(name: str, frame: pd.DataFrame) -> bool:
    """Return whether the values are shares. A user's own output may have such a name, and any values."""
    return name.removeprefix("peak ") in SHARES and not (abs(frame[".mean"] - 0.5) > 0.501).any()


def is_partial(frame: pd.DataFrame) -> np.ndarray:
    """Return which of these means leave out some realizations."""
    return np.asarray(frame[".mean"].notna() & (frame.get(".missed", 0) > 0))


def _has_low_peak(frame: pd.DataFrame) -> np.ndarray:
    """Return which of these median dimensions belong to curves that never do well."""
    return np.asarray(frame[".mean"].notna() & (frame.get(".peak", 1) < LOW_PEAK))


def _fits_a_scale(values: pd.Index) -> bool:
    """Return whether an axis holds finite numbers that the ticks of a scale could tell apart."""
    if not is_numeric(values) or not np.isfinite(values).all():
        return False
    return len({f"{value:.{LABEL_DIGITS}g}" for value in values}) == len(values)


def _centres(axis: str, values: pd.Index) -> np.ndarray:
    """Return the places of an axis's values: evenly spaced, or on a log scale for many dimensions."""
    is_long = axis == "dim" and len(values) > 32 and _fits_a_scale(values) and values.min() > 0
    return np.log(values.to_numpy()) if is_long else np.arange(len(values))


def _ticks(centres: np.ndarray, values: pd.Index) -> tuple[np.ndarray, list[str]]:
    if centres.dtype.kind == "f":
        chosen = np.unique(abs(centres - np.linspace(centres[0], centres[-1], MAX_TICKS)[:, None]).argmin(1))
    elif is_numeric(values) and np.isinf(values).any():  # An infinite end must not pass for the next number.
        chosen = spread(len(values), MAX_TICKS)
    else:
        chosen = np.arange(0, len(values), math.ceil(len(values) / MAX_TICKS))
    texts = labels(values)
    return centres[chosen], [literal(texts[place]) for place in chosen]


def _draw_points(ax: "Axes", x: np.ndarray, points: pd.DataFrame, style: LineStyle) -> None:
    y = points[".mean"].to_numpy()
    colour = style["color"]
    if ".se" in points:
        ax.errorbar(x, y, points[".se"].to_numpy(), marker="o", markersize=4, capsize=2, **style)
        if (hollow := is_partial(points)).any():
            ax.plot(x[hollow], y[hollow], "o", color=colour, markerfacecolor="white", markersize=5, zorder=3)
    else:
        last = points[".last"].to_numpy()
        is_above = np.isinf(y)
        ax.plot(x, np.where(is_above, np.nan, y), marker="o", markersize=4, **style)
        ax.vlines(x, points[".low"].clip(1, last), points[".high"].clip(1, last), color=colour, linewidth=1)
        if is_above.any():
            ax.plot(x[is_above], last[is_above], "^", color=colour, markersize=7)
        if (is_low := _has_low_peak(points)).any():
            ax.plot(x[is_low], np.minimum(y, last)[is_low], "x", color=colour, markersize=10)
    # Points without a value keep their place on the axis.
    ax.update_datalim(np.column_stack([x, x]), updatey=False)


def against_axis(frame: pd.DataFrame, name: str, canvas: Canvas) -> None:
    """Draw one number for each point of a grid, whose frame has the columns of `means`.

    For a median dimension, `.mean` holds that, between `.low` and `.high`. It is infinite past `.last`, and
    `.peak` is the accuracy at its curve's peak.
    """
    canvas.layout.only((*CURVE_ROLES, "x", "value"), "a plot against one axis")
    placed = canvas.placed
    is_full = all(
        len(values) == 1 or axis in placed.given.values() for axis, values in axes_of(frame).items()
    )
    if placed != canvas.layout and is_full:  # The study's own layout leaves no axis for x.
        canvas.placed = placed = replace(placed, hue=None) if placed.hue else canvas.layout
    taken = [axis for role, axis in placed.given.items() if role in CURVE_ROLES]
    across = placed.arranged(frame, ("x", "rest"), taken)["x"]
    require(across, "This plot needs an axis with several values for x, such as vary makes.")
    along = across[0]
    frame = _ascending(frame, along)
    values = axes_of(frame)[along]
    mean = frame[".mean"]
    has_scale = _fits_a_scale(values)
    x = values.to_numpy() if has_scale else np.arange(len(values))
    xlabel = literal(along)
    if is_partial(frame).any():
        xlabel += "\nHollow points leave out realizations that have no such value."
    if np.isinf(mean).any():
        xlabel += "\nA triangle lies above all dimensions that were scored."
    if _has_low_peak(frame).any():
        xlabel += f"\n{LOW_PEAK_NOTE}"
    ylabel = f"{literal(name)} ({'mean ± standard error' if '.se' in frame else 'median, 95% interval'})"
    for ax, points, style in canvas.curves(frame, along, xlabel=xlabel, ylabel=ylabel):
        _draw_points(ax, x, points, style)
    for ax in canvas.panels:
        if not has_scale:
            ax.set_xticks(*_ticks(x, values))
        elif x.min() > 0 and x.max() >= 30 * x.min():
            ax.set_xscale("log")
        if _is_share(name, frame):
            ax.set_ylim(SHARE_LIMITS)
        elif ".last" in frame and mean.clip(upper=frame[".last"]).max() >= 10 * mean.min():
            ax.set_yscale("log")
        elif ".last" in frame:
            ax.locator_params(axis="y", integer=True)


def _positions(dims: ArrayLike, scored: pd.Index, centres: np.ndarray) -> np.ndarray:
    """Return where these dimensions lie along a map's axis, or NaN beyond the scored ones."""
    return np.interp(np.asarray(dims, float), scored.to_numpy(float), centres, left=np.nan, right=np.nan)


def _map_ticks(frame: pd.DataFrame, axis: str, centres: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the ticks of a map's axis. The dimensions get one at K = d, if the frame has one d."""
    values = axes_of(frame)[axis]
    places, texts = _ticks(centres, values)
    if axis != "dim" or ".d" not in frame or frame[".d"].nunique() != 1:
        return places, texts
    d = frame[".d"].max()
    place_of_d = _positions(d, values, centres)
    if np.isnan(place_of_d):
        return places, texts
    is_clear = abs(places - place_of_d) > np.ptp(centres) / (1.5 * MAX_TICKS)
    ticks = dict(compress(zip(places, texts, strict=True), is_clear))
    ticks[float(place_of_d)] = f"d = {d:g}"
    ordered = sorted(ticks)
    return np.array(ordered), [ticks[place] for place in ordered]


def _draw_boundaries(ax: "Axes", cells: pd.DataFrame, centres: Mapping[str, np.ndarray]) -> list[str]:
    """Draw K = d and the breakdown on a map with an axis of dimensions, and return a note for each.

    `centres` holds the places of the cells along x, and then along y.
    """
    from matplotlib.patheffects import withStroke

    if "dim" not in centres:
        return []
    (other,) = centres.keys() - {"dim"}
    curves = cells.drop_duplicates(other)
    halo = withStroke(linewidth=3, foreground="white")  # It lets a line show on any shade.
    notes = []
    for column, (note, colour, dashes, marker) in BOUNDARIES.items():
        if column not in cells:
            continue
        places = {"dim": _positions(curves[column], axes_of(cells)["dim"], centres["dim"])}
        places[other] = centres[other]
        if np.isfinite(places["dim"]).any():
            x, y = (places[axis] for axis in centres)
            ax.plot(x, y, color=colour, linestyle=dashes, marker=marker, markersize=4, path_effects=[halo])
            notes.append(note)
    return notes


def heat_map(frame: pd.DataFrame, name: str, canvas: Canvas) -> None:
    """Draw the same numbers as `against_axis` does, over two axes.

    If one of them is the dimension, the frame's `.d` and `.breakdown` are drawn as lines.
    """
    canvas.layout.only((*MAP_ROLES, "col_wrap", "value"), "a heat map")
    roles = canvas.layout.arranged(frame, MAP_ROLES)
    require(roles["x"] and roles["y"], "A heat map needs two axes with several values, such as vary makes.")
    (x,) = roles["x"]
    (y,) = roles["y"]
    frame = _ascending(frame, y, x)
    last = frame[".last"].max() if ".last" in frame else np.inf
    axes = axes_of(frame)
    across = _centres(x, axes[x])
    up = _centres(y, axes[y])
    shades = frame[".mean"].clip(upper=last)
    finite = shades[np.isfinite(shades)]
    low, high = (finite.min(), finite.max()) if finite.size and not _is_share(name, frame) else (0, 1)
    notes = [f"{literal(name)} ({'mean' if '.se' in frame else 'median'})"]
    for ax, cells in canvas.facets(frame, roles, xlabel=literal(x), ylabel=literal(y)):
        means = cells[".mean"].to_numpy().reshape(len(up), -1)
        stars = is_partial(cells).reshape(means.shape)
        ax.grid(False)
        image = ax.pcolormesh(across, up, means.clip(max=last), vmin=low, vmax=high)
        is_written = means.size <= MAX_WRITTEN_CELLS and len(across) <= MAX_TICKS
        for (row, column), mean in np.ndenumerate(means) if is_written else ():
            text = f">{last}" if mean > last else "–" if np.isnan(mean) else f"{mean:.3g}"
            colour = "white" if mean < (low + high) / 2 or min(mean, last) == low else "black"
            text += "*" * int(stars[row, column])
            ax.text(across[column], up[row], text, ha="center", va="center", fontsize="small", color=colour)
        low_rows, low_columns = np.nonzero(_has_low_peak(cells).reshape(means.shape))
        if len(low_rows):
            # It stands above a cell's text, and shows on any shade.
            heights = up[low_rows] + (0.3 if is_written else 0)
            ax.scatter(
                across[low_columns], heights, 25, "white", marker="X", edgecolors="black", linewidths=0.5
            )
        notes += _draw_boundaries(ax, cells, {x: across, y: up})
        ax.set_xticks(*_map_ticks(frame, x, across))
        ax.set_yticks(*_map_ticks(frame, y, up))
    if is_partial(frame).any():
        notes.append("* some realizations have no such value")
    if _has_low_peak(frame).any():
        notes.append(LOW_PEAK_NOTE)
    ax.figure.colorbar(image, ax=canvas.panels, label="\n".join(dict.fromkeys(notes)))
