"""Makes the tables and plots of `attributes`."""

import numpy as np
import xarray as xr

from ..errors import require
from ..summaries.recorded import option_value
from .canvas import SHARE_LIMITS, Canvas, literal
from .families import MOST_ROWS, ROW_INCHES, dot_rows, fullest, say_if_cut
from .layers import heading
from .tables import Parts, figure, table

SHOWN_WORDS = 5
LABEL_WORDS = 2
CARRIERS = 2
NO_PAIRS = "Too few of the questions' pairs are in the vocabulary."
NONE_STABLE = "No attribute is known to be stable."


def _findings(result: xr.Dataset) -> xr.Dataset:
    """Return the stable attributes, with each one's `share` of the whole of each family's offset."""
    shares = {"share": _shares(result["offset"]), "principal_share": _shares(result["principal_offset"])}
    return result.assign(shares).isel(attribute=result["stable"].values)


def _shares(offset: xr.DataArray) -> xr.DataArray:
    """Return each component's share of the squared length of each family's offset."""
    return offset**2 / (offset**2).sum(offset.dims[-1:]).where(lambda length: length > 0)


def _carriers(shares: xr.DataArray) -> np.ndarray:
    """Return for each family, the places of the components that hold most of its offset."""
    return np.argsort(-shares.values, kind="stable")[:, :CARRIERS]


def _carried(shares: xr.DataArray) -> xr.DataArray:
    largest = np.take_along_axis(shares.values, _carriers(shares), 1)
    return xr.DataArray(largest, dims=["family", "carrier"]).sum("carrier", min_count=1)


def _pair_coverage(result: xr.Dataset, name: str = "pairs") -> list[str]:
    return list(map("{}/{}".format, result[name].values, result["total_pairs"].values))


def tables(result: xr.Dataset) -> Parts:
    yield from heading(result)
    findings = _findings(result)
    if result["stability"].notnull().any():
        stable = findings.sizes["attribute"]
        sought = result.sizes["attribute"]
        yield (
            f"Of {sought:,} attributes, {stable:,} are stable: every start of the search found them, and "
            "they are less Gaussian than noise."
        )
    if findings.sizes["attribute"]:
        yield from _words(findings)
        yield from _offsets(findings)
    if "deviance" in result:
        yield from _fits(result)


def _words(findings: xr.Dataset) -> Parts:
    words = findings["extreme_words"].values[..., :SHOWN_WORDS]
    rows = zip(findings["attribute"].values, findings["stability"].values, words, strict=True)
    yield f"The words at both ends of each stable attribute, among {findings.sizes['word']:,}"
    yield table(
        ["", "stability", "positive end", "negative end"],
        [[number, figure(stability, ".2f"), *map(" ".join, ends)] for number, stability, ends in rows],
        4,
    )


def _offsets(result: xr.Dataset) -> Parts:
    offset = result["offset"].values
    parts = result["share"].values
    leading = [
        [
            f"{'+-'[bool(signed[place] < 0)]}{int(result['attribute'][place])} ({part[place]:.0%})"
            for place in places
        ]
        if np.isfinite(part).all()
        else ["–"]
        for signed, part, places in zip(offset, parts, _carriers(result["share"]), strict=True)
    ]
    shares = [map(figure, _carried(result[name]).values) for name in ("share", "principal_share")]
    yield "The stable attributes that carry most of each family's mean offset b − a, and the end it points to"
    yield table(
        ["family", "pairs", "attributes", "their\nshare", "share of the two best\nprincipal components"],
        zip(result["family"].values, _pair_coverage(result), map(" ".join, leading), *shares, strict=True),
    )


def _fits(result: xr.Dataset) -> Parts:
    row = columns(result)
    shown = {
        "side\nstrength": row["side_strength"],
        "pair\nstrength": row["pair_strength"],
        "deviance\nper d.f.": row["deviance"] / row["degrees_of_freedom"],
        "share\nexplained": row["explained"],
        "shuffled,\nmean": row["shuffled_explained"],
        "shuffled,\nbest": row["best_shuffled_explained"],
    }
    cells = [[figure(value, ".2f") for value in column.values] for column in shown.values()]
    yield "Each family's counts, fitted with two factors: a word's pair, and its side of that pair"
    yield table(
        ["family", "pairs", *shown],
        zip(result["family"].values, _pair_coverage(result, "fitted_pairs"), *cells, strict=True),
    )
    yield (
        "A true model of independent draws has a deviance near 1 per degree of freedom. The last three "
        "columns give the share of the deviance that the fit explains, with the true pairs and in "
        f"{result.sizes['shuffle']} shuffles of them."
    )


def columns(result: xr.Dataset) -> xr.Dataset:
    """Return a row for each family, with its stable attributes and the means of its controls."""
    row = result[["pairs", "total_pairs"]]
    findings = _findings(result)
    for name, places in zip(("first", "second"), _carriers(findings["share"]).T, strict=False):
        for column in ("attribute", "stability"):
            row[f"{name}_{column}"] = xr.DataArray(findings[column].values[places], dims="family").where(
                row["pairs"]
            )
    row["share"] = _carried(findings["share"])
    row["principal_share"] = _carried(findings["principal_share"])
    if "deviance" in result:
        fits = result.drop_dims(["attribute", "rank", "word", "end", "place"])
        row.update(fits.mean("shuffle", skipna=False))
        row["best_shuffled_explained"] = fits["shuffled_explained"].max("shuffle", skipna=False)
    return row


def _rows(result: xr.Dataset, name: str, is_known: xr.DataArray) -> tuple[xr.Dataset, list[str]]:
    part = result.isel(family=fullest(result[name] * is_known, MOST_ROWS))
    named = zip(part["family"].values, _pair_coverage(part, name), strict=True)
    return part, [f"{literal(family)} ({known} pairs)" for family, known in named]


def offsets(result: xr.Dataset, canvas: Canvas) -> None:
    findings = _findings(result)
    part, rows = _rows(findings, "pairs", _carried(findings["share"]).notnull())
    if not rows:
        return canvas.notice(NO_PAIRS if findings.sizes["attribute"] else NONE_STABLE)
    part = part.isel(attribute=list(dict.fromkeys(_carriers(part["share"]).ravel())))
    named = zip(part["attribute"].values, part["extreme_words"].values[:, 0, :LABEL_WORDS], strict=True)
    labels = [literal(f"{' '.join(words)}: {number}") for number, words in named]
    inches = (4.5 + ROW_INCHES * len(labels), 3 + ROW_INCHES * len(rows))
    ax = canvas.single(None, inches, xlabel="stable attribute, with the words at its positive end")
    most = float(part["share"].max())
    image = ax.imshow(part["share"] * np.sign(part["offset"]), "RdBu_r", vmin=-most, vmax=most, aspect="auto")
    ax.grid(False)
    ax.set_xticks(range(len(labels)), labels, rotation=90, fontsize="small")
    ax.set_yticks(range(len(rows)), rows, fontsize="small")
    ax.figure.colorbar(image, label="share of the family's offset, with its sign")
    say_if_cut(canvas, MOST_ROWS, result["pairs"])


def concentration(result: xr.Dataset, canvas: Canvas) -> None:
    findings = _findings(result)
    part, rows = _rows(findings, "pairs", _carried(findings["share"]).notnull())
    if not rows:
        return canvas.notice(NO_PAIRS if findings.sizes["attribute"] else NONE_STABLE)
    series = {
        "stable attributes": _carried(part["share"]),
        "principal components": _carried(part["principal_share"]),
    }
    dot_rows(
        canvas, rows, series, xlabel="share of the family's offset in the two best components", xlim=(0, 1.02)
    )
    say_if_cut(canvas, MOST_ROWS, result["pairs"])


def fit(result: xr.Dataset, canvas: Canvas) -> None:
    require("deviance" in result, "This result has no fits. They need counts or a corpus.")
    part, rows = _rows(result, "fitted_pairs", result["explained"].notnull())
    if not rows:
        return canvas.notice(NO_PAIRS)
    shuffled = part["shuffled_explained"].values
    control = np.column_stack([shuffled.mean(1), shuffled.min(1), shuffled.max(1)])
    series = {"true pairs": part["explained"].values, "shuffled pairs:\nmean and range": control}
    dot_rows(canvas, rows, series, xlabel="share of the deviance that the model explains", xlim=SHARE_LIMITS)
    say_if_cut(canvas, MOST_ROWS, result["explained"].notnull())


FIGURES = {"offsets": offsets, "concentration": concentration, "fit": fit}


def saved(study: xr.Dataset) -> list[str]:
    has_counts = option_value(study, "counts_checksum") is not None
    return [name for name in FIGURES if name != "fit" or has_counts]
