"""Is a word with two senses a weighted sum of them, as Arora et al. (2018) hold?"""

from functools import cache

import jax
import numpy as np
import xarray as xr
from scipy.linalg import orthogonal_procrustes

import jaxsem

from ..run import Run
from ..style import THEORY, Made, panels


def _draw(key: jax.Array, d: int) -> tuple[jax.Array, ...]:
    strength_key, rank_key, merge_key = jax.random.split(key, 3)
    model = jaxsem.BinaryModel(jaxsem.NormalPrior(0.5, 0.1)(strength_key, d))
    uneven = jaxsem.ZipfModel(model, 1.0, key=rank_key)
    merged = jaxsem.MergedModel(uneven, 0.2, key=merge_key)
    vectors = jaxsem.eigenpairs(merged.log_ratio(), d).embedding().vectors
    return model.spectrum("pmi", d).embedding().vectors, vectors, merged.senses, uneven.marginals


def _fit(parts: np.ndarray, vector: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights of the sum of `parts` that is nearest to `vector`, and its cosine with it."""
    weights = np.linalg.lstsq(parts.T, vector)[0]
    return weights, float(np.linalg.norm(weights @ parts) / np.linalg.norm(vector))


@cache
def measure(run: Run) -> xr.Dataset:
    draw, rng, rows = jax.jit(_draw, static_argnums=1), np.random.default_rng(0), []
    for key in jax.random.split(jax.random.key(0), run.size(20, 4)):
        apart, together, senses, marginals = jax.device_get(draw(key, run.d))
        # The words that were not merged turn one embedding onto the other.
        is_single = senses[:, 0] == senses[:, 1]
        rotation, _ = orthogonal_procrustes(together[is_single], apart[senses[is_single, 0]])
        for pair, vector in zip(senses[~is_single], together[~is_single] @ rotation, strict=True):
            rarer_first = pair[np.argsort(marginals[pair])]
            weights, cosine = _fit(apart[rarer_first], vector)
            _, by_chance = _fit(apart[rng.choice(len(apart), 2, replace=False)], vector)
            rows.append((cosine, by_chance, marginals[pair].min() / marginals[pair].sum(), *weights))
    names = ("cosine", "chance_cosine", "rarer_share", "rarer_weight", "commoner_weight")
    return xr.Dataset(
        {name: ("word", column) for name, column in zip(names, np.transpose(rows), strict=True)}
    )


def make(run: Run) -> Made:
    data = measure(run)
    figure, (fits, weights) = panels(2)
    for name, label in (("cosine", "its two senses"), ("chance_cosine", "two words at random")):
        fits.hist(data[name], np.linspace(0, 1, 51), alpha=0.8, label=label)
    fits.set(
        xlabel="cosine with the nearest weighted sum",
        ylabel="merged words",
        yscale="log",
        title=f"$K = d = {run.d}$, Zipf exponent 1",
    )
    fits.legend(loc="upper left")
    weights.plot(data["rarer_share"], data["rarer_weight"], "o", markersize=2, label="rarer sense")
    weights.plot(1 - data["rarer_share"], data["commoner_weight"], "o", markersize=2, label="commoner sense")
    weights.plot([0, 1], [0, 1], label="weight = share", **THEORY)
    weights.set(xlabel="the sense's share of the word's occurrences", ylabel="its weight in the sum")
    weights.legend()
    return figure, data
