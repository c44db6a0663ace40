"""Draws Figure 1c with its empirical curve: the whole spectrum of a corpus, from a dense solver."""

from typing import Final

import numpy as np
import xarray as xr
from scipy.linalg import eigvalsh

import jaxsem

from ..run import Run
from ..style import Made
from . import fig1c


def make(run: Run) -> Made:
    targets: Final = "ratio", "pmi"
    values = [eigvalsh(np.array(jaxsem.target_matrix(run.counts, name)))[::-1] for name in targets]
    return fig1c.make(run, xr.DataArray(values, {"target": list(targets)}, ("target", "rank")))
