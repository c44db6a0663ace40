"""The tables of `compare`."""

import numpy as np
import xarray as xr

from ...core.options import Record
from ..simulation.recorded import model_line
from ..simulation.summary import statistics
from ..tables import Parts, figure, table, with_error


def verdict(fit: xr.Dataset, method: str, tolerance: object) -> str:
    matches = fit["matches"].values.ravel()
    known, good = int(np.isfinite(matches).sum()), int(np.nansum(matches))
    optimum = {
        "l2": "the spectral solution",
        "sgns": "its optimum, shifted PMI,",
        "glove": "its optimum, log counts,",
    }[method]
    if not known:
        return "no verdict: no optimum is known at this dimension."
    if good == known:
        return f"matches {optimum} within {tolerance:g} in all {known} trials."
    return f"does not match {optimum} within {tolerance:g} in {known - good} of {known} trials."


def tables(result: xr.Dataset, options: Record) -> Parts:
    yield from model_line(options)
    summary, methods = statistics(result, "accuracy", "spectral_accuracy"), result["method"].values
    worst = {
        "gram_error": "Gram error",
        "procrustes_error": "Procrustes error",
        "subspace_angles": "subspace angle (rad)",
        "product_error": "error of products",
        "excess_loss": "loss above optimum",
        "context_mismatch": "‖C − λW‖/‖C‖",
    }
    for dim in result["dim"].values:
        fits, means = (
            [data.sel({"method": method, "dim": dim}) for method in methods] for data in (result, summary)
        )
        rows: list[list[object]] = [
            [f"{label}, worst", *(figure(fit[name].max(), ".1e") for fit in fits)]
            for name, label in worst.items()
        ]
        for name in ("accuracy", "spectral_accuracy"):
            rows.append(
                [name.replace("_", " "), *(with_error(at[f"{name}_mean"], at[f"{name}_se"]) for at in means)]
            )
        for name in ("optimizer", "learning_rate"):
            if used := options.get(name):
                each = [used[method] if isinstance(used, dict) else used for method in methods]
                rows.append([name.replace("_", " "), *(value or "–" for value in each)])
        rows.append(["steps, most", *(int(fit["steps_taken"].max()) for fit in fits)])
        yield table([f"K = {dim}", *methods], rows)
        for method, fit in zip(methods, fits, strict=True):
            yield f"{method} at K = {dim}: {verdict(fit, method, options['tolerance'])}"


def tidy(result: xr.Dataset) -> xr.Dataset:
    return result[
        [
            name
            for name, values in result.data_vars.items()
            if set(values.dims) <= set(result["accuracy"].dims)
        ]
    ]
