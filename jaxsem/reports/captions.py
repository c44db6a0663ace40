"""The lines that say which model ran, and how many trials."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from ..core.options import Record
from ..io.results import recorded_options
from ..io.upgrades import (
    with_pseudocount,
)
from ..montecarlo.moments import REPLICATES
from ..montecarlo.table import STOPPED_AT
from ..simulation.axes import MODEL_PARAMETERS, PRIOR_PARTS
from ..summaries.recorded import trial_counts, unit_count, varied_in
from .tables import label


def _described(value: object) -> str:
    """A function is recorded by its name, and a lambda's name says nothing."""
    return "from your own function" if value == "<<lambda>>" else label(value)


def accuracy_label(result: xr.Dataset) -> str:
    return ", ".join(["accuracy", *filter(None, [result.attrs.get("protocol")])]) + " (mean ± standard error)"


def model_line(options: Record) -> Iterator[str]:
    """Which model ran, if one did. A list of parameters is one model, where a list of noises is a grid."""
    if "model" not in options:
        return
    varied = varied_in(options)
    model = options.get("factors") or options["model"] or varied["model"]
    parts = [f"Model: {_described(model)}", f"d = {label(options['attributes'])}"]
    for name in ("strengths", *MODEL_PARAMETERS, "zipf", "merge"):
        if (value := options.get(name)) is not None and (value or name not in ("zipf", "merge")):
            if name == "strengths" and varied.keys() & PRIOR_PARTS.keys():
                law, *numbers = str(value).replace(":", ",").split(",")
                names = [part for part, prior in PRIOR_PARTS.items() if prior.startswith(law)]
                value = f"{law}:" + ",".join(
                    part if part in varied else number for part, number in zip(names, numbers, strict=True)
                )
            is_listed = isinstance(value, list) and len(value) > 1
            parts.append(f"{name} {_described(value)}" + " (one for each attribute)" * is_listed)
    if (pseudocount := with_pseudocount(options).get("pseudocount")) is not None:
        parts.append(f"pseudocount {label(pseudocount)} in each cell of the drawn pairs")
    yield "; ".join(parts)


def trials_line(result: xr.Dataset) -> str:
    realizations, seeds = trial_counts(result)
    counts = np.asarray(unit_count(result) if STOPPED_AT in result and realizations > 1 else realizations)
    line = " to ".join(f"{each:,}" for each in np.unique([counts.min(), counts.max()])) + " realizations"
    line += f" × {seeds:,} noise seeds" * (seeds != 1)
    return line + f", in {REPLICATES} Sobol scrambles" * (recorded_options(result).get("sampler") == "sobol")
