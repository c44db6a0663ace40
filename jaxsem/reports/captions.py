"""Writes the lines that say which model ran, and how many trials."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from ..montecarlo.moments import REPLICATES
from ..montecarlo.table import STOPPED_AT
from ..simulation.axes import MODEL_PARAMETERS, PRIOR_PARTS
from ..summaries.recorded import (
    GridOptions,
    option_value,
    option_values,
    options_as,
    trial_counts,
    unit_count,
    varied_axes,
)
from .plots import is_partial
from .tables import label


def _described(value: object) -> str:
    """Return the text for an option's value. A lambda is recorded by a name that says nothing."""
    return "from your own function" if value in ("<<lambda>>", ["<<lambda>>"]) else label(value)


def accuracy_label(result: xr.Dataset) -> str:
    return ", ".join(["accuracy", *filter(None, [result.attrs.get("protocol")])]) + " (mean ± standard error)"


def with_left_out(xlabel: str, frame: pd.DataFrame) -> str:
    """Return an axis label, with a second line if any of the frame's means leaves out realizations."""
    if not is_partial(frame).any():
        return xlabel
    most = frame[".missed"][is_partial(frame)].max()
    return f"{xlabel}\nA mean leaves out up to {most:,} realizations without a value."


def _prior(result: xr.Dataset, strengths: object) -> object:
    """Return the prior, with the name of each of its parts that is varied in place of its number."""
    varied = varied_axes(result)
    if not varied.keys() & PRIOR_PARTS.keys():
        return strengths
    law, *numbers = str(strengths).replace(":", ",").split(",")
    names = [part for part, prior in PRIOR_PARTS.items() if prior.startswith(law)]
    shown = [part if part in varied else number for part, number in zip(names, numbers, strict=True)]
    return f"{law}:{','.join(shown)}"


def model_line(result: xr.Dataset) -> Iterator[str]:
    """Say which model ran, if one did. A list of parameters is one model, and a list of noises a grid."""
    models = option_values(result, "model")
    factors = option_value(result, "factors")
    if not (factors or any(models)):
        return
    parts = [f"Model: {_described(factors or models)}", f"d = {label(option_value(result, 'attributes'))}"]
    for name in ("strengths", *MODEL_PARAMETERS, "zipf", "merge"):
        value = option_value(result, name)
        if value is None or (name in ("zipf", "merge") and not value):
            continue
        value = _prior(result, value) if name == "strengths" else value
        is_listed = isinstance(value, list) and len(value) > 1
        parts.append(f"{name} {_described(value)}" + (" (one for each attribute)" if is_listed else ""))
    if (pseudocount := option_value(result, "pseudocount")) is not None:
        parts.append(f"pseudocount {label(pseudocount)} in each cell of the drawn pairs")
    yield "; ".join(parts)


def trials_line(result: xr.Dataset) -> str:
    realizations, seeds = trial_counts(result)
    counts = np.asarray(unit_count(result) if STOPPED_AT in result and realizations > 1 else realizations)
    line = " to ".join(f"{count:,}" for count in np.unique([counts.min(), counts.max()])) + " realizations"
    if seeds != 1:
        line += f" × {seeds:,} noise seeds"
    if options_as(GridOptions, result).sampler == "sobol":
        line += f", in {REPLICATES} Sobol scrambles"
    return line
