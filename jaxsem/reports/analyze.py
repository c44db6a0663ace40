"""Makes the tables and plots of `analyze`. Those over sizes of the corpus are in `learning_curve.py`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..summaries.recorded import options_as
from . import learning_curve
from .canvas import SHARE_LIMITS, Canvas, curve, line_style, spectrum_axes
from .families import ENDS, accuracy, category_curves, coverage, family_curves, family_rows, overall
from .layout import tidy
from .learning_curve import at_best_point, has_sizes, point_name
from .per_question import worst_failures
from .tables import Parts, dimension_table, table

SHOWN_MODES = 5
SHOWN_WORDS = 5
# The counts of right answers, each with the end of its table's title, its legend entry and its dashes.
CURVES = {
    "correct": ("", "", "-"),
    "correct_pruned": (", with the {} of {} pruned", ", {} pruned", "--"),
    "correct_control": (", with as many tokens of random sentences deleted", ", control", "-."),
}


@dataclass(frozen=True)
class AnalyzeOptions:
    prune_family: str | Sequence[str] | None
    prune_by: str | None
    tokens: Sequence[int] | None

    @property
    def pruned(self) -> str:
        return "sentences" if self.prune_by == "sentences" else "pairs"


def _with_targets(result: xr.Dataset) -> xr.Dataset:
    """Return the result with the axis `target`, which a slice may have lost."""
    if "target" in result.dims:
        return result
    return result.drop_vars("target").assign(
        result.drop_vars(["answered", "total"]).expand_dims("target").data_vars
    )


def tables(result: xr.Dataset) -> Parts:
    if has_sizes(result):
        yield from learning_curve.tables(result)
        if "answer_rank" in result:
            best = at_best_point(result).isel(realization=0, missing_dims="ignore")
            yield f"In the first set at {point_name(best, 'tokens')}:"
            yield from worst_failures(best)
        return
    result = _with_targets(result)
    for target in result["target"].values:
        one = result.sel(target=target)
        yield from _accuracy_tables(one)
    words = one["extreme_words"].values[:SHOWN_MODES, :, :SHOWN_WORDS]
    yield f"Words at the ends of the top eigenvectors of {target}"
    yield table(
        ["", "one end", "the other"], [[mode, *map(" ".join, ends)] for mode, ends in enumerate(words, 1)], 3
    )
    if "answer_rank" in result:
        yield f"With the target {target}:"
        yield from worst_failures(one)


def _accuracy_tables(result: xr.Dataset) -> Parts:
    """Yield the tables of one target."""
    options = options_as(AnalyzeOptions, result)
    whose = "each family" if options.prune_family == "each" else "all families"
    total = overall(result)
    for name in (name for name in CURVES if name in result):
        rows = [(family, coverage(at), accuracy(at, name).values) for family, at in family_rows(result)]
        if name == "correct" and total["accuracy_low"].notnull().any():
            rows += [(f"95% interval over pairs, {end}", "", total[f"accuracy_{end}"].values) for end in ENDS]
        if name == "correct" and "echoed" in result:
            rows.append(("own word nearest", "", accuracy(total, "echoed").values))
        ending = CURVES[name][0].format(options.pruned, whose)
        yield f"Accuracy of the target {result['target'].item()} under the protocol {result.protocol}{ending}"
        yield dimension_table(["family", "answered"], result["dim"].values, rows)


def columns(result: xr.Dataset) -> xr.Dataset:
    if has_sizes(result):
        return learning_curve.columns(result)
    counts = ("correct", "correct_pruned", "echoed", "answered", "total")
    first = [name for name in (*counts, "accuracy", "accuracy_pruned") if name in result]
    further = [name for name in map(str, result) if "accuracy" in name or name == "correct_control"]
    return result[list(dict.fromkeys(first + further))]


def _accuracy(result: xr.Dataset, canvas: Canvas) -> None:
    if has_sizes(result):
        return learning_curve.against_dims(result, canvas)
    result = _with_targets(result)
    pruned = options_as(AnalyzeOptions, result).pruned
    ax = canvas.single(result["dim"], ylabel=f"accuracy, {result.protocol}", ylim=SHARE_LIMITS)
    for index, target in enumerate(result["target"].values):
        total = overall(result.sel(target=target))
        for name, (_, entry, dash) in CURVES.items():
            if name in result:
                style = line_style(index, target + entry.format(pruned), dash)
                curve(ax, result["dim"], accuracy(total, name), **style)
    category_curves(result.sel(target=target), canvas, f", {target}")


def _families(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw the families of the last target, or their means at the best point of a study over sizes."""
    if not has_sizes(result):
        last = result.isel(target=-1, missing_dims="ignore")
        return family_curves(last, canvas, f"{last['target'].item()}, ")
    canvas.layout.only((), "the plot of the families")
    trials = at_best_point(result)[["correct", "answered", "total"]]
    means = trials.mean({"realization"} & set(trials.dims), keep_attrs=True)
    family_curves(means, canvas, f"{point_name(means, 'tokens')}, ")


def _eigenvalues(result: xr.Dataset, canvas: Canvas) -> None:
    values = result["eigenvalues"].mean({"realization"} & set(result.dims))
    positive = values.where(values > 0).reset_coords(drop=True)
    frame = tidy(positive.to_dataset())
    for ax, rows, style in canvas.curves(frame, "rank", result["rank"], **spectrum_axes(positive)):
        curve(ax, rows["rank"], rows["eigenvalues"], **style)


AGAINST_DIMS = {"accuracy": _accuracy, "families": _families, "eigenvalues": _eigenvalues}
AGAINST_TOKENS = {
    "learning_curve": learning_curve.against_tokens,
    "family_learning_curves": learning_curve.families_against_tokens,
}


def figures(result: xr.Dataset) -> dict[str, Callable[[xr.Dataset, Canvas], None]]:
    """Return the plots of a result. Several sizes of corpus make the learning curve the first."""
    sizes = result["tokens"] if "tokens" in result.coords else options_as(AnalyzeOptions, result).tokens
    return {**AGAINST_TOKENS, **AGAINST_DIMS} if np.size(np.asarray(sizes)) > 1 else {**AGAINST_DIMS}
