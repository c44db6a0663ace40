"""Draws Figure 9: the top d eigenvalues of the PMI as the vocabulary thins out."""

import jax
import numpy as np

import jaxsem
from jaxsem import theory

from ..run import Run
from ..style import THEORY, TRIALS, Made, band, panels, shades


def make(run: Run) -> Made:
    d = run.size(12, 5)
    strengths = jaxsem.UniformPrior()(jax.random.key(0), d)
    kept = np.unique(np.geomspace(d + 1, 2**d, run.size(9, 2)).round())
    seeds = run.size(20, 2)
    result = run.sweep(
        1,
        attributes=d,
        strengths=strengths,
        target="pmi",
        keep=kept / 2**d,
        dims=d,
        noise_seeds=seeds,
        questions_sample=1,
    )
    gammas = np.sort(theory.pmi_coefficients(strengths)[2])[::-1]
    figure, (ax, ratio) = panels(2)
    for rank, gamma, colour in zip(result["rank"].values, gammas, shades(d), strict=True):
        values = result["eigenvalues"].sel(rank=rank, target="pmi", noise=0)
        band(ax, values, kept, color=colour, linestyle="-", label=f"$k = {rank}$" if rank in (1, d) else None)
        ax.plot(
            kept,
            kept * gamma,
            label=r"theory, $m \gamma_k$" if rank == d else None,
            **(THEORY | {"linewidth": 0.7}),
        )
        ratio.plot(kept, values.mean(TRIALS) / (kept * gamma), "-", color=colour)
    ax.set(
        xscale="log",
        yscale="log",
        ylim=(gammas[-1] / 10, None),
        xlabel="words kept, $m$",
        ylabel=r"eigenvalue $\lambda_k$",
        title=f"the top $d = {d}$ eigenvalues",
    )
    ax.legend(loc="upper left")
    ratio.axhline(1, **THEORY)
    ratio.set(
        xscale="log",
        xlabel="words kept, $m$",
        ylabel=r"$\lambda_k / (m \gamma_k)$",
        title="their ratio to the theory",
    )
    return figure, result[["eigenvalues", "strengths"]]
