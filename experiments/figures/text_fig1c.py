"""Figure 1c with its empirical curve: the whole spectrum of a corpus, from dense eigh."""

from typing import Literal

import numpy as np
import xarray as xr

import jaxsem

from ..run import Run
from ..style import Made
from . import fig1c


def make(run: Run) -> Made:
    targets: list[Literal["ratio", "pmi"]] = ["ratio", "pmi"]
    values = [
        np.asarray(jaxsem.eigenpairs(jaxsem.target_matrix(run.counts, name)).values) for name in targets
    ]
    return fig1c.make(run, xr.DataArray(values, {"target": targets}, ("target", "rank")))
