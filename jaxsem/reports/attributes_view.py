"""The tables of `attributes`."""

import numpy as np
import xarray as xr

from ..core.options import Record
from ..io.upgrades import with_stability
from .tables import Parts, figure, table

SHOWN_WORDS, CARRIERS = 5, 2
UNTESTED = "This result does not say which attributes are stable, so none is shown. Run attributes again."


def findings(result: xr.Dataset) -> xr.Dataset:
    """Only the stable attributes, with each one's `share` of the whole of each family's offset."""
    result = with_stability(result)
    shared = result.assign(
        share=_shares(result["offset"]), principal_share=_shares(result["principal_offset"])
    )
    return shared.isel(attribute=result["stable"].values)


def _shares(offset: xr.DataArray) -> xr.DataArray:
    """Each component's share of the squared length of each family's offset."""
    return offset**2 / (offset**2).sum(offset.dims[-1:]).where(lambda length: length > 0)


def carriers(shares: xr.DataArray) -> np.ndarray:
    """For each family, the places of the components that hold most of its offset."""
    return np.argsort(-shares.values, kind="stable")[:, :CARRIERS]


def carried(shares: xr.DataArray) -> xr.DataArray:
    largest = np.take_along_axis(shares.values, carriers(shares), 1)
    return xr.DataArray(largest, dims=["family", "carrier"]).sum("carrier", min_count=1)


def pair_coverage(result: xr.Dataset, name: str = "pairs") -> list[str]:
    return [
        f"{known}/{total}"
        for known, total in zip(result[name].values, result["total_pairs"].values, strict=True)
    ]


def tables(result: xr.Dataset, options: Record) -> Parts:
    found = findings(result)
    if with_stability(result)["stability"].isnull().all():
        yield UNTESTED
    else:
        stable, sought = found.sizes["attribute"], result.sizes["attribute"]
        yield f"Of {sought:,} attributes, {stable:,} are stable: every start of the search found them."
    if found.sizes["attribute"]:
        yield from _words(found)
        yield from _offsets(found)
    if "deviance" in result:
        yield from _fits(result)


def _words(found: xr.Dataset) -> Parts:
    words = found["extreme_words"].values[..., :SHOWN_WORDS]
    rows = zip(found["attribute"].values, found["stability"].values, words, strict=True)
    yield f"The words at both ends of each stable attribute, among {found.sizes['word']:,}"
    yield table(
        ["", "stability", "positive end", "negative end"],
        [[number, figure(stability, ".2f"), *map(" ".join, ends)] for number, stability, ends in rows],
        4,
    )


def _offsets(result: xr.Dataset) -> Parts:
    offset, parts = result["offset"].values, result["share"].values
    leading = [
        [
            f"{'+-'[bool(signed[place] < 0)]}{int(result['attribute'][place])} ({part[place]:.0%})"
            for place in places
        ]
        if np.isfinite(part).all()
        else ["–"]
        for signed, part, places in zip(offset, parts, carriers(result["share"]), strict=True)
    ]
    columns = [map(figure, carried(result[name]).values) for name in ("share", "principal_share")]
    yield "The stable attributes that carry most of each family's mean offset b − a, and the end it points to"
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
    """A row for each family, with its stable attributes and the means of its controls."""
    row, found = result[["pairs", "total_pairs"]], findings(result)
    for name, places in zip(("first", "second"), carriers(found["share"]).T, strict=False):
        for column in ("attribute", "stability"):
            row[f"{name}_{column}"] = xr.DataArray(found[column].values[places], dims="family").where(
                row["pairs"]
            )
    row["share"], row["principal_share"] = carried(found["share"]), carried(found["principal_share"])
    if "deviance" in result:
        fits = result.drop_dims(["attribute", "rank", "word", "end", "place"])
        row.update(fits.mean("shuffle", skipna=False))
        row["best_shuffled_explained"] = fits["shuffled_explained"].max("shuffle", skipna=False)
    return row
