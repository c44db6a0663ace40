"""The tables of `compare`."""

import xarray as xr

from ..core.options import Record
from ..io.upgrades import without_unbalanced_measures
from .layout import MAX_ROWS, Layout, pivoted, places, values_at
from .outcomes import endings, verdict
from .recorded import model_line
from .summary import TRIAL_AXES, statistics
from .tables import Parts, figure, table, with_error

ACCURACIES = {"accuracy": "accuracy", "spectral_accuracy": "spectral accuracy"}


def tables(result: xr.Dataset, options: Record, layout: Layout | None = None) -> Parts:
    yield from model_line(options)
    result = without_unbalanced_measures(result)
    fits = tidy(result).assign(subspace_angles=result["subspace_angles"].max("rank"))
    layout = (layout or Layout()).or_recorded(result, ("row", "col"))
    if layout.given or set(fits["matches"].dims) - {"method", "dim", *TRIAL_AXES}:
        yield from _grid(fits, options, layout)
    else:
        yield from _by_dimension(fits, options)


def _mean(fits: xr.Dataset, name: str) -> str:
    found = statistics(fits, name)
    return with_error(found[f"{name}_mean"].item(), found[f"{name}_se"].item())


def _matching(fits: xr.Dataset) -> str:
    known = int(fits["matches"].count())
    return f"{int(fits['matches'].sum()):,} of {known:,}" if known else "–"


def _grid(fits: xr.Dataset, options: Record, layout: Layout) -> Parts:
    grid = fits["matches"].isel(dict.fromkeys(TRIAL_AXES, 0), missing_dims="ignore")
    pivot = layout.arranged(grid, ("row", "col", "rest"))
    rows, columns = pivot["rest"] + pivot["row"], pivot["col"]
    if layout.given or (columns and grid.size > MAX_ROWS):
        yield f"Fits that match their optimum within {options['tolerance']:g}:"
        yield from pivoted(fits, rows, columns, _matching)
        yield "Accuracy, without the fits that diverged:"
        yield from pivoted(fits, rows, columns, lambda at: _mean(at, "accuracy"))
        if others := endings(fits):
            yield f"Of the fits that do not match, {others}."
        return
    axes = list(map(str, grid.dims))
    points = [(values_at(fits, place), fits.isel(place)) for place in places(fits, axes)]
    cells = [
        [
            *at.values(),
            _matching(fit),
            figure(fit["gram_error"].median(), ".1e"),
            _mean(fit, "accuracy"),
        ]
        for at, fit in points
    ]
    yield table([*axes, "match", "Gram error,\nmedian", "accuracy"], cells, len(axes))
    for at, fit in points:
        varied = "".join(f", {axis} {value}" for axis, value in at.items() if axis not in ("method", "dim"))
        yield f"{at['method']} at K = {at['dim']}{varied}: {verdict(fit, options['tolerance'])}"


def _by_dimension(result: xr.Dataset, options: Record) -> Parts:
    methods = result["method"].values
    worst = {
        "gram_error": "Gram error",
        "procrustes_error": "Procrustes error",
        "subspace_angles": "subspace angle (rad)",
        "product_error": "error of products",
        "excess_loss": "loss above optimum",
        "context_mismatch": "‖C − λW‖/‖C‖",
    }
    for dim in result["dim"].values:
        fits = [result.sel({"method": method, "dim": dim}) for method in methods]
        rows: list[list[object]] = [
            [f"{label}, worst", *(figure(fit[name].max(), ".1e") for fit in fits)]
            for name, label in worst.items()
        ]
        rows += [[label, *(_mean(fit, name) for fit in fits)] for name, label in ACCURACIES.items()]
        for name in ("optimizer", "learning_rate"):
            if used := options.get(name):
                each = [used[method] if isinstance(used, dict) else used for method in methods]
                rows.append([name.replace("_", " "), *(value or "–" for value in each)])
        rows.append(["steps, most", *(int(fit["steps_taken"].max()) for fit in fits)])
        yield table([f"K = {dim}", *methods], rows)
        for method, fit in zip(methods, fits, strict=True):
            yield f"{method} at K = {dim}: {verdict(fit, options['tolerance'])}"


def tidy(result: xr.Dataset) -> xr.Dataset:
    result = without_unbalanced_measures(result)
    return result[
        [
            name
            for name, values in result.data_vars.items()
            if set(values.dims) <= set(result["accuracy"].dims)
        ]
    ]
