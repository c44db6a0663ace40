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
        "Descent on ‖PMI − WᵀW‖² finds the spectral vectors (worst Gram error)",
        "K25 Eq. 5",
        l2["gram_error"].max(),
        1e-4,
    )
    yield at_most(
        "Skip-gram at full rank factorises shifted PMI (worst error)",
        "E19 premise",
        sgns["product_error"].max(),
        1e-4,
    )
    yield at_most(
        "Its context vectors are proportional to its word vectors (median miss)",
        "E19 premise",
        sgns["context_mismatch"].median(),
        0.1,
    )

    course = dynamics.measure()
    appears = course["step"].where(course["power"] > 0.5).min("step")
    yield at_least(
        "Modes appear in the order of their eigenvalues (least gap, in steps)",
        "our dynamics",
        np.diff(appears).min(),
        1,
    )
    miss = np.abs(course["power"] - course["predicted_power"]).max()
    yield at_most("… along gradient flow's logistic curves (largest miss)", "our dynamics", miss, 0.1)
    switches = course["step"].where(course["resolved"] < 0.9).max("step")
    yield at_least(
        "Each attribute's analogies switch on in that order (least gap)",
        "our dynamics",
        np.diff(switches).min(),
        1,
    )
    lag = np.abs(switches / appears - 1).max()
    yield at_most("… just when its mode is half grown (largest relative lag)", "our dynamics", lag, 0.25)
