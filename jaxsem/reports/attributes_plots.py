"""The plots of `attributes`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..core.options import Record
from ..errors import require
from .attributes_view import carried, carriers, findings, pair_coverage
from .family_plots import MOST_ROWS, ROW_INCHES, dot_rows, fullest, say_if_cut
from .panels import Canvas, notice
from .style import literal

NO_PAIRS = "Too few of the questions' pairs are in the vocabulary."
NONE_STABLE = "No attribute is known to be stable."
LABEL_WORDS = 2


def _rows(result: xr.Dataset, name: str, is_known: xr.DataArray) -> tuple[xr.Dataset, list[str]]:
    part = result.isel(family=fullest(result[name] * is_known, MOST_ROWS))
    named = zip(part["family"].values, pair_coverage(part, name), strict=True)
    return part, [f"{literal(family)} ({known} pairs)" for family, known in named]


def offsets(result: xr.Dataset, canvas: Canvas) -> Axes:
    found = findings(result)
    part, rows = _rows(found, "pairs", carried(found["share"]).notnull())
    if not rows:
        return notice(canvas, NO_PAIRS if found.sizes["attribute"] else NONE_STABLE)
    ax, columns = canvas.single(), list(dict.fromkeys(carriers(part["share"]).ravel()))
    part = part.assign(share=part["share"] * np.sign(part["offset"])).isel(attribute=columns)
    canvas.resize(ax, 4.5 + ROW_INCHES * len(columns), 3 + ROW_INCHES * len(rows))
    most = float(abs(part["share"]).max())
    image = ax.imshow(part["share"], cmap="RdBu_r", vmin=-most, vmax=most, aspect="auto")
    named = zip(part["attribute"].values, part["extreme_words"].values[:, 0, :LABEL_WORDS], strict=True)
    labels = [literal(f"{' '.join(words)}: {number}") for number, words in named]
    ax.set_xticks(range(len(labels)), labels, rotation=90, fontsize="small")
    ax.set_yticks(range(len(rows)), rows, fontsize="small")
    ax.set_xlabel("stable attribute, with the words at its positive end")
    ax.figure.colorbar(image, label="share of the family's offset, with its sign")
    say_if_cut(ax, MOST_ROWS, result["pairs"])
    return ax


def concentration(result: xr.Dataset, canvas: Canvas) -> Axes:
    found = findings(result)
    part, rows = _rows(found, "pairs", carried(found["share"]).notnull())
    if not rows:
        return notice(canvas, NO_PAIRS if found.sizes["attribute"] else NONE_STABLE)
    series = {
        "stable attributes": carried(part["share"]),
        "principal components": carried(part["principal_share"]),
    }
    ax = dot_rows(canvas, rows, series, "share of the family's offset in the two best components")
    ax.set_xlim(0, 1.02)
    say_if_cut(ax, MOST_ROWS, result["pairs"])
    return ax


def fit(result: xr.Dataset, canvas: Canvas) -> Axes:
    require("deviance" in result, "This result has no fits. They need counts or a corpus.")
    part, rows = _rows(result, "fitted_pairs", result["explained"].notnull())
    if not rows:
        return notice(canvas, NO_PAIRS)
    shuffled = part["shuffled_explained"].values
    control = np.column_stack([shuffled.mean(1), shuffled.min(1), shuffled.max(1)])
    series = {"true pairs": part["explained"].values, "shuffled pairs:\nmean and range": control}
    ax = dot_rows(canvas, rows, series, "share of the deviance that the model explains")
    ax.set_xlim(-0.02, 1.02)
    say_if_cut(ax, MOST_ROWS, result["explained"].notnull())
    return ax


FIGURES = {"offsets": offsets, "concentration": concentration, "fit": fit}


def saved(options: Record) -> list[str]:
    return [name for name in FIGURES if name != "fit" or "counts_checksum" in options]
