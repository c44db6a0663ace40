"""What gradient descent learns."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxsem

from ..figures import dynamics
from ..run import Run
from .claim import Claim, at_least, at_most, near

STRENGTHS = [0.9, 0.75, 0.6, 0.45, 0.3, 0.15]


def _steps(run: Run) -> Iterator[Claim]:
    """From a small start. The rate is 0.001 for the loss ¼‖T − WWᵀ‖²."""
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
    for text, options in cases.items():
        result = fit(**run.size(options, {}))
        gaps = abs(result["predicted_step"] / result["learned_step"] - 1)
        measure = "The largest relative error of any mode that has a prediction, in 30 fits."
        yield at_most(text, measure, "`compare`", gaps.max(), 0.03)


def _batches(run: Run) -> Iterator[Claim]:
    model, batches = jaxsem.BinaryModel(STRENGTHS[: run.size(6, 2)]), run.size([256, 1024, 4096], [4, 16, 16])
    fit = partial(jaxsem.train, model, jaxsem.SGNS(), run.size(8, 2), steps=run.size(2000, 3))
    full, keys = fit().embedding.vectors, jax.random.split(jax.random.key(0), run.size(5, 1))
    errors = [
        np.median(
            jax.vmap(lambda key, n=n: jaxsem.gram_error(fit(key=key, batch=n).embedding.vectors, full))(keys)
        )
        for n in batches
    ]
    measure = (
        "The median Gram error against the fit on all pairs, at d = 6 and K = 8, after 2,000 steps of Adam"
    )
    for batch, error in list(zip(batches, errors, strict=True))[1:]:
        yield at_most(
            f"Skip-gram on {batch} drawn pairs a step finds the full fit.",
            f"{measure}.",
            "`batch`",
            error,
            0.05,
        )
    slope = np.polyfit(np.log(batches), np.log(errors), 1)[0]
    yield near(
        "That error falls as the root of the batch.",
        "Its exponent, from 256 to 4,096 pairs.",
        "`batch`",
        slope,
        -0.5,
        0.1,
    )


def claims(run: Run) -> Iterator[Claim]:
    d = run.size(5, 3)
    compare = partial(jaxsem.compare, attributes=d, realizations=run.size(10, 2), progress=False)
    # The premise about skip-gram is for its optimum at full rank, so those fits may run until they converge.
    l2, sgns = compare(), compare(method="sgns", dims=2**d, steps=50_000)
    yield at_most(
        "Descent on ‖PMI − WᵀW‖² finds the spectral vectors.",
        "The largest Gram error of any fit.",
        "K25 Eq. 5",
        l2["gram_error"].max(),
        1e-4,
    )
    yield at_most(
        "Skip-gram at full rank factorises the shifted PMI.",
        "The largest error of any fit's product of word and context vectors.",
        "E19 premise",
        sgns["product_error"].max(),
        1e-4,
    )
    yield at_most(
        "Skip-gram's context vectors are proportional to its word vectors.",
        "The relative error of the best such multiple, as the median over fits.",
        "E19 premise",
        sgns["context_mismatch"].median(),
        0.1,
    )

    yield from _steps(run)
    yield from _batches(run)
    course = dynamics.measure()
    appears = course["step"].where(course["power"] > 0.5).min("step")
    yield at_least(
        "Modes are learned in the order of their eigenvalues.",
        "The fewest steps from one mode being half grown to the next.",
        "`dynamics`",
        np.diff(appears).min(),
        1,
    )
    miss = np.abs(course["power"] - course["predicted_power"]).max()
    yield at_most(
        "Each mode grows along the logistic curve of gradient flow.",
        "The largest gap to that curve, as a share of the mode's eigenvalue.",
        "`dynamics`",
        miss,
        0.1,
    )
    switches = course["step"].where(course["resolved"] < 0.9).max("step")
    yield at_least(
        "The attributes' analogies switch on in the same order.",
        "The fewest steps from one attribute switching on to the next.",
        "`dynamics`",
        np.diff(switches).min(),
        1,
    )
    lag = np.abs(switches / appears - 1).max()
    yield at_most(
        "An attribute switches on just when its mode is half grown.",
        "The largest relative gap between those two steps.",
        "`dynamics`",
        lag,
        0.25,
    )
