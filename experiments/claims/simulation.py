"""Statements about the model that take a Monte Carlo study."""

import math
from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
import xarray as xr
from scipy import integrate

from jaxsem import theory

from ..run import Run
from .claim import Claim, at_least, at_most, near
from .estimates import of_means

# "Perfect" is read as at least 0.99, and "excellent" or "robust" as at least 0.9.
PERFECT = 0.99
EXCELLENT = 0.9
NARROW = "normal:0.5,0.001"


def claims(run: Run) -> list[Claim]:
    return [*_observations(run), *_bands(run), *_noise(run), *_pruning(run), *_subsampling(run)]


def _accuracy(run: Run, realizations: int, **options: Any) -> xr.DataArray:
    """Return the accuracy of each realization."""
    # With both targets and every K, a quick run can use the programs of the figures.
    axes = {"target": "target", "dims": "dim"}
    chosen = {axis: options.pop(name) for name, axis in axes.items() if run.quick and name in options}
    return run.sweep(realizations, **options)["accuracy"].sel(chosen).squeeze()


def _stability(trial: Any) -> dict[str, Any]:
    """Return how far a perturbation moved the top d eigenvalues, and how their vectors lie."""
    model = trial.model
    d = model.n_attributes
    clean = model.spectrum("pmi", d, words=trial.words).values
    attributes = jnp.linalg.qr(model.attributes(trial.words))[0]
    bound = theory.weyl_bound(trial.log_ratio - model.log_ratio(trial.words, trial.words))
    return {
        "shift": jnp.median(jnp.abs(trial.spectrum.values[:d] / clean - 1)),
        "norm": bound,
        "overlap": ((attributes.T @ trial.spectrum.vectors[:, :d]) ** 2).sum() / d,
    }


def _shrinking_shift(run: Run, condition: str, where: str, result: xr.Dataset, **options: Any) -> Claim:
    """Test the paper's argument that, as d grows, a perturbation moves the eigenvalues ever less."""
    d = run.d - 2
    smaller = run.sweep(
        result.sizes["realization"], attributes=d, target="pmi", dims=d, measure=_stability, **options
    )
    shifts = xr.Dataset(
        {"smaller": smaller["shift"].squeeze(drop=True), "larger": result["shift"].squeeze(drop=True)}
    )
    return at_most(
        f"The eigenvalues are stable {condition}: their relative shift falls as 2^(xd), with x ≤ −1/2.",
        "The exponent x from d = 6 to 8, for the median relative shift among the top d.",
        where,
        of_means(shifts, lambda means: np.log2(float(means["larger"].mean() / means["smaller"].mean())) / 2),
        -0.5,
    )


def _observations(run: Run) -> Iterator[Claim]:
    d = run.d
    both = _accuracy(run, 50)
    ratio, pmi = both
    narrow = _accuracy(run, 50, target="ratio", strengths=NARROW)
    yield at_least(
        "Analogies emerge in the top eigenvectors of M.",
        "The accuracy at K = d + 1, with nearly equal strengths.",
        "K25 (i)",
        of_means(narrow.sel(dim=d + 1)),
        PERFECT,
    )
    yield at_least(
        "With M, analogies strengthen as K grows.",
        "The peak accuracy minus the accuracy at K = d.",
        "K25 (ii)",
        of_means(ratio, lambda curve: curve.max() - curve.sel(dim=d)),
        0.05,
    )
    yield at_least(
        "The target log M beats M.",
        "The gap between their peak accuracies.",
        "K25 (iii)",
        of_means(both, lambda curves: curves[1].max() - curves[0].max()),
        0.05,
    )
    yield at_least(
        "With log M, analogies are perfect at every K ≥ d.",
        "The least mean accuracy at such a K.",
        "K25 §6",
        of_means(pmi.sel(dim=slice(d, None)), xr.DataArray.min),
        PERFECT,
    )


def _bands(run: Run) -> Iterator[Claim]:
    ends = np.cumsum([math.comb(run.d, order) for order in range(run.d + 1)])[1:]
    narrow = _accuracy(run, 50, target="ratio", strengths=NARROW).sel(dim=ends)
    yield at_least(
        "With M and nearly equal strengths, analogies are perfect at the end of every band of eigenvalues.",
        "The least accuracy at the end of a band.",
        "K25 A4",
        of_means(narrow, xr.DataArray.min),
        PERFECT,
    )
    yield at_least(
        "They are perfect at the ends of the first three bands.",
        "The least of those three accuracies.",
        "corrected",
        of_means(narrow.isel(dim=slice(3)), xr.DataArray.min),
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
            of_means(accuracy),
            EXCELLENT,
        )
    result = run.sweep(20, target="pmi", noise=0.1, dims=d, measure=_stability).squeeze()
    yield near(
        "The norm of the noise is 2σ√V.",
        "The measured norm divided by that value.",
        "K25 §7",
        of_means(result["norm"] / float(theory.noise_edge(0.1, 2**d))),
        1,
        0.05,
    )
    yield _shrinking_shift(run, "at σ = 0.1", "K25 §7", result, noise=0.1)
    yield at_least(
        "The eigenvectors are stable at σ = 0.1.",
        "The share of the top d that lies in the span of the attributes.",
        "K25 §7",
        of_means(result["overlap"], xr.DataArray.mean),
        EXCELLENT,
    )
    curves = _accuracy(run, 20, target="pmi", noise=[0.5, 1], strengths="normal:0.5,0.02").sel(
        dim=slice(d, None)
    )

    def growth(means: xr.DataArray) -> xr.DataArray:
        halving = means["dim"].where(means < 0.5).min("dim") - d
        return halving[0] / halving[1]

    yield near(
        "Analogies break down at a K that is proportional to 1/σ.",
        "The factor by which K − d grows when σ falls from 1 to 0.5.",
        "K25 A4",
        of_means(curves, growth),
        2,
        0.5,
    )


def _pruning(run: Run) -> Iterator[Claim]:
    result = run.sweep(
        10, target="pmi", prune_attribute=["strongest", "weakest"], dims=run.d, measure=_stability
    )
    for name in result["prune_attribute"].values:
        accuracy = result["accuracy"].sel(prune_attribute=name).squeeze()
        yield at_least(
            f"Analogies stay perfect without the {name} attribute's pairs.",
            "The accuracy at K = d.",
            "K25 (iv), §9",
            of_means(accuracy),
            PERFECT,
        )
    pruned = result["prune_attribute"].values.tolist()
    yield _shrinking_shift(run, "under that pruning", "K25 §9", result, prune_attribute=pruned)
    yield at_least(
        "The eigenvectors are stable under that pruning.",
        "The share of the top d that lies in the span of the attributes.",
        "K25 §9",
        of_means(result["overlap"], xr.DataArray.mean),
        EXCELLENT,
    )


def _subsampling(run: Run) -> Iterator[Claim]:
    d, keeps = run.size((12, [0.02, 0.15]), (7, [0.25, 0.5]))

    def covariance(trial: Any) -> dict[str, Any]:
        attributes = trial.model.attributes(trial.words)
        values = jnp.linalg.eigvalsh(attributes.T @ attributes / len(attributes))
        rescaled = trial.model.spectrum("pmi", d).values * len(attributes) / trial.model.size
        return {
            "covariance_values": values,
            "spread": values.std(),
            "error": jnp.abs(trial.spectrum.values / rescaled - 1).mean(),
        }

    result = run.sweep(20, attributes=d, keep=keeps, target="pmi", dims=d, measure=covariance).squeeze()
    values = result["covariance_values"].isel(keep=0)
    words = round(keeps[0] * 2**d)
    low, high = theory.marchenko_pastur_edges(d, words)
    points = np.linspace(float(low), float(high), 200)
    density = np.sqrt((points[-1] - points) * (points - points[0])) / points
    expected = integrate.cumulative_trapezoid(density, points, initial=0) / integrate.trapezoid(
        density, points
    )
    shares_below = (values <= xr.DataArray(points, dims="point")).mean([values.dims[-1]])
    yield at_most(
        "Among m words kept at random, the attributes' covariance follows the Marchenko–Pastur law.",
        f"The Kolmogorov distance between its eigenvalues and that law, at f = {keeps[0]}.",
        "K25 §8",
        of_means(shares_below, lambda shares: abs(shares - expected).max()),
        0.1,
    )
    yield near(
        "The spread of those eigenvalues shrinks as m^x, with x = −1/2.",
        "The exponent x.",
        "K25 §8",
        of_means(
            result["spread"],
            lambda spread: np.log(float(spread[1] / spread[0])) / np.log(keeps[1] / keeps[0]),
        ),
        -0.5,
        0.1,
    )
    yield at_most(
        f"Keeping a share f = {keeps[1]} of the words only scales the PMI's eigenvalues by f.",
        "Their mean relative gap to the scaled values.",
        "K25 §8",
        of_means(result["error"].isel(keep=1)),
        0.05,
    )
    dims = [d, 2 * d, 4 * d, 8 * d]
    accuracy = _accuracy(run, 10, attributes=d, keep=keeps[1], target="pmi", noise=0.1, dims=dims)
    yield at_least(
        f"Accuracy is excellent at f = {keeps[1]} and σ = 0.1, for K ≥ d.",
        "The least accuracy at K = d, 2d, 4d and 8d.",
        "K25 §8",
        of_means(accuracy, xr.DataArray.min),
        EXCELLENT,
    )
    yield at_least(
        "It is excellent at K = d.",
        "The accuracy there.",
        "corrected",
        of_means(accuracy.sel(dim=d)),
        EXCELLENT,
    )
