"""What gradient descent learns."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import jaxsem

from ..figures import dynamics
from ..run import Run
from .claim import Claim, at_least, at_most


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
