"""The table and plots of Ethayarajh et al.: csPMI by family, against accuracy, and against distance."""

import numpy as np

import jaxsem

from ..run import Run
from ..style import Made, as_text, panels


def make(run: Run) -> Made:
    result = run.cspmi
    jaxsem.report(result)
    figure, _ = panels(width=11)
    figure.clear()
    figure.set_figheight(7)
    (table, distance), (variance, frequency) = figure.subplots(2, 2)
    ranked = result.isel(family=np.argsort(result["cspmi_mean"].values[:, 0]))
    mean, low, high = ranked["cspmi_mean"].values.T
    names = list(map(as_text, ranked["family"].values))
    table.errorbar(
        mean, names, xerr=np.nan_to_num(np.maximum([mean - low, high - mean], 0)), fmt="o", label="measured"
    )
    table.plot(ranked["reported_cspmi_mean"], names, "x", color="black", label="Ethayarajh et al.")
    table.set(xlabel="mean csPMI (95% intervals)")
    table.legend()
    for name, ax in (("distance", distance), ("variance", variance), ("frequency", frequency)):
        jaxsem.plot(result, name, ax)
    return figure, result
