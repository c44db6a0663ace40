"""Shows where plain gradient descent on ‖PMI − WᵀW‖²/V finds the spectral vectors.

A step of size η is stable while η times the loss's largest curvature stays below 2. At the optimum that
curvature is max(8λ₁, 4(λ₁ − λ_min))/V. A large random start has its own: its top singular value is about
s(√V + √K) for the scale s, and the first step must not enlarge it.
"""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

import jaxsem

from ..run import Run
from ..style import COLOURS, THEORY, TRIALS, Made, legend, panels

STRENGTHS = (0.9, 0.7, 0.5, 0.3)
ENDINGS = {"learned = spectral": COLOURS[5], "too slow, or never settles": "#DDDDDD", "diverges": COLOURS[4]}


def make(run: Run) -> Made:
    rates = np.geomspace(1e-3, 1, run.size(31, 4))
    scales = np.geomspace(1e-3, 10, run.size(21, 3))
    model = jaxsem.BinaryModel(STRENGTHS)
    dim = len(STRENGTHS)
    result = jaxsem.compare(
        strengths=STRENGTHS,
        optimizer="sgd",
        vary={"learning_rate": rates.tolist(), "init_scale": scales.tolist()},
        realizations=run.size(9, 1),
        progress=False,
    )
    fits = result[["matches", "valid"]].isel(method=0, dim=0)
    data = fits.mean(TRIALS).transpose("init_scale", "learning_rate")
    values = np.linalg.eigvalsh(np.asarray(model.log_ratio(), float))
    edge = 2 * model.size / max(8 * values[-1], 4 * (values[-1] - values[0]))
    fine = np.geomspace(scales[0], scales[-1], 200)
    start_edge = model.size / (2 * fine**2 * (model.size**0.5 + dim**0.5) ** 2)

    figure, ax = panels()
    ending = np.where(data["matches"] > 0.5, 0, np.where(data["valid"] < 0.5, 2, 1))
    # Cells are centred on a log scale.
    corners = (
        np.geomspace(x[0] / (x[1] / x[0]) ** 0.5, x[-1] * (x[1] / x[0]) ** 0.5, len(x) + 1)
        for x in (rates, scales)
    )
    ax.pcolormesh(*corners, ending, cmap=ListedColormap(list(ENDINGS.values())), vmin=0, vmax=2)
    ax.set(xscale="log", yscale="log", xlabel="learning rate", ylabel="scale of the random start")
    ax.autoscale(False)
    lines = [
        ax.axvline(edge, color="black", label=f"edge of stability at\nthe optimum, {edge:.3f}"),
        *ax.plot(start_edge, fine, label="edge at the start", **THEORY),
    ]
    patches = [Patch(color=colour, label=name) for name, colour in ENDINGS.items()]
    legend(ax, handles=patches + lines)
    ax.set_title(f"How most starts end, within {int(result['step'][-1]):,} steps of gradient descent")
    return figure, data.assign(edge=edge)
