"""The tables of `align`."""

from pathlib import PurePath
from typing import cast

import numpy as np
import xarray as xr

from ..core.options import Record
from .families import accuracy, bounded, coverage, family_rows, overall
from .tables import Parts, dimension_table, figure, interval, table

SHOWN_WORDS, SHOWN_NEIGHBOURS = 12, 4


def side_names(options: Record) -> list[str]:
    names = [short_name(name) for name in cast(list[str | None], options["vectors"]) if name]
    return names if len(set(names)) == 2 else ["first", "second"]


def difference(scores: xr.Dataset) -> np.ndarray:
    """The first side's accuracy less the second's, and its bounds."""
    both = accuracy(scores)
    values = bounded(both.isel(side=0) - both.isel(side=1), scores, "difference")
    # A stored result may have an interval of no width, which no number of pairs can justify.
    values[1:] = np.where(values[1] < values[2], values[1:], np.nan)
    return values


def tables(result: xr.Dataset, options: Record) -> Parts:
    first, second = names = side_names(options)
    sizes = [
        f"{int(result['words'][side]):,} words in {int(result['width'][side]):,} dimensions"
        for side in (0, 1)
    ]
    yield f"{first} has {sizes[0]}, and {second} {sizes[1]}. They share {int(result['shared']):,} words."
    rows = [
        ("Procrustes error", result["procrustes_error"].values),
        ("CKA", result["cka"].values),
        (f"variance of {first} that {second} explains", result["explained"].values[0]),
        (f"variance of {second} that {first} explains", result["explained"].values[1]),
    ]
    if "correct" in result:
        rows += zip((f"accuracy of {name}" for name in names), accuracy(overall(result)).values, strict=True)
    yield dimension_table([""], result["dim"].values, rows)
    if "correct" in result:
        last = result.isel(dim=-1)
        yield f"Accuracy on the same questions at K = {int(last['dim'])}, under {options['protocol']}"
        yield table(
            ["family", "answered", *names, "difference [95% interval]"],
            [
                [family, coverage(at), *map(figure, accuracy(at)), interval(difference(at), "+.3f")]
                for family, at in family_rows(last)
            ],
        )
    overlap = result["overlap"]
    yield (
        f"Among the first {overlap.size:,} shared words, the two agree on {float(overlap.mean()):.0%} of a "
        f"word's {int(result['neighbours_compared'])} nearest neighbours."
    )
    changed = [word for word in result["changed"].values[:SHOWN_WORDS] if overlap.sel(word=word) < 1]
    if changed:
        listed = result["neighbours"].isel(place=slice(SHOWN_NEIGHBOURS))
        yield table(
            ["they differ most on", "agreed", *(f"nearest in {name}" for name in names)],
            [
                [
                    word,
                    f"{float(overlap.sel(word=word)):.0%}",
                    *map(" ".join, listed.sel(changed=word).values),
                ]
                for word in changed
            ],
            4,
        )


def tidy(result: xr.Dataset) -> xr.Dataset:
    """A row for each side, dimension and family."""
    first = ["correct", "answered", "total", "accuracy"] if "correct" in result else []
    bounds = [name for name in result.data_vars if "difference" in str(name)]
    return result[[*first, "explained", "procrustes_error", "cka", *bounds]]


def short_name(name: object) -> str:
    return PurePath(str(name).removeprefix("hf:")).name or str(name)
