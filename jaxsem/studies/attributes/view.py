"""The tables of `attributes`."""

import numpy as np
import xarray as xr

from ...core.options import Record
from ..display.tables import Parts, figure, table

SHOWN_WORDS, CARRIERS = 5, 2


def shares(offset: xr.DataArray) -> xr.DataArray:
    """Each component's share of the squared length of each family's offset."""
    return offset**2 / (offset**2).sum(offset.dims[-1:]).where(lambda length: length > 0)


def carriers(offset: xr.DataArray) -> np.ndarray:
    """For each family, the places of the components that hold most of its offset."""
    return np.argsort(-np.abs(offset.values), kind="stable")[:, :CARRIERS]


def carried(offset: xr.DataArray) -> xr.DataArray:
    return xr.DataArray(np.take_along_axis(shares(offset).values, carriers(offset), 1).sum(1), dims="family")


def pair_coverage(result: xr.Dataset, name: str = "pairs") -> list[str]:
    return [
        f"{known}/{total}"
        for known, total in zip(result[name].values, result["total_pairs"].values, strict=True)
    ]


def tables(result: xr.Dataset, options: Record) -> Parts:
    words = result["extreme_words"].values[..., :SHOWN_WORDS]
    yield f"The words at both ends of each attribute, among {result.sizes['word']:,}"
    yield table(
        ["", "positive end", "negative end"],
        [
            [number, *map(" ".join, ends)]
            for number, ends in zip(result["attribute"].values, words, strict=True)
        ],
        3,
    )
    yield from _offsets(result)
    if "deviance" in result:
        yield from _fits(result)


def _offsets(result: xr.Dataset) -> Parts:
    offset, parts = result["offset"].values, shares(result["offset"]).values
    leading = [
        [
            f"{'+-'[bool(signed[place] < 0)]}{int(result['attribute'][place])} ({part[place]:.0%})"
            for place in places
        ]
        if np.isfinite(part).all()
        else ["–"]
        for signed, part, places in zip(offset, parts, carriers(result["offset"]), strict=True)
    ]
    columns = [map(figure, carried(result[name]).values) for name in ("offset", "principal_offset")]
    yield "The attributes that carry most of each family's mean offset b − a, with the end that it points to"
    yield table(
        ["family", "pairs", "attributes", "their\nshare", "share of the two best\nprincipal components"],
        zip(result["family"].values, pair_coverage(result), map(" ".join, leading), *columns, strict=True),
    )


def _fits(result: xr.Dataset) -> Parts:
    row = tidy(result)
    columns = {
        "side\nstrength": row["side_strength"],
        "pair\nstrength": row["pair_strength"],
        "deviance\nper d.f.": row["deviance"] / row["degrees_of_freedom"],
        "share\nexplained": row["explained"],
        "shuffled,\nmean": row["shuffled_explained"],
        "shuffled,\nbest": row["best_shuffled_explained"],
    }
    cells = [[figure(value, ".2f") for value in column.values] for column in columns.values()]
    yield "Each family's counts, fitted with two factors: a word's pair, and its side of that pair"
    yield table(
        ["family", "pairs", *columns],
        zip(result["family"].values, pair_coverage(result, "fitted_pairs"), *cells, strict=True),
    )
    yield (
        "A true model of independent draws has a deviance near 1 per degree of freedom. The last three "
        "columns give the share of the deviance that the fit explains, with the true pairs and in "
        f"{result.sizes['shuffle']} shuffles of them."
    )


def tidy(result: xr.Dataset) -> xr.Dataset:
    """A row for each family, with the means of its controls."""
    row = result[["pairs", "total_pairs"]]
    for name, places in zip(("first", "second"), carriers(result["offset"]).T, strict=False):
        row[f"{name}_attribute"] = xr.DataArray(result["attribute"].values[places], dims="family").where(
            row["pairs"]
        )
    row["share"], row["principal_share"] = carried(result["offset"]), carried(result["principal_offset"])
    if "deviance" in result:
        fits = result.drop_dims(["attribute", "rank", "word", "end", "place"])
        row.update(fits.mean("shuffle", skipna=False))
        row["best_shuffled_explained"] = fits["shuffled_explained"].max("shuffle", skipna=False)
    return row
