"""Scores by family, by BATS's categories, and over all questions."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..scoring.credits import Credits
from ..scoring.intervals import Bounds, Spread, jackknife

CATEGORIES = {"I": "inflectional", "D": "derivational", "E": "encyclopedic", "L": "lexicographic"}
ENDS = ("low", "high")
COUNTED = ("correct", "echoed", "answered", "total")


def categories(families: Iterable[object]) -> list[str]:
    """Each family's category if all are named as in BATS, such as "E01 [country - capital]". Else none."""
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
    """`correct` lies over these axes, and then over the families."""
    counts = {"answered": ("family", credits.answered), "total": ("family", credits.total)}
    return xr.Dataset({"correct": ((*axes, "family"), correct), **counts}, family_coordinates(families))


def with_intervals(
    name: str, values: np.ndarray, credits: Credits, families: list[str], bounds: Callable[[Spread], Bounds]
) -> xr.Dataset:
    """The mean of `values` and its bounds: for each family, for its category, and overall."""
    order = np.argsort(credits.family, kind="stable")
    questions = np.split(order, np.cumsum(credits.answered)[:-1])

    def of(members: Iterable[int]) -> np.ndarray:
        chosen = np.concatenate([questions[member] for member in members])
        if not len(chosen):
            return np.full((3, len(values)), np.nan)
        spread = jackknife(values[:, chosen], credits.family[chosen], credits.pairs[chosen])
        return np.array([spread.mean, *bounds(spread)])

    found = {name: np.stack([of([family]) for family in range(len(families))], -1)}
    if by_category := {category: of(members) for category, members in category_members(families).items()}:
        found[f"category_{name}"] = np.stack([by_category[each] for each in categories(families)], -1)
    found[f"overall_{name}"] = of(range(len(families)))
    return xr.Dataset(
        {
            variable + suffix: (("dim", "family")[: part.ndim], part)
            for variable, parts in found.items()
            for suffix, part in zip(("", "_low", "_high"), parts, strict=True)
        }
    )


def _together(part: xr.Dataset, prefix: str) -> xr.Dataset:
    """The sums over these families, with the means and bounds that were stored for them under this prefix."""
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
    """The estimate and the bounds that are stored under this name, along a first axis."""
    return np.array([estimate, *(scores[f"{name}_{end}"] for end in ENDS)])
