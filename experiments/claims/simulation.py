"""Statements about the model that take a Monte Carlo study."""

import math
from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxsem import theory

from ..run import Run
from ..style import TRIALS
from .claim import Claim, at_least, at_most, near

# "Perfect" is read as at least 0.99, and "excellent" or "robust" as at least 0.9.
PERFECT, EXCELLENT = 0.99, 0.9
NARROW = "normal:0.5,0.001"


def claims(run: Run) -> list[Claim]:
    return [*_observations(run), *_bands(run), *_noise(run), *_pruning(run), *_subsampling(run)]


def _accuracy(run: Run, realizations: int, **options: Any) -> Any:
    # With both targets and every K, a quick run can use the programs of the figures.
    axes = {"target": "target", "dims": "dim"}
    chosen = {axis: options.pop(name) for name, axis in axes.items() if run.quick and name in options}
    return run.sweep(realizations, **options)["accuracy"].sel(chosen).mean(TRIALS).squeeze()


def _stability(trial: Any) -> dict[str, Any]:
    """How far a perturbation moved the top d eigenvalues, and their vectors' overlap with the attributes."""
    model, d = trial.model, trial.model.n_attributes
    clean = model.spectrum("pmi", d, words=trial.words).values
    shift = jnp.abs(trial.spectrum.values[:d] - clean).max()
    attributes = jnp.linalg.qr(model.attributes(trial.words))[0]
    bound = theory.weyl_bound(trial.log_ratio - model.log_ratio(trial.words, trial.words))
    return {
        "shift": shift / clean[0],
        "of_bound": shift / bound,
        "norm": bound,
        "overlap": ((attributes.T @ trial.spectrum.vectors[:, :d]) ** 2).sum() / d,
    }


def _observations(run: Run) -> Iterator[Claim]:
    d = run.d
    ratio, pmi = _accuracy(run, 50)
    narrow = _accuracy(run, 50, target="ratio", strengths=NARROW)
    yield at_least(
        "Analogies emerge in the top eigenvectors of M.",
        "The accuracy at K = d + 1, with nearly equal strengths.",
        "K25 (i)",
        narrow.sel(dim=d + 1),
        PERFECT,
    )
    yield at_least(
        "With M, analogies strengthen as K grows.",
        "The peak accuracy minus the accuracy at K = d.",
        "K25 (ii)",
        ratio.max() - ratio.sel(dim=d),
        0.05,
    )
    yield at_least(
        "With M, the accuracy then saturates.",
        "The accuracy at full rank, divided by the peak.",
        "K25 (ii)",
        ratio[-1] / ratio.max(),
        EXCELLENT,
    )
    yield at_least(
        "The target log M beats M.",
        "The gap between their peak accuracies.",
        "K25 (iii)",
        pmi.max() - ratio.max(),
        0.05,
    )
    yield at_least(
        "With log M, analogies are perfect at every K ≥ d.",
        "The least mean accuracy at such a K.",
        "K25 §6",
        pmi.sel(dim=slice(d, None)).min(),
        PERFECT,
    )


def _bands(run: Run) -> Iterator[Claim]:
    ends = np.cumsum([math.comb(run.d, order) for order in range(run.d + 1)])[1:]
    narrow = _accuracy(run, 50, target="ratio", strengths=NARROW).sel(dim=ends)
    yield at_least(
        "With M and nearly equal strengths, analogies are perfect at the end of every band of eigenvalues.",
        "The least accuracy at the end of a band.",
        "K25 A4",
        narrow.min(),
        PERFECT,
    )
    yield at_least(
        "They are perfect at the ends of the first three bands.",
        "The least of those three accuracies.",
        "corrected",
        narrow[:3].min(),
        PERFECT,
    )
    below, above = (
        run.sweep(1, target="ratio", strengths=s, dims=2**run.d)["accuracy"].item() for s in (0.32, 0.35)
    )
    yield near(
        "At full rank they are perfect only if s < 1/3.",
        "The accuracy at s = 0.32 minus that at s = 0.35.",
        "corrected",
        below - above,
        1,
        0.01,
    )


def _noise(run: Run) -> Iterator[Claim]:
    d = run.d
    for name, prior in (("s ~ N(0.5, 0.02)", "normal:0.5,0.02"), ("s ~ U(0, 1)", "uniform:0,1")):
        accuracy = _accuracy(run, 50, target="pmi", noise=1, strengths=prior, dims=d)
        yield at_least(
            f"Accuracy is excellent at σ = 1, with {name}.",
            "The accuracy at K = d.",
            "K25 §7",
            accuracy,
            EXCELLENT,
        )
    result = run.sweep(20, target="pmi", noise=0.1, dims=d, measure=_stability)
    yield near(
        "The norm of the noise is 2σ√V.",
        "The measured norm divided by that value.",
        "K25 §7",
        result["norm"].mean() / theory.noise_edge(0.1, 2**d),
        1,
        0.05,
    )
    yield at_most(
        "Noise moves no eigenvalue further than Weyl's bound.",
        "The largest shift, as a share of the bound.",
        "K25 §7",
        result["of_bound"].max(),
        1,
    )
    yield at_most(
        "The eigenvalues are stable at σ = 0.1.",
        "The largest shift among the top d, divided by the top eigenvalue.",
        "K25 §7",
        result["shift"].mean(),
        0.05,
    )
    yield at_least(
        "The eigenvectors are stable at σ = 0.1.",
        "The share of the top d that lies in the span of the attributes.",
        "K25 §7",
        result["overlap"].mean(),
        EXCELLENT,
    )
    curves = _accuracy(run, 20, target="pmi", noise=[0.5, 1], strengths="normal:0.5,0.02").sel(
        dim=slice(d, None)
    )
    halving = curves["dim"].where(curves < 0.5).min("dim") - d
    yield near(
        "Analogies break down at a K that is proportional to 1/σ.",
        "The factor by which K − d grows when σ falls from 1 to 0.5.",
        "K25 A4",
        halving[0] / halving[1],
        2,
        0.5,
    )


def _pruning(run: Run) -> Iterator[Claim]:
    result = run.sweep(
        10, target="pmi", prune_attribute=["strongest", "weakest"], dims=run.d, measure=_stability
    )
    for name in result["prune_attribute"].values:
        accuracy = result["accuracy"].sel(prune_attribute=name).mean()
        yield at_least(
            f"Analogies stay perfect without the {name} attribute's pairs.",
            "The accuracy at K = d.",
            "K25 (iv), §9",
            accuracy,
            PERFECT,
        )
    yield at_most(
        "The eigenvalues are stable under that pruning.",
        "The largest shift among the top d, divided by the top eigenvalue.",
        "K25 §9",
        result["shift"].mean(),
        0.05,
    )
    yield at_least(
        "The eigenvectors are stable under that pruning.",
        "The share of the top d that lies in the span of the attributes.",
        "K25 §9",
        result["overlap"].mean(),
        EXCELLENT,
    )


def _subsampling(run: Run) -> Iterator[Claim]:
    d, keeps = run.size((12, [0.02, 0.15]), (7, [0.25, 0.5]))

    def covariance(trial: Any) -> dict[str, Any]:
        attributes = trial.model.attributes(trial.words)
        values = jnp.linalg.eigvalsh(attributes.T @ attributes / len(attributes))
        low, high = theory.marchenko_pastur_edges(d, len(attributes))
        rescaled = trial.model.spectrum("pmi", d).values * len(attributes) / trial.model.size
        return {
            "inside": ((values >= low) & (values <= high)).mean(),
            "spread": values.std(),
            "error": jnp.abs(trial.spectrum.values / rescaled - 1).mean(),
        }

    result = (
        run.sweep(20, attributes=d, keep=keeps, target="pmi", dims=d, measure=covariance)
        .mean(TRIALS)
        .squeeze()
    )
    yield at_least(
        "Among m words kept at random, the attributes' covariance follows the Marchenko–Pastur law.",
        "The share of its eigenvalues between the law's edges.",
        "K25 §8",
        result["inside"].min(),
        0.95,
    )
    rate = np.log(result["spread"][1] / result["spread"][0]) / np.log(keeps[1] / keeps[0])
    yield near(
        "The spread of those eigenvalues shrinks as m^x, with x = −1/2.",
        "The exponent x.",
        "K25 §8",
        rate,
        -0.5,
        0.1,
    )
    yield at_most(
        f"Keeping a share f = {keeps[1]} of the words only scales the PMI's eigenvalues by f.",
        "Their mean relative gap to the scaled values.",
        "K25 §8",
        result["error"][1],
        0.05,
    )
    accuracy = _accuracy(run, 10, attributes=d, keep=keeps[1], target="pmi", noise=0.1, dims=d)
    yield at_least(
        f"Accuracy is excellent at f = {keeps[1]} and σ = 0.1.",
        "The accuracy at K = d.",
        "K25 §8",
        accuracy,
        EXCELLENT,
    )
