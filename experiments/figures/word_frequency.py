"""Draws the accuracy by the frequency of a question's rarest word, against the size of the corpus."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from matplotlib.ticker import LogFormatterSciNotation

import jaxsem

from ..run import Run
from ..style import Made, accuracy_axes, legend, panels, shades

GROUPS = ["the most frequent half", "the third quarter", "the rarest quarter"]
# Two ways to keep the PMI finite where a pair was never drawn: that of a sweep, and that of text.
RULES: dict[str, dict[str, float]] = {
    "half a count in each cell": {"pseudocount": 0.5, "epsilon": 0},
    "log(M + 0.01)": {"pseudocount": 0, "epsilon": 0.01},
}


def _by_rarest_word(drawn: jaxsem.Trial) -> jaxsem.Questions:
    """Return the trial's questions, with a family for each of the `GROUPS`."""
    questions = drawn.questions
    ranks = vars(drawn.model)["ranks"]
    words = jnp.hstack([questions.prompts, questions.answers])
    quarter = 4 * (ranks[words].max(1) - 1) // len(ranks)
    group = jnp.maximum(quarter - 1, 0)
    total = jnp.bincount(group, length=len(GROUPS))
    return jaxsem.Questions(questions.prompts, questions.answers, group, total=total)


@cache
def measure(run: Run) -> xr.Dataset:
    """Return the mean accuracy, and under Zipf's law that of each group's questions in all realizations."""

    def trial(key: jax.Array, rule: str, zipf: float, pairs: float) -> dict[str, jax.Array]:
        analogies = jaxsem.AnalogyTrial(
            attributes=run.d,
            strengths="normal:0.5,0.1",
            zipf=zipf,
            pairs=pairs,
            pseudocount=RULES[rule]["pseudocount"],
            epsilon=RULES[rule]["epsilon"],
            dims=run.d,
        )
        drawn = analogies.run(key)
        groups = jaxsem.score(drawn.embedding, _by_rarest_word(drawn))
        return {"accuracy": drawn.scores.accuracy[0], "correct": groups.correct[0], "asked": groups.total}

    sizes = np.logspace(2, 9, run.size(29, 15)).round()
    result = jaxsem.monte_carlo(
        trial,
        {"rule": list(RULES), "zipf": [0.0, 1.0], "pairs": sizes},
        realizations=run.size(20, 2),
        axes={"correct": {"group": GROUPS}, "asked": {"group": GROUPS}},
        float64=True,
        progress=False,
    )
    summary = jaxsem.summarize(result)
    uneven = summary.sel(zipf=1, drop=True)
    by_group = uneven["correct_mean"] / uneven["asked_mean"]
    trials = {f"trial_{name}": result[name] for name in ("accuracy", "correct", "asked")}
    return xr.Dataset({"accuracy": summary["accuracy_mean"], "by_group": by_group, **trials})


def pairs_needed(accuracy: xr.DataArray) -> float:
    """Return the corpus size at which the accuracy first reaches one half, interpolated on a log scale."""
    reached = np.maximum.accumulate(accuracy.values)
    return np.exp(np.interp(0.5, reached, np.log(accuracy["pairs"].values), np.nan, np.nan))


def make(run: Run) -> Made:
    data = measure(run)
    figure, axes = panels(len(RULES), sharey=True)
    for ax, rule in zip(axes, RULES, strict=True):
        part = data.sel(rule=rule)
        for group, colour in zip(GROUPS, shades(len(GROUPS)), strict=True):
            label = f"Zipf's law, rarest word in {group}"
            ax.plot(part["pairs"], part["by_group"].sel(group=group), "-", color=colour, label=label)
        ax.plot(part["pairs"], part["accuracy"].sel(zipf=0), "--", color="black", label="even frequencies")
        accuracy_axes(ax, f"{rule}, $K = d = {run.d}$", "word pairs in the corpus")
        ax.xaxis.set_major_formatter(LogFormatterSciNotation())
        ax.label_outer()
    legend(axes[0], ncols=2)
    return figure, data
