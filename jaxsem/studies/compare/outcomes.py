"""How the fits of `compare` ended."""

import numpy as np
import xarray as xr

OPTIMA = {
    "l2": "the spectral solution",
    "sgns": "its optimum, shifted PMI,",
    "glove": "its optimum, log counts,",
}


def completed(result: xr.Dataset) -> xr.Dataset:
    """With the variables that trials of the first release lack, as far as they follow from the others."""
    unknown = xr.full_like(result["accuracy"], np.nan)
    tied_accuracy = result["accuracy"].where(result["method"] == "l2")
    return result.assign(
        # A fit that diverged was not stored.
        valid=result.get("valid", unknown).fillna(1),
        balanced_accuracy=result.get("balanced_accuracy", unknown).fillna(tied_accuracy),
        at_local_minimum=result.get("at_local_minimum", unknown),
    )


def endings(fits: xr.Dataset) -> str:
    """Counts of how the fits that do not match ended, in words."""
    is_open = (fits["matches"] != 1) & (fits["valid"] == 1)
    is_trapped = is_open & (fits["at_local_minimum"] == 1)
    has_stopped = is_open & ~is_trapped & (fits["converged"] == 1)
    cases = {
        "diverged": fits["valid"] == 0,
        "converged to a true local minimum": is_trapped,
        "converged elsewhere": has_stopped & fits["matches"].notnull(),
        "converged": has_stopped & fits["matches"].isnull(),
        "ran out of steps": is_open & ~is_trapped & ~has_stopped,
    }
    return ", ".join(f"{int(case.sum()):,} {name}" for name, case in cases.items() if case.any())


def verdict(fits: xr.Dataset, tolerance: object) -> str:
    """For the trials at one point of the grid."""
    matches, optimum = fits["matches"], OPTIMA[fits["method"].item()]
    known, good = int(matches.count()), int(matches.sum())
    if not known:
        return f"no verdict, since no optimum is known at this dimension: {endings(fits)}."
    judged = f"{optimum} within {tolerance:g} in"
    if good < known:
        causes = endings(fits.where(matches == 0))
        text = f"does not match {judged} {known - good:,} of {known:,} trials: {causes}."
    else:
        text = f"matches {judged} all {known:,} trials."
    if known < matches.size:
        text += f" For the others no optimum is known: {endings(fits.where(matches.isnull()))}."
    return text
