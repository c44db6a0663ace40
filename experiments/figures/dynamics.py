"""From a small start, modes appear one at a time, and each attribute's analogies switch on with its mode.

Full accuracy needs every attribute, so it cannot tell them apart. An attribute counts as *resolved* in a
question if the answer is nearer than the question's own word that lacks just that attribute.
"""

from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
import xarray as xr

import jaxsem
from jaxsem import theory

from ..run import Run
from ..style import COLOURS, THEORY, Made, legend, panels

STRENGTHS = (0.9, 0.7, 0.5, 0.35, 0.24)
RATE, STEPS, DIM, INIT_SCALE = 0.01, 900, 32, 0.01


@cache
def measure() -> xr.Dataset:
    """Plain gradient descent, with gradient flow's prediction for each mode."""
    model = jaxsem.BinaryModel(STRENGTHS)
    d, modes, asked = len(STRENGTHS), model.spectrum("pmi", len(STRENGTHS)), model.questions()
    # b lacks the second attribute of the question's family, and c the first.
    lacked = np.concatenate([members[asked.family] for members in np.triu_indices(d, 1)[::-1]])
    averaging = np.eye(d)[lacked] / np.bincount(lacked)

    def observe(embedding: Any) -> dict[str, Any]:
        a, b, c = embedding.vectors[asked.prompts.T]
        distances = ((jnp.stack([embedding.vectors[asked.answers[:, 0]], b, c]) - (b - a + c)) ** 2).sum(-1)
        return {
            "overlaps": modes.vectors.T @ embedding.vectors,
            "resolved": (distances[0] < distances[1:]).ravel() @ averaging,
            "accuracy": jaxsem.score(embedding, asked).accuracy[0],
        }

    result = jaxsem.train(
        model,
        jaxsem.L2(),
        DIM,
        optimizer=optax.sgd(RATE),
        steps=STEPS,
        init_scale=INIT_SCALE,
        tolerance=0,
        record=range(STEPS),
        observe=observe,
    )
    steps, overlaps, values = map(np.asarray, (result.step, result.observed["overlaps"], modes.values))
    columns = {
        "power": (overlaps**2).sum(-1) / values,
        "predicted_power": np.asarray(theory.learning_curves(modes, RATE, result.start, steps)),
        "resolved": np.asarray(result.observed["resolved"]),
    }
    return xr.Dataset(
        {name: (("step", "attribute"), table) for name, table in columns.items()},
        {"step": steps, "attribute": 1 + np.arange(d)},
    ).assign(accuracy=("step", np.asarray(result.observed["accuracy"])))


def make(run: Run) -> Made:
    data = measure()
    figure, (modes, analogies) = panels(2)
    for attribute, strength, colour in zip(data["attribute"].values, STRENGTHS, COLOURS, strict=False):
        at, label = data.sel(attribute=attribute), "gradient flow" if strength == STRENGTHS[-1] else None
        modes.plot(at["step"], at["power"], color=colour, label=f"$s = {strength}$")
        modes.plot(at["step"], at["predicted_power"], label=label, **THEORY)
        analogies.plot(at["step"], at["resolved"], color=colour)
    analogies.plot(data["step"], data["accuracy"], "--", color="black", label="accuracy over\nall words")
    modes.set(ylabel="power in the mode / its eigenvalue", title="modes")
    analogies.set(ylabel="share of its questions resolved", title="each attribute's analogies")
    for ax in (modes, analogies):
        ax.set(xlabel="step", xscale="log", xlim=(5, STEPS))
    legend(modes)
    analogies.legend(loc="lower right", handlelength=1.2, borderaxespad=0)
    return figure, data
