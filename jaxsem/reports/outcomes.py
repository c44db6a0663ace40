"""How the fits of `compare` ended."""

import xarray as xr

OPTIMA = {
    "l2": "the spectral solution",
    "sgns": "its optimum, shifted PMI,",
    "glove": "its optimum, log counts,",
}


def endings(fits: xr.Dataset) -> str:
    """Counts of how the fits that do not match ended, in words."""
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
