"""Tests `theory.equivalent_noise` by Monte Carlo, on models that had no part in choosing its range."""

from functools import cache, partial

import jax
import numpy as np
import xarray as xr

from jaxsem import theory

from ..run import Run
from ..style import THEORY, Made, accuracy_axes, mark_dimension, panel_legend, panels, shades

# The models of the seed 2 showed the need for the limit on the bias's eigenvalues, so they cannot judge it.
SEED = 4
# Each prior is uniform over one of these ranges: all, weak, even and strong attributes.
PRIORS = ((0.0, 1.0), (0.1, 0.4), (0.4, 0.6), (0.5, 0.9))
# For each d, the models from each prior, and the corpora drawn for each model and number of pairs.
SIZES = {6: (3, 128), 7: (2, 48), 8: (2, 16), 10: (1, 3)}
QUESTIONS = 3000
MOST_ERROR = 0.06
# Multiples of the fewest pairs from which on the formula always holds.
MULTIPLES = (1, 3, 10)


@jax.jit
def _noises(strengths: jax.Array, pairs: jax.Array) -> jax.Array:
    return jax.vmap(theory.equivalent_noise, (None, 0))(strengths, pairs)[1]


@partial(jax.jit, static_argnums=2)
def _predicted(strengths: jax.Array, pairs: jax.Array, dims: tuple[int, ...]) -> jax.Array:
    return theory.predicted_accuracy(*theory.equivalent_noise(strengths, pairs), dims)


def _pairs(strengths: np.ndarray) -> np.ndarray:
    """Return the most pairs below the gap where the bias is too large, and `MULTIPLES` of the fewest above.

    A model that has no such gap takes 0.1 and 1 count a cell for its ends.
    """
    one_count_a_cell = 4 ** len(strengths) / 2
    grid = np.logspace(0, 14, 225).round()
    gap = np.flatnonzero(np.isnan(_noises(strengths, grid)))
    below = grid[max(gap[0] - 1, 0)] if len(gap) else 0.1 * one_count_a_cell
    above = grid[gap[-1] + 1] if len(gap) else one_count_a_cell
    return np.round([below, *(above * np.array(MULTIPLES))])


def _model(run: Run, strengths: np.ndarray, corpora: int, seed: int) -> xr.Dataset:
    """Return one model's measured and predicted accuracy, at each of its numbers of pairs."""
    d = len(strengths)
    # These span all K at which the formula has a value, up to where further dimensions add nothing.
    last = 2**d // (8 if d < 10 else 2)
    dims = tuple(np.unique(d - 1 + np.geomspace(1, last - d + 1, 8).round().astype(int)).tolist())
    pairs = _pairs(strengths)
    options = {"attributes": d, "strengths": strengths.tolist(), "pairs": pairs, "dims": dims, "seed": seed}
    result = run.sweep(1, target="pmi", noise_seeds=corpora, questions_sample=QUESTIONS, **options)
    accuracy = result["accuracy"].squeeze(["target", "noise", "realization"], drop=True)
    accuracy = accuracy.drop_vars("pairs").rename(pairs="corpus")
    return xr.Dataset(
        {
            "measured": accuracy.mean("noise_seed"),
            "standard_error": accuracy.std("noise_seed", ddof=1) / corpora**0.5,
            "draws": corpora,
            "predicted": (("corpus", "dim"), [_predicted(strengths, count, dims) for count in pairs]),
            "pairs": ("corpus", pairs),
            "weakest": strengths.min(),
            "strongest": strengths.max(),
            "d": d,
        }
    )


@cache
def measure(run: Run) -> xr.Dataset:
    rng = np.random.default_rng(SEED)
    models: list[xr.Dataset] = []
    for d, (count, corpora) in run.size(SIZES, {6: (1, 2)}).items():
        for low, high in PRIORS * count:
            models.append(_model(run, rng.uniform(low, high, d), corpora, seed=len(models)))
    data = xr.concat(models, "model", join="outer")
    return data.assign(error=abs(data["predicted"] - data["measured"]))


def make(run: Run) -> Made:
    data = measure(run)
    figure, (curves, errors) = panels(2, height=4.3)
    worst = data.isel(model=int(data["error"].max(["corpus", "dim"]).argmax("model")))
    worst = worst.dropna("dim", how="all", subset=["measured"])
    for corpus, colour in enumerate(shades(worst.sizes["corpus"])):
        at = worst.isel(corpus=corpus)
        mantissa, exponent = f"{float(at['pairs']):.1e}".split("e")
        label = rf"${mantissa} \times 10^{{{int(exponent)}}}$ pairs"
        curves.plot(at["dim"], at["measured"], "o-", color=colour, label=label)
    curves.plot(worst["dim"], worst["predicted"].T, **THEORY)[0].set_label("theory")
    mark_dimension(curves, int(worst["d"]))
    accuracy_axes(curves, f"(a) the model with the largest error, $d = {int(worst['d'])}$")
    panel_legend(curves, 2)
    for d, group in data.groupby("d"):
        difference = (group["predicted"] - group["measured"]).values.ravel()
        errors.plot(group["measured"].values.ravel(), difference, "o", markersize=2.5, label=f"$d = {d}$")
    for bound in (-MOST_ERROR, MOST_ERROR):
        errors.axhline(bound, color="grey", linestyle="--", linewidth=1)
    errors.set(xlabel="measured accuracy", ylabel="predicted − measured")
    errors.set_title("(b) every model, corpus and $K$")
    panel_legend(errors, 2)
    return figure, data
