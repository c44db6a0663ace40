"""`bench --check`: whether a device computes what it should, and how fast it runs a sweep."""

import jax
import numpy as np
import xarray as xr

from ...io.results import stamp
from ...montecarlo.devices import use_all_cores
from ...system.progress import progress_bar
from ..sweep.run import sweep
from .checks import checks
from .options import BenchOptions

NOISE = 0.1
# So many trials that a call is as large as it gets. Only one call is run.
LONG_SWEEP = 10**8


def _trials_a_minute(d: int, precision: str) -> float:
    estimate = sweep(
        attributes=d,
        target="pmi",
        noise=NOISE,
        realizations=LONG_SWEEP,
        float64=precision == "float64",
        summary_only=True,
        dry_run=True,
    )
    return float(60 * estimate["trials"] / (estimate["seconds"] - estimate["compile_seconds"]))


def _checked(precision: str, progress: bool) -> xr.Dataset:
    with jax.enable_x64(precision == "float64"):
        listed, errors = list(checks(precision)), []
        with progress_bar(f"Checking in {precision}", len(listed), progress) as advance:
            for check in listed:
                errors.append(check.error())
                advance(1)
    columns = {"error": errors, "tolerance": [check.tolerance for check in listed]}
    found = xr.Dataset({name: ("check", values) for name, values in columns.items()})
    return found.assign(passed=found["error"] <= found["tolerance"]).assign_coords(
        check=[check.name for check in listed]
    )


def check_device(options: BenchOptions) -> xr.Dataset:
    use_all_cores()
    parts = [_checked(precision, options.progress) for precision in options.precision]
    result = xr.concat(parts, "precision").assign_coords(precision=list(options.precision))
    # The speed of a wrong computation is of no use.
    if failed := result["check"][~result["passed"].all("precision")].values.tolist():
        result.attrs["failure"] = f"This device disagrees with float64 NumPy in: {'; '.join(failed)}."
        return stamp(result, "check", options.record())
    rates = np.empty((len(options.precision), len(options.attributes)))
    with progress_bar("Timing sweeps", rates.size, options.progress) as advance:
        for row, column in np.ndindex(rates.shape):
            rates[row, column] = _trials_a_minute(options.attributes[column], options.precision[row])
            advance(1)
    result["trials_a_minute"] = ("precision", "attributes"), rates
    return stamp(result.assign_coords(attributes=list(options.attributes)), "check", options.record())
