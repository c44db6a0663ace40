"""From a small start, modes appear one at a time. Do the attributes' analogies switch on with them?

A right answer needs every attribute, so accuracy can hardly tell them apart. An attribute counts as
*resolved* in a question if the answer is nearer than the question's own word that lacks just that attribute.
"""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import optax
import xarray as xr

import jaxsem
from jaxsem import theory

from ..run import Run
from ..style import COLOURS, THEORY, Made, legend, panels

STRENGTHS = (0.9, 0.7, 0.5, 0.35, 0.24)
RATE = 0.01
STEPS = 900
DIM = 32
INIT_SCALE = 0.01


def _trial(key: jax.Array) -> dict[str, jax.Array]:
    """Run plain gradient descent from a random start, and predict each mode by gradient flow."""
    d = len(STRENGTHS)
    model = jaxsem.BinaryModel(STRENGTHS)
    modes = model.spectrum("pmi", d)
    questions = model.questions()
    first, second = np.triu_indices(d, 1)
    # b lacks the second attribute of the question's family, and c the first.
    lacked = jnp.eye(d)[jnp.asarray([second, first])[:, questions.family].ravel()]
    involved = jnp.eye(d)[first] + jnp.eye(d)[second]

    def observe(embedding: jaxsem.Embedding) -> dict[str, jax.Array]:
        a, b, c = embedding.vectors[questions.prompts.T]
        candidates = jnp.stack([embedding.vectors[questions.answers[:, 0]], b, c])
        distances = ((candidates - (b - a + c)[None]) ** 2).sum(-1)
        is_resolved = (distances[:1] < distances[1:]).ravel()
        scores = jaxsem.score(embedding, questions)
        return {
            "power": ((modes.vectors.T @ embedding.vectors) ** 2).sum(-1) / modes.values,
            "resolved": is_resolved @ lacked / lacked.sum(0),
            "attribute_accuracy": scores.correct[0] @ involved / (scores.answered @ involved),
            "accuracy": scores.accuracy[0],
        }

    result = jaxsem.train(
        model,
        jaxsem.L2(),
        DIM,
        key=key,
        optimizer=optax.sgd(RATE),
        steps=STEPS,
        init_scale=INIT_SCALE,
        tolerance=0,
        record=range(STEPS + 1),
        observe=observe,
    )
    predicted = theory.learning_curves(modes, RATE, result.start, result.step)
    return {**result.observed, "predicted_power": predicted}


@cache
def measure(run: Run) -> xr.Dataset:
    """Return the training curves of several random starts."""
    steps = {"step": np.arange(STEPS + 1)}
    attributes = {"attribute": 1 + np.arange(len(STRENGTHS))}
    axes = dict.fromkeys(["power", "predicted_power", "resolved", "attribute_accuracy"], steps | attributes)
    result = jaxsem.monte_carlo(
        _trial, realizations=run.size(30, 2), axes=axes | {"accuracy": steps}, progress=False
    )
    return xr.Dataset(result.data_vars)


def make(run: Run) -> Made:
    data = measure(run).isel(realization=0)
    figure, (modes, analogies) = panels(2)
    for attribute, strength, colour in zip(data["attribute"].values, STRENGTHS, COLOURS, strict=False):
        at = data.sel(attribute=attribute)
        label = "gradient flow" if strength == STRENGTHS[-1] else None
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
