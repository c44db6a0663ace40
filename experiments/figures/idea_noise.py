"""Shows why noise breaks analogies: it adds eigenvalues, whose coordinates push the answer away."""

from typing import Any

import numpy as np

import jaxsem

from ..run import Run
from ..style import COLOURS, TRIALS, Made, panels

NOISE = 0.5


def make(run: Run) -> Made:
    d = run.d
    dims = np.arange(1, run.size(64, 32) + 1)
    quiet = run.size(0, 0.001)
    strengths: Any = run.size(np.linspace(0.7, 0.4, d), "uniform:0,1")
    result = run.sweep(20, strengths=strengths, target="pmi", noise=[quiet, NOISE], dims=dims)
    trial = jaxsem.rebuild_trial(result, noise=NOISE)
    vectors = np.asarray(trial.embedding.vectors)
    a, b, c = vectors[np.asarray(trial.questions.prompts).T]
    answer = vectors[np.asarray(trial.questions.answers)[:, 0]]
    to_answer, to_b = (((b - a + c - word) ** 2).cumsum(1).mean(0) for word in (answer, b))
    means = result[["eigenvalues", "accuracy"]].sel(target="pmi").mean(TRIALS)

    figure, (spectrum, distances, accuracy) = panels(3, height=3.1)
    for noise, label in ((quiet, "no noise"), (NOISE, f"noise σ = {NOISE}")):
        spectrum.plot(dims, means["eigenvalues"].sel(noise=noise), ".", label=label)
        accuracy.plot(dims, means["accuracy"].sel(noise=noise), label=label)
    distances.plot(dims, to_answer, color=COLOURS[2], label="to the answer")
    distances.plot(dims, to_b, color=COLOURS[3], label="to the word b")
    spectrum.set(xlabel="rank", ylabel="eigenvalue", title="1. Noise adds eigenvalues")
    distances.set(
        xlabel="dimension $K$", ylabel="squared distance from b − a + c", title="2. They hurt the answer most"
    )
    accuracy.set(xlabel="dimension $K$", ylabel="analogy accuracy", title="3. So analogies break down")
    for ax in figure.axes:
        ax.axvline(d, color="0.8", linewidth=1, zorder=0)
        ax.legend(handlelength=1)
    accuracy.legend(loc=(0.38, 0.68), handlelength=1)
    return figure, means.assign(to_answer=("dim", to_answer), to_b=("dim", to_b))
