"""What gradient descent learns."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import xarray as xr

import jaxsem

from ..figures import dynamics
from ..run import Run
from .claim import SAME, Claim, at_least, at_most, near
from .estimates import Estimate, bootstrap, of_means

STRENGTHS = [0.9, 0.75, 0.6, 0.45, 0.3, 0.15]


def _steps(run: Run) -> Iterator[Claim]:
    """Test the predicted steps from a small start. The rate is 0.001 for the loss ¼‖T − WWᵀ‖²."""
    strengths = STRENGTHS[: run.size(6, 2)]
    fit = partial(
        jaxsem.compare,
        strengths=strengths,
        optimizer="sgd",
        learning_rate=0.016,
        init_scale=1e-4,
        realizations=run.size(30, 2),
        progress=False,
    )
    cases: dict[str, Any] = {
        "The formula gives the step at which each mode is half learned.": {},
        "It does so under the noise 0.3 too.": {"noise": 0.3},
        "It does so with half as many dimensions as attributes too.": {"dims": len(strengths) // 2},
    }
    measure = "The largest relative error of any mode that has a prediction, in 30 fits."
    for text, options in cases.items():
        result = fit(**run.size(options, {}))
        gaps = abs(result["predicted_step"] / result["learned_step"] - 1)
        yield at_most(
            text, SAME if options else measure, "`compare`", bootstrap(gaps, xr.DataArray.max), 0.03
        )


def _batches(run: Run) -> Iterator[Claim]:
    model = jaxsem.BinaryModel(STRENGTHS[: run.size(6, 2)])
    batches = run.size([256, 1024, 4096], [4, 16, 16])
    fit = partial(jaxsem.train, model, jaxsem.SGNS(), run.size(8, 2), steps=run.size(2000, 3))
    full = fit().embedding.vectors
    keys = jax.random.split(jax.random.key(0), run.size(5, 2))

    def gram_error(key: jax.Array, batch: int) -> jax.Array:
        return jaxsem.gram_error(fit(key=key, batch=batch).embedding.vectors, full)

    by_batch = [jax.vmap(partial(gram_error, batch=batch))(keys) for batch in batches]
    errors = xr.DataArray(np.array(by_batch), dims=["batch", "realization"])
    median = (
        "The median Gram error against the fit on all pairs, at d = 6 and K = 8, after 2,000 steps of Adam."
    )
    for batch, of_batch, measure in zip(batches[1:], errors[1:], (median, SAME), strict=True):
        text = f"Skip-gram on {batch} drawn pairs a step finds the full fit."
        yield at_most(text, measure, "`batch`", bootstrap(of_batch, xr.DataArray.median), 0.05)

    def exponent(sample: xr.DataArray) -> float:
        return float(np.polyfit(np.log(batches), np.log(sample.median("realization").values), 1)[0])

    yield near(
        "That error falls as the square root of the batch size.",
        "Its exponent, from 256 to 4,096 pairs.",
        "`batch`",
        bootstrap(errors, exponent),
        -0.5,
        0.1,
    )


def _last_step_below(curves: xr.DataArray, level: float) -> xr.DataArray:
    return curves["step"].where(curves < level).max("step")


def _share_in_order(steps: xr.DataArray) -> Estimate:
    return of_means((steps.diff("attribute") > 0).all("attribute"))


def _dynamics(run: Run) -> Iterator[Claim]:
    curves = dynamics.measure(run)
    where = "`dynamics`"
    half_grown = _last_step_below(curves["power"], 0.5)
    yield at_least(
        "Modes are learned in the order of their eigenvalues.",
        "The share of 30 starts in which all five are half grown in that order.",
        where,
        _share_in_order(half_grown),
        0.9,
    )
    gaps = abs(curves["power"] - curves["predicted_power"]).max(["step", "attribute"])
    yield at_most(
        "Each mode grows along the logistic curve of gradient flow.",
        "The largest gap to that curve, as a share of the mode's eigenvalue.",
        where,
        bootstrap(gaps, xr.DataArray.max),
        0.1,
    )
    yield at_least(
        "The attributes' analogies switch on in the same order.",
        "The share of starts in which `attribute_accuracy` passes 0.9 in that order.",
        where,
        _share_in_order(_last_step_below(curves["attribute_accuracy"], 0.9)),
        0.9,
    )
    resolved = _last_step_below(curves["resolved"], 0.9)
    yield at_least(
        "They do if the answer need only beat the word that lacks the attribute.",
        "As above, for the share of questions in which it does.",
        where,
        _share_in_order(resolved),
        0.9,
    )
    yield at_most(
        "By that measure, an attribute switches on just when its mode is half grown.",
        "The largest relative gap between those steps, as the median over starts.",
        where,
        bootstrap(abs(resolved / half_grown - 1).max("attribute"), xr.DataArray.median),
        0.25,
    )


def claims(run: Run) -> Iterator[Claim]:
    d = run.size(5, 3)
    compare = partial(jaxsem.compare, attributes=d, realizations=run.size(10, 2), progress=False)
    # The premise about skip-gram is for its optimum at full rank, so those fits may run until they converge.
    sgns = compare(method="sgns", dims=2**d, steps=50_000)
    yield at_most(
        "Descent on ‖PMI − WᵀW‖² finds the spectral vectors.",
        "The largest Gram error of any fit.",
        "K25 Eq. 5",
        bootstrap(compare()["gram_error"], xr.DataArray.max),
        1e-4,
    )
    yield at_most(
        "Skip-gram at full rank factorises the shifted PMI.",
        "The largest error of any fit's product of word and context vectors.",
        "E19 premise",
        bootstrap(sgns["product_error"], xr.DataArray.max),
        1e-4,
    )
    yield at_most(
        "Skip-gram's context vectors are proportional to its word vectors.",
        "The relative error of the best such multiple, as the median over fits.",
        "E19 premise",
        bootstrap(sgns["context_mismatch"], xr.DataArray.median),
        0.1,
    )

    yield from _steps(run)
    yield from _batches(run)
    yield from _dynamics(run)
