"""From a small start, modes appear one at a time, and each attribute's analogies switch on with its mode."""

from typing import Any

import numpy as np
import optax
import xarray as xr

import jaxsem

from ..run import Run
from ..style import COLOURS, THEORY, Made, panels

STRENGTHS = (0.9, 0.7, 0.5, 0.35, 0.24)
RATE, STEPS = 0.02, 900


def measure() -> xr.Dataset:
    """Plain gradient descent, with gradient flow's prediction for each mode."""
    model = jaxsem.BinaryModel(STRENGTHS)
    d, modes = len(STRENGTHS), model.spectrum("pmi", len(STRENGTHS))

    asked = model.questions()
    first, second = np.triu_indices(d, 1)

    def observe(embedding: Any) -> dict[str, Any]:
        scores = jaxsem.score(embedding, asked)
        return {
            "power": ((modes.vectors.T @ embedding.vectors) ** 2).sum(1),
            "accuracy": scores.correct[0] / scores.answered,
        }

    result = jaxsem.train(
        model,
        jaxsem.L2(),
        d,
        optimizer=optax.sgd(RATE),
        steps=STEPS,
        init_scale=1e-5,
        tolerance=0,
        record=range(0, STEPS, 3),
        observe=observe,
    )
    steps, power, values = (
        np.asarray(result.step),
        np.asarray(result.observed["power"]),
        np.asarray(modes.values),
    )
    # Each mode's power grows logistically, by the factor (1 + 4·rate·λ/V)² a step at first.
    decay = (1 + 4 * RATE * values / model.size) ** (-2.0 * steps[:, None])
    by_family = np.asarray(result.observed["accuracy"])
    columns = {
        "power": power / values,
        "predicted_power": 1 / (1 + (values / power[0] - 1) * decay),
        "accuracy": np.column_stack([by_family[:, (first == k) | (second == k)].mean(1) for k in range(d)]),
    }
    return xr.Dataset(
        {name: (("step", "attribute"), table) for name, table in columns.items()},
        {"step": steps, "attribute": 1 + np.arange(d)},
    )


def make(run: Run) -> Made:
    data = measure()
    figure, (modes, accuracy) = panels(2)
    for attribute, strength, colour in zip(data["attribute"].values, STRENGTHS, COLOURS, strict=False):
        at = data.sel(attribute=attribute)
        modes.plot(at["step"], at["power"], color=colour, label=f"$s = {strength}$")
        modes.plot(
            at["step"],
            at["predicted_power"],
            label="gradient flow" if attribute == len(STRENGTHS) else None,
            **THEORY,
        )
        accuracy.plot(at["step"], at["accuracy"], color=colour)
    modes.set(xlabel="step", ylabel="power in the mode / its eigenvalue", title="modes")
    modes.legend()
    accuracy.set(xlabel="step", ylabel="analogy accuracy", title="each attribute's analogies")
    return figure, data
