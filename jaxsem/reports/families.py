"""Gathers scores by family, by BATS's categories and overall, and draws each with its coverage."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..scoring.credits import Credits
from ..scoring.intervals import Bounds, Spread, jackknife
from .canvas import COLOURS, SHARE_LIMITS, Canvas, curve, line_style, literal

CATEGORIES = {"I": "inflectional", "D": "derivational", "E": "encyclopedic", "L": "lexicographic"}
ENDS = ("low", "high")
COUNTED = ("correct", "echoed", "answered", "total")
CURVES_A_PANEL = 14
MOST_CURVES = 112
MOST_ROWS = 60
PANEL_INCHES = (7.5, 3.6)
ROW_INCHES = 0.24
MARKERS = "osD^vx"


def categories(families: Iterable[object]) -> list[str]:
    """Return each family's category if all are named as in BATS, such as "E01 [country - capital]"."""
    codes = [re.match(r"([IDEL])\d\d(?![^\W_])", str(family), re.IGNORECASE) for family in families]
    return [CATEGORIES[code[1].upper()] for code in codes if code] if all(codes) else []


def category_members(families: Iterable[object]) -> dict[str, np.ndarray]:
    named = np.array(categories(families), str)
    return {name: np.flatnonzero(named == name) for name in CATEGORIES.values() if name in named}


def family_coordinates(families: Iterable[str]) -> dict[str, object]:
    names = list(families)
    return {"family": names} | ({"category": ("family", named)} if (named := categories(names)) else {})


def family_scores(
    axes: tuple[str, ...], correct: ArrayLike, credits: Credits, families: list[str]
) -> xr.Dataset:
    """Return the families' counts as a dataset. `correct` lies over `axes`, and then over the families."""
    counts = {"answered": ("family", credits.answered), "total": ("family", credits.total)}
    return xr.Dataset({"correct": ((*axes, "family"), correct), **counts}, family_coordinates(families))


def with_intervals(
    name: str, values: np.ndarray, credits: Credits, families: list[str], bounds: Callable[[Spread], Bounds]
) -> xr.Dataset:
    """Return the mean of `values` and its bounds: for each family, for its category, and overall."""
    order = np.argsort(credits.family, kind="stable")
    questions = np.split(order, np.cumsum(credits.answered)[:-1])

    def of(members: Iterable[int]) -> np.ndarray:
        chosen = np.concatenate([questions[member] for member in members])
        if not len(chosen):
            return np.full((3, len(values)), np.nan)
        spread = jackknife(values[:, chosen], credits.family[chosen], credits.pairs[chosen])
        return np.array([spread.mean, *bounds(spread)])

    estimates = {name: np.stack([of([family]) for family in range(len(families))], -1)}
    if by_category := {category: of(members) for category, members in category_members(families).items()}:
        estimates[f"category_{name}"] = np.stack(
            [by_category[category] for category in categories(families)], -1
        )
    estimates[f"overall_{name}"] = of(range(len(families)))
    return xr.Dataset(
        {
            variable + suffix: (("dim", "family")[: part.ndim], part)
            for variable, parts in estimates.items()
            for suffix, part in zip(("", "_low", "_high"), parts, strict=True)
        }
    )


def _together(part: xr.Dataset, prefix: str) -> xr.Dataset:
    """Return the sums over these families, with the means and bounds stored under this prefix."""
    names = list(map(str, part.data_vars))
    counted = [name for name in names if name.startswith(COUNTED)]
    first = part.isel(family=0, drop=True)
    return (
        part[counted]
        .sum("family")
        .assign({name.removeprefix(prefix): first[name] for name in names if name.startswith(prefix)})
    )


def overall(result: xr.Dataset) -> xr.Dataset:
    return _together(result, "overall_")


def category_rows(result: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    for category, members in category_members(result["family"].values).items():
        yield category, _together(result.isel(family=members), "category_")


def family_rows(result: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    for index, family in enumerate(result["family"].values):
        yield family, result.isel(family=index)
    yield from category_rows(result)
    yield "all", overall(result)


def coverage(scores: xr.Dataset) -> str:
    return f"{int(scores['answered'])}/{int(scores['total'])}"


def accuracy(scores: xr.Dataset, name: str = "correct") -> xr.DataArray:
    return scores[name] / scores["answered"].where(scores["answered"] > 0)


def bounded(estimate: xr.DataArray, scores: xr.Dataset, name: str) -> np.ndarray:
    """Return the estimate and the bounds that are stored under this name, along a first axis."""
    return np.array([estimate, *(scores[f"{name}_{end}"] for end in ENDS)])


def _named(name: object, scores: xr.Dataset) -> str:
    return f"{literal(name)} ({coverage(scores)})"


def fullest(sizes: ArrayLike, most: int) -> np.ndarray:
    """Return the places of up to `most` of the largest sizes above 0, in their own order."""
    sizes = np.asarray(sizes)
    return np.sort(np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))])


def say_if_cut(canvas: Canvas, shown: int, sizes: ArrayLike) -> None:
    if shown < (count := np.count_nonzero(sizes)):
        text = f"The {shown} largest of {count:,} families. summary.csv has all."
        canvas.panels[0].figure.suptitle(text, fontsize="medium")


def category_curves(result: xr.Dataset, canvas: Canvas, suffix: str = "") -> None:
    """Add thin curves for BATS's categories to a plot that has the overall accuracy."""
    (ax,) = canvas.panels
    total = overall(result)
    for index, (category, scores) in enumerate(category_rows(result)):
        if scores["answered"]:
            name = _named(category + suffix, scores)
            ax.plot(result["dim"], accuracy(scores), ".:", color=COLOURS[-1 - index], label=name)
    ax.set_title(f"{int(total['answered']):,} of {int(total['total']):,} questions answerable")


def family_curves(result: xr.Dataset, canvas: Canvas, title: str = "") -> None:
    """Draw accuracy against dimension. BATS gets a panel for each category, and a long list several."""
    shown = fullest(result["answered"], MOST_CURVES)
    members = category_members(result["family"].values) if canvas.ax is None else {}
    shown_members = {name: np.intersect1d(places, shown) for name, places in members.items()}
    panels = [(name, places) for name, places in shown_members.items() if len(places)]
    if not panels:
        count = math.ceil(len(shown) / CURVES_A_PANEL) if canvas.ax is None else 1
        panels = [("", some) for some in np.array_split(shown, count)]
    dims = result["dim"]
    count = len(panels)
    ylabel = f"accuracy, {result.protocol}"
    inches = (2 * PANEL_INCHES[0], math.ceil(count / 2) * PANEL_INCHES[1]) if count > 1 else None
    axes = canvas.grid(count, min(count, 2), dims, inches, ylabel=ylabel, ylim=SHARE_LIMITS)
    canvas.legend_title = "questions answered/all"
    canvas.has_legend_in_each_panel = True
    for ax, (category, families) in zip(axes, panels, strict=True):
        for index, scores in enumerate(result.isel(family=family) for family in families):
            line = curve(
                ax, dims, accuracy(scores), **line_style(index, _named(scores["family"].item(), scores))
            )
            # A family of few questions says little, so it is drawn thin and pale.
            weight = math.log1p(int(scores["answered"])) / math.log1p(int(result["answered"].max()))
            line.set(linewidth=0.4 + 1.2 * weight, markersize=1.5 + 2 * weight, alpha=0.3 + 0.7 * weight)
        if category:
            scores = overall(result.isel(family=members[category]))
            ax.plot(dims, accuracy(scores), color="black", linewidth=2.5, label=_named(category, scores))
        ax.set_title(f"{title}{category or 'by family'}")
    say_if_cut(canvas, len(shown), result["answered"])


def dot_rows(
    canvas: Canvas, rows: Sequence[str], series: Mapping[str, ArrayLike], **settings: object
) -> None:
    """Draw a marker for each series in each row. A series may give each row an estimate and two bounds."""
    places = np.arange(len(rows))
    ax = canvas.single(None, (9, 1.6 + ROW_INCHES * len(rows)), ylim=(len(rows) - 0.5, -0.5), **settings)
    for index, (name, values) in enumerate(series.items()):
        estimates, *bounds = np.asarray(values, float).reshape(len(rows), -1).T
        if bounds:
            ax.hlines(places, *bounds, color=COLOURS[index])
        face = "none" if index else COLOURS[index]
        ax.plot(estimates, places, MARKERS[index], color=COLOURS[index], mfc=face, markersize=5, label=name)
    ax.set_yticks(places, rows, fontsize="small")


def family_dots(
    result: xr.Dataset,
    canvas: Canvas,
    values: Callable[[xr.Dataset], Mapping[str, ArrayLike]],
    **settings: object,
) -> None:
    """Draw a row for each family that fits, for each category and for all. `values` gives its markers."""
    families = [result.isel(family=index) for index in fullest(result["answered"], MOST_ROWS)]
    rows = [
        *((scores["family"].item(), scores) for scores in families),
        *category_rows(result),
        ("all", overall(result)),
    ]
    names = [_named(name, scores) for name, scores in rows if scores["answered"]]
    markers = [values(scores) for _, scores in rows if scores["answered"]]
    series = {name: np.array([row[name] for row in markers]) for name in markers[0]}
    dot_rows(canvas, names, series, **settings)
    say_if_cut(canvas, MOST_ROWS, result["answered"])
