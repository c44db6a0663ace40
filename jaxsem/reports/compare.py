"""Makes the tables and plots of `compare`: trained embeddings against the spectral ones."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import require
from ..summaries.means import means, statistics
from ..summaries.recorded import TRIAL_AXES, option_values, options_as, varied_axes
from . import training
from .canvas import CURVE_ROLES, SHARE_LIMITS, Canvas, bars, curve, literal
from .captions import model_line
from .layout import Layout, axes_of, groups, listed, pivoted, tidy
from .plots import against_axis, heat_map
from .tables import Parts, figure, labels, table, with_error

OPTIMA = {
    "l2": "the spectral solution",
    "sgns": "its optimum, shifted PMI,",
    "softmax": "its optimum, log P(j | i),",
    "qwem": "its optimum, on the modes of M*,",
    "glove": "its optimum, log counts,",
}
ERRORS = {
    "gram_error": "Gram error",
    "procrustes_error": "Procrustes error",
    "subspace_angles": "subspace angle (rad)",
    "product_error": "error of products",
    "excess_loss": "loss above optimum",
    "context_mismatch": "‖C − λW‖/‖C‖",
}
ACCURACIES = ("accuracy", "spectral_accuracy")
USUAL_AXES = ("method", "dim")
# A fit on its way to infinity would leave no room for the others.
LARGEST_ERROR_SHOWN = 1e3


@dataclass(frozen=True)
class RecordedFitOptions:
    """Holds how the fits were trained and judged. A setting that differs by method is keyed by it."""

    tolerance: float
    batch: int | None
    optimizer: str | Mapping[str, str | None] | None
    learning_rate: float | str | Mapping[str, float | str | None] | None


def columns(result: xr.Dataset) -> xr.Dataset:
    """Return the variables that have one number for each fit."""
    return result[[name for name in result if set(result[name].dims) <= set(result["accuracy"].dims)]]


def _grid_axes(result: xr.Dataset) -> list[str]:
    return [str(axis) for axis in result["accuracy"].dims if axis not in TRIAL_AXES]


def _endings(fits: pd.DataFrame) -> str:
    """Return counts of how the fits that do not match ended, in words."""
    is_open = (fits["matches"] != 1) & (fits["valid"] == 1)
    is_trapped = is_open & (fits["at_local_minimum"] == 1)
    has_stopped = is_open & ~is_trapped & (fits["converged"] != 0)
    cases = {
        "diverged": fits["valid"] == 0,
        "converged to a true local minimum": is_trapped,
        "came to rest": has_stopped,
        "ran out of steps": is_open & ~is_trapped & ~has_stopped,
    }
    return ", ".join(f"{int(case.sum()):,} {name}" for name, case in cases.items() if case.any())


def _verdict(fits: pd.DataFrame, tolerance: float) -> str:
    """Return a sentence on whether the fits at one point of the grid match their optimum."""
    matches = fits["matches"]
    optimum = OPTIMA[fits["method"].iloc[0]]
    known = int(matches.count())
    good = int(matches.sum())
    if not known:
        return f"no verdict, since no optimum is known at this dimension: {_endings(fits)}."
    judged = f"{optimum} within {tolerance:g} in"
    if good < known:
        causes = _endings(fits[matches == 0])
        text = f"does not match {judged} {known - good:,} of {known:,} trials: {causes}."
    else:
        text = f"matches {judged} all {known:,} trials."
    if known < matches.size:
        text += f" For the others no optimum is known: {_endings(fits[matches.isnull()])}."
    return text


def _mean(fits: pd.DataFrame, name: str) -> str:
    return with_error(fits[f"{name}_mean"].iloc[0], fits[f"{name}_se"].iloc[0])


def _matching(fits: pd.DataFrame) -> str:
    known = int(fits["matches"].count())
    return f"{int(fits['matches'].sum()):,} of {known:,}" if known else "–"


def _median_error(fits: pd.DataFrame) -> float:
    """Return the median Gram error. A fit that diverged counts as the worst, as it does in the plot."""
    return fits["gram_error"].mask(fits["valid"] == 0, np.inf).dropna().median()


def tables(result: xr.Dataset, layout: Layout) -> Parts:
    options = options_as(RecordedFitOptions, result)
    yield from model_line(result)
    result = result.expand_dims([axis for axis in USUAL_AXES if axis not in result.dims])
    summary = statistics(result, *ACCURACIES)
    angles = result["subspace_angles"].max("rank")
    fits = tidy(columns(result).assign(summary).assign(subspace_angles=angles))
    grid = tidy(summary)
    axes = list(axes_of(grid))
    tolerance = options.tolerance
    points = groups(fits, axes)
    matching = [_matching(fit) for _, fit in points]
    accuracies = [_mean(fit, "accuracy") for _, fit in points]
    if not layout.given and set(axes) == set(USUAL_AXES):
        for at, fit in groups(fits, ["dim"]):
            yield from _at_dimension(at["dim"], fit, options)
    elif layout.pivots(grid):
        yield f"Fits that match their optimum within {tolerance:g}:"
        yield from pivoted(grid, matching, layout)
        yield "Accuracy, without the fits that diverged:"
        yield from pivoted(grid, accuracies, layout)
        if others := _endings(fits):
            yield f"Of the fits that do not match, {others}."
    else:
        errors = [figure(_median_error(fit), ".1e") for _, fit in points]
        yield listed(grid, {"match": matching, "Gram error,\nmedian": errors, "accuracy": accuracies})
        for at, fit in points:
            varied = "".join(f", {axis} {value}" for axis, value in at.items() if axis not in USUAL_AXES)
            yield f"{at['method']} at K = {at['dim']}{varied}: {_verdict(fit, tolerance)}"
    if options.batch or "batch" in axes:
        yield "A fit on drawn pairs never rests. It ends within the noise of its batches, however many steps."
    if result["predicted_step"].notnull().any():
        yield from _steps(result)


def _steps(result: xr.Dataset) -> Parts:
    """Yield a table of how far the steps at which modes were half learned lie from the predicted ones."""
    gaps = abs(result["predicted_step"] / result["learned_step"] - 1)
    over = [*TRIAL_AXES, "rank"]
    gaps = gaps.expand_dims([axis for axis in over if axis not in gaps.dims])
    modes = result["learned_step"].broadcast_like(gaps).count(over)
    gap_statistics = {
        ".modes": modes,
        ".both": gaps.count(over),
        ".mean": gaps.mean(over),
        ".most": gaps.max(over),
    }
    frame = tidy(xr.Dataset(gap_statistics))
    shown = {"modes learned": frame[".modes"], "with a prediction": frame[".both"]}
    for name in ("mean", "most"):
        shown[f"its error, {name}"] = [figure(gap, ".1%") for gap in frame[f".{name}"]]
    yield "The step at which a mode is half learned, against the theory's:"
    yield listed(frame, shown)


def _at_dimension(dim: str, trials: pd.DataFrame, options: RecordedFitOptions) -> Parts:
    methods = {at["method"]: fit for at, fit in groups(trials, ["method"])}
    fits = methods.values()
    rows = [[f"{ERRORS[name]}, worst", *(figure(fit[name].max(), ".1e") for fit in fits)] for name in ERRORS]
    rows += [[name.replace("_", " "), *(_mean(fit, name) for fit in fits)] for name in ACCURACIES]
    for name, used in (("optimizer", options.optimizer), ("learning rate", options.learning_rate)):
        if used:
            by_method = [used[method] if isinstance(used, dict) else used for method in methods]
            rows.append([name, *(str(value or "–") for value in by_method)])
    rows.append(["steps, most", *(f"{fit['steps_taken'].max():.0f}" for fit in fits)])
    yield table([f"K = {dim}", *methods], rows)
    for method, fit in methods.items():
        yield f"{method} at K = {dim}: {_verdict(fit, options.tolerance)}"


def gram_error(result: xr.Dataset, canvas: Canvas) -> None:
    canvas.layout.only(CURVE_ROLES, "the plot of Gram errors")
    # A fit that diverged counts as the worst, so that a median does not improve when it drops out.
    course = result["gram_error_course"].isel(step=slice(1, None))
    course = course.fillna(np.inf).where(course.notnull().any("step") | (result["valid"] == 0))
    parts = {
        ".median": course.median(TRIAL_AXES),
        ".low": course.min(TRIAL_AXES),
        ".high": course.max(TRIAL_AXES),
    }
    frame = tidy(xr.Dataset(parts).clip(max=LARGEST_ERROR_SHOWN))
    steps = course["step"]
    note = f"\nErrors above {LARGEST_ERROR_SHOWN:,.0f}, and fits that diverged, are drawn at that height."
    xlabel = "step" + note if (course > LARGEST_ERROR_SHOWN).any() else "step"
    ylabel = "Gram error (median and range)"
    for ax, rows, style in canvas.curves(
        frame, "step", result["step"], xlabel=xlabel, ylabel=ylabel, yscale="log"
    ):
        curve(ax, steps, rows[".median"], rows[".low"], rows[".high"], **style)


def _shown(result: xr.Dataset, name: str) -> tuple[pd.DataFrame, str]:
    known = list(map(str, columns(result)))
    require(name in known, f"value must be one of {', '.join(known)}; got {name!r}.")
    missed = result[name].isnull().sum([axis for axis in TRIAL_AXES if axis in result[name].dims])
    return tidy(means(result, name).assign({".missed": missed})), name


def accuracy(result: xr.Dataset, canvas: Canvas) -> None:
    varied = [axis for axis in _grid_axes(result) if axis not in USUAL_AXES]
    if canvas.layout.given or any(result.sizes[axis] > 1 for axis in varied):
        return against_axis(*_shown(result, canvas.layout.value or "accuracy"), canvas)
    methods = groups(tidy(statistics(result, *ACCURACIES)), ["method"])
    series = {at["method"]: (rows["accuracy_mean"], rows["accuracy_se"].fillna(0)) for at, rows in methods}
    _, first = methods[0]
    series["spectral"] = first["spectral_accuracy_mean"], first["spectral_accuracy_se"].fillna(0)
    ylabel = f"accuracy, {result.attrs.get('protocol')} (mean ± standard error)"
    bars(canvas.single(xlabel="dimension K", ylabel=ylabel, ylim=SHARE_LIMITS), first["dim"], series)


def singular_values(result: xr.Dataset, canvas: Canvas) -> None:
    canvas.layout.only((), "the plot of singular values")
    axes = _grid_axes(result)
    first = result.isel(dict.fromkeys([*axes, *TRIAL_AXES], 0), missing_dims="ignore")
    training.singular_values(first.rename(singular_values_course="singular_values"), canvas)
    named = [literal(f"{axis} {labels(result[axis].values.tolist())[0]}") for axis in axes]
    canvas.panels[0].set_title(", ".join([*named, "first trial"]))


def matches(result: xr.Dataset, canvas: Canvas) -> None:
    against_axis(*_shown(result, canvas.layout.value or "matches"), canvas)


def distance(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw the error by which a fit is judged, where its optimum is known."""
    errors = result["gram_error"].where(result["method"] == "l2", result["product_error"])
    shown = result.assign(error=errors.where(result["matches"].notnull()))
    against_axis(*_shown(shown, canvas.layout.value or "error"), canvas)
    for ax in canvas.panels if (shown["error"] > 0).any() else ():
        ax.set_yscale("log")


def heatmap(result: xr.Dataset, canvas: Canvas) -> None:
    heat_map(*_shown(result, canvas.layout.value or "matches"), canvas)


FIGURES = {draw.__name__: draw for draw in (gram_error, accuracy, singular_values, matches, heatmap)}
FIGURES |= {"learning": training.learning, "distance": distance}


def saved(study: xr.Dataset) -> list[str]:
    varied = varied_axes(study)
    spanned = sum(len(values) > 1 for values in varied.values())
    wanted = {"matches": spanned > 0, "heatmap": spanned > 1, "distance": len(varied.get("batch", ())) > 1}
    wanted["learning"] = "sgd" in str(option_values(study, "optimizer"))
    return [name for name in FIGURES if wanted.get(name, True)]
